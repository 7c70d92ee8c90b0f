//! Splits a beads file into rows, each kept as it was written.

use std::collections::HashMap;

use serde_json::Value;

use super::bead::Bead;
use super::fields::{self, Fields};
use crate::json_file::Fault;
use crate::text::decode;

#[derive(Debug)]
pub struct Row {
    pub line: usize,
    /// What identifies the row within its file. For a bead, that is its id. The key of any other
    /// row has a space in it, so it cannot clash with an id.
    pub key: String,
    pub text: String,
    /// It is `None` for a memory, or any other row that is not an issue.
    pub bead: Option<Bead>,
}

/// Returns the rows of a file. A row that is repeated exactly counts once.
pub fn read(bytes: &[u8]) -> Result<Vec<Row>, Fault> {
    let content = decode(bytes)?.replace("\r\n", "\n");
    let mut rows: Vec<Row> = Vec::new();
    let mut index_of_key = HashMap::new();
    for (text, line) in content.split(['\n', '\r']).zip(1..) {
        // Decoding drops the first byte order mark, but files that were concatenated have more.
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            continue;
        }
        let row = parse_row(text, line).map_err(|message| Fault { line, message })?;
        // A new key gets the index at which its row is about to be pushed.
        let index = *index_of_key.entry(row.key.clone()).or_insert(rows.len());
        match rows.get(index) {
            None => rows.push(row),
            Some(first) if first.text == row.text => {}
            Some(first) => {
                let message = format!(
                    "`{}` is also on line {}, with other content",
                    row.key, first.line
                );
                return Err(Fault { line, message });
            }
        }
    }
    Ok(rows)
}

fn parse_row(text: &str, line: usize) -> Result<Row, String> {
    let fields = fields::parse(text)?;
    let bead = if is_issue(&fields) {
        Some(Bead::of(&fields)?)
    } else {
        None
    };
    let key = match (&bead, fields.get("_type"), fields.get("key")) {
        (Some(bead), _, _) => bead.id.to_string(),
        (None, Some(Value::String(kind)), Some(Value::String(key))) => format!("{kind} {key}"),
        (None, _, _) => format!("row {text}"),
    };
    Ok(Row {
        line,
        key,
        text: text.into(),
        bead,
    })
}

/// Returns whether a row is an issue. Without a `_type` it is, unless it has no `id` and has some
/// other key that begins with `_`.
fn is_issue(fields: &Fields) -> bool {
    match fields.get("_type") {
        Some(kind) => kind == "issue",
        None => fields.contains_key("id") || !fields.keys().any(|key| key.starts_with('_')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: &str =
        "\u{feff}{\"id\":\"a-1\",\"title\":\"é\"}\r\n\r\n{\"_type\":\"memory\",\"key\":\"k\"}\r\n";

    #[test]
    fn files_from_windows_are_read() {
        let wide: Vec<u8> = ROWS.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [ROWS.as_bytes(), &wide] {
            let rows = read(bytes).unwrap();
            assert_eq!(
                Vec::from_iter(rows.iter().map(|row| (row.line, &*row.key))),
                [(1, "a-1"), (3, "memory k")]
            );
            assert_eq!(rows[0].text, r#"{"id":"a-1","title":"é"}"#);
        }
    }

    #[test]
    fn a_fault_has_its_line() {
        assert_eq!(
            read(&[ROWS.as_bytes(), b"\xe9"].concat()).unwrap_err().line,
            4
        );
        let twice =
            read(format!("{ROWS}{{\"id\":\"a-1\",\"title\":\"other\"}}").as_bytes()).unwrap_err();
        assert_eq!(
            twice,
            Fault {
                line: 4,
                message: "`a-1` is also on line 1, with other content".into()
            }
        );
    }
}
