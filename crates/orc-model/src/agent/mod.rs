//! Decoding an agent's standard output as it arrives.

mod claude;
mod lines;
#[cfg(test)]
mod tests;

use serde::Serialize;

use crate::marker::{Marker, NoMarker, Scanner};

/// The format in which an agent writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Plain,
    /// Claude Code's `stream-json`.
    Claude,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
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
    format: Format,
    seen: Seen,
}

enum Format {
    Plain,
    Claude(lines::Lines, claude::Claude),
}

/// What a dialect has made of the output so far.
#[derive(Default)]
struct Seen {
    signals: Vec<Signal>,
    scanner: Scanner,
    failure: Option<Failure>,
    usage: Usage,
}

impl Decoder {
    pub fn new(dialect: Dialect) -> Self {
        let format = match dialect {
            Dialect::Plain => Format::Plain,
            Dialect::Claude => Format::Claude(Default::default(), Default::default()),
        };
        Self { format, seen: Seen::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) -> Vec<Signal> {
        match &mut self.format {
            Format::Plain => {
                self.seen.scanner.push(bytes);
                self.seen.signals.push(Signal::Output(bytes.to_vec()));
            }
            Format::Claude(lines, claude) => lines.push(bytes, |line| claude.read(line, &mut self.seen)),
        }
        std::mem::take(&mut self.seen.signals)
    }

    pub fn finish(mut self) -> (Vec<Signal>, Report) {
        if let Format::Claude(lines, mut claude) = self.format {
            lines.finish(|line| claude.read(line, &mut self.seen));
        }
        let Seen { signals, scanner, failure, usage } = self.seen;
        (signals, Report { marker: scanner.finish(), failure, usage })
    }
}

impl Seen {
    fn log(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.signals.push(Signal::Output(format!("{}\n", text.trim_end()).into_bytes()));
        }
    }

    /// Takes the agent's own words, the only place where a marker counts.
    fn say(&mut self, text: &str) {
        self.scanner.push(text.as_bytes());
        self.scanner.push(b"\n");
        self.log(text);
    }

    fn total(&mut self, usage: Usage) {
        if std::mem::replace(&mut self.usage, usage) != usage {
            self.signals.push(Signal::Usage(usage));
        }
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd: self.cost_usd.into_iter().chain(other.cost_usd).reduce(|a, b| a + b),
        }
    }
}
