//! Keeps a subscription's tokens the same in the user's folder and in a worker's, since a refresh
//! voids the old ones.

use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use orc_model::error::Result;
use orc_sys::files::IoContext;
use orc_sys::retry::Backoff;
use parking_lot::Mutex;
use serde_json::Value;

use super::json_file::{FileVersion, JsonFile};
use super::layout::LoginFormat;

const MAX_TOKEN_BYTES: usize = 16 << 10;
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// The user's and the worker's copy of one file.
pub(super) struct FilePair {
    pub user: PathBuf,
    pub worker: JsonFile,
}

#[derive(Default, PartialEq, Eq)]
struct Versions {
    user: Option<FileVersion>,
    worker: Option<FileVersion>,
}

pub(super) struct Login {
    format: &'static LoginFormat,
    credentials: FilePair,
    /// The files that name the account, if the credentials do not.
    account: Option<FilePair>,
    /// The versions of the credentials when they were last synced.
    synced: Mutex<Versions>,
}

impl Login {
    /// `locate` returns both copies of the file with a given name.
    pub fn new(format: &'static LoginFormat, locate: impl Fn(&str) -> FilePair) -> Self {
        Self {
            format,
            credentials: locate(format.file),
            account: format.account.as_ref().map(|account| locate(account.file)),
            synced: Mutex::default(),
        }
    }

    /// Gives newer tokens to whichever side lacks them.
    pub fn sync(&self) -> Result<()> {
        let mut synced = self.synced.lock();
        // The versions are read before the files, so that the next call sees a change that is made
        // meanwhile.
        let versions = self.versions();
        if *synced == versions {
            return Ok(());
        }
        self.write_back()?;
        let worker = &self.credentials.worker;
        if let Some(user) = JsonFile::trusted(&self.credentials.user)
            && let Some(updated) = self.with_newer_tokens(worker, &user)
        {
            worker.replace(&updated)?;
        }
        *synced = versions;
        Ok(())
    }

    /// Saves a refresh that a crashed run left behind, unless the user has signed in or refreshed
    /// since.
    pub fn recover_refresh(&self) -> Result<()> {
        let versions = self.versions();
        if versions.worker > versions.user {
            self.write_back()?;
        }
        Ok(())
    }

    /// Gives the user the worker's tokens, if they are newer.
    pub fn write_back(&self) -> Result<()> {
        // A user who has signed out stays signed out.
        let Some(user) = JsonFile::trusted(&self.credentials.user) else {
            return Ok(());
        };
        let worker = &self.credentials.worker;
        if self.with_newer_tokens(&user, worker).is_none() {
            return Ok(());
        }
        let folder = lock_folder_of(&user).at("lock the folder of", &self.credentials.user)?;
        // Another worker may have written newer tokens while this one waited for the lock.
        let written = match self.with_newer_tokens(&user, worker) {
            Some(updated) => user.replace(&updated),
            None => Ok(()),
        };
        // Closing is not enough, because a child that another thread is starting holds a copy until
        // its exec.
        let _ = folder.unlock();
        written
    }

    fn versions(&self) -> Versions {
        Versions {
            user: FileVersion::of(&self.credentials.user),
            worker: FileVersion::of(&self.credentials.worker.path()),
        }
    }

    /// Returns the content of `target` with the newer tokens of `source`, or `None` if there are
    /// none to take.
    fn with_newer_tokens(&self, target: &JsonFile, source: &JsonFile) -> Option<Value> {
        let current = target.read()?;
        let source = source.read()?;
        let mut updated = current.clone();
        if self.format.by_provider {
            for (provider, login) in updated.as_object_mut()? {
                copy_newer_tokens(self.format, login, &source[provider]);
            }
        } else {
            copy_newer_tokens(self.format, &mut updated, &source);
        }
        if updated == current || !self.is_same_account() {
            return None;
        }
        Some(updated)
    }

    /// Returns whether the user's and the worker's folders name the same account, so that tokens
    /// may pass between them. For an agent without an account file, the answer is yes.
    fn is_same_account(&self) -> bool {
        let (Some(files), Some(account)) = (&self.account, &self.format.account) else {
            return true;
        };
        let account_in = |file: &JsonFile| file.read()?.pointer(account.field).cloned();
        let user_account = JsonFile::trusted(&files.user).and_then(|file| account_in(&file));
        user_account == account_in(&files.worker)
    }
}

/// Replaces all the tokens and times that `target` has, or none of them. It never adds a field.
fn copy_newer_tokens(format: &LoginFormat, target: &mut Value, source: &Value) {
    if !is_refresh_of(format, target, source) {
        return;
    }
    let valid_times = format
        .times
        .iter()
        .filter(|field| time_at(source, field).is_some());
    for field in format.tokens.iter().chain(valid_times) {
        if let Some(old) = target.pointer_mut(field)
            && !old.is_null()
            && let Some(new) = source.pointer(field)
        {
            old.clone_from(new);
        }
    }
}

/// Tells whether `new` is a later state of the same login as `old`, with a valid value for each
/// token that `old` has.
fn is_refresh_of(format: &LoginFormat, old: &Value, new: &Value) -> bool {
    let refresh_time = format.times[0];
    let (Some(old_time), Some(new_time)) = (time_at(old, refresh_time), time_at(new, refresh_time))
    else {
        return false;
    };
    let is_same_login = format
        .identity
        .iter()
        .all(|field| old.pointer(field) == new.pointer(field));
    let has_every_token = format.tokens.iter().all(|field| {
        let is_unused = old.pointer(field).is_none_or(Value::is_null);
        is_unused || new.pointer(field).is_some_and(is_token)
    });
    old_time < new_time && is_same_login && has_every_token
}

/// Returns whether `value` could be a token: a string of printable ASCII that is neither empty nor
/// huge.
fn is_token(value: &Value) -> bool {
    let Some(text) = value.as_str() else {
        return false;
    };
    (1..=MAX_TOKEN_BYTES).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Returns the time in `field` in milliseconds. Agents write it as a number or as a timestamp.
fn time_at(login: &Value, field: &str) -> Option<i64> {
    let value = login.pointer(field)?;
    if let Some(milliseconds) = value.as_i64() {
        return Some(milliseconds);
    }
    let timestamp: Timestamp = value.as_str()?.parse().ok()?;
    Some(timestamp.as_millisecond())
}

/// Locks the folder itself, which leaves no file in it. The wait is bounded because any reader can
/// hold such a lock.
fn lock_folder_of(file: &JsonFile) -> io::Result<File> {
    let folder = file.open_folder()?;
    let began = Instant::now();
    let mut backoff = Backoff::constant(LOCK_RETRY_INTERVAL);
    loop {
        match folder.try_lock() {
            Ok(()) => return Ok(folder),
            Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_TIMEOUT => {
                backoff.sleep_uninterrupted();
            }
            Err(error) => return Err(error.into()),
        }
    }
}
