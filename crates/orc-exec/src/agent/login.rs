//! Keeping a subscription's tokens the same in the user's folder and a worker's, since a refresh voids the old ones.

use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use orc_model::error::Result;
use orc_sys::files::IoContext;
use parking_lot::Mutex;
use serde_json::Value;

use super::confined::{Confined, Stamp};
use super::layout::Format;

const MAX_TOKEN: usize = 16 << 10;
const LOCK_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Login {
    format: &'static Format,
    users: PathBuf,
    workers: Confined,
    /// The user's file and the worker's that name the account, where the credentials do not.
    accounts: Option<(PathBuf, Confined)>,
    synced: Mutex<[Option<Stamp>; 2]>,
}

impl Login {
    pub fn new(format: &'static Format, locate: impl Fn(&str) -> (PathBuf, Confined)) -> Self {
        let (users, workers) = locate(format.file);
        Self {
            format,
            users,
            workers,
            accounts: format.account.map(|(file, _)| locate(file)),
            synced: Mutex::default(),
        }
    }

    pub fn sync(&self) -> Result<()> {
        // Taken first, so that a change made meanwhile is seen the next time.
        let (mut synced, stamps) = (self.synced.lock(), self.stamps());
        if *synced != stamps {
            self.write_back()?;
            if let Some(renewed) =
                Confined::trusted(&self.users).and_then(|users| self.renewed(&self.workers, &users))
            {
                self.workers.replace(&renewed)?;
            }
            *synced = stamps;
        }
        Ok(())
    }

    /// Saves a refresh that a crash left behind, unless the user has signed in or refreshed since.
    pub fn rescue(&self) -> Result<()> {
        let [users, workers] = self.stamps();
        if workers > users {
            self.write_back()
        } else {
            Ok(())
        }
    }

    pub fn write_back(&self) -> Result<()> {
        // A user who has signed out stays signed out.
        let Some(users) = Confined::trusted(&self.users) else {
            return Ok(());
        };
        if self.renewed(&users, &self.workers).is_none() {
            return Ok(());
        }
        let folder = lock_folder(&users).at("lock the folder of", &self.users)?;
        let written = self
            .renewed(&users, &self.workers)
            .map_or(Ok(()), |renewed| users.replace(&renewed));
        // Closing is not enough: a child that another thread is starting holds a copy until its exec.
        let _ = folder.unlock();
        written
    }

    fn stamps(&self) -> [Option<Stamp>; 2] {
        [Stamp::of(&self.users), Stamp::of(&self.workers.path())]
    }

    /// The content of `old` with the newer tokens of `new`, if it has any.
    fn renewed(&self, old: &Confined, new: &Confined) -> Option<Value> {
        let (before, new) = (old.read()?, new.read()?);
        let mut after = before.clone();
        if self.format.by_provider {
            after
                .as_object_mut()?
                .iter_mut()
                .for_each(|(provider, login)| self.format.renew(login, &new[provider]));
        } else {
            self.format.renew(&mut after, &new);
        }
        (after != before && self.same_account()).then_some(after)
    }

    fn same_account(&self) -> bool {
        let (Some((users, workers)), Some((_, field))) = (&self.accounts, self.format.account)
        else {
            return true;
        };
        let account = |file: &Confined| file.read()?.pointer(field).cloned();
        Confined::trusted(users).and_then(|users| account(&users)) == account(workers)
    }
}

impl Format {
    /// Replaces all the tokens and times that `old` has, or none. Nothing is ever added.
    fn renew(&self, old: &mut Value, new: &Value) {
        let time = |login: &Value| login.pointer(self.times[0]).and_then(millis);
        let is_newer = time(old).zip(time(new)).is_some_and(|(old, new)| old < new);
        let is_same = self
            .identity
            .iter()
            .all(|field| old.pointer(field) == new.pointer(field));
        let held = |field: &&&str| old.pointer(field).is_some_and(|value| !value.is_null());
        let is_whole = self
            .tokens
            .iter()
            .filter(held)
            .all(|field| new.pointer(field).is_some_and(is_token));
        if !(is_newer && is_same && is_whole) {
            return;
        }
        let times = self
            .times
            .iter()
            .filter(|field| new.pointer(field).and_then(millis).is_some());
        for field in Vec::from_iter(self.tokens.iter().chain(times).filter(held)) {
            if let (Some(slot), Some(value)) = (old.pointer_mut(field), new.pointer(field)) {
                slot.clone_from(value);
            }
        }
    }
}

fn is_token(value: &Value) -> bool {
    value.as_str().is_some_and(|text| {
        (1..=MAX_TOKEN).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_graphic())
    })
}

fn millis(time: &Value) -> Option<i64> {
    time.as_i64()
        .or_else(|| Some(time.as_str()?.parse::<Timestamp>().ok()?.as_millisecond()))
}

/// Locking the folder leaves no file in it. The wait is bounded because any reader can hold such a lock.
fn lock_folder(file: &Confined) -> io::Result<File> {
    let (folder, start) = (file.folder()?, Instant::now());
    loop {
        match folder.try_lock() {
            Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_WAIT => {
                std::thread::sleep(LOCK_WAIT / 250)
            }
            other => return Ok(other.map(|()| folder)?),
        }
    }
}
