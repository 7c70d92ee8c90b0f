//! Reads the small files of a git directory.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::parse::to_path;

pub(crate) fn is_git_dir(dir: &Path) -> bool {
    dir.join("HEAD").is_file() && dir.join("objects").is_dir()
}

/// Returns the path that a file such as `.git` or `commondir` holds after `prefix`.
pub(crate) fn read_pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    if !file.is_file() {
        return None;
    }
    let content = std::fs::read(file).ok()?;
    let path = content.strip_prefix(prefix.as_bytes())?;
    let path = path.strip_suffix(b"\n").unwrap_or(path);
    Some(to_path(path.strip_suffix(b"\r").unwrap_or(path)))
}

/// Returns the content of a file from which [`read_pointer`] reads `path`.
pub(crate) fn pointer_content(prefix: &str, path: &Path) -> Vec<u8> {
    [prefix.as_bytes(), path.as_os_str().as_bytes(), b"\n"].concat()
}

/// Returns the folder of the linked worktree whose git directory is `git_dir`. It may be gone.
pub(crate) fn worktree_folder(git_dir: &Path) -> Option<PathBuf> {
    let dot_git = git_dir.join(read_pointer(&git_dir.join("gitdir"), "")?);
    dot_git.parent().map(PathBuf::from)
}

/// Returns whether `folder` is where orc puts the worktrees that it makes for people.
pub(crate) fn is_managed_worktree(folder: &Path) -> bool {
    folder
        .ancestors()
        .nth(2)
        .is_some_and(|above| above.ends_with(".orc/.worktrees"))
}

/// Returns the object folders that a git directory borrows from, directly or through others.
pub fn borrowed_objects(git_dir: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = vec![git_dir.join("objects")];
    while let Some(objects) = pending.pop() {
        let alternates = read_pointer(&objects.join("info/alternates"), "").unwrap_or_default();
        for line in alternates
            .as_os_str()
            .as_bytes()
            .split(|byte| *byte == b'\n')
        {
            if !line.is_empty()
                && let Ok(alternate) = objects.join(to_path(line)).canonicalize()
                && alternate.ends_with("objects")
                && !found.contains(&alternate)
            {
                found.push(alternate.clone());
                pending.push(alternate);
            }
        }
    }
    found
}

/// Returns whether `dir` is a git directory whose configuration says `core.bare = true`.
pub(super) fn is_bare(dir: &Path) -> bool {
    if !is_git_dir(dir) {
        return false;
    }
    // With `extensions.worktreeConfig`, git moves the setting to the second file.
    let mut is_bare = false;
    for file in ["config", "config.worktree"] {
        let content = std::fs::read(dir.join(file)).unwrap_or_default();
        if let Some(value) = parse_core_bare(&String::from_utf8_lossy(&content)) {
            is_bare = value;
        }
    }
    is_bare
}

/// Returns the last value of `core.bare` in the text of a configuration file.
fn parse_core_bare(config: &str) -> Option<bool> {
    let mut last_value = None;
    let mut is_in_core = false;
    for line in config.to_lowercase().lines() {
        let line = line.split(['#', ';']).next().unwrap_or_default().trim();
        let (key, value) = line.split_once('=').unwrap_or((line, "true"));
        if line.starts_with('[') {
            is_in_core = line == "[core]";
        } else if is_in_core && key.trim() == "bare" {
            let value = value.trim().trim_matches('"');
            last_value = Some(["true", "yes", "on", "1"].contains(&value));
        }
    }
    last_value
}

#[cfg(test)]
mod tests {
    use super::parse_core_bare;

    #[test]
    fn the_last_bare_in_the_core_section_counts() {
        assert_eq!(parse_core_bare("[Core]\n\tbare # why\n"), Some(true));
        assert_eq!(
            parse_core_bare("[core]\nbare = 1\nbare = no\n"),
            Some(false)
        );
        assert_eq!(parse_core_bare("[core]\n[other]\nbare = true\n"), None);
    }
}
