//! Decides whether a plan has ticked a slice off.
//!
//! A slice that is wrongly taken as done is never built, so one that is in doubt stays open.

use super::lines::{Kind, Line};
use super::outline::Section;
use super::{heading, inline, openings};

/// Tells whether the slice of `section` is done. Its `description` is its text without its fields.
pub(super) fn is_done(section: &Section, description: &[&Line]) -> bool {
    match section.line.is_ticked {
        Some(is_ticked) => is_ticked && !description.iter().any(|line| is_required_part(line)),
        None => section.opening.is_done || is_ticked_off(description),
    }
}

/// Tells whether `line` is an open, numbered item. A `*` after its box makes it optional.
fn is_required_part(line: &Line) -> bool {
    line.is_ticked == Some(false)
        && heading::parse(line.text).is_some()
        && !line.raw.contains("[ ]*")
}

/// Tells whether a description says `Status: done`, or has steps that are all ticked.
///
/// Prose beside a plain checklist may ask for more than the list does, so the list does not count
/// then. Numbered steps do count, because the prose between them explains them.
fn is_ticked_off(description: &[&Line]) -> bool {
    let mut is_stated = false;
    let mut has_prose = false;
    let mut last_box_indent = None;
    for line in description {
        if !line.has_content() || line.kind == Kind::Verbatim {
            continue;
        }
        if let Kind::Heading(_) = line.kind {
            // What follows is a part with a status of its own, or a list of criteria.
            match heading::parse(line.text) {
                Some(part) if part.is_done => is_stated = true,
                Some(_) => return false,
                None if inline::words(line.text).contains(&"acceptance".into()) => break,
                None => has_prose |= !openings::announces_work(line.text),
            }
        } else if let Some(is_ticked) = line.is_ticked {
            if !is_ticked {
                return false;
            }
            is_stated |= heading::parse(line.text).is_some();
            last_box_indent = Some(line.indent);
        } else if let Some(status) = status_in(line, has_prose) {
            if !heading::means_done(&status) {
                return false;
            }
            is_stated = true;
        } else {
            let is_under_box = last_box_indent.is_some_and(|indent| line.indent > indent);
            has_prose |= !is_under_box && !is_labelled(line);
        }
    }
    is_stated || (last_box_indent.is_some() && !has_prose)
}

/// Returns the value of a `Status` line. After prose it has to be bold, because `status: done` may
/// as well describe the program's data there.
fn status_in(line: &Line, is_after_prose: bool) -> Option<String> {
    let (key, value) = inline::key_value(line.text)?;
    let is_about_slice = !is_after_prose || line.text.starts_with("**");
    (key == "status" && is_about_slice).then_some(value)
}

/// Tells whether `line` is a note such as `Owner: Ann`, or introduces the steps as `Steps:` does.
fn is_labelled(line: &Line) -> bool {
    match inline::key_value(line.text) {
        Some((key, value)) if value.is_empty() => openings::announces_work(&key),
        Some((key, _)) => inline::words(&key).len() <= 2,
        None => false,
    }
}
