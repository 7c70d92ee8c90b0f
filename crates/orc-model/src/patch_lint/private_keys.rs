//! Finds private keys in PEM form, in a file of their own or in a string literal.

use std::ops::Range;

use memchr::memmem;

/// The first line of every private key in PEM form has this text.
pub const PRIVATE_KEY_LABEL: &str = " PRIVATE KEY";

const BEGIN: &str = "-----BEGIN";
const DASHES: &str = "-----";

/// The headers that may come between a key's first line and its data.
const HEADERS: &[&str] = &["Proc-Type:", "DEK-Info:", "Version:", "Comment:"];

/// How many bytes after [`BEGIN`] are searched for the dashes that end the label.
const MAX_LABEL: usize = 50;
/// How many bytes of headers and separators are skipped before a line of data.
const MAX_GAP: usize = 300;
/// A shorter run of base64 is not a line of a real key.
const MIN_DATA_LINE: usize = 16;

pub(super) struct FoundKey {
    /// The offset at which the key's base64 data begins.
    pub data_start: usize,
    /// A line of the data that tells this key from other keys.
    pub distinct_line: Range<usize>,
}

/// Returns the private keys in `content`.
///
/// Code that only mentions a key's first line has no data after it, and a shortened example has too
/// little, so neither counts.
pub(super) fn find(content: &[u8]) -> Vec<FoundKey> {
    let mut found = Vec::new();
    for start in memmem::find_iter(content, BEGIN) {
        let Some(label_end) = end_of_private_key_label(content, start + BEGIN.len()) else {
            continue;
        };
        let Some(first_line) = next_data_line(content, label_end) else {
            continue;
        };
        // The second line is preferred, as all OpenSSH keys of one type have the same first line.
        let second_line = next_data_line(content, first_line.end);
        found.push(FoundKey {
            data_start: first_line.start,
            distinct_line: second_line.unwrap_or(first_line),
        });
    }
    found
}

/// Returns the offset after the dashes that end the label at `start`, if it names a private key.
fn end_of_private_key_label(content: &[u8], start: usize) -> Option<usize> {
    let text = &content[start..content.len().min(start + MAX_LABEL)];
    let length = memmem::find(text, DASHES.as_bytes())?;
    memmem::find(&text[..length], PRIVATE_KEY_LABEL.as_bytes())?;
    Some(start + length + DASHES.len())
}

/// Returns the next line of base64 after the offset `from`, if it looks like part of a real key.
fn next_data_line(content: &[u8], from: usize) -> Option<Range<usize>> {
    let start = skip_to_data(content, from);
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let length = content[start..].iter().take_while(is_base64).count();
    let (line, rest) = content[start..].split_at(length);

    let is_shortened = rest.starts_with(b"...") || rest.starts_with("…".as_bytes());
    let lower_case = String::from_utf8_lossy(line).to_lowercase();
    let is_placeholder = lower_case.contains("xxxxxx") || lower_case.contains("privatekey");
    if length < MIN_DATA_LINE || is_shortened || is_placeholder {
        return None;
    }
    Some(start..start + length)
}

/// Returns the offset after any headers, white space, and the punctuation that joins the lines of a
/// string literal.
fn skip_to_data(content: &[u8], from: usize) -> usize {
    let limit = content.len().min(from + MAX_GAP);
    let mut offset = from;
    while offset < limit {
        let rest = &content[offset..];
        if HEADERS
            .iter()
            .any(|header| rest.starts_with(header.as_bytes()))
        {
            // A header ends at a line break, which may be escaped.
            let header = rest.iter().take_while(|byte| !b"\n\\".contains(byte));
            offset += header.count();
        } else if rest.starts_with(b"\\n") || rest.starts_with(b"\\r") {
            offset += 2;
        } else if rest[0].is_ascii_whitespace() || b"\"'`+,\\".contains(&rest[0]) {
            offset += 1;
        } else {
            break;
        }
    }
    offset
}
