//! Composes the `config` file of a private git directory, and the global one that goes with it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_ecosystem::toolchains::{git_setting_for_jobs, names_git_path};
use orc_model::error::Result;
use orc_sys::files;

use crate::Repo;

/// The prefixes of the keys that a tree inherits from the repo: the identity, the hooks, and all
/// that shapes a file's content.
const INHERITED: &[&str] = &[
    "author.",
    "committer.",
    "core.attributesfile",
    "core.autocrlf",
    "core.eol",
    "core.excludesfile",
    "core.hookspath",
    "core.precomposeunicode",
    "filter.",
    "lfs.",
    "user.",
];

/// The settings that are off in every tree, whatever the user's global configuration says.
const TURNED_OFF: &[&str] = &[
    // A worker's commits never land as they are, so they need no key.
    "commit.gpgsign",
    "tag.gpgsign",
    "maintenance.auto",
    "core.fsmonitor",
    "core.splitindex",
    "core.untrackedcache",
    "core.sparsecheckout",
    "core.ignorestat",
    "core.safecrlf",
];

/// What a private git directory is for.
pub enum Role<'a> {
    /// orc's own view of a tree, which the job in the tree cannot write.
    Control,
    /// The `.git` in the tree.
    Worker {
        /// The path of the `Origin` that is its remote.
        origin: &'a Path,
        /// Whether the tree has the folder that a relative `core.hooksPath` names.
        has_hooks: bool,
    },
    /// The bare repo that a worker sees as `origin`.
    Origin,
}

impl Repo {
    /// Returns the text of the `config` file for the git directory `dir`. Where a key is set twice,
    /// the later value counts.
    pub(super) fn private_config(&self, dir: &Path, role: &Role) -> Result<String> {
        let mut file = ConfigFile::default();
        file.set("core.repositoryformatversion", "1");
        file.set("extensions.objectformat", self.object_format()?);
        file.set("core.bare", &matches!(role, Role::Origin).to_string());
        file.set_path("core.hookspath", &self.git_dir().join("hooks"));
        file.set("user.name", "orc");
        file.set("user.email", "orc@localhost");
        for (key, value) in self.config()?.entries() {
            if INHERITED.iter().any(|prefix| key.starts_with(prefix)) {
                file.set_without_credentials(key, value);
            }
        }
        for key in TURNED_OFF {
            file.set(key, "false");
        }
        file.set("gc.auto", "0");
        // The user's own values for these two describe the file system of their checkout, which
        // need not be the pool's.
        file.set("core.filemode", "true");
        file.set("core.ignorecase", &ignores_case(dir).to_string());
        file.set("core.trustctime", "true");
        file.set("core.checkstat", "default");
        self.add_role_settings(&mut file, role)?;
        Ok(file.text)
    }

    /// Returns the text of a job's global configuration: the user's, with the includes that apply
    /// to this repo, and without credentials.
    pub fn global_config_for_jobs(&self) -> Result<String> {
        let mut file = ConfigFile::default();
        for (key, value) in self.config()?.global_entries() {
            file.set_without_credentials(key, value);
        }
        Ok(file.text)
    }

    /// Returns the files and folders that the configuration tells git to read, such as the global
    /// ignore file.
    pub fn paths_in_config(&self) -> Vec<PathBuf> {
        let entries = self
            .config()
            .into_iter()
            .flat_map(|config| config.entries());
        let paths = entries.filter(|(key, _)| names_git_path(key));
        paths.map(|(_, path)| self.git.expand_home(path)).collect()
    }

    /// Returns the configured commands that git may run in a tree: filters, drivers and hooks.
    pub fn commands_in_trees(&self) -> Vec<&str> {
        let entries = self
            .config()
            .into_iter()
            .flat_map(|config| config.entries());
        let sections = ["diff.", "filter.", "hook.", "lfs.", "merge."];
        let commands =
            entries.filter(|(key, _)| sections.iter().any(|section| key.starts_with(section)));
        commands.map(|(_, command)| command).collect()
    }

    /// Adds the settings that only one kind of private git directory needs: speed for a control
    /// directory, and the hooks and an `origin` for a worker's.
    fn add_role_settings(&self, file: &mut ConfigFile, role: &Role) -> Result<()> {
        match role {
            Role::Control => {
                // Its objects are verified as they enter the repo, and nothing relies on them
                // before.
                file.set("core.fsync", "none");
                file.set("core.compression", "1");
                file.set("pack.writereverseindex", "false");
                if self.has_filter_besides_lfs()? {
                    if self.config()?.get("lfs.storage").is_some() {
                        file.set("lfs.storage", "lfs");
                    }
                } else if !self.can_link_lfs_storage()? {
                    file.set_path("lfs.storage", &self.lfs_storage()?);
                }
            }
            Role::Worker { origin, has_hooks } => {
                // Hooks that a tool such as husky generates are only in the user's checkout.
                if !has_hooks && let Some(hooks) = self.hooks_in_checkout()? {
                    file.set_path("core.hookspath", &self.root.join(hooks));
                }
                file.set_path("remote.origin.url", origin);
                file.set("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*");
            }
            Role::Origin => {}
        }
        Ok(())
    }

    /// Returns whether a control directory can get the repo's LFS files through a symlink. That is
    /// better than `lfs.storage`, which Git LFS would also apply to a remote on this machine.
    pub(super) fn can_link_lfs_storage(&self) -> Result<bool> {
        let is_in_usual_place = self.config()?.get("lfs.storage").is_none();
        Ok(is_in_usual_place && self.lfs_storage()?.is_dir() && !self.has_filter_besides_lfs()?)
    }
}

#[derive(Default)]
struct ConfigFile {
    text: String,
}

impl ConfigFile {
    /// Appends a key such as `remote.origin.url` under a section header of its own. A key without a
    /// section is ignored.
    fn set(&mut self, key: &str, value: &str) {
        let Some((section, name)) = key.rsplit_once('.') else {
            return;
        };
        let header = match section.split_once('.') {
            Some((section, subsection)) => format!("{section} {}", quote(subsection)),
            None => section.to_owned(),
        };
        self.text += &format!("[{header}]\n\t{name} = {}\n", quote(value));
    }

    fn set_without_credentials(&mut self, key: &str, value: &str) {
        if let Some((key, value)) = git_setting_for_jobs(key, value) {
            self.set(&key, &value);
        }
    }

    fn set_path(&mut self, key: &str, path: &Path) {
        self.set(key, &path.to_string_lossy());
    }
}

fn quote(text: &str) -> String {
    let escaped = text
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n");
    format!("\"{escaped}\"")
}

/// Returns whether the file system that holds `path`, or will hold it, ignores the case of names.
fn ignores_case(path: &Path) -> bool {
    let inode = |path: &Path| path.symlink_metadata().ok().map(|found| found.ino());
    for folder in path.ancestors() {
        let Some(name) = folder.file_name() else {
            continue;
        };
        let upper = name.to_ascii_uppercase();
        if upper != name && files::is_real_dir(folder) {
            return inode(folder) == inode(&folder.with_file_name(upper));
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::ConfigFile;

    #[test]
    fn subsections_and_values_are_quoted() {
        let mut file = ConfigFile::default();
        file.set("filter.a.b.clean", "say \"hi\"\n");
        assert_eq!(
            file.text,
            "[filter \"a.b\"]\n\tclean = \"say \\\"hi\\\"\\n\"\n"
        );
    }
}
