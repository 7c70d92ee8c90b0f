//! Parses a JSON file that people and other programs edit, and says on which line it is wrong.

use serde::de::DeserializeOwned;

#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub line: usize,
    pub message: String,
}

/// Reads `bytes`, with or without a byte order mark. `None` if they are blank, as then there is nothing to lose.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<Option<T>, Fault> {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    if bytes.trim_ascii().is_empty() {
        return Ok(None);
    } else if matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(Fault {
            line: 1,
            message: "the file is UTF-16, and has to be UTF-8".into(),
        });
    }
    serde_json::from_slice(bytes).map(Some).map_err(|error| {
        let text = error.to_string();
        let cause = text
            .rsplit_once(" at line ")
            .map_or(text.as_str(), |(cause, _)| cause);
        Fault {
            line: error.line(),
            message: format!("{cause:.200}"),
        }
    })
}
