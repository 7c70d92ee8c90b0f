//! Plans a merge queue: which changes to check together, and how to find the one that fails.
//!
//! All that waits is tried as one batch. After a failure the first half of the suspects is tried,
//! and lands at once if it passes, so one culprit among `n` changes costs about `log2(n) + 2` runs.
//! Only a change that has failed on its own is blamed.

/// Keeps a landing's journal entry, and the work that a moved target throws away, within bounds.
const MAX_BATCH: usize = 128;

#[derive(Clone, Debug)]
pub struct Queue<T> {
    waiting: Vec<T>,
    /// How many at the front are known to fail together on the target as it is now.
    suspects: usize,
    /// Set while the target fails by itself. A batch's failure then says nothing of its members.
    one_by_one: bool,
    /// Changes that conflict with one ahead of them, which may yet fail. They go after all the
    /// others.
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
        let size = match self.suspects {
            _ if self.one_by_one => 1,
            0 => MAX_BATCH,
            suspects => (suspects / 2).max(1),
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
    /// If it conflicts with the target itself, it is removed and returned. Otherwise it is
    /// deferred.
    pub fn conflicted(&mut self, index: usize) -> Option<T> {
        if index == 0 {
            return Some(self.withdraw(0));
        }
        self.deferred.push(self.waiting.remove(index));
        self.suspects = 0;
        None
    }

    /// Takes out the change at `index` of the batch, for a reason that is not the queue's.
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
