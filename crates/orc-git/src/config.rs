//! A repo's effective git configuration, read once.

use std::path::{Component, Path, PathBuf};

use orc_model::error::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Repo;
use crate::command::{GitCommand, fields};

/// The sections, and the names in them, whose values are commands that git or Git LFS runs.
const COMMANDS: &[(&str, &[&str])] = &[
    ("core", &["askpass", "fsmonitor", "sshcommand"]),
    ("credential", &["helper"]),
    ("diff", &["command", "external", "textconv"]),
    ("filter", &["clean", "process", "smudge"]),
    ("gpg", &["defaultkeycommand", "program"]),
    ("lfs", &["clean", "path", "smudge"]),
    ("merge", &["driver"]),
];

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutsideRules {
    pub writing: String,
    ignoring: String,
    may_filter: bool,
}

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
        self.0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// `key` has its section and name in lower case, as git prints them.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries()
            .rfind(|(name, _)| *name == key)
            .map(|(_, value)| value)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| {
            !["false", "no", "off", "0", ""].contains(&value.to_lowercase().as_str())
        })
    }

    /// The names between `section.` and `.key`, such as the remotes.
    pub fn subsections(&self, section: &str, key: &str) -> Vec<&str> {
        let (start, end) = (format!("{section}."), format!(".{key}"));
        let mut names: Vec<_> = self
            .entries()
            .filter_map(|(k, _)| k.strip_prefix(&start)?.strip_suffix(&end))
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Every word of a configured command that could be a path. Too many do no harm, as the rest name no file.
    fn command_words(&self) -> Vec<String> {
        let is_command = |key: &str| {
            let (section, name) = (
                key.split('.').next(),
                key.rsplit('.').next().unwrap_or_default(),
            );
            COMMANDS
                .iter()
                .any(|(known, names)| section == Some(known) && names.contains(&name))
        };
        let mut words = Vec::new();
        for (_, command) in self.entries().filter(|(key, _)| is_command(key)) {
            let tops = [
                "$(git rev-parse --show-toplevel)",
                "`git rev-parse --show-toplevel`",
                "$(pwd)",
                "${PWD}",
                "$PWD",
            ];
            let command = tops
                .iter()
                .fold(command.to_owned(), |command, top| command.replace(top, "."));
            // A quoted word may be a path with a space in it, or the script of an inner shell.
            for word in shlex::split(&command)
                .unwrap_or_default()
                .into_iter()
                .chain([command])
            {
                words.extend(
                    word.split(|c: char| c.is_whitespace() || "\"'`;&|()<>=!".contains(c))
                        .map(str::to_owned),
                );
                words.push(word);
            }
        }
        words.retain(|word| !word.is_empty() && !word.starts_with(['-', '%']));
        words
    }
}

impl Repo {
    pub(super) fn config(&self) -> Result<&GitConfig> {
        self.git.repo_config()
    }

    pub fn object_format(&self) -> Result<&str> {
        Ok(self
            .config()?
            .get("extensions.objectformat")
            .unwrap_or("sha1"))
    }

    pub(super) fn lfs_storage(&self) -> Result<PathBuf> {
        Ok(self
            .git_dir()
            .join(self.config()?.get("lfs.storage").unwrap_or("lfs")))
    }

    /// The URL of the remote, in a form that holds in any folder.
    pub(super) fn remote_url(&self) -> Result<Option<String>> {
        let (config, remote) = (self.config()?, self.remote().unwrap_or_default());
        let url = remote.and_then(|remote| config.get(&format!("remote.{remote}.url")));
        let local = url.and_then(|url| self.root.join(url).canonicalize().ok());
        Ok(local
            .map(|path| path.to_string_lossy().into_owned())
            .or(url.map(str::to_owned)))
    }

    /// `core.hooksPath` as a path from the top of the checkout, when it lies there.
    pub fn hooks_in_checkout(&self) -> Result<Option<&str>> {
        let root = format!("{}/", self.root.display());
        let path = self
            .config()?
            .get("core.hookspath")
            .map(|path| path.strip_prefix(&root).unwrap_or(path));
        Ok(path
            .filter(|path| !path.starts_with(['/', '~']))
            .map(|path| path.trim_start_matches("./")))
    }

    /// What a worker's commit has to read for a `core.hooksPath` to work. Hooks in `.husky/_` call those in `.husky`.
    pub fn hook_folders(&self) -> Result<Vec<PathBuf>> {
        let top = self
            .hooks_in_checkout()?
            .and_then(|hooks| Path::new(hooks).iter().next())
            .map(|top| self.root.join(top));
        let elsewhere = self
            .config()?
            .get("core.hookspath")
            .map(PathBuf::from)
            .filter(|path| path.is_absolute());
        // The folder could be a symlink that a commit has brought.
        let is_plain = |path: &PathBuf| {
            orc_sys::files::is_real_dir(path) && !path.ends_with("..") && !path.ends_with(".git")
        };
        Ok(top.into_iter().filter(is_plain).chain(elsewhere).collect())
    }

    /// The paths from the top of the checkout that the configuration's filters, drivers and signers may run.
    pub fn scripts_that_git_runs(&self) -> Result<Vec<String>> {
        let named = self
            .config()?
            .command_words()
            .into_iter()
            .map(|word| self.git.expand_home(&word));
        let paths = named
            .map(|path| self.root.join(path))
            .flat_map(|path| [path.canonicalize().ok(), Some(path)]);
        let from_top = |path: PathBuf| {
            let below = path
                .strip_prefix(&self.root)
                .ok()?
                .components()
                .filter(|part| *part != Component::CurDir);
            below
                .collect::<PathBuf>()
                .to_str()
                .filter(|path| !path.is_empty())
                .map(str::to_owned)
        };
        let mut scripts: Vec<_> = paths.flatten().filter_map(from_top).collect();
        scripts.sort();
        scripts.dedup();
        Ok(scripts)
    }

    /// The scripts that it names by their place in the user's checkout, where a tree's git has to read them.
    pub fn scripts_in_checkout(&self) -> Vec<PathBuf> {
        let words = self
            .config()
            .map(GitConfig::command_words)
            .unwrap_or_default();
        let paths = words
            .iter()
            .map(|word| self.git.expand_home(word))
            .filter(|path| path.is_absolute());
        paths
            .filter_map(|path| path.canonicalize().ok())
            .filter(|it| it.starts_with(&self.root) && it.is_file())
            .collect()
    }

    /// Digests of what, outside any commit, decides how files are written out and which are ignored.
    pub fn outside_rules(&self) -> Result<OutsideRules> {
        let config = self.config()?;
        let digest = |own: &str, key: &str, default: &str, more: String| {
            let users = config
                .get(key)
                .map(|path| self.git.expand_home(path))
                .or(self.git.users_file(default));
            let files = users
                .into_iter()
                .chain([self.git_dir().join(own)])
                .map(|file| std::fs::read(file).unwrap_or_default());
            hex::encode(
                files
                    .fold(Sha256::new_with_prefix(more), Digest::chain_update)
                    .finalize(),
            )
        };
        let ends = format!(
            "{:?}",
            ["core.autocrlf", "core.eol"].map(|key| config.get(key))
        );
        Ok(OutsideRules {
            writing: digest("info/attributes", "core.attributesfile", "attributes", ends),
            ignoring: digest(
                "info/exclude",
                "core.excludesfile",
                "ignore",
                self.settings.cache.written().join("\0"),
            ),
            may_filter: self.may_filter(),
        })
    }

    /// Whether git could start a filter in one of its trees. A conditional include may hold there and not here.
    pub fn may_filter(&self) -> bool {
        let can_bring_one = |key: &str| key.starts_with("filter.") || key.starts_with("includeif.");
        self.config().map_or(true, |config| {
            config.entries().any(|(key, _)| can_bring_one(key))
        })
    }

    pub fn signs_commits(&self) -> Result<bool> {
        Ok(self.config()?.is_on("commit.gpgsign"))
    }
}
