//! Reads and filters the XML of Maven and NuGet.

use quick_xml::Reader;
use quick_xml::events::Event;

use super::filter::{Entry, Filter};

/// Maven's logins. They may be in any element below this one, such as a header's value.
const SERVERS: &str = "servers";

/// A piece of a document, as it is written there.
enum Piece<'a> {
    Start(&'a str),
    Empty(&'a str),
    End(&'a str),
    Text(&'a str),
}

/// Splits a document into pieces, without its comments. Returns `None` if it is malformed.
fn parse(text: &str) -> Option<Vec<Piece<'_>>> {
    let text = text.trim_start_matches('\u{feff}');
    let mut reader = Reader::from_str(text);
    let mut pieces = Vec::new();
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event().ok()?;
        let written = text.get(start..reader.buffer_position() as usize)?;
        match event {
            Event::Start(_) => pieces.push(Piece::Start(written)),
            Event::Empty(_) => pieces.push(Piece::Empty(written)),
            Event::End(_) => pieces.push(Piece::End(written)),
            Event::Comment(_) => {}
            Event::Eof => return Some(pieces),
            // An entity splits a text, which has to be judged as a whole.
            _ => match pieces.last_mut() {
                Some(Piece::Text(earlier)) if text[..start].ends_with(*earlier) => {
                    *earlier = &text[start - earlier.len()..start + written.len()];
                }
                _ => pieces.push(Piece::Text(written)),
            },
        }
    }
}

fn tag_name(tag: &str) -> &str {
    let mut parts = tag
        .trim_start_matches('<')
        .split(|letter: char| letter.is_whitespace() || "/>".contains(letter));
    parts.next().unwrap_or_default()
}

/// Returns the key and the value of NuGet's `<add key="…" value="…"/>`.
fn key_and_value(tag: &str) -> Option<(&str, &str)> {
    let attribute = |name: &str| tag.split_once(name)?.1.split(['"', '\'']).nth(1);
    Some((attribute("key=")?, attribute("value=")?))
}

pub(super) fn entries(text: &str) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut open = Vec::new();
    for piece in parse(text).unwrap_or_default() {
        match piece {
            Piece::Start(tag) => open.push(tag_name(tag)),
            Piece::End(_) => {
                open.pop();
            }
            Piece::Text(value) if !value.trim().is_empty() => entries.push(Entry {
                key: open.join("."),
                value: value.into(),
            }),
            Piece::Text(_) => {}
            Piece::Empty(tag) => {
                if let Some((key, value)) = key_and_value(tag) {
                    entries.push(Entry {
                        key: format!("{}.{key}", open.join(".")),
                        value: value.into(),
                    });
                }
            }
        }
    }
    entries
}

pub(super) fn copy(text: &str, filter: &Filter) -> Option<String> {
    let drops = |tag: &str| {
        let name = tag_name(tag);
        let is_login = name == SERVERS || name == "apikeys";
        let is_dropped_setting = key_and_value(tag).is_some_and(|(key, _)| filter.drops(key));
        filter.drops(name) || is_dropped_setting || (is_login && !filter.audience.gets_credentials)
    };
    let mut copy = String::new();
    // How many elements are open, counted from one that is dropped.
    let mut dropped_depth = 0_usize;
    for piece in parse(text)? {
        match piece {
            Piece::Start(tag) if dropped_depth > 0 || drops(tag) => dropped_depth += 1,
            Piece::End(_) if dropped_depth > 0 => dropped_depth -= 1,
            _ if dropped_depth > 0 => {}
            Piece::Start(tag) | Piece::End(tag) => copy.push_str(tag),
            Piece::Empty(tag) if drops(tag) => {}
            Piece::Empty(tag) => match key_and_value(tag) {
                Some((_, value)) if !value.is_empty() => {
                    copy.push_str(&tag.replace(value, &filter.value(value).unwrap_or_default()))
                }
                _ => copy.push_str(tag),
            },
            Piece::Text(value) => copy.push_str(&filter.value(value).unwrap_or_default()),
        }
    }
    Some(copy)
}
