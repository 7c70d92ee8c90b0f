//! Finds the files in the user's checkout that git's configuration tells git to run.

use std::path::{Component, Path, PathBuf};

use orc_model::error::Result;
use orc_sys::files;

use super::entries::GitConfig;
use crate::Repo;

/// The sections, and the names in them, whose values are commands that git or Git LFS runs.
const COMMAND_KEYS: &[(&str, &[&str])] = &[
    ("core", &["askpass", "fsmonitor", "sshcommand"]),
    ("credential", &["helper"]),
    ("diff", &["command", "external", "textconv"]),
    ("filter", &["clean", "process", "smudge"]),
    ("gpg", &["defaultkeycommand", "program"]),
    ("lfs", &["clean", "path", "smudge"]),
    ("merge", &["driver"]),
];

/// The ways in which a command names the top of the checkout.
const CHECKOUT_TOP: &[&str] = &[
    "$(git rev-parse --show-toplevel)",
    "`git rev-parse --show-toplevel`",
    "$(pwd)",
    "${PWD}",
    "$PWD",
];

impl Repo {
    /// Returns `core.hooksPath` relative to the top of the checkout, if it is in the checkout.
    pub fn hooks_in_checkout(&self) -> Result<Option<&str>> {
        let Some(path) = self.config()?.get("core.hookspath") else {
            return Ok(None);
        };
        let root = format!("{}/", self.root.display());
        let path = path.strip_prefix(&root).unwrap_or(path);
        if path.starts_with(['/', '~']) {
            return Ok(None);
        }
        Ok(Some(path.trim_start_matches("./")))
    }

    /// Returns the folders that a worker's `git commit` has to read for `core.hooksPath` to work.
    pub fn hook_folders(&self) -> Result<Vec<PathBuf>> {
        let mut folders = Vec::new();
        // The whole top-level folder is needed, because hooks in `.husky/_` call those in `.husky`.
        if let Some(hooks) = self.hooks_in_checkout()?
            && let Some(top_level) = Path::new(hooks).iter().next()
        {
            let folder = self.root.join(top_level);
            // The folder could be a symlink that a commit has brought.
            if files::is_real_dir(&folder) && !folder.ends_with("..") && !folder.ends_with(".git") {
                folders.push(folder);
            }
        }
        if let Some(path) = self.config()?.get("core.hookspath")
            && Path::new(path).is_absolute()
        {
            folders.push(path.into());
        }
        Ok(folders)
    }

    /// Returns the paths that the configured filters, drivers and signing programs may run,
    /// relative to the top of the checkout.
    pub fn scripts_that_git_runs(&self) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for word in command_words(self.config()?) {
            let path = self.root.join(self.git.expand_home(&word));
            if let Ok(resolved) = path.canonicalize() {
                paths.push(resolved);
            }
            paths.push(path);
        }
        let mut scripts: Vec<_> = paths
            .iter()
            .filter_map(|path| relative_to(&self.root, path))
            .collect();
        scripts.sort();
        scripts.dedup();
        Ok(scripts)
    }

    /// Returns the scripts in the user's checkout that the configuration names by an absolute path.
    /// The git of a pooled tree has to be able to read them.
    pub fn scripts_in_checkout(&self) -> Vec<PathBuf> {
        let Ok(config) = self.config() else {
            return Vec::new();
        };
        command_words(config)
            .iter()
            .map(|word| self.git.expand_home(word))
            .filter(|path| path.is_absolute())
            .filter_map(|path| path.canonicalize().ok())
            .filter(|path| path.starts_with(&self.root) && path.is_file())
            .collect()
    }
}

/// Returns `path` relative to `root`, if it is below `root`.
fn relative_to(root: &Path, path: &Path) -> Option<String> {
    let below = path.strip_prefix(root).ok()?;
    let below: PathBuf = below
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect();
    match below.to_str()? {
        "" => None,
        text => Some(text.to_owned()),
    }
}

/// Returns every word of a configured command that could be a path. Too many words do no harm,
/// because the others name no file.
fn command_words(config: &GitConfig) -> Vec<String> {
    config
        .entries()
        .filter(|(key, _)| holds_command(key))
        .flat_map(|(_, command)| possible_paths(command))
        .collect()
}

/// Returns whether the value of the configuration key `key` is a command that git runs.
fn holds_command(key: &str) -> bool {
    let section = key.split('.').next().unwrap_or_default();
    let name = key.rsplit('.').next().unwrap_or_default();
    COMMAND_KEYS
        .iter()
        .any(|(listed, names)| *listed == section && names.contains(&name))
}

/// Splits a shell command into every word that could be the path of a script. A reference to the
/// top of the checkout, such as `$PWD`, becomes `.`.
fn possible_paths(command: &str) -> Vec<String> {
    let mut command = command.to_owned();
    for top in CHECKOUT_TOP {
        command = command.replace(top, ".");
    }
    let mut shell_words = shlex::split(&command).unwrap_or_default();
    shell_words.push(command);

    let is_separator = |c: char| c.is_whitespace() || "\"'`;&|()<>=!".contains(c);
    let mut paths = Vec::new();
    for word in shell_words {
        // A quoted word may be the script of an inner shell, or a path with a space in it.
        paths.extend(word.split(is_separator).map(str::to_owned));
        paths.push(word);
    }
    paths.retain(|path| !path.is_empty() && !path.starts_with(['-', '%']));
    paths
}

#[cfg(test)]
mod tests {
    use super::possible_paths;

    #[test]
    fn a_script_is_found_in_quotes_and_in_an_inner_shell() {
        let paths = possible_paths("sh -c '$PWD/a.sh|cat' \"my tools/b\" %f");
        assert!(paths.contains(&"./a.sh".to_owned()));
        assert!(paths.contains(&"my tools/b".to_owned()));
        assert!(!paths.contains(&"%f".to_owned()));
    }
}
