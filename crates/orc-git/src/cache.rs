//! Caches answers about object ids, so that git is not started twice for them. They never change.

use std::collections::VecDeque;
use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::Oid;
use parking_lot::Mutex;

use crate::objects::{Changed, Commit};

#[derive(Debug, Default)]
pub struct ObjectCache {
    /// The tree of a commit.
    pub trees: Recent<Oid, Oid, 256>,
    /// The changes from one commit or tree to another.
    pub changes: Recent<[Oid; 2], Vec<Changed>, 64>,
    pub commit_contents: Recent<Oid, String, 16>,
    /// The latest ancestors of a commit.
    pub histories: Recent<Oid, Vec<Oid>, 4>,
    pub merge_bases: Recent<[Oid; 2], Oid, 32>,
    /// The commits that the former tips of a remote branch have, and its present ones lack.
    pub dropped: Recent<[Vec<Oid>; 2], Vec<Commit>, 8>,
    pub last_search: Mutex<Option<Search>>,
}

/// The result of a search of one commit. That of the next commit follows from it and the changed
/// files, without another pass over all files.
#[derive(Debug)]
pub struct Search {
    pub commit: Oid,
    pub text: &'static str,
    pub matching_files: Vec<PathBuf>,
}

/// The latest `SIZE` answers of one kind.
#[derive(Debug)]
pub struct Recent<K, V, const SIZE: usize>(Mutex<VecDeque<(K, V)>>);

impl<K, V, const SIZE: usize> Default for Recent<K, V, SIZE> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V: Clone, const SIZE: usize> Recent<K, V, SIZE> {
    pub fn get(&self, key: &K) -> Option<V> {
        let answers = self.0.lock();
        let (_, value) = answers.iter().find(|(cached, _)| cached == key)?;
        Some(value.clone())
    }

    pub fn insert(&self, key: K, value: V) {
        let mut answers = self.0.lock();
        answers.truncate(SIZE - 1);
        answers.push_front((key, value));
    }

    /// Returns the cached answer for `key`, or computes and caches it. An error is not cached.
    pub fn get_or_compute(&self, key: K, compute: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some(value) = self.get(&key) {
            return Ok(value);
        }
        let value = compute()?;
        self.insert(key, value.clone());
        Ok(value)
    }
}
