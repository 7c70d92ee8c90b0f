//! Turns the hidden paths of a job into the readable ones, which is the only form that Landlock takes.

use std::path::{Path, PathBuf};

use super::Rules;

impl Rules {
    /// Returns paths that together cover everything readable.
    ///
    /// The kernel can only allow, so a folder with something hidden in it is replaced by its other
    /// entries.
    pub(super) fn all_readable(&self) -> Vec<PathBuf> {
        let mut hidden = canonical_paths(&self.hidden);
        hidden.retain(|path| !self.readable.contains(path));
        let mut allowed = Vec::new();
        let mut pending = self.readable.clone();
        pending.push("/".into());
        while let Some(path) = pending.pop() {
            let holds_hidden = hidden.iter().any(|secret| secret.starts_with(&path));
            if !holds_hidden {
                allowed.push(path);
            } else if !hidden.contains(&path) {
                // A rule on a symlink would apply to its target, which has a rule of its own if it
                // should be readable.
                pending.extend(entries_except_symlinks(&path));
            }
        }
        allowed
    }
}

/// Returns the canonical form of those of `paths` that exist.
pub(super) fn canonical_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    // Most of them are missing, and `exists` finds that out with a single system call.
    let existing = paths.iter().filter(|path| path.exists());
    existing
        .filter_map(|path| path.canonicalize().ok())
        .collect()
}

/// Returns the entries of `folder` that are not symlinks. A folder that cannot be read has none.
fn entries_except_symlinks(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(folder) else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .map(|entry| entry.path())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files;

    #[test]
    fn a_hidden_path_takes_only_itself_away_and_no_symlink_leads_back_to_it() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        for file in ["a/secret/key", "a/secret2", "b/c"] {
            files::write(&root.join(file), "").unwrap();
        }
        std::os::unix::fs::symlink(root.join("a/secret"), root.join("link")).unwrap();
        let mut allowed = Rules::default().hide([root.join("link")]).all_readable();
        allowed.retain(|path| path.starts_with(&root) || root.starts_with(path));
        allowed.sort();
        assert_eq!(allowed, [root.join("a/secret2"), root.join("b")]);
    }
}
