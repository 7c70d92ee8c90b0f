//! Keeps two threads from running the same checks at once.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// A mutex for each run that this process has under way, so that a second caller waits for the
/// result instead of repeating the run.
#[derive(Default)]
pub(crate) struct CheckMutexes(Mutex<HashMap<String, Weak<Mutex<()>>>>);

impl CheckMutexes {
    /// Returns the mutex of the run with `key`, which is forgotten once nobody has it.
    pub(crate) fn mutex_for(&self, key: &str) -> Arc<Mutex<()>> {
        let mut runs = self.0.lock();
        runs.retain(|_, run| run.strong_count() > 0);
        let mutex = runs.get(key).and_then(Weak::upgrade).unwrap_or_default();
        runs.insert(key.into(), Arc::downgrade(&mutex));
        mutex
    }
}
