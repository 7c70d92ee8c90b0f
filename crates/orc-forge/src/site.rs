//! Finds a repo's forge from its remote and its settings, and the token for it.

use std::fmt;
use std::sync::Arc;

use orc_model::config::{ForgeKind, RepoSettings};
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_sys::host::Host;
use orc_sys::process::{Cancel, Input, Program};
use url::Url;

use crate::http::Http;
use crate::{Forge, gitea, github};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slug {
    pub owner: String,
    pub name: String,
}

impl fmt::Display for Slug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub kind: ForgeKind,
    /// Where its web pages start, with no slash at the end and no credentials.
    pub root: String,
    pub slug: Slug,
    /// Whose repo the branches are pushed to.
    pub head_owner: String,
}

/// The web root that a remote's URL suggests, if it names a host, and the repo.
fn locate(url: &str) -> Option<(Option<String>, Slug)> {
    let scp_like = url
        .split_once(':')
        .filter(|(host, rest)| !host.contains('/') && !rest.starts_with("//"));
    let parsed =
        Url::parse(&scp_like.map_or(url.into(), |(host, path)| format!("ssh://{host}/{path}")))
            .ok();
    let path = parsed.as_ref().map_or(url, Url::path).trim_end_matches('/');
    let (rest, name) = path.strip_suffix(".git").unwrap_or(path).rsplit_once('/')?;
    let (prefix, owner) = rest.rsplit_once('/')?;
    let root = parsed
        .as_ref()
        .and_then(|url| match (url.scheme(), url.host_str()?) {
            ("http" | "https", _) => {
                Some(format!("{}{prefix}", url.origin().ascii_serialization()))
            }
            (_, "ssh.github.com") => Some("https://github.com".into()),
            (_, host) => Some(format!("https://{host}")),
        });
    Some((
        root,
        Slug {
            owner: owner.into(),
            name: name.into(),
        },
    ))
}

/// Only by names that are GitHub's own, since a token goes there. Anyone can run a Gitea.
fn guess(root: &str) -> Option<ForgeKind> {
    let url = Url::parse(root).ok()?;
    url.host_str()
        .filter(|host| *host == "github.com" || host.ends_with(".ghe.com"))
        .map(|_| ForgeKind::Github)
}

/// The URL of a remote as git's configuration has it, and as `insteadOf` rewrites it.
pub struct RemoteUrls {
    pub written: String,
    pub resolved: String,
}

impl Site {
    /// Finds the forge of the repo `name` from the remote that it fetches from and the one that it pushes to.
    pub fn of(
        name: &RepoName,
        settings: &RepoSettings,
        fetch: Option<RemoteUrls>,
        push: Option<RemoteUrls>,
    ) -> Result<Self> {
        let unknown = |why: &str, key: &str| {
            Error::usage(Code::NoForge, format!("`{}` {why}", name))
                .hint(format!("set {key} under [repos.{}] in orc.toml", name))
        };
        let no_remote = || {
            Error::usage(
                Code::NoForge,
                format!("`{}` has no remote on a forge", name),
            )
            .hint("add one with `git remote add`, or use `orc land`")
        };
        let located = |urls: Option<RemoteUrls>| {
            let RemoteUrls { written, resolved } = urls?;
            // A shorthand for `insteadOf` names no host, and a mirror names the wrong one.
            let [written, resolved] = [written, resolved].map(|url| locate(&url));
            written
                .clone()
                .filter(|(root, _)| root.as_ref().is_some_and(|root| root.contains('.')))
                .or(resolved)
                .or(written)
        };
        let (root, slug) = located(fetch).ok_or_else(no_remote)?;
        let root = settings
            .forge_url
            .as_ref()
            .map(|url| url.trim_end_matches('/').to_owned())
            .or(root);
        let root = root.ok_or_else(|| unknown("has a remote that names no host", "`forge_url`"))?;
        if root.contains('@') {
            return Err(unknown(
                "has a `forge_url` with credentials in it",
                "`forge_url` without them",
            ));
        }
        let kind = settings.forge.or_else(|| guess(&root));
        let kind = kind.ok_or_else(|| {
            unknown(
                &format!("is on {root}, and orc cannot tell which forge that is"),
                "`forge` to \"github\" or \"gitea\"",
            )
        })?;
        let head_owner = located(push).ok_or_else(no_remote)?.1.owner;
        Ok(Self {
            kind,
            root,
            slug,
            head_owner,
        })
    }

    pub fn connect(&self, host: &Host, cancel: &Cancel) -> Result<Arc<dyn Forge>> {
        let (token, source) = self.token(host)?;
        let http = |api: String| Http::new(api, &token, source, cancel);
        Ok(match self.kind {
            ForgeKind::Github => Arc::new(github::Github::new(
                http(github::api_root(&self.root))?,
                self.slug.clone(),
            )),
            ForgeKind::Gitea => Arc::new(gitea::Gitea::new(
                http(format!("{}/api/v1", self.root))?,
                self.slug.clone(),
            )),
        })
    }

    /// The token, and where it came from.
    fn token(&self, host: &Host) -> Result<(String, &'static str)> {
        let names: &[&'static str] = match self.kind {
            ForgeKind::Github if self.root == "https://github.com" => &["GH_TOKEN", "GITHUB_TOKEN"],
            ForgeKind::Github => &[
                "GH_ENTERPRISE_TOKEN",
                "GITHUB_ENTERPRISE_TOKEN",
                "GH_TOKEN",
                "GITHUB_TOKEN",
            ],
            ForgeKind::Gitea => &["GITEA_TOKEN", "FORGEJO_TOKEN"],
        };
        let set = names
            .iter()
            .find_map(|name| Some((host.var(name)?.to_string_lossy().trim().to_owned(), *name)));
        let from_gh = || {
            let name = self
                .root
                .split_once("://")
                .filter(|_| self.kind == ForgeKind::Github)?
                .1;
            let output = Program::new(
                ["gh", "auth", "token", "--hostname", name],
                &host.cwd,
                &host.env,
            )
            .output(Input::None)
            .ok()?;
            (output.code == Some(0)).then(|| {
                (
                    String::from_utf8_lossy(&output.stdout).trim().to_owned(),
                    "`gh auth token`",
                )
            })
        };
        let or_gh = if self.kind == ForgeKind::Github {
            ", or run `gh auth login`"
        } else {
            ""
        };
        set.or_else(from_gh).ok_or_else(|| {
            Error::usage(
                Code::NoToken,
                format!("there is no token for {}", self.root),
            )
            .hint(format!("set {}{or_gh}", names[0]))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_url_gives_the_site_and_no_credentials() {
        for (url, root) in [
            ("git@github.com:acme/api.git", "https://github.com"),
            (
                "ssh://git@ssh.github.com:443/acme/api",
                "https://github.com",
            ),
            (
                "https://me:secret@github.com/acme/api.git/",
                "https://github.com",
            ),
            (
                "http://127.0.0.1:3000/git/acme/api.git",
                "http://127.0.0.1:3000/git",
            ),
        ] {
            let (found, slug) = locate(url).unwrap();
            assert_eq!(
                (found.as_deref(), slug.to_string().as_str()),
                (Some(root), "acme/api"),
                "{url}"
            );
        }
        assert_eq!(locate("/srv/acme/api.git").unwrap().0, None);
        assert_eq!(guess("https://github.com.example.invalid"), None);
        assert_eq!(guess("https://gitea.example.invalid"), None);
    }
}
