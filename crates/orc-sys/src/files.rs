//! File operations that name the file when they fail.

use std::fs::{File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use orc_model::error::{Code, Error, Result};
use rustix::event::{PollFd, PollFlags, poll};

use crate::process::Cancel;

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).at("create", path)
}

pub fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), create_dir)
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    create_parent(path)?;
    fs::write(path, content).at("write", path)
}

/// Writes so that a reader, or a crash, finds the old content or the new.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content.as_ref()) {
        return Ok(());
    }
    create_parent(path)?;
    let mut builder = tempfile::Builder::new();
    let staged = builder
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(path));
    let mut staged = staged.at("write", path)?;
    staged.write_all(content.as_ref()).at("write", path)?;
    staged.persist(path).map(drop).at("write", path)
}

/// The file's bytes, or `None` when there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some).at("read", path),
    }
}

/// Copies a plain file with the modification time, by which git tells which entries of an index it can trust.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    create_parent(to)?;
    let copy = || {
        let modified = from.symlink_metadata().and_then(|found| {
            if found.is_file() {
                found.modified()
            } else {
                Err(ErrorKind::InvalidInput.into())
            }
        })?;
        fs::copy(from, to)?;
        File::open(to)?.set_modified(modified)
    };
    copy().at("copy", from)
}

/// Moves a file or a folder, if it is there, also to another file system.
pub fn relocate(from: &Path, to: &Path) -> Result<()> {
    if from.symlink_metadata().is_err() {
        return Ok(());
    }
    create_parent(to)?;
    if fs::rename(from, to).is_ok() {
        return Ok(());
    } else if is_real_dir(from) {
        children(from).iter().try_for_each(|child| {
            relocate(child, &to.join(child.file_name().unwrap_or_default()))
        })?;
    } else if is_real_file(from) {
        copy(from, to)?;
    }
    remove(from)
}

/// The entries of a folder, sorted; none when it cannot be read.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// Whether the file system that holds `path` has next to no room left.
pub fn is_full(path: &Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|disk| {
        disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < 64 << 10
    })
}

pub fn is_real_dir(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir())
}

pub fn is_real_file(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file())
}

/// Whether `folder` is a folder at or below `top`, with no symlink on the way from there.
pub fn is_plain_folder(top: &Path, folder: &Path) -> bool {
    let Ok(below) = folder.strip_prefix(top) else {
        return false;
    };
    let mut reached = top.to_owned();
    below.components().all(|part| {
        reached.push(part);
        matches!(part, Component::Normal(_)) && is_real_dir(&reached)
    })
}

/// Opens a regular file below `top`, where someone else may have left a symlink or a FIFO.
pub fn open_plain(top: &Path, path: &Path) -> io::Result<File> {
    let is_plain = path
        .parent()
        .is_some_and(|folder| is_plain_folder(top, folder));
    if is_plain && is_real_file(path) {
        File::open(path)
    } else {
        Err(ErrorKind::InvalidInput.into())
    }
}

/// Removes whatever is there. A symlink is unlinked, never followed.
pub fn remove(path: &Path) -> Result<()> {
    let removed = if is_real_dir(path) {
        fs::remove_dir_all(path).or_else(|_| open_up(path).and_then(|()| fs::remove_dir_all(path)))
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        other => other.at("remove", path),
    }
}

/// Removes the folders above `path` that are empty, up to but not including `top`.
pub fn remove_empty_parents(path: &Path, top: &Path) {
    let mut below_top = path
        .ancestors()
        .skip(1)
        .take_while(|folder| folder.starts_with(top) && *folder != top);
    let _ = below_top.try_for_each(fs::remove_dir);
}

/// Makes `dir` hold the files `wanted` and nothing else but `spared`, whoever has been in it. What is right stays,
/// since reading a file costs a small part of making one.
pub fn mirror(dir: &Path, wanted: &[(PathBuf, Vec<u8>)], spared: Option<&Path>) -> Result<()> {
    let (mut pending, mut right) = (vec![dir.to_owned()], Vec::new());
    while let Some(path) = pending.pop() {
        let (name, Ok(found)) = (
            path.strip_prefix(dir).unwrap_or(&path),
            path.symlink_metadata(),
        ) else {
            continue;
        };
        let is_above = |(file, _): &(PathBuf, _)| file != name && file.starts_with(name);
        let is_it = |(file, content): &(PathBuf, Vec<u8>)| {
            file == name
                && found.len() == content.len() as u64
                && fs::read(&path).is_ok_and(|own| own == *content)
        };
        if found.is_dir() && found.mode() & 0o700 == 0o700 && wanted.iter().any(is_above) {
            pending.extend(children(&path));
        } else if found.is_file()
            && found.nlink() == 1
            && found.mode() & 0o700 == 0o600
            && wanted.iter().any(is_it)
        {
            right.push(name.to_owned());
        } else if Some(name) != spared {
            remove(&path)?;
        }
    }
    wanted
        .iter()
        .filter(|(file, _)| !right.contains(file))
        .try_for_each(|(file, content)| write(&dir.join(file), content))
}

/// Leaves an empty folder at `path`.
pub fn reset_dir(path: &Path) -> Result<()> {
    remove(path)?;
    create_dir(path)
}

/// Some tools leave folders that not even their owner may change.
fn open_up(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    children(folder)
        .iter()
        .filter(|child| is_real_dir(child))
        .try_for_each(|child| open_up(child))
}

/// An exclusive lock, which the system releases when its holder dies.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    fn open(path: &Path) -> Result<File> {
        create_parent(path)?;
        File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
            .at("open", path)
    }

    pub fn wait(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock().at("lock", path)?;
        Ok(Self(file))
    }

    /// Like [`wait`](Self::wait), but gives up when `cancel` fires.
    pub fn wait_or(path: &Path, cancel: &Cancel) -> Result<Self> {
        if let Some(lock) = Self::try_take(path)? {
            return Ok(lock);
        }
        let (done, path) = (Arc::new(Cancel::new()?), path.to_owned());
        let signal = Arc::clone(&done);
        // If nobody is left to receive the lock, it is released as the thread ends.
        let waiter = std::thread::spawn(move || {
            let lock = Self::wait(&path);
            signal.cancel();
            lock
        });
        while !done.is_cancelled() {
            cancel.check()?;
            let _ = poll(
                &mut [
                    PollFd::new(&*done, PollFlags::IN),
                    PollFd::new(cancel, PollFlags::IN),
                ],
                None,
            );
        }
        waiter
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at("lock", path),
        }
    }

    /// Whether someone holds it. Two who ask at once do not take each other for a holder.
    pub fn is_held(path: &Path) -> bool {
        File::open(path)
            .map(Self)
            .is_ok_and(|it| matches!(it.0.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// A handle that keeps the lock held for as long as a child process has it, should orc die first.
    pub fn share(&self) -> Result<File> {
        self.0.try_clone().at("share", "a lock")
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is starting holds a copy until its exec.
        let _ = self.0.unlock();
    }
}

pub trait IoContext<T> {
    /// Names what was being done to which file, as in `at("read", path)`.
    fn at(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> IoContext<T> for Result<T, E> {
    fn at(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            let (error, what) = (
                error.into(),
                format!("cannot {action} {}", path.as_ref().display()),
            );
            match error.kind() {
                std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => {
                    Error::disk_full(what)
                }
                _ => Error::failed(Code::Io, format!("{what}: {error}")),
            }
        })
    }
}
