//! Resolves paths as `canonicalize` does, and also reports the symlinks on the way.

use std::collections::HashMap;
use std::fs::FileType;
use std::path::{Component, Path, PathBuf};

/// The kernel gives up on a path after this many symlinks too.
const MAX_SYMLINKS: usize = 40;

#[derive(Clone, Debug)]
pub struct Resolved {
    /// The canonical path.
    pub path: PathBuf,
    #[cfg_attr(target_os = "macos", expect(dead_code))]
    pub kind: FileType,
    /// The symlinks that lead there, in the order in which they were followed.
    pub symlinks: Vec<Symlink>,
}

#[derive(Clone, Debug)]
pub struct Symlink {
    /// Its name in its canonical folder.
    pub path: PathBuf,
    #[cfg_attr(target_os = "macos", expect(dead_code))]
    pub target: PathBuf,
}

impl Resolved {
    /// Returns whether one of the symlinks lies in one of the canonical `folders`.
    pub fn has_symlink_in(&self, folders: &[PathBuf]) -> bool {
        let is_inside = |link: &Symlink| folders.iter().any(|top| link.path.starts_with(top));
        self.symlinks.iter().any(is_inside)
    }
}

/// Examines each file only once, since a job's paths share most of their ancestors.
#[derive(Default)]
pub struct Resolver {
    kinds: HashMap<PathBuf, Option<FileType>>,
}

impl Resolver {
    /// Resolves those of `paths` that are absolute and exist.
    pub fn resolve_all(
        &mut self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Vec<Resolved> {
        let mut resolved = Vec::new();
        for path in paths {
            resolved.extend(self.resolve(path.as_ref()));
        }
        resolved
    }

    /// Resolves `path`. Returns `None` if it is relative or does not exist.
    pub fn resolve(&mut self, path: &Path) -> Option<Resolved> {
        if !path.is_absolute() {
            return None;
        }
        let mut current = PathBuf::new();
        let mut symlinks = Vec::new();
        self.follow(path, &mut current, &mut symlinks)?;
        Some(Resolved {
            kind: self.kind(&current)?,
            path: current,
            symlinks,
        })
    }

    /// Moves the canonical path `current` along `path`, and records the `symlinks` on the way.
    fn follow(
        &mut self,
        path: &Path,
        current: &mut PathBuf,
        symlinks: &mut Vec<Symlink>,
    ) -> Option<()> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => {
                    current.pop();
                }
                _ => current.push(component),
            }
            if !self.kind(current)?.is_symlink() {
                continue;
            }
            if symlinks.len() == MAX_SYMLINKS {
                return None;
            }
            let target = current.read_link().ok()?;
            symlinks.push(Symlink {
                path: current.clone(),
                target: target.clone(),
            });
            current.pop();
            self.follow(&target, current, symlinks)?;
        }
        Some(())
    }

    fn kind(&mut self, path: &Path) -> Option<FileType> {
        if let Some(kind) = self.kinds.get(path) {
            return *kind;
        }
        let kind = path.symlink_metadata().ok().map(|found| found.file_type());
        self.kinds.insert(path.to_owned(), kind);
        kind
    }
}

/// Opens `path` only to refer to it. It fails if any part of the path is a symlink.
#[cfg(target_os = "linux")]
pub fn open_without_symlinks(path: &Path) -> rustix::io::Result<std::os::fd::OwnedFd> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

    let flags = OFlags::PATH | OFlags::CLOEXEC;
    openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::files;

    #[test]
    fn every_symlink_of_a_chain_is_reported_and_a_loop_leads_nowhere() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        files::write(&root.join("real/file"), "").unwrap();
        files::create_dir(&root.join("between")).unwrap();
        symlink("../real", root.join("between/second")).unwrap();
        symlink(root.join("between/second"), root.join("first")).unwrap();
        symlink("loop", root.join("loop")).unwrap();

        let mut resolver = Resolver::default();
        let resolved = resolver.resolve(&root.join("first/file")).unwrap();
        assert_eq!(resolved.path, root.join("real/file"));
        assert_eq!(resolved.symlinks.len(), 2);
        assert!(resolved.has_symlink_in(&[root.join("between")]));
        assert!(!resolved.has_symlink_in(&[root.join("real")]));
        assert!(resolver.resolve(&root.join("loop")).is_none());
    }
}
