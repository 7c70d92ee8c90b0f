//! Holds what a job has for orc: its output, its worker's `bd` call, and its outcome.
//!
//! Nothing is dropped when it is read, so an orc process that takes over from a dead one can read
//! it all again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use orc_model::config::Period;
use orc_model::sandbox::JobDenials;
use orc_sys::clock::Instant;
use orc_sys::process::Stream;
use parking_lot::{Condvar, Mutex};

use super::saved_work::SavedWork;
use crate::bd_channel::Reply;
use crate::runner::order::Outcome;
use crate::runner::wire::{Fault, Update};

/// Beyond this, the oldest output is dropped. The worker's result marker is at the end.
const MAX_OUTPUT_BYTES: usize = 32 << 20;
const MAX_BYTES_PER_POLL: usize = 4 << 20;
const LONGEST_POLL: Duration = Duration::from_secs(1);

pub struct Outbox {
    created: Instant,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    has_begun: bool,
    output: OutputLog,
    /// The number of the worker's latest `bd` call.
    call_number: u64,
    /// The arguments of that call, while it waits for its reply.
    pending_call: Option<Vec<String>>,
    reply: Option<Reply>,
    has_worker_exited: bool,
    saved_work: Option<Arc<SavedWork>>,
    /// The outcome, and when the work finished.
    outcome: Option<(Instant, Result<Outcome, Fault>)>,
    denials: Vec<JobDenials>,
    is_done: bool,
}

/// How far a job is. Each duration says how long it has been waiting.
pub enum Phase {
    AwaitingOrder(Duration),
    Working,
    AwaitingFetch(Duration),
    /// orc has stored the result.
    Done,
}

/// The latest pieces of output. A piece keeps its index when older ones are dropped.
#[derive(Default)]
struct OutputLog {
    pieces: VecDeque<(Stream, Vec<u8>)>,
    first_index: usize,
    total_bytes: usize,
}

impl OutputLog {
    /// Appends a piece of output, and drops the oldest pieces beyond `MAX_OUTPUT_BYTES`. The others
    /// keep their indexes.
    fn push(&mut self, stream: Stream, bytes: &[u8]) {
        self.pieces.push_back((stream, bytes.into()));
        self.total_bytes += bytes.len();
        while self.total_bytes > MAX_OUTPUT_BYTES
            && let Some((_, oldest)) = self.pieces.pop_front()
        {
            self.total_bytes -= oldest.len();
            self.first_index += 1;
        }
    }

    /// Returns the index that the next piece will have.
    fn end(&self) -> usize {
        self.first_index + self.pieces.len()
    }
}

impl State {
    fn has_update(&self, from: usize) -> bool {
        from < self.output.end() || self.pending_call.is_some() || self.outcome.is_some()
    }

    /// Returns the update from the piece of output `from` on, and the bytes of its pieces.
    fn update(&self, from: usize) -> (Update, Vec<u8>) {
        let skipped = from.saturating_sub(self.output.first_index);
        let mut output = Vec::new();
        let mut bytes = Vec::new();
        for (stream, piece) in self.output.pieces.iter().skip(skipped) {
            if bytes.len() > MAX_BYTES_PER_POLL {
                break;
            }
            output.push((*stream, piece.len()));
            bytes.extend(piece);
        }
        let next = self.output.first_index + skipped + output.len();
        let outcome = match &self.outcome {
            Some((_, outcome)) if next >= self.output.end() => Some(outcome.clone()),
            _ => None,
        };
        let denials = match outcome {
            Some(_) => self.denials.clone(),
            None => Vec::new(),
        };
        let call = self
            .pending_call
            .clone()
            .map(|args| (self.call_number, args));
        (
            Update {
                output,
                next,
                call,
                outcome,
                denials,
            },
            bytes,
        )
    }
}

impl Outbox {
    pub fn new() -> Self {
        Self {
            created: Instant::now(),
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    /// Changes the state, and wakes every thread that waits on it.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let value = change(&mut self.state.lock());
        self.changed.notify_all();
        value
    }

    /// Returns whether the job has received its order from orc, and has begun to carry it out.
    pub fn has_begun(&self) -> bool {
        self.state.lock().has_begun
    }

    /// Marks the job as begun. Returns `true` only to the first caller.
    pub fn try_begin(&self) -> bool {
        self.change(|state| !std::mem::replace(&mut state.has_begun, true))
    }

    pub fn add_denials(&self, job: JobDenials) {
        self.state.lock().denials.push(job);
    }

    pub fn push(&self, stream: Stream, bytes: &[u8]) {
        if stream != Stream::Tick {
            self.change(|state| state.output.push(stream, bytes));
        }
    }

    /// Passes a `bd` call to orc, and waits for the reply until the worker exits or time is up.
    pub fn call(&self, args: Vec<String>, timeout: Period) -> Reply {
        self.change(|state| {
            state.call_number += 1;
            state.pending_call = Some(args);
            state.reply = None;
        });
        let mut state = self.state.lock();
        let is_waiting = |state: &mut State| state.reply.is_none() && !state.has_worker_exited;
        self.changed
            .wait_while_for(&mut state, is_waiting, timeout.0);
        state.pending_call = None;
        if let Some(reply) = state.reply.take() {
            return reply;
        }
        if state.has_worker_exited {
            return Reply::failure("Error: the attempt is over\n".into());
        }
        Reply::failure(format!(
            "Error: orc has not answered for {timeout}, so this command may not have been carried \
             out. Go on with the task without bd: your work and your result are kept until orc is \
             back\n"
        ))
    }

    /// Records that the worker has exited, which ends the wait of a `bd` call that it left behind.
    pub fn mark_worker_exited(&self) {
        self.change(|state| state.has_worker_exited = true);
    }

    pub fn set_saved_work(&self, work: SavedWork) {
        self.change(|state| state.saved_work = Some(Arc::new(work)));
    }

    pub fn saved_work(&self) -> Option<Arc<SavedWork>> {
        self.state.lock().saved_work.clone()
    }

    pub fn finish(&self, outcome: Result<Outcome, Fault>) {
        self.change(|state| state.outcome = Some((Instant::now(), outcome)));
    }

    pub fn mark_done(&self) {
        self.change(|state| state.is_done = true);
    }

    /// Delivers `reply`, then waits up to a second for anything new from the piece `from` on.
    /// Returns the update and the bytes of the output that it lists.
    pub fn poll(&self, from: usize, reply: Option<(u64, Reply)>) -> (Update, Vec<u8>) {
        if let Some((number, reply)) = reply {
            self.deliver_reply(number, reply);
        }
        let mut state = self.state.lock();
        self.changed
            .wait_while_for(&mut state, |state| !state.has_update(from), LONGEST_POLL);
        state.update(from)
    }

    /// Gives `reply` to the `bd` call with this `number`, if that is still waiting. orc repeats its
    /// last reply with every poll, so any other is ignored.
    fn deliver_reply(&self, number: u64, reply: Reply) {
        self.change(|state| {
            if number == state.call_number && state.pending_call.is_some() {
                state.pending_call = None;
                state.reply = Some(reply);
            }
        });
    }

    /// Waits up to `timeout` for the job to be done, and returns its phase.
    pub fn wait_until_done(&self, timeout: Duration) -> Phase {
        let mut state = self.state.lock();
        self.changed
            .wait_while_for(&mut state, |state| !state.is_done, timeout);
        if state.is_done {
            return Phase::Done;
        }
        match &state.outcome {
            Some((finished, _)) => Phase::AwaitingFetch(finished.elapsed()),
            None if state.has_begun => Phase::Working,
            None => Phase::AwaitingOrder(self.created.elapsed()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outcome_comes_only_with_the_last_output_and_output_can_be_read_again() {
        let outbox = Outbox::new();
        outbox.push(Stream::Stdout, &vec![0; MAX_BYTES_PER_POLL + 1]);
        outbox.push(Stream::Stdout, b"end");
        outbox.finish(Ok(Outcome::Stopped));

        let (first, _) = outbox.poll(0, None);
        assert!(first.outcome.is_none());
        let (second, bytes) = outbox.poll(first.next, None);
        assert!(second.outcome.is_some());
        assert_eq!(bytes, b"end");
        assert_eq!(outbox.poll(0, None).0.next, first.next);
    }
}
