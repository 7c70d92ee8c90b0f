//! Gives a job POSIX semaphores and shared memory of its own.
//!
//! Landlock refuses the job all of `/dev/shm`, because a grant would cover the user's files there.
//! The supervisor opens, links and removes the job's files in a private folder instead.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags};
use tempfile::TempDir;

use super::call::{Answer, Call};

pub const FOLDER: &str = "/dev/shm";

#[derive(Default)]
pub struct SharedMemory {
    /// It is made when it is first needed, and removed on drop.
    private_folder: Option<TempDir>,
}

impl SharedMemory {
    pub fn open(
        &mut self,
        call: &Call,
        name: &OsStr,
        flags: OFlags,
        mode: u32,
    ) -> io::Result<Answer> {
        let harmless = OFlags::ACCMODE | OFlags::CREATE | OFlags::EXCL | OFlags::TRUNC;
        let own_flags = (flags & harmless) | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mode = Mode::from_raw_mode(mode & 0o777);
        let file = rustix::fs::open(self.private_path(name)?, own_flags, mode)?;
        let fd = call.add_descriptor(file, flags.contains(OFlags::CLOEXEC))?;
        Ok(Answer::Return(fd))
    }

    pub fn link(&mut self, from: &OsStr, to: &OsStr) -> io::Result<Answer> {
        std::fs::hard_link(self.private_path(from)?, self.private_path(to)?)?;
        Ok(Answer::Return(0))
    }

    pub fn unlink(&mut self, name: &OsStr) -> io::Result<Answer> {
        std::fs::remove_file(self.private_path(name)?)?;
        Ok(Answer::Return(0))
    }

    fn private_path(&mut self, name: &OsStr) -> io::Result<PathBuf> {
        let folder = match self.private_folder.take() {
            Some(folder) => folder,
            None => tempfile::Builder::new()
                .prefix("orc-")
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir_in(FOLDER)?,
        };
        Ok(self.private_folder.insert(folder).path().join(name))
    }
}

/// Returns the name of the file at `path`, if it lies directly in `/dev/shm`.
pub fn file_name(path: &[u8]) -> Option<OsString> {
    let name = path.strip_prefix(FOLDER.as_bytes())?.strip_prefix(b"/")?;
    if name.contains(&b'/') || matches!(name, b"" | b"." | b"..") {
        return None;
    }
    Some(OsStr::from_bytes(name).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_the_private_folder() {
        assert_eq!(file_name(b"/dev/shm/sem.a"), Some("sem.a".into()));
        for path in ["/dev/shm/..", "/dev/shm/../a", "/dev/shm//a", "/dev/shma"] {
            assert_eq!(file_name(path.as_bytes()), None, "{path}");
        }
    }
}
