//! Decoding an agent's output as it arrives.

mod brief;
mod claude;
mod codex;
mod failure;
mod gemini;
mod json;
mod lines;
mod opencode;
mod plain;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use self::lines::{Line, Lines, MAX_LINE};
use crate::marker::{Marker, NoMarker, Scanner, Sighting, last_own};

/// The format in which an agent writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Plain,
    /// Claude Code's `stream-json`.
    Claude,
    Codex,
    Gemini,
    Opencode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Usage {
    /// Cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
}

/// Why the agent itself, as opposed to its task, could not go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("the agent could not sign in: {0}")]
    Auth(String),
    #[error("the agent hit a rate limit: {0}")]
    RateLimit(String),
    #[error("the agent could not reach its model: {0}")]
    Unreachable(String),
    #[error("the agent failed: {0}")]
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Signal {
    /// For the log that people read.
    Output(Vec<u8>),
    /// The id with which the agent can continue this conversation.
    Session(String),
    /// The total so far for this process.
    Usage(Usage),
    /// A failure that the agent is still retrying.
    Trouble(Failure),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub marker: Result<Marker, NoMarker>,
    pub failure: Option<Failure>,
    pub usage: Usage,
}

/// Decodes one process's output in constant memory.
pub struct Decoder {
    /// `None` for plain output.
    events: Option<Box<dyn Events>>,
    stdout: Lines,
    stderr: Lines,
    seen: Seen,
}

/// A dialect that writes one JSON event a line.
trait Events: Send {
    fn read(&mut self, event: &Value, seen: &mut Seen);

    fn read_stderr(&mut self, _line: &str, _seen: &mut Seen) {}
}

/// What a dialect has made of the output so far.
#[derive(Default)]
struct Seen {
    signals: Vec<Signal>,
    scanner: Scanner,
    failure: Option<Failure>,
    /// What is being retried. It stands as the failure if the process ends with no result.
    trouble: Option<Failure>,
    usage: Usage,
    earlier: Usage,
}

impl Decoder {
    pub fn new(dialect: Dialect) -> Self {
        Self::continuing(dialect, Usage::default())
    }

    /// For a process that continues a conversation. `earlier` is the sum of what all its earlier processes reported.
    pub fn continuing(dialect: Dialect, earlier: Usage) -> Self {
        let events: Option<Box<dyn Events>> = match dialect {
            Dialect::Plain => None,
            Dialect::Claude => Some(Box::<claude::Claude>::default()),
            Dialect::Codex => Some(Box::new(codex::Codex)),
            Dialect::Gemini => Some(Box::<gemini::Gemini>::default()),
            Dialect::Opencode => Some(Box::<opencode::Opencode>::default()),
        };
        Self {
            events,
            stdout: Lines::default(),
            stderr: Lines::default(),
            seen: Seen {
                earlier,
                ..Seen::default()
            },
        }
    }

    pub fn push(&mut self, bytes: &[u8]) -> Vec<Signal> {
        match &mut self.events {
            Some(events) => self
                .stdout
                .push(bytes, |line| self.seen.stdout_line(line, events.as_mut())),
            None => {
                self.seen.scanner.push(bytes);
                self.seen.signals.push(Signal::Output(bytes.to_vec()));
            }
        }
        std::mem::take(&mut self.seen.signals)
    }

    /// Standard error goes to the log as it is, and never holds a marker.
    pub fn push_stderr(&mut self, bytes: &[u8]) -> Vec<Signal> {
        self.seen.signals.push(Signal::Output(bytes.to_vec()));
        if let Some(events) = &mut self.events {
            self.stderr
                .push(bytes, |line| self.seen.stderr_line(line, events.as_mut()));
        }
        std::mem::take(&mut self.seen.signals)
    }

    /// Ends the decoding, and takes every marker for the agent's own.
    pub fn finish(self) -> (Vec<Signal>, Report) {
        self.finish_ignoring(|_| false)
    }

    /// Ends the decoding, and passes over the markers that the agent has only quoted.
    pub fn finish_ignoring(
        self,
        is_quoted: impl FnMut(&Sighting) -> bool,
    ) -> (Vec<Signal>, Report) {
        let Self {
            mut events,
            stdout,
            stderr,
            mut seen,
        } = self;
        if let Some(events) = &mut events {
            stderr.finish(|line| seen.stderr_line(line, events.as_mut()));
            stdout.finish(|line| seen.stdout_line(line, events.as_mut()));
        }
        let found = last_own(std::mem::take(&mut seen.scanner).sightings(), is_quoted);
        if let (None, Ok((marker, payload))) = (events, &found) {
            plain::read(marker, payload, &mut seen);
        }
        let failure = seen.failure.or(seen.trouble.filter(|_| found.is_err()));
        (
            seen.signals,
            Report {
                marker: found.map(|(marker, _)| marker),
                failure,
                usage: seen.usage,
            },
        )
    }
}

impl Seen {
    fn stdout_line(&mut self, line: Line<'_>, events: &mut dyn Events) {
        let Line::Whole(line) = line else {
            return self.log(&format!(
                "[skipped an event of over {} MiB]",
                MAX_LINE >> 20
            ));
        };
        let line = String::from_utf8_lossy(line);
        let event: Value = serde_json::from_str(&line).unwrap_or_default();
        if event["type"].is_string() {
            return events.read(&event, self);
        }
        if failure::signed_out(&line) {
            self.trouble = Some(Failure::Auth(brief::clip(&line)));
        }
        self.log(&line);
    }

    fn stderr_line(&mut self, line: Line<'_>, events: &mut dyn Events) {
        if let Line::Whole(line) = line {
            events.read_stderr(&String::from_utf8_lossy(line), self);
        }
    }

    fn session(&mut self, id: &Value) {
        self.signals.extend(
            id.as_str()
                .filter(|id| is_session_id(id))
                .map(|id| Signal::Session(id.into())),
        );
    }

    fn retrying(&mut self, failure: Failure) {
        if !matches!(failure, Failure::Other(_)) {
            self.signals.push(Signal::Trouble(failure.clone()));
            self.trouble = Some(failure);
        }
    }

    fn log(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.signals.push(Signal::Output(
                format!("{}\n", text.trim_end()).into_bytes(),
            ));
        }
    }

    /// Takes the agent's own words, the only place where a marker counts.
    fn say(&mut self, text: &str) {
        self.scanner.push(text.as_bytes());
        self.scanner.push(b"\n");
        self.log(text);
    }

    /// Notes that the agent has gone back to work, so that nothing it said before is its last word.
    fn uses_tool(&mut self) {
        self.scanner = Scanner::default();
    }

    fn total(&mut self, usage: Usage) {
        if std::mem::replace(&mut self.usage, usage) != usage {
            self.signals.push(Signal::Usage(usage));
        }
    }
}

/// Whether `id` can go on a command line without being taken for a flag or a path.
pub fn is_session_id(id: &str) -> bool {
    id.len() <= 128
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// This process's part of a running total. A total below `earlier` has started afresh.
fn since<T: PartialOrd + std::ops::Sub<Output = T>>(total: T, earlier: T) -> T {
    if total >= earlier {
        total - earlier
    } else {
        total
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd: self
                .cost_usd
                .into_iter()
                .chain(other.cost_usd)
                .reduce(|a, b| a + b),
        }
    }
}
