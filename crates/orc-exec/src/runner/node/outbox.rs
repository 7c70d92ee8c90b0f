//! What a job has for orc. It is all kept, so that an orc that comes after a dead one can hear it again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use orc_model::config::Period;
use orc_sys::process::Stream;
use parking_lot::{Condvar, Mutex};

use super::execute::Kept;
use crate::bd_channel::Reply;
use crate::runner::order::Outcome;
use crate::runner::wire::{Fault, News};

/// Of more output the oldest goes. The marker is at the end.
const KEPT_OUTPUT: usize = 32 << 20;
const AT_ONCE: usize = 4 << 20;
const POLL: Duration = Duration::from_secs(1);

pub struct Outbox {
    held: Mutex<Held>,
    changed: Condvar,
}

#[derive(Default)]
struct Held {
    has_begun: bool,
    output: VecDeque<(Stream, Vec<u8>)>,
    /// How many pieces have gone, and how many bytes are left.
    dropped: usize,
    bytes: usize,
    calls: u64,
    call: Option<Vec<String>>,
    reply: Option<Reply>,
    has_hung_up: bool,
    kept: Option<Arc<Kept>>,
    outcome: Option<(Instant, Result<Outcome, Fault>)>,
    is_done: bool,
    created: Option<Instant>,
}

pub struct State {
    pub has_begun: bool,
    pub is_working: bool,
    pub is_done: bool,
    /// Since it finished; before it has begun, since it started.
    pub idle_for: Duration,
}

impl Outbox {
    pub fn new() -> Self {
        Self {
            held: Mutex::new(Held {
                created: Some(Instant::now()),
                ..Held::default()
            }),
            changed: Condvar::new(),
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Held) -> T) -> T {
        let value = change(&mut self.held.lock());
        self.changed.notify_all();
        value
    }

    pub fn has_begun(&self) -> bool {
        self.held.lock().has_begun
    }

    /// Says yes only once.
    pub fn begin(&self) -> bool {
        self.change(|held| !std::mem::replace(&mut held.has_begun, true))
    }

    pub fn push(&self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Tick {
            return;
        }
        self.change(|held| {
            held.output.push_back((stream, bytes.into()));
            held.bytes += bytes.len();
            while let Some((_, oldest)) = held.output.pop_front_if(|_| held.bytes > KEPT_OUTPUT) {
                (held.bytes, held.dropped) = (held.bytes - oldest.len(), held.dropped + 1);
            }
        });
    }

    /// Waits for orc's reply to a command line of `bd`, while the worker lives and `patience` lasts.
    pub fn call(&self, args: Vec<String>, patience: Period) -> Reply {
        self.change(|held| {
            (held.calls, held.call, held.reply) = (held.calls + 1, Some(args), None)
        });
        let mut held = self.held.lock();
        self.changed.wait_while_for(
            &mut held,
            |held| held.reply.is_none() && !held.has_hung_up,
            patience.0,
        );
        held.call = None;
        held.reply.take().unwrap_or_else(|| {
            Reply::failure(if held.has_hung_up {
                "Error: the attempt is over\n".into()
            } else {
                format!(
                    "Error: orc has not answered for {patience}, so this command may not have been carried out. \
                     Go on with the task without bd: your work and your result are kept until orc is back\n"
                )
            })
        })
    }

    pub fn hang_up(&self) {
        self.change(|held| held.has_hung_up = true);
    }

    pub fn keep(&self, kept: Kept) {
        self.change(|held| held.kept = Some(Arc::new(kept)));
    }

    pub fn kept(&self) -> Option<Arc<Kept>> {
        self.held.lock().kept.clone()
    }

    pub fn finish(&self, outcome: Result<Outcome, Fault>) {
        self.change(|held| held.outcome = Some((Instant::now(), outcome)));
    }

    pub fn done(&self) {
        self.change(|held| held.is_done = true);
    }

    /// What there is from the piece `from` on, as soon as there is something.
    pub fn news(&self, from: usize, reply: Option<(u64, Reply)>) -> (News, Vec<u8>) {
        self.change(|held| {
            if let Some((_, reply)) =
                reply.filter(|(number, _)| *number == held.calls && held.call.is_some())
            {
                (held.call, held.reply) = (None, Some(reply));
            }
        });
        let mut held = self.held.lock();
        let is_quiet = |held: &mut Held| {
            from >= held.dropped + held.output.len()
                && held.call.is_none()
                && held.outcome.is_none()
        };
        self.changed.wait_while_for(&mut held, is_quiet, POLL);
        let (first, mut bytes, mut output) = (from.max(held.dropped), Vec::new(), Vec::new());
        for (stream, piece) in held.output.iter().skip(first - held.dropped) {
            if bytes.len() > AT_ONCE {
                break;
            }
            output.push((*stream, piece.len()));
            bytes.extend(piece);
        }
        let next = first + output.len();
        let outcome = held
            .outcome
            .as_ref()
            .filter(|_| next >= held.dropped + held.output.len())
            .map(|(_, outcome)| outcome.clone());
        (
            News {
                output,
                next,
                call: held.call.clone().map(|args| (held.calls, args)),
                outcome,
            },
            bytes,
        )
    }

    pub fn wait_for_end(&self, limit: Duration) -> State {
        let mut held = self.held.lock();
        self.changed
            .wait_while_for(&mut held, |held| !held.is_done, limit);
        let since = held.outcome.as_ref().map(|(at, _)| *at).or(held.created);
        State {
            has_begun: held.has_begun,
            is_working: held.has_begun && held.outcome.is_none(),
            is_done: held.is_done,
            idle_for: since.map(|since| since.elapsed()).unwrap_or_default(),
        }
    }
}
