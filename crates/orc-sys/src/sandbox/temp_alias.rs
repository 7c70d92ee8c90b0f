//! Gives a folder for temporary files a short second name.
//!
//! The path of a unix socket may have about 100 bytes. Python's `multiprocessing`, Chromium and
//! others put their sockets in `TMPDIR`, and the path of a slot alone can be longer than that.

use std::fs::DirBuilder;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use crate::files;

/// Returns a short symlink to `folder`, which is the same each time. Returns `None` if there is no
/// safe place for it.
pub fn temp_alias(folder: &Path) -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    alias_in(&PathBuf::from(format!("/tmp/orc-{user}")), user, folder)
}

fn alias_in(aliases: &Path, user: u32, folder: &Path) -> Option<PathBuf> {
    let _ = DirBuilder::new().mode(0o700).create(aliases);
    // Another user may have created the folder first, in order to redirect what is in it.
    let found = aliases.symlink_metadata().ok()?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o022 != 0 {
        return None;
    }
    let mut hasher = DefaultHasher::new();
    folder.hash(&mut hasher);
    let alias = aliases.join(format!("{:012x}", hasher.finish() >> 16));
    if !alias.is_symlink() {
        remove_unused(aliases);
        let _ = symlink(folder, &alias);
    }
    (alias.read_link().ok()? == folder).then_some(alias)
}

/// Removes the symlinks of slots that no longer exist. The folder itself is missing for a moment
/// whenever it is emptied, so this looks at its parent.
fn remove_unused(aliases: &Path) {
    for alias in files::children(aliases) {
        if let Ok(target) = alias.read_link()
            && !target.parent().is_some_and(Path::exists)
        {
            let _ = std::fs::remove_file(alias);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_is_stable_lies_in_a_folder_of_the_users_and_goes_with_its_slot() {
        let scratch = tempfile::tempdir().unwrap();
        let user = rustix::process::geteuid().as_raw();
        let aliases = scratch.path().join("aliases");
        let (first, second) = (scratch.path().join("a/tmp"), scratch.path().join("b/tmp"));
        files::create_dir(&first).unwrap();

        let alias = alias_in(&aliases, user, &first).unwrap();
        assert!(alias.is_dir());
        assert_eq!(alias_in(&aliases, user, &first).as_ref(), Some(&alias));
        assert_eq!(alias_in(&aliases, user + 1, &first), None);

        files::remove(&scratch.path().join("a")).unwrap();
        assert_ne!(alias_in(&aliases, user, &second).unwrap(), alias);
        assert!(!alias.is_symlink());
    }
}
