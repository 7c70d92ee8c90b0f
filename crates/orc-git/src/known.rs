//! Answers that cannot change, as they are about object ids, kept so that git is not started for them twice.

use std::collections::VecDeque;

use orc_model::error::Result;
use orc_model::names::Oid;
use parking_lot::Mutex;

use crate::Changed;
use crate::search::Search;
use crate::withdrawn::Commit;

/// The latest `SIZE` answers of one kind.
#[derive(Debug)]
pub struct Memo<K, V, const SIZE: usize>(Mutex<VecDeque<(K, V)>>);

#[derive(Debug, Default)]
pub struct Known {
    pub trees: Memo<Oid, Oid, 256>,
    pub changes: Memo<[Oid; 2], Vec<Changed>, 64>,
    pub commit_contents: Memo<Oid, String, 16>,
    pub histories: Memo<Oid, Vec<Oid>, 4>,
    pub search: Mutex<Option<Search>>,
    pub merge_bases: Memo<[Oid; 2], Oid, 32>,
    /// The commits that the former tips of a remote branch have, and its present ones lack.
    pub dropped: Memo<[Vec<Oid>; 2], Vec<Commit>, 8>,
}

impl<K, V, const SIZE: usize> Default for Memo<K, V, SIZE> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V: Clone, const SIZE: usize> Memo<K, V, SIZE> {
    pub fn get(&self, key: &K) -> Option<V> {
        self.0
            .lock()
            .iter()
            .find(|(known, _)| known == key)
            .map(|(_, value)| value.clone())
    }

    pub fn put(&self, key: K, value: V) {
        let mut answers = self.0.lock();
        answers.truncate(SIZE - 1);
        answers.push_front((key, value));
    }

    pub fn get_or(&self, key: K, ask: impl FnOnce() -> Result<V>) -> Result<V> {
        self.get(&key)
            .map_or_else(|| ask().inspect(|value| self.put(key, value.clone())), Ok)
    }
}

/// As opposed to a revision such as `id^`.
pub fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
