//! Plans a merge queue: which changes to check together, and how to find the one that fails.
//!
//! All waiting changes are checked as one batch. If it fails, its changes are the suspects, and the
//! queue bisects them: it checks the first half, which lands at once if it passes. Finding one bad
//! change among `n` costs about `log2(n) + 2` runs. A change is blamed only if it has failed alone.

/// The most changes in one batch. It bounds the size of a landing's journal entry, and the work
/// that is wasted if the target branch moves during the checks.
const MAX_BATCH: usize = 128;

/// The changes that wait to land on one target branch.
///
/// The caller checks [`batch`](Self::batch), reports the result through one of the other methods,
/// and repeats that until the batch is empty.
#[derive(Clone, Debug)]
pub struct Queue<T> {
    waiting: Vec<T>,
    /// How many changes at the front of `waiting` are known to fail together on the current target.
    suspects: usize,
    /// Whether changes are checked singly. They are while the checks fail on the target itself,
    /// because the failure of a batch then says nothing about its changes.
    one_by_one: bool,
    /// Changes that conflict with one ahead of them. That one may still fail, so these are tried
    /// again after all the others.
    deferred: Vec<T>,
}

impl<T> Queue<T> {
    pub fn new(waiting: Vec<T>) -> Self {
        Self {
            waiting,
            suspects: 0,
            one_by_one: false,
            deferred: Vec::new(),
        }
    }

    /// Returns the changes to put on the target next, in order. It is empty when the queue is.
    pub fn batch(&self) -> &[T] {
        let size = if self.one_by_one {
            1
        } else if self.suspects > 0 {
            (self.suspects / 2).max(1)
        } else {
            MAX_BATCH
        };
        &self.waiting[..size.min(self.waiting.len())]
    }

    /// Records that the batch has passed and the target has moved to it, and returns its changes.
    pub fn landed(&mut self) -> Vec<T> {
        let landed: Vec<T> = self.waiting.drain(..self.batch().len()).collect();
        self.suspects = self.suspects.saturating_sub(landed.len());
        self.one_by_one = false;
        self.refill();
        landed
    }

    /// Records that the batch has failed. If it was a single change, removes and returns that.
    ///
    /// `target_fails_too` says that the checks also fail on the target without the batch.
    pub fn failed(&mut self, target_fails_too: bool) -> Option<T> {
        let size = self.batch().len();
        self.suspects = size;
        self.one_by_one = target_fails_too;
        if size != 1 {
            return None;
        }
        Some(self.withdraw(0))
    }

    /// Records that the change at `index` of the batch does not apply.
    ///
    /// The first change conflicts with the target itself, so it is removed and returned. A later
    /// one may conflict only with a change ahead of it, so it is deferred.
    pub fn conflicted(&mut self, index: usize) -> Option<T> {
        if index == 0 {
            return Some(self.withdraw(0));
        }
        self.deferred.push(self.waiting.remove(index));
        self.suspects = 0;
        None
    }

    /// Removes and returns the change at `index` of the batch. Any bisection starts over.
    pub fn withdraw(&mut self, index: usize) -> T {
        let change = self.waiting.remove(index);
        self.suspects = 0;
        self.refill();
        change
    }

    /// Records that someone else has moved the target, so what failed before may pass now.
    pub fn target_moved(&mut self) {
        self.suspects = 0;
        self.one_by_one = false;
    }

    /// Brings the deferred changes back once nothing else waits.
    fn refill(&mut self) {
        if self.waiting.is_empty() {
            std::mem::swap(&mut self.waiting, &mut self.deferred);
        }
    }
}

#[cfg(test)]
mod tests;
