//! Creates, copies, moves and removes files and folders.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use orc_model::error::Result;

use super::inspect::is_missing;
use super::{IoContext, children, is_real_dir};

/// Creates a folder, with all that are missing above it.
pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).at("create", path)
}

pub fn create_parent(path: &Path) -> Result<()> {
    match path.parent() {
        Some(parent) => create_dir(parent),
        None => Ok(()),
    }
}

/// Writes a file in place, and creates its folder if need be.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    create_parent(path)?;
    fs::write(path, content).at("write", path)
}

/// Writes a file atomically, so that a reader, or a crash, finds the old content or the new.
///
/// A file that has this content already is left alone.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let content = content.as_ref();
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    create_parent(path)?;
    let mut staged = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(path))
        .at("write", path)?;
    staged.write_all(content).at("write", path)?;
    staged.persist(path).at("write", path)?;
    Ok(())
}

/// Copies a regular file, and keeps its modification time.
///
/// Git uses the time of an index file to tell which of its entries it can trust.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    create_parent(to)?;
    copy_with_time(from, to).at("copy", from)
}

/// Copies a regular file with its modification time, and refuses a symlink or any other kind of
/// file.
fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    let source = from.symlink_metadata()?;
    if !source.is_file() {
        return Err(ErrorKind::InvalidInput.into());
    }
    let modified = source.modified()?;
    fs::copy(from, to)?;
    File::open(to)?.set_modified(modified)
}

/// Moves a file or a folder if it exists, even to another file system.
pub fn relocate(from: &Path, to: &Path) -> Result<()> {
    if from.symlink_metadata().is_err() {
        return Ok(());
    }
    create_parent(to)?;
    if fs::rename(from, to).is_ok() {
        return Ok(());
    }
    // A rename fails between file systems. Nothing is removed until all of it has been copied.
    copy_tree(from, to)?;
    remove(from)
}

/// Copies a file, a symlink, or a folder with all that is in it, and fails if any part is
/// unreadable.
///
/// It leaves out FIFOs, sockets and devices, which hold no data.
fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    let source = from.symlink_metadata().at("read", from)?;
    // Like a rename, it replaces a file or a symlink, and never writes through one.
    if !is_real_dir(to) {
        remove(to)?;
    }
    if source.is_dir() {
        create_dir(to)?;
        for entry in fs::read_dir(from).at("read", from)? {
            let entry = entry.at("read", from)?;
            copy_tree(&entry.path(), &to.join(entry.file_name()))?;
        }
        fs::set_permissions(to, source.permissions()).at("write", to)?;
    } else if source.is_symlink() {
        let target = from.read_link().at("read", from)?;
        symlink(target, to).at("create", to)?;
    } else if source.is_file() {
        copy(from, to)?;
    }
    Ok(())
}

/// Removes whatever is at `path`, if anything. A symlink is unlinked, never followed.
pub fn remove(path: &Path) -> Result<()> {
    let removed = if is_real_dir(path) {
        remove_folder(path)
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if is_missing(&error) => Ok(()),
        other => other.at("remove", path),
    }
}

/// Removes a folder with all that is in it, even where a subfolder is read-only.
fn remove_folder(folder: &Path) -> io::Result<()> {
    if fs::remove_dir_all(folder).is_ok() {
        return Ok(());
    }
    // Some tools leave folders that not even their owner may change.
    make_folders_writable(folder)?;
    fs::remove_dir_all(folder)
}

/// Gives the owner full access to `folder` and every folder below it, without following symlinks.
fn make_folders_writable(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    for child in children(folder) {
        if is_real_dir(&child) {
            make_folders_writable(&child)?;
        }
    }
    Ok(())
}

/// Removes the folders above `path` that are empty, up to but not including `top`.
pub fn remove_empty_parents(path: &Path, top: &Path) {
    for folder in path.ancestors().skip(1) {
        let is_below_top = folder.starts_with(top) && folder != top;
        if !is_below_top || fs::remove_dir(folder).is_err() {
            return;
        }
    }
}

/// Leaves an empty folder at `path`.
pub fn reset_dir(path: &Path) -> Result<()> {
    remove(path)?;
    create_dir(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    // In both tests the rename fails, because the destination is a folder that is not empty.

    #[test]
    fn a_move_by_copying_keeps_symlinks_and_empty_folders() {
        let scratch = tempfile::tempdir().unwrap();
        let (from, to) = (scratch.path().join("from"), scratch.path().join("to"));
        write(&to.join("old"), "").unwrap();
        write(&from.join("src/file"), "work").unwrap();
        create_dir(&from.join("empty")).unwrap();
        symlink("nowhere", from.join("link")).unwrap();

        relocate(&from, &to).unwrap();

        assert_eq!(fs::read_to_string(to.join("src/file")).unwrap(), "work");
        assert!(is_real_dir(&to.join("empty")));
        assert_eq!(to.join("link").read_link().unwrap(), Path::new("nowhere"));
        assert!(!from.exists());
    }

    #[test]
    fn a_move_that_fails_leaves_the_source_whole() {
        let scratch = tempfile::tempdir().unwrap();
        let (from, to) = (scratch.path().join("from"), scratch.path().join("to"));
        write(&to.join("b/in the way"), "").unwrap();
        for name in ["a", "b", "c"] {
            write(&from.join(name), name).unwrap();
        }

        assert!(relocate(&from, &to).is_err());

        assert_eq!(children(&from).len(), 3);
    }
}
