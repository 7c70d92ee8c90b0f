//! A repo's effective git configuration, read once.

use std::path::{Path, PathBuf};

use super::Repo;
use super::command::{GitCommand, fields};
use crate::error::Result;

#[derive(Debug, Default)]
pub struct GitConfig(Vec<(String, String)>);

impl GitConfig {
    /// What a `git config` command lists.
    pub(super) fn read(command: GitCommand) -> Result<Self> {
        let listed = command.args(["--list", "--show-scope", "-z"]).bytes()?;
        let fields: Vec<_> = fields(&listed).map(String::from_utf8_lossy).collect();
        let entries = fields.chunks_exact(2).filter_map(|pair| {
            let (key, value) = pair[1].split_once('\n').unwrap_or((&pair[1], "true"));
            let is_orcs_own = pair[0] == "command" && key == "core.hookspath";
            (!is_orcs_own).then(|| (key.to_owned(), value.to_owned()))
        });
        Ok(Self(entries.collect()))
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// `key` has its section and name in lower case, as git prints them.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries().rfind(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| !["false", "no", "off", "0", ""].contains(&value.to_lowercase().as_str()))
    }

    /// The names between `section.` and `.key`, such as the remotes.
    pub fn subsections(&self, section: &str, key: &str) -> Vec<&str> {
        let (start, end) = (format!("{section}."), format!(".{key}"));
        let mut names: Vec<_> =
            self.entries().filter_map(|(k, _)| k.strip_prefix(&start)?.strip_suffix(&end)).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

impl Repo {
    pub(super) fn config(&self) -> Result<&GitConfig> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = GitConfig::read(self.git.command(["config"]))?;
        Ok(self.config.get_or_init(|| config))
    }

    pub(super) fn object_format(&self) -> Result<&str> {
        Ok(self.config()?.get("extensions.objectformat").unwrap_or("sha1"))
    }

    pub(super) fn lfs_storage(&self) -> Result<PathBuf> {
        Ok(self.git_dir().join(self.config()?.get("lfs.storage").unwrap_or("lfs")))
    }

    /// The URL of the remote, in a form that holds in any folder.
    pub(super) fn remote_url(&self) -> Result<Option<String>> {
        let (config, remote) = (self.config()?, self.remote().unwrap_or_default());
        let url = remote.and_then(|remote| config.get(&format!("remote.{remote}.url")));
        let local = url.and_then(|url| self.root.join(url).canonicalize().ok());
        Ok(local.map(|path| path.to_string_lossy().into_owned()).or(url.map(str::to_owned)))
    }

    /// `core.hooksPath` as a path from the top of the checkout, when it lies there.
    pub fn hooks_in_checkout(&self) -> Result<Option<&str>> {
        let root = format!("{}/", self.root.display());
        let path = self.config()?.get("core.hookspath").map(|path| path.strip_prefix(&root).unwrap_or(path));
        Ok(path.filter(|path| !path.starts_with(['/', '~'])).map(|path| path.trim_start_matches("./")))
    }

    /// What a worker's commit has to read for a `core.hooksPath` to work. Hooks in `.husky/_` call those in `.husky`.
    pub fn hook_folders(&self) -> Result<Vec<PathBuf>> {
        let top =
            self.hooks_in_checkout()?.and_then(|hooks| Path::new(hooks).iter().next()).map(|top| self.root.join(top));
        let elsewhere = self.config()?.get("core.hookspath").map(PathBuf::from).filter(|path| path.is_absolute());
        // The folder could be a symlink that a commit has brought.
        let is_plain =
            |path: &PathBuf| crate::files::is_real_dir(path) && !path.ends_with("..") && !path.ends_with(".git");
        Ok(top.into_iter().filter(is_plain).chain(elsewhere).collect())
    }

    pub fn signs_commits(&self) -> Result<bool> {
        Ok(self.config()?.is_on("commit.gpgsign"))
    }
}
