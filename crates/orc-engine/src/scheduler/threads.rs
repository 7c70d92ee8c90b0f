//! The threads of a run: one for each worker, one for each repo that is at the gate, and one that
//! polls for held tasks.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread::Scope;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, TaskId};
use orc_store::{Lease, Presence};
use orc_sys::process::Cancel;
use orc_sys::progress::{Observer, Watch};

use super::causes::Changes;

/// What a thread reports when it ends.
pub(super) enum Ended {
    Worker(TaskId, Result<()>),
    /// It comes with the number of tasks that have landed.
    Gate(RepoName, Result<usize>),
    Poll(Result<Changes>),
}

pub(super) struct Worker {
    pub lease: Arc<Lease>,
    pub cancel: Arc<Cancel>,
}

pub(super) struct Threads<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    presence: &'env Presence,
    observer: Observer<'env>,
    sender: mpsc::Sender<Ended>,
    receiver: mpsc::Receiver<Ended>,
    pub workers: HashMap<TaskId, Worker>,
    pub gates: HashMap<RepoName, Arc<Cancel>>,
    pub poll: Option<Arc<Cancel>>,
}

impl<'scope, 'env> Threads<'scope, 'env> {
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        presence: &'env Presence,
        observer: Observer<'env>,
    ) -> Self {
        let (sender, receiver) = mpsc::channel();
        Self {
            scope,
            presence,
            observer,
            sender,
            receiver,
            workers: HashMap::new(),
            gates: HashMap::new(),
            poll: None,
        }
    }

    pub fn are_idle(&self) -> bool {
        self.workers.is_empty() && self.gates.is_empty() && self.poll.is_none()
    }

    /// Runs `work` on a new thread, which counts as the worker of the lease's task until
    /// [`next_ended`](Self::next_ended) returns it.
    pub fn start_worker(
        &mut self,
        lease: Lease,
        work: impl FnOnce(&Lease, Watch) -> Result<()> + Send + 'scope,
    ) -> Result<()> {
        let lease = Arc::new(lease);
        let own = Arc::clone(&lease);
        let cancel = self.spawn(move |watch| {
            Ended::Worker(own.task.id.clone(), catch_panic(|| work(&own, watch)))
        })?;
        self.workers
            .insert(lease.task.id.clone(), Worker { lease, cancel });
        Ok(())
    }

    /// Runs `land` on a new thread, which counts as the gate of `repo` until
    /// [`next_ended`](Self::next_ended) returns it.
    pub fn start_gate(
        &mut self,
        repo: &RepoName,
        land: impl FnOnce(Watch) -> Result<usize> + Send + 'scope,
    ) -> Result<()> {
        let name = repo.clone();
        let cancel = self.spawn(move |watch| Ended::Gate(name, catch_panic(|| land(watch))))?;
        self.gates.insert(repo.clone(), cancel);
        Ok(())
    }

    /// Runs `poll` on a new thread, so that a remote that does not answer holds nothing else up.
    pub fn start_poll(
        &mut self,
        poll: impl FnOnce(Watch) -> Changes + Send + 'scope,
    ) -> Result<()> {
        let cancel = self.spawn(move |watch| Ended::Poll(catch_panic(|| Ok(poll(watch)))))?;
        self.poll = Some(cancel);
        Ok(())
    }

    /// Runs `job` on a thread with a cancellation of its own, and wakes the scheduler when it has
    /// ended.
    fn spawn(&self, job: impl FnOnce(Watch) -> Ended + Send + 'scope) -> Result<Arc<Cancel>> {
        let cancel = Arc::new(Cancel::new()?);
        let own_cancel = Arc::clone(&cancel);
        let sender = self.sender.clone();
        let (presence, observer) = (self.presence, self.observer);
        self.scope.spawn(move || {
            let _ = sender.send(job(Watch::new(&own_cancel, observer)));
            presence.wake_self();
        });
        Ok(cancel)
    }

    /// Returns the report of a thread that has ended, without waiting for one.
    pub fn next_ended(&mut self) -> Option<Ended> {
        let ended = self.receiver.try_recv().ok()?;
        match &ended {
            Ended::Worker(id, _) => {
                self.workers.remove(id);
            }
            Ended::Gate(repo, _) => {
                self.gates.remove(repo);
            }
            Ended::Poll(_) => self.poll = None,
        }
        Some(ended)
    }

    /// Tells every thread to stop, and does not wait for them.
    pub fn cancel_all(&self) {
        for worker in self.workers.values() {
            worker.cancel.cancel();
        }
        for cancel in self.gates.values().chain(&self.poll) {
            cancel.cancel();
        }
    }
}

/// Turns a panic of `job` into an error. Otherwise its thread would never report its end, and the
/// scheduler would wait for ever.
fn catch_panic<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| {
        Err(Error::failed(
            Code::Internal,
            "orc has hit an internal error",
        ))
    })
}
