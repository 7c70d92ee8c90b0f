//! What has been learned from an agent's output so far, in terms that are the same for all agents.

use serde_json::Value;

use super::failure::Failure;
use super::usage::Usage;
use crate::config::Prices;
use crate::marker::Scanner;

/// Something that the caller should know while the agent is still running.
#[derive(Clone, Debug, PartialEq)]
pub enum Signal {
    /// Text for the log that people read.
    Output(Vec<u8>),
    /// The id with which the agent can continue this conversation.
    Session(String),
    /// The total so far for this process.
    Usage(Usage),
    /// A failure that the agent is still retrying.
    Trouble(Failure),
}

/// Reads the output of an agent that writes one JSON event on each line.
pub(super) trait EventReader: Send {
    fn read(&mut self, event: &Value, transcript: &mut Transcript);

    fn read_stderr(&mut self, _line: &str, _transcript: &mut Transcript) {}
}

#[derive(Default)]
pub(super) struct Transcript {
    /// The signals that the caller has not received yet.
    pub signals: Vec<Signal>,
    /// Looks for markers in what the agent has said since it last used a tool.
    pub scanner: Scanner,
    pub failure: Option<Failure>,
    /// What the agent is retrying. It becomes the failure if the process ends with no result.
    pub retrying: Option<Failure>,
    /// The usage as the agent has reported it.
    pub usage: Usage,
    /// How many of the input tokens were read from the cache. It is set before the usage is.
    pub cached_tokens: u64,
    pub prices: Option<Prices>,
    /// What earlier processes of the same conversation have spent.
    pub earlier_usage: Usage,
}

impl Transcript {
    pub fn record_session(&mut self, id: &Value) {
        if let Some(id) = id.as_str()
            && is_session_id(id)
        {
            self.signals.push(Signal::Session(id.into()));
        }
    }

    /// Records that the agent is retrying, unless the cause is of no known kind.
    pub fn record_retry(&mut self, cause: Failure) {
        if !matches!(cause, Failure::Other(_)) {
            self.signals.push(Signal::Trouble(cause.clone()));
            self.retrying = Some(cause);
        }
    }

    /// Records the `cause` that the agent has logged for an error whose event says nothing of it.
    /// The log is another stream, so it may be read before or after that event.
    pub fn record_cause(&mut self, cause: Failure) {
        if matches!(cause, Failure::Other(_)) {
            return;
        }
        if matches!(self.failure, Some(Failure::Other(_))) {
            self.failure = Some(cause.clone());
        }
        self.record_retry(cause);
    }

    /// Records the agent's own words, which are the only place where a marker counts.
    pub fn record_message(&mut self, text: &str) {
        self.scanner.push(text.as_bytes());
        self.scanner.push(b"\n");
        self.log(text);
    }

    /// Records that the agent has gone back to work, so no marker before this is its result.
    pub fn record_tool_use(&mut self) {
        self.scanner = Scanner::default();
    }

    pub fn set_usage(&mut self, total: Usage) {
        if total != self.usage {
            self.usage = total;
            self.signals.push(Signal::Usage(self.priced_usage()));
        }
    }

    /// Returns the usage, with the cost from the configured prices if the agent has reported none.
    /// opencode reports a cost of zero for a model whose price it does not know.
    pub fn priced_usage(&self) -> Usage {
        let mut usage = self.usage;
        if let Some(prices) = &self.prices
            && usage.has_tokens_without_cost()
        {
            let cost = prices.cost(usage.input_tokens, self.cached_tokens, usage.output_tokens);
            usage.cost_usd = Some(cost);
        }
        usage
    }

    /// Adds a line to the log, unless it is blank.
    pub fn log(&mut self, text: &str) {
        if !text.trim().is_empty() {
            let line = format!("{}\n", text.trim_end());
            self.signals.push(Signal::Output(line.into_bytes()));
        }
    }
}

/// Returns whether `id` can go on a command line without being taken for a flag or a path.
pub fn is_session_id(id: &str) -> bool {
    id.len() <= 128
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}
