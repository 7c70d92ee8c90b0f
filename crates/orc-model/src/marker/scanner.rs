//! Finding the last markers in a stream of any length.

use std::collections::VecDeque;
use std::sync::LazyLock;

use memchr::memmem;
use serde_json::Value;

use super::escapes::Stripper;
use super::{
    EXAMPLE_DECOMPOSED, EXAMPLE_ERROR, EXAMPLE_OK, Marker, NoMarker, SENTINEL, Sighting, last_own,
};
use crate::limits;

/// How much is read after a sentinel.
pub(super) const MAX_PAYLOAD: usize = limits::MARKER.max;
/// How much is read before one, to see whether it opens its line and what text it follows.
const LOOKBEHIND: usize = 256;
/// How many markers of an agent's output are kept. The last ones may all turn out to be quotations.
const KEPT: usize = 32;

static EXAMPLES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    [EXAMPLE_OK, EXAMPLE_ERROR, EXAMPLE_DECOMPOSED]
        .into_iter()
        .flat_map(serde_json::from_str)
        .collect()
});

/// Reads a worker's output in constant memory.
///
/// A sentinel is judged only once all that it may look at has arrived, so the chunking makes no difference.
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
    pub(super) fn keeping(kept: usize) -> Self {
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

    /// The last marker, whoever wrote it.
    pub fn finish(self) -> Result<Marker, NoMarker> {
        last_own(self.sightings(), |_| false).map(|(marker, _)| marker)
    }

    /// The latest markers, oldest first.
    pub fn sightings(mut self) -> Vec<Sighting> {
        self.scan(self.window.len());
        self.latest.into()
    }

    /// Judges the sentinels that end by `limit`.
    fn scan(&mut self, limit: usize) {
        let finder = memmem::Finder::new(SENTINEL);
        while let Some(found) = self
            .window
            .get(self.cursor..limit)
            .and_then(|rest| finder.find(rest))
        {
            let start = self.cursor + found;
            self.cursor = start + SENTINEL.len();
            let before = &self.window[start.saturating_sub(LOOKBEHIND)..start];
            let after = &self.window[self.cursor..self.window.len().min(self.cursor + MAX_PAYLOAD)];
            let payload = skip_dressing(after);
            let mut rest = after;
            let result = if payload.starts_with(b"{") {
                match first_value(payload) {
                    Ok((value, length)) => {
                        rest = &payload[length..];
                        self.cursor += after.len() - rest.len();
                        if EXAMPLES.contains(&value) {
                            continue;
                        }
                        Marker::from_payload(&value).map(|marker| (marker, value))
                    }
                    Err(error) if error.is_eof() && after.len() == MAX_PAYLOAD => {
                        Err(format!("its JSON is longer than {}", limits::MARKER))
                    }
                    Err(error) => Err(format!("its JSON is invalid ({error})")),
                }
            } else if is_mention(before, after) {
                continue;
            } else {
                Err("no JSON object follows it".into())
            };
            if self.latest.len() == self.kept {
                self.latest.pop_front();
            }
            self.latest.push_back(Sighting::new(result, before, rest));
        }
        self.cursor = self.cursor.max(limit.saturating_sub(SENTINEL.len() - 1));
    }
}

/// The JSON value that `bytes` opens with, and its length.
fn first_value(bytes: &[u8]) -> serde_json::Result<(Value, usize)> {
    // Skipping over a value does not check its UTF-8, so a stray byte in the notes costs only that byte.
    let mut values =
        serde_json::Deserializer::from_slice(bytes).into_iter::<serde::de::IgnoredAny>();
    values.next().transpose()?;
    let length = values.byte_offset();
    Ok((
        serde_json::from_str(&String::from_utf8_lossy(&bytes[..length]))?,
        length,
    ))
}

/// Skips the white space, emphasis and code fence between a sentinel and its JSON.
fn skip_dressing(mut bytes: &[u8]) -> &[u8] {
    loop {
        bytes = match bytes {
            [b'`', b'`', b'`', rest @ ..] | [b'~', b'~', b'~', rest @ ..]
                if opens_with_word(rest) =>
            {
                &rest[rest
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphanumeric())
                    .count()..]
            }
            [byte, rest @ ..] if byte.is_ascii_whitespace() || b"*_`~:>".contains(byte) => rest,
            _ => return bytes,
        };
    }
}

/// Whether a sentinel with no payload is part of a sentence, rather than a marker that went wrong.
fn is_mention(before: &[u8], after: &[u8]) -> bool {
    let opens_line = before
        .iter()
        .rev()
        .take_while(|byte| !b"\r\n".contains(byte))
        .all(|b| b" \t*_`#>".contains(b));
    let quoted = matches!(after.first(), Some(b'`' | b'*' | b'_'));
    !opens_line
        || quoted
            && after
                .iter()
                .take_while(|&&byte| byte != b'\n')
                .any(u8::is_ascii_alphabetic)
}

fn opens_with_word(bytes: &[u8]) -> bool {
    bytes.first().is_some_and(u8::is_ascii_alphabetic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_line_does_not_grow_the_window() {
        let mut scanner = Scanner::default();
        let chunk = vec![b'x'; 4 << 20];
        (0..8).for_each(|_| scanner.push(&chunk));
        assert!(scanner.window.capacity() <= 8 * MAX_PAYLOAD);
    }
}
