//! Reports the access tokens and private keys in a text, or redacts them.

use std::fmt;
use std::ops::Range;

use super::secret_formats::SecretKind;
use super::{private_keys, tokens};

#[derive(Clone, PartialEq, Eq)]
pub struct Secret {
    pub kind: SecretKind,
    /// The token, or a line of a key's data. It is only for comparing, and must never be shown.
    pub value: String,
}

/// Shows only the kind, so that the value cannot reach a log.
impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)
    }
}

/// Returns each secret, with its offset.
pub(super) fn find(content: &[u8]) -> Vec<(usize, Secret)> {
    let text_at = |range: Range<usize>| String::from_utf8_lossy(&content[range]).into_owned();
    let mut found = Vec::new();
    for token in tokens::find(content) {
        let secret = Secret {
            kind: token.kind,
            value: text_at(token.range.clone()),
        };
        found.push((token.range.start, secret));
    }
    for key in private_keys::find(content) {
        let secret = Secret {
            kind: SecretKind::PrivateKey,
            value: text_at(key.distinct_line),
        };
        found.push((key.data_start, secret));
    }
    found
}

/// Replaces each token and the data of each private key in `text` with `[redacted]`.
pub fn redact(text: &str) -> String {
    let mut redacted = String::new();
    let mut copied_to = 0;
    for range in ranges_to_redact(text) {
        // Secrets that overlap share one replacement.
        if range.start >= copied_to {
            redacted.push_str(&text[copied_to..range.start]);
            redacted.push_str("[redacted]");
        }
        copied_to = copied_to.max(range.end);
    }
    redacted + &text[copied_to..]
}

/// Returns the offsets of the secrets in `text`, sorted by their start.
fn ranges_to_redact(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for token in tokens::find(text.as_bytes()) {
        ranges.push(token.range);
    }
    for key in private_keys::find(text.as_bytes()) {
        let rest = &text[key.data_start..];
        let length = rest.find("-----END").unwrap_or(rest.len());
        ranges.push(key.data_start..key.data_start + length);
    }
    ranges.sort_by_key(|range| range.start);
    ranges
}
