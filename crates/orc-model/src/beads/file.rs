//! Splits a file into rows, each kept as it was written.

use std::collections::HashMap;

use serde_json::Value;

use super::{Bead, Fields};
pub use crate::json_file::Fault;
use crate::text::decode;

#[derive(Debug)]
pub struct Row {
    pub line: usize,
    /// A bead's id. The keys of other rows hold a space, which no id does.
    pub key: String,
    pub text: String,
    /// `None` for a memory, or any other row that is no issue.
    pub bead: Option<Bead>,
}

pub fn read(bytes: &[u8]) -> Result<Vec<Row>, Fault> {
    let mut rows: Vec<Row> = Vec::new();
    let mut places = HashMap::new();
    for (text, line) in decode(bytes)?
        .replace("\r\n", "\n")
        .split(['\n', '\r'])
        .zip(1..)
    {
        // Decoding drops the first byte order mark, but files that were concatenated have more.
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            continue;
        }
        let row = row(text, line).map_err(|message| Fault { line, message })?;
        let place = *places.entry(row.key.clone()).or_insert(rows.len());
        match rows.get(place) {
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

fn row(text: &str, line: usize) -> Result<Row, String> {
    let fields = object(text)?;
    let is_other = match fields.get("_type") {
        Some(kind) => kind != "issue",
        None => !fields.contains_key("id") && fields.keys().any(|key| key.starts_with('_')),
    };
    if is_other {
        let key = match (fields.get("_type"), fields.get("key")) {
            (Some(Value::String(kind)), Some(Value::String(key))) => format!("{kind} {key}"),
            _ => format!("row {text}"),
        };
        return Ok(Row {
            line,
            key,
            text: text.into(),
            bead: None,
        });
    }
    let bead = Bead::of(&fields)?;
    Ok(Row {
        line,
        key: bead.id.to_string(),
        text: text.into(),
        bead: Some(bead),
    })
}

pub(super) fn object(text: &str) -> Result<Fields, String> {
    match serde_json::from_str(text) {
        Ok(Value::Object(fields)) => Ok(fields),
        _ if text.starts_with("<<<<<<<") => Err("a merge conflict has not been resolved".into()),
        _ if text.starts_with('[') => {
            Err("this is an array, not JSONL; `jq -c '.[]'` converts it".into())
        }
        Err(error) if text.starts_with('{') => {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            Err(format!(
                "this is not one whole JSON object: {cause} at column {}",
                error.column()
            ))
        }
        _ => Err("this is not a JSON object, and each line must be one".into()),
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
