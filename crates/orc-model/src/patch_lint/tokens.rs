//! Finds access tokens of well-known formats.

use std::ops::Range;

use memchr::memmem;

use super::secret_formats::{FORMATS, SecretKind, TokenFormat};

/// A token with one of these, in any letter case, is an example from documentation. The last two
/// begin GitHub's own examples.
const PLACEHOLDERS: &[&str] = &[
    "example",
    "xxxxxx",
    "00000000",
    "your_",
    "your-",
    "placeholder",
    "redacted",
    "16c7e42f292c",
    "1b4a2e778383",
];

pub(super) struct FoundToken {
    pub kind: SecretKind,
    /// The offsets of the whole token, including its prefix.
    pub range: Range<usize>,
}

/// Returns the access tokens in `content`, grouped by their format.
pub(super) fn find(content: &[u8]) -> Vec<FoundToken> {
    let mut found = Vec::new();
    for format in FORMATS {
        for prefix in format.prefixes {
            for start in memmem::find_iter(content, prefix) {
                if ends_inside_word(&content[..start]) {
                    continue;
                }
                let body_start = start + prefix.len();
                if let Some(length) = body_length(&content[body_start..], format) {
                    found.push(FoundToken {
                        kind: format.kind,
                        range: start..body_start + length,
                    });
                }
            }
        }
    }
    found
}

/// Returns whether a prefix that follows `before` would be in the middle of a word.
///
/// Such a prefix begins no token. Long runs of base64 hold every short prefix by chance.
fn ends_inside_word(before: &[u8]) -> bool {
    // In a string literal, the `n` of an escaped line break is not part of a word.
    if before.ends_with(b"\\n") {
        return false;
    }
    before
        .last()
        .is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'+')
}

/// Returns the length of the token body with which `text` begins, or `None` if it has no real one.
fn body_length(text: &[u8], format: &TokenFormat) -> Option<usize> {
    let is_allowed =
        |byte: &&u8| byte.is_ascii_alphanumeric() || format.punctuation.as_bytes().contains(byte);
    // One byte more than the longest body is enough to tell that a run is too long.
    let candidate = text.iter().take(format.body_length.end() + 1);
    let length = candidate.take_while(is_allowed).count();
    if !format.body_length.contains(&length) {
        return None;
    }
    let body = String::from_utf8_lossy(&text[..length]);
    if !fits_kind(&body, format.kind) || is_placeholder(&body) {
        return None;
    }
    Some(length)
}

/// Applies the rules that only one kind of token has.
fn fits_kind(body: &str, kind: SecretKind) -> bool {
    match kind {
        SecretKind::AwsKey => !body.contains(|c: char| c.is_ascii_lowercase()),
        SecretKind::SlackToken => body.starts_with(|c: char| c.is_ascii_digit()),
        _ => true,
    }
}

fn is_placeholder(body: &str) -> bool {
    let body = body.to_lowercase();
    PLACEHOLDERS.iter().any(|word| body.contains(word))
}
