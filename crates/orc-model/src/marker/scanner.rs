//! Finds the last markers in a stream of any length.

use std::collections::VecDeque;
use std::sync::LazyLock;

use memchr::memmem;
use serde_json::Value;

use super::escapes::EscapeStripper;
use super::payload::{
    EXAMPLE_DECOMPOSED, EXAMPLE_ERROR, EXAMPLE_OK, EXAMPLE_QUESTION, Marker, NoMarker,
};
use super::quotation::{Sighting, last_unquoted_marker};
use crate::limits;

/// The text that begins a marker.
pub const SENTINEL: &str = "===RESULT===";

/// How many bytes after a sentinel are read.
pub(super) const MAX_PAYLOAD: usize = limits::MARKER.max;
/// How many bytes before a sentinel are read, to see what text it follows.
const LOOKBEHIND: usize = 256;
/// How many markers at the end of an agent's output are kept. One is not enough, because the last
/// ones may all turn out to be quotations.
const MAX_SIGHTINGS: usize = 32;

/// The examples that a prompt shows. An agent that repeats one has not reported a result.
static EXAMPLES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    [
        EXAMPLE_OK,
        EXAMPLE_ERROR,
        EXAMPLE_QUESTION,
        EXAMPLE_DECOMPOSED,
    ]
    .into_iter()
    .map(|example| serde_json::from_str(example).expect("the examples are valid JSON"))
    .collect()
});

/// Replaces each sentinel in text that goes into a prompt, so that an agent that repeats the text
/// does not report a result by accident.
pub fn defuse(text: &str) -> String {
    // The scanner drops colour codes, which would join the halves of a sentinel that they split.
    let mut plain = Vec::with_capacity(text.len());
    EscapeStripper::default().strip(text.as_bytes(), &mut plain);
    // With no `=` of its own, the replacement cannot form a sentinel with its neighbours.
    String::from_utf8_lossy(&plain).replace(SENTINEL, "[RESULT]")
}

impl Sighting {
    /// Returns every marker in a text that the agent was given.
    pub fn all_in(text: &str) -> Vec<Self> {
        let mut scanner = Scanner::with_limit(usize::MAX);
        scanner.push(text.as_bytes());
        scanner.sightings()
    }
}

/// Finds the markers in a worker's output, in constant memory.
///
/// A sentinel is examined only once [`MAX_PAYLOAD`] bytes follow it or the output has ended, so the
/// result does not depend on how the output is split into chunks.
pub struct Scanner {
    stripper: EscapeStripper,
    /// The most recent output, without escape sequences.
    window: Vec<u8>,
    /// The offset in `window` at which the search for a sentinel continues.
    cursor: usize,
    latest: VecDeque<Sighting>,
    max_sightings: usize,
}

impl Default for Scanner {
    fn default() -> Self {
        Self::with_limit(MAX_SIGHTINGS)
    }
}

impl Scanner {
    fn with_limit(max_sightings: usize) -> Self {
        Self {
            stripper: EscapeStripper::default(),
            window: Vec::new(),
            cursor: 0,
            latest: VecDeque::new(),
            max_sightings,
        }
    }

    /// Adds the next bytes of output.
    pub fn push(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(MAX_PAYLOAD) {
            self.stripper.strip(chunk, &mut self.window);
            if self.window.len() >= 4 * MAX_PAYLOAD {
                self.scan_and_shrink_window();
            }
        }
    }

    /// Reads the markers that are sure to have arrived in full, and drops the output before them.
    fn scan_and_shrink_window(&mut self) {
        self.scan(self.window.len() - MAX_PAYLOAD);
        self.window.drain(..self.cursor - LOOKBEHIND);
        self.cursor = LOOKBEHIND;
    }

    /// Returns the last marker, without checking whether it is a quotation.
    pub fn finish(self) -> Result<Marker, NoMarker> {
        let (marker, _payload) = last_unquoted_marker(self.sightings(), |_| false)?;
        Ok(marker)
    }

    /// Returns the latest markers, oldest first.
    pub fn sightings(mut self) -> Vec<Sighting> {
        self.scan(self.window.len());
        self.latest.into()
    }

    /// Reads the markers whose sentinels end at or before the offset `limit`.
    fn scan(&mut self, limit: usize) {
        let finder = memmem::Finder::new(SENTINEL);
        while self.cursor <= limit {
            let Some(distance) = finder.find(&self.window[self.cursor..limit]) else {
                break;
            };
            let Some(sighting) = self.read_marker(self.cursor + distance) else {
                continue;
            };
            if self.latest.len() == self.max_sightings {
                self.latest.pop_front();
            }
            self.latest.push_back(sighting);
        }
        // A sentinel may have begun just before the limit.
        self.cursor = self.cursor.max(limit.saturating_sub(SENTINEL.len() - 1));
    }

    /// Reads the marker whose sentinel begins at `start`, and moves the cursor past it.
    ///
    /// Returns `None` if the sentinel is only mentioned, or is part of a prompt's example.
    fn read_marker(&mut self, start: usize) -> Option<Sighting> {
        self.cursor = start + SENTINEL.len();
        let before = &self.window[start.saturating_sub(LOOKBEHIND)..start];
        let after = &self.window[self.cursor..self.window.len().min(self.cursor + MAX_PAYLOAD)];
        let malformed = |reason: String| Some(Sighting::new(Err(reason), before, after));

        let payload = skip_markup(after);
        if !payload.starts_with(b"{") {
            if is_mention(before, after) {
                return None;
            }
            return malformed("no JSON object follows it".into());
        }
        let (value, length) = match first_value(payload) {
            Ok(parsed) => parsed,
            Err(error) if error.is_eof() && after.len() == MAX_PAYLOAD => {
                return malformed(format!("its JSON is longer than {}", limits::MARKER));
            }
            Err(error) => return malformed(format!("its JSON is invalid ({error})")),
        };
        let after_payload = &payload[length..];
        self.cursor += after.len() - after_payload.len();
        if EXAMPLES.contains(&value) {
            return None;
        }
        let result = Marker::from_payload(&value).map(|marker| (marker, value));
        Some(Sighting::new(result, before, after_payload))
    }
}

/// Returns the JSON value with which `bytes` begins, and its length.
fn first_value(bytes: &[u8]) -> serde_json::Result<(Value, usize)> {
    // The value is first skipped, to find its end. Skipping does not check UTF-8, so an invalid byte
    // in the notes can then be replaced instead of making the whole marker malformed.
    let mut values =
        serde_json::Deserializer::from_slice(bytes).into_iter::<serde::de::IgnoredAny>();
    if let Some(Err(error)) = values.next() {
        return Err(error);
    }
    let length = values.byte_offset();
    let value = serde_json::from_str(&String::from_utf8_lossy(&bytes[..length]))?;
    Ok((value, length))
}

/// Skips the white space, emphasis and code fence between a sentinel and its JSON.
fn skip_markup(mut bytes: &[u8]) -> &[u8] {
    loop {
        if let Some(rest) = strip_fence_with_language(bytes) {
            bytes = rest;
        } else if let [byte, rest @ ..] = bytes
            && (byte.is_ascii_whitespace() || b"*_`~:>".contains(byte))
        {
            bytes = rest;
        } else {
            return bytes;
        }
    }
}

/// Returns what follows an opening code fence that names a language, such as `~~~json`.
fn strip_fence_with_language(bytes: &[u8]) -> Option<&[u8]> {
    let rest = bytes.strip_prefix(b"```").or(bytes.strip_prefix(b"~~~"))?;
    if !rest.first()?.is_ascii_alphabetic() {
        return None;
    }
    let language = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric());
    Some(&rest[language.count()..])
}

/// Returns whether a sentinel with no payload is part of a sentence, and not a broken marker.
///
/// It is if words precede it on its line, or if it is in back quotes or emphasis and words follow.
fn is_mention(before: &[u8], after: &[u8]) -> bool {
    let mut line_before = before
        .iter()
        .rev()
        .take_while(|byte| !b"\r\n".contains(byte));
    let opens_line = line_before.all(|byte| b" \t*_`#>".contains(byte));
    if !opens_line {
        return true;
    }
    let is_quoted = matches!(after.first(), Some(b'`' | b'*' | b'_'));
    let mut line_after = after.iter().take_while(|&&byte| byte != b'\n');
    is_quoted && line_after.any(u8::is_ascii_alphabetic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_line_does_not_grow_the_window() {
        let mut scanner = Scanner::default();
        let chunk = vec![b'x'; 4 << 20];
        for _ in 0..8 {
            scanner.push(&chunk);
        }
        assert!(scanner.window.capacity() <= 8 * MAX_PAYLOAD);
    }
}
