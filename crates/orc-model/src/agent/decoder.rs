//! Feeds a process's output to the reader for its agent, and reports the result at the end.

use serde_json::Value;

use super::claude::Claude;
use super::codex::Codex;
use super::failure::{self, Failure};
use super::gemini::Gemini;
use super::lines::{Line, LineBuffer};
use super::opencode::Opencode;
use super::transcript::{EventReader, Signal, Transcript};
use super::usage::Usage;
use super::{plain, shorten};
use crate::config::Prices;
use crate::limits;
use crate::marker::{Marker, NoMarker, Sighting, last_unquoted_marker};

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

/// What an agent's whole output says about its run.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub marker: Result<Marker, NoMarker>,
    pub failure: Option<Failure>,
    pub usage: Usage,
}

/// Decodes one process's output in constant memory.
pub struct Decoder {
    /// The reader for the agent's events, or `None` for plain output.
    reader: Option<Box<dyn EventReader>>,
    stdout: LineBuffer,
    stderr: LineBuffer,
    transcript: Transcript,
}

impl Decoder {
    pub fn new(dialect: Dialect) -> Self {
        Self::continuing(dialect, Usage::default())
    }

    /// Returns a decoder for a process that continues a conversation.
    ///
    /// `earlier_usage` is the sum of what all earlier processes of the conversation reported.
    pub fn continuing(dialect: Dialect, earlier_usage: Usage) -> Self {
        let reader: Option<Box<dyn EventReader>> = match dialect {
            Dialect::Plain => None,
            Dialect::Claude => Some(Box::new(Claude::default())),
            Dialect::Codex => Some(Box::new(Codex)),
            Dialect::Gemini => Some(Box::new(Gemini::default())),
            Dialect::Opencode => Some(Box::new(Opencode::default())),
        };
        Self {
            reader,
            stdout: LineBuffer::default(),
            stderr: LineBuffer::default(),
            transcript: Transcript {
                earlier_usage,
                ..Transcript::default()
            },
        }
    }

    /// Has the tokens priced with `prices` wherever the agent reports no cost.
    #[must_use]
    pub fn with_prices(mut self, prices: Option<Prices>) -> Self {
        self.transcript.prices = prices;
        self
    }

    /// Decodes the next bytes of standard output.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Signal> {
        let transcript = &mut self.transcript;
        if let Some(reader) = &mut self.reader {
            self.stdout.push(bytes, |line| {
                read_stdout_line(line, reader.as_mut(), transcript)
            });
        } else {
            transcript.scanner.push(bytes);
            transcript.signals.push(Signal::Output(bytes.to_vec()));
        }
        std::mem::take(&mut transcript.signals)
    }

    /// Decodes the next bytes of standard error. They go to the log unchanged, and hold no marker.
    pub fn push_stderr(&mut self, bytes: &[u8]) -> Vec<Signal> {
        let transcript = &mut self.transcript;
        transcript.signals.push(Signal::Output(bytes.to_vec()));
        if let Some(reader) = &mut self.reader {
            self.stderr.push(bytes, |line| {
                read_stderr_line(line, reader.as_mut(), transcript)
            });
        }
        std::mem::take(&mut transcript.signals)
    }

    /// Ends the decoding, and treats every marker as the agent's own.
    pub fn finish(self) -> (Vec<Signal>, Report) {
        self.finish_ignoring(|_| false)
    }

    /// Ends the decoding, and skips the markers that the agent has only quoted.
    pub fn finish_ignoring(
        self,
        is_quoted: impl FnMut(&Sighting) -> bool,
    ) -> (Vec<Signal>, Report) {
        let Self {
            mut reader,
            stdout,
            stderr,
            mut transcript,
        } = self;
        if let Some(reader) = &mut reader {
            stderr.finish(|line| read_stderr_line(line, reader.as_mut(), &mut transcript));
            stdout.finish(|line| read_stdout_line(line, reader.as_mut(), &mut transcript));
        }
        let sightings = std::mem::take(&mut transcript.scanner).sightings();
        let found = last_unquoted_marker(sightings, is_quoted);
        if reader.is_none()
            && let Ok((marker, payload)) = &found
        {
            plain::read(marker, payload, &mut transcript);
        }
        let usage = transcript.priced_usage();
        // An error that was being retried counts only if the agent never reached a result.
        let failure = match found {
            Ok(_) => transcript.failure,
            Err(_) => transcript.failure.or(transcript.retrying),
        };
        let report = Report {
            marker: found.map(|(marker, _)| marker),
            failure,
            usage,
        };
        (transcript.signals, report)
    }
}

/// Passes a JSON event to the agent's reader, and logs any other line.
fn read_stdout_line(line: Line<'_>, reader: &mut dyn EventReader, transcript: &mut Transcript) {
    let Line::Whole(bytes) = line else {
        transcript.log(&format!(
            "[skipped an event of over {}]",
            limits::AGENT_EVENT
        ));
        return;
    };
    let line = String::from_utf8_lossy(bytes);
    let event: Value = serde_json::from_str(&line).unwrap_or_default();
    if event["type"].is_string() {
        reader.read(&event, transcript);
        return;
    }
    if failure::says_signed_out(&line) {
        transcript.retrying = Some(Failure::Auth(shorten::clip(&line)));
    }
    transcript.log(&line);
}

fn read_stderr_line(line: Line<'_>, reader: &mut dyn EventReader, transcript: &mut Transcript) {
    if let Line::Whole(bytes) = line {
        reader.read_stderr(&String::from_utf8_lossy(bytes), transcript);
    }
}
