//! Gives a job its own folders in place of those that macOS keeps for each user in `/var/folders`.
//!
//! Apple's compilers and frameworks use them whatever `TMPDIR` and `HOME` say, and the user's own
//! builds trust what is there. With a suffix in the environment, they use a subfolder of each.

use std::ffi::{CStr, OsStr, c_int};
use std::fs::DirBuilder;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use crate::files;
use crate::host::Env;

const KINDS: [c_int; 3] = [
    libc::_CS_DARWIN_USER_TEMP_DIR,
    libc::_CS_DARWIN_USER_CACHE_DIR,
    libc::_CS_DARWIN_USER_DIR,
];

/// The name of the file in which `xcrun` remembers where the tools are, and of the variable that
/// moves it. `/usr/bin/git` and `/usr/bin/cc` start slowly without it.
pub const XCRUN_CACHE: &str = "xcrun_db";

/// The subfolders of one job. They are removed when this is dropped.
pub struct UserFolders {
    pub paths: Vec<PathBuf>,
}

impl UserFolders {
    /// Creates subfolders called `name`, and points `env` at them.
    pub fn create(name: &str, env: &mut Env) -> io::Result<Self> {
        let mut folders = Self { paths: Vec::new() };
        for parent in KINDS.into_iter().filter_map(user_folder) {
            let path = parent.join(name);
            DirBuilder::new().mode(0o700).create(&path)?;
            folders.paths.push(path);
        }
        env.insert("DIRHELPER_USER_DIR_SUFFIX".into(), name.into());
        if let Some(folder) = folders.paths.first() {
            let cache = folder.join(XCRUN_CACHE);
            if let Some(original) = users_xcrun_cache() {
                // The user may never have run `xcrun`.
                let _ = std::fs::copy(original, &cache);
            }
            env.insert(XCRUN_CACHE.into(), cache.into());
        }
        Ok(folders)
    }
}

impl Drop for UserFolders {
    fn drop(&mut self) {
        for path in &self.paths {
            let _ = files::remove(path);
        }
    }
}

pub fn users_xcrun_cache() -> Option<PathBuf> {
    Some(user_folder(libc::_CS_DARWIN_USER_TEMP_DIR)?.join(XCRUN_CACHE))
}

#[allow(unsafe_code)]
fn user_folder(kind: c_int) -> Option<PathBuf> {
    let mut buffer = [0_u8; libc::PATH_MAX as usize];
    // SAFETY: The call writes at most as many bytes as the buffer has.
    let length = unsafe { libc::confstr(kind, buffer.as_mut_ptr().cast(), buffer.len()) };
    let path = CStr::from_bytes_until_nul(buffer.get(..length)?).ok()?;
    Some(OsStr::from_bytes(path.to_bytes()).into())
}
