//! Reads, locks and writes the place where the user's own login is kept.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::error::Result;
use orc_sys::clock::Instant;
use orc_sys::files::IoContext;
use orc_sys::retry::Backoff;
use rustix::fs::{Access, access};
use serde_json::Value;

use super::issuer;
use super::json_file::{FileVersion, JsonFile};
use super::keychain::KeychainItem;

/// The holder of the lock may be waiting for the issuer.
const LOCK_TIMEOUT: Duration = issuer::TIMEOUT.saturating_add(Duration::from_secs(5));
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(20);

pub(super) struct CredentialStore {
    pub file: PathBuf,
    /// The item that the agent reads in place of the file, if that item exists.
    pub keychain: Option<KeychainItem>,
}

/// Keeps other orc processes and threads from refreshing the same login.
pub(super) struct StoreLock(File);

impl Drop for StoreLock {
    fn drop(&mut self) {
        // Closing is not enough, because a child that another thread is starting holds a copy until
        // its exec.
        let _ = self.0.unlock();
    }
}

impl CredentialStore {
    /// Returns the credentials, or `None` if the user is signed out.
    pub fn read(&self) -> Option<Value> {
        self.read_keychain()
            .or_else(|| JsonFile::trusted(&self.file)?.read())
    }

    /// Replaces the credentials where `read` finds them. It creates none for a user who has signed
    /// out.
    pub fn write(&self, credentials: &Value) -> Result<()> {
        if let Some(item) = &self.keychain
            && self.read_keychain().is_some()
        {
            return item.write(&credentials.to_string());
        }
        match JsonFile::trusted(&self.file) {
            Some(file) => file.replace(credentials),
            None => Ok(()),
        }
    }

    /// Returns a value that changes whenever the file does. The Keychain has none.
    pub fn version(&self) -> Option<FileVersion> {
        FileVersion::of(&self.file)
    }

    /// Locks the file's folder itself, which leaves no file in it.
    ///
    /// It fails if that folder cannot be written, because a refresh whose result cannot be saved
    /// would sign the user out.
    pub fn lock(&self) -> Result<StoreLock> {
        let real = self.file.canonicalize().unwrap_or(self.file.clone());
        let mut folders = real.ancestors().skip(1);
        let folder = folders.find(|path| path.is_dir()).unwrap_or(Path::new("/"));
        access(folder, Access::WRITE_OK)
            .map_err(io::Error::from)
            .at("write to", folder)?;
        lock_folder(folder).at("lock", folder)
    }

    fn read_keychain(&self) -> Option<Value> {
        let credentials: Value = serde_json::from_str(&self.keychain.as_ref()?.read()?).ok()?;
        credentials.is_object().then_some(credentials)
    }
}

/// The wait is bounded because any reader of the folder can hold such a lock.
fn lock_folder(path: &Path) -> io::Result<StoreLock> {
    let folder = File::open(path)?;
    let began = Instant::now();
    let mut backoff = Backoff::constant(LOCK_RETRY_INTERVAL);
    loop {
        match folder.try_lock() {
            Ok(()) => return Ok(StoreLock(folder)),
            Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_TIMEOUT => {
                backoff.sleep_uninterrupted();
            }
            Err(error) => return Err(error.into()),
        }
    }
}
