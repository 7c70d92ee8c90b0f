//! Reads `.gitmodules`, and decides which of its URLs may be used.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::Oid;
use serde::{Deserialize, Serialize};

use crate::config::GitConfig;
use crate::{Git, Repo};

const GITMODULES: &str = ".gitmodules";

/// A section of `.gitmodules`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submodule {
    pub name: String,
    pub path: PathBuf,
    url: Option<String>,
    update: Option<String>,
}

impl Submodule {
    /// Returns the submodule's value for `key` in `config`.
    fn setting<'a>(&self, config: &'a GitConfig, key: &str) -> Option<&'a str> {
        config.get(&format!("submodule.{}.{key}", self.name))
    }

    /// Returns whether the repo's `config`, or the declaration, says to leave the folder empty.
    pub(super) fn is_disabled(&self, config: &GitConfig) -> bool {
        let is_inactive = config.is_off(&format!("submodule.{}.active", self.name));
        let update = self.setting(config, "update").or(self.update.as_deref());
        is_inactive || update == Some("none")
    }
}

/// Where the URL of a submodule comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UrlSource {
    /// The user's git configuration.
    Config,
    /// A `.gitmodules` that a branch or a tag has had.
    Gitmodules,
}

impl Git {
    /// Returns the submodules that the `.gitmodules` in the work tree declares.
    pub fn submodules(&self) -> Result<Vec<Submodule>> {
        let file = self.folder().join(GITMODULES);
        if !file.symlink_metadata().is_ok_and(|found| found.is_file()) {
            return Ok(Vec::new());
        }
        let gitmodules = self
            .command(["config", "--no-includes", "--file"])
            .arg(file)
            .config_entries()?;
        Ok(declared_in(&gitmodules))
    }
}

impl Repo {
    /// Returns the submodule that the `.gitmodules` of `commit` declares at `path`.
    pub(super) fn submodule_at(&self, commit: &Oid, path: &Path) -> Result<Option<Submodule>> {
        let blob = self
            .git
            .command(["rev-parse", "--quiet", "--verify"])
            .arg(format!("{commit}:{GITMODULES}"))
            .optional_text()?;
        let Some(blob) = blob else {
            return Ok(None);
        };
        let gitmodules = self
            .git
            .command(["config", "--no-includes", "--blob", &blob])
            .config_entries()?;
        Ok(declared_in(&gitmodules)
            .into_iter()
            .find(|submodule| submodule.path == path))
    }

    /// Returns the URL of `submodule`, and resolves a relative one as git does.
    pub(super) fn submodule_url(&self, submodule: &Submodule) -> Result<Option<String>> {
        let configured = submodule.setting(self.config()?, "url");
        let Some(url) = configured.or(submodule.url.as_deref()) else {
            return Ok(None);
        };
        let base = self
            .remote_url()?
            .unwrap_or_else(|| self.root.to_string_lossy().into_owned());
        Ok(Some(resolve_url(&base, url)))
    }

    /// Returns where the URL of `submodule` comes from, or `None` if it must not be used. That is
    /// so if no branch has had the `.gitmodules` of `recorded_in`, which a worker may have written.
    pub(super) fn trusted_url_source(
        &self,
        submodule: &Submodule,
        recorded_in: &Oid,
    ) -> Result<Option<UrlSource>> {
        if submodule.setting(self.config()?, "url").is_some() {
            return Ok(Some(UrlSource::Config));
        }
        let commit_with_same_file = self
            .git
            .command(["log", "-1", "-m", "-s", "--full-history", "--format=%H"])
            .arg(format!("--find-object={recorded_in}:{GITMODULES}"))
            .args(["--branches", "--remotes", "--tags"])
            .args(["--glob=refs/orc/fetched", "--", GITMODULES])
            .text()?;
        if commit_with_same_file.is_empty() {
            return Ok(None);
        }
        Ok(Some(UrlSource::Gitmodules))
    }
}

/// Returns the submodules in a `.gitmodules`, without those whose name or path leads elsewhere.
fn declared_in(gitmodules: &GitConfig) -> Vec<Submodule> {
    let mut submodules = Vec::new();
    for name in gitmodules.subsections("submodule", "path") {
        let get = |key| gitmodules.get(&format!("submodule.{name}.{key}"));
        if let Some(path) = get("path")
            && is_safe_path(path)
            && is_safe_path(name)
        {
            submodules.push(Submodule {
                name: name.into(),
                path: path.into(),
                url: get("url").map(str::to_owned),
                update: get("update").map(str::to_owned),
            });
        }
    }
    submodules
}

/// Returns whether `path` stays below the folder that it starts from, and out of `.git`.
fn is_safe_path(path: &str) -> bool {
    let is_safe = |part: &str| !["", ".", "..", ".git"].contains(&part.to_lowercase().as_str());
    path.trim_end_matches('/').split('/').all(is_safe)
}

/// Resolves a submodule URL that begins with `./` or `../` against `base`, the URL of its
/// superproject. Any other URL is returned as it is.
fn resolve_url(base: &str, url: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.into();
    }
    let mut base = base.trim_end_matches('/');
    let mut separator = "/";
    let mut rest = url;
    while let Some((step @ ("." | ".."), after)) = rest.split_once('/') {
        // In `git@host:org/app`, the last separator that `..` can reach is the colon.
        if step == ".."
            && let Some(last_separator) = base.rfind(['/', ':'])
        {
            separator = &base[last_separator..=last_separator];
            base = &base[..last_separator];
        }
        rest = after;
    }
    format!("{base}{separator}{rest}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_urls_start_at_the_remote() {
        assert_eq!(
            resolve_url("https://host/org/app.git/", "../lib.git"),
            "https://host/org/lib.git"
        );
        assert_eq!(
            resolve_url("git@host:org/app", "../../other/lib"),
            "git@host:other/lib"
        );
        assert_eq!(resolve_url("/srv/app", "./lib"), "/srv/app/lib");
        assert_eq!(
            resolve_url("/srv/app", "https://host/lib"),
            "https://host/lib"
        );
    }

    #[test]
    fn a_path_must_stay_in_the_work_tree() {
        assert!(is_safe_path("vendor/lib/"));
        for path in ["", "/lib", "../lib", "a/.GIT/b"] {
            assert!(!is_safe_path(path), "{path}");
        }
    }
}
