//! Finds the last markers in a stream of any length.

use std::collections::VecDeque;
use std::sync::LazyLock;

use memchr::memmem;
use serde_json::Value;

use super::escapes::Stripper;
use super::payload::{EXAMPLE_DECOMPOSED, EXAMPLE_ERROR, EXAMPLE_OK, Marker, NoMarker};
use super::quotation::{Sighting, last_unquoted_marker};
use crate::limits;

pub const SENTINEL: &str = "===RESULT===";

/// How much is read after a sentinel.
pub(super) const MAX_PAYLOAD: usize = limits::MARKER.max;
/// How much is read before one, to see whether it opens its line and what text it follows.
const LOOKBEHIND: usize = 256;
/// How many markers of an agent's output are kept. The last ones may all turn out to be quotations.
const KEPT: usize = 32;

/// The examples that a prompt shows. An agent that repeats one has not reported a result.
static EXAMPLES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    [EXAMPLE_OK, EXAMPLE_ERROR, EXAMPLE_DECOMPOSED]
        .into_iter()
        .flat_map(serde_json::from_str)
        .collect()
});

/// Rewrites text that goes into a prompt, so that an echo of it is never read as a marker.
pub fn defuse(text: &str) -> String {
    // The scanner drops colour codes, which would join the halves of a sentinel that they split.
    let mut plain = Vec::with_capacity(text.len());
    Stripper::default().strip(text.as_bytes(), &mut plain);
    // With no `=` of its own, the replacement cannot form a sentinel with its neighbours.
    String::from_utf8_lossy(&plain).replace(SENTINEL, "[RESULT]")
}

impl Sighting {
    /// Returns every marker in a text that the agent was given.
    pub fn all_in(text: &str) -> Vec<Self> {
        let mut scanner = Scanner::keeping(usize::MAX);
        scanner.push(text.as_bytes());
        scanner.sightings()
    }
}

/// Reads a worker's output in constant memory.
///
/// A sentinel is judged only once all that it may look at has arrived, so the chunking makes no
/// difference.
pub struct Scanner {
    stripper: Stripper,
    window: Vec<u8>,
    /// Where in `window` the search goes on.
    cursor: usize,
    latest: VecDeque<Sighting>,
    kept: usize,
}

impl Default for Scanner {
    fn default() -> Self {
        Self::keeping(KEPT)
    }
}

impl Scanner {
    fn keeping(kept: usize) -> Self {
        Self {
            stripper: Stripper::default(),
            window: Vec::new(),
            cursor: 0,
            latest: VecDeque::new(),
            kept,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(MAX_PAYLOAD) {
            self.stripper.strip(chunk, &mut self.window);
            if self.window.len() >= 4 * MAX_PAYLOAD {
                self.scan(self.window.len() - MAX_PAYLOAD);
                self.window.drain(..self.cursor - LOOKBEHIND);
                self.cursor = LOOKBEHIND;
            }
        }
    }

    /// Returns the last marker, whoever wrote it.
    pub fn finish(self) -> Result<Marker, NoMarker> {
        last_unquoted_marker(self.sightings(), |_| false).map(|(marker, _)| marker)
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
            if self.latest.len() == self.kept {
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
    // Skipping a value does not check its UTF-8, so a stray byte in the notes costs only that byte.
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
        let after_fence = bytes.strip_prefix(b"```").or(bytes.strip_prefix(b"~~~"));
        if let Some(rest) = after_fence
            && rest.first().is_some_and(u8::is_ascii_alphabetic)
        {
            let language = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric());
            bytes = &rest[language.count()..];
        } else if let [byte, rest @ ..] = bytes
            && (byte.is_ascii_whitespace() || b"*_`~:>".contains(byte))
        {
            bytes = rest;
        } else {
            return bytes;
        }
    }
}

/// Returns whether a sentinel with no payload is part of a sentence, and not a broken marker.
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
