//! What a confined process may reach.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Everything is readable but `hidden`, and nothing else is allowed unless it is listed. A folder covers its content.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    hidden: Vec<PathBuf>,
    /// Exceptions to `hidden`.
    readable: Vec<PathBuf>,
    pub(super) writable: Vec<PathBuf>,
    pub(super) devices: Vec<PathBuf>,
    pub(super) sockets: Vec<PathBuf>,
}

fn add(list: &mut Vec<PathBuf>, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
    list.extend(paths.into_iter().map(|path| path.as_ref().to_owned()));
}

impl Rules {
    pub fn hide(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.hidden, paths);
        self
    }

    pub fn read(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.readable, paths);
        self
    }

    pub fn write(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.writable, paths);
        self
    }

    pub fn device(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.devices, paths);
        self
    }

    pub fn connect(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.sockets, paths);
        self
    }

    /// Those of `paths` that no job can have redirected. Below a writable folder, any name may be a job's symlink.
    pub(super) fn steady<'a>(&self, paths: &'a [PathBuf]) -> Vec<PathBuf> {
        let writable = LazyCell::new(|| {
            Vec::from_iter(
                self.writable
                    .iter()
                    .filter_map(|path| path.canonicalize().ok()),
            )
        });
        let mut seen = HashMap::new();
        let mut is_planted = |link: &'a Path| {
            *seen.entry(link.as_os_str()).or_insert_with(|| {
                let folder = link
                    .is_symlink()
                    .then(|| link.parent()?.canonicalize().ok())
                    .flatten();
                folder.is_some_and(|folder| writable.iter().any(|top| folder.starts_with(top)))
            })
        };
        paths
            .iter()
            .filter(|path| !path.ancestors().any(&mut is_planted))
            .cloned()
            .collect()
    }

    /// The paths that together are everything readable. The kernel can only allow, so a folder with something hidden
    /// in it is replaced by its other entries.
    pub(super) fn all_readable(&self) -> Vec<PathBuf> {
        let hidden: Vec<_> = self
            .hidden
            .iter()
            .filter(|path| path.exists())
            .filter_map(|path| path.canonicalize().ok())
            .collect();
        let (mut allowed, mut pending) = (self.readable.clone(), vec![PathBuf::from("/")]);
        while let Some(path) = pending.pop() {
            if hidden.iter().all(|secret| !secret.starts_with(&path)) {
                allowed.push(path);
            } else if !hidden.contains(&path) {
                // A rule on a symlink would hold for what it points at, which has a rule of its own if it should.
                let entries = std::fs::read_dir(&path).into_iter().flatten().flatten();
                let plain =
                    entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
                pending.extend(plain.map(|entry| entry.path()));
            }
        }
        allowed
    }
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
