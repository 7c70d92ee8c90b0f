//! Tells a marker that an agent wrote from one that it only passed on, such as by printing its task
//! or a file.
//!
//! The marker itself cannot decide this, because an agent may really end with the one that its task
//! quotes. So the text around the marker is compared too: a copy has the same text before and after
//! it as the original.

use serde_json::Value;

use super::payload::{Marker, NoMarker};

/// How many letters and digits on each side of a marker are compared.
const CONTEXT_LENGTH: usize = 24;
/// How many bytes after a marker are searched for those letters and digits.
const LOOKAHEAD: usize = 256;

/// One occurrence of a marker in a text, with the text around it.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// The marker with its JSON, or the reason why it is malformed.
    pub(super) result: Result<(Marker, Value), String>,
    /// The last letters and digits of the nearest line of text before the marker.
    before: Vec<u8>,
    /// The first letters and digits of the nearest line of text after the marker.
    after: Vec<u8>,
}

impl Sighting {
    /// Records a marker that was found between the output `before` and `after`.
    pub(super) fn new(
        result: Result<(Marker, Value), String>,
        before: &[u8],
        after: &[u8],
    ) -> Self {
        Self {
            result,
            before: context_before(before),
            after: context_after(after),
        }
    }

    /// Returns whether no other text is near it. Such a marker cannot be shown to be a copy.
    fn has_no_context(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    /// Returns whether this is the same marker as `original`, with the same text around it.
    pub fn is_copy_of(&self, original: &Self) -> bool {
        let is_same = match (&self.result, &original.result) {
            (Ok((_, own)), Ok((_, other))) => own == other,
            (Err(_), Err(_)) => true,
            _ => false,
        };
        is_same
            && !original.has_no_context()
            && self.before.ends_with(&original.before)
            && self.after.starts_with(&original.after)
    }
}

fn context_before(output: &[u8]) -> Vec<u8> {
    let mut lines_backwards = output.rsplit(is_line_break);
    let letters = lines_backwards.find_map(letters_of).unwrap_or_default();
    letters[letters.len().saturating_sub(CONTEXT_LENGTH)..].to_vec()
}

fn context_after(output: &[u8]) -> Vec<u8> {
    let mut lines = output[..output.len().min(LOOKAHEAD)].split(is_line_break);
    let mut letters = lines.find_map(letters_of).unwrap_or_default();
    letters.truncate(CONTEXT_LENGTH);
    letters
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Returns the letters and digits of a line. They stay the same when a copy is indented or quoted.
///
/// Returns `None` for a line without any, and for a code fence, since an agent may put one around
/// its own marker.
fn letters_of(line: &[u8]) -> Option<Vec<u8>> {
    let line = line.trim_ascii();
    let letters: Vec<u8> = line
        .iter()
        .copied()
        .filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
        .collect();
    if letters.is_empty() || line.starts_with(b"```") || line.starts_with(b"~~~") {
        None
    } else {
        Some(letters)
    }
}

/// Returns the last of `sightings` that is not a quotation, with its JSON.
pub fn last_unquoted_marker(
    mut sightings: Vec<Sighting>,
    mut is_quoted: impl FnMut(&Sighting) -> bool,
) -> Result<(Marker, Value), NoMarker> {
    while let Some(sighting) = sightings.pop() {
        if sighting.has_no_context() || !is_quoted(&sighting) {
            return sighting.result.map_err(NoMarker::Malformed);
        }
    }
    Err(NoMarker::Missing)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OK: &str = "===RESULT===\n{\"status\":\"ok\"}\n";
    const ERROR: &str = "===RESULT===\n{\"status\":\"error\"}\n";

    fn status(given: &str, output: &str) -> Option<Value> {
        let originals = Sighting::all_in(given);
        let is_quoted = |sighting: &Sighting| {
            originals
                .iter()
                .any(|original| sighting.is_copy_of(original))
        };
        last_unquoted_marker(Sighting::all_in(output), is_quoted)
            .ok()
            .map(|(_, json)| json["status"].clone())
    }

    #[test]
    fn a_copy_says_nothing_and_hides_nothing() {
        for given in [
            format!("It prints:\n{OK}"),
            format!("{OK}is what it prints"),
            format!("Both\n{OK}sides"),
        ] {
            assert_eq!(status(&given, &format!("Reading\n{given}\nDone")), None);
            assert_eq!(status(&given, &given.replace('\n', "\r\n    ")), None);
            assert_eq!(status(&given, &format!("{ERROR}{given}")).unwrap(), "error");
        }
    }

    #[test]
    fn the_same_marker_in_the_agents_own_words_counts() {
        let given = format!("It prints:\n{OK}");
        for output in [
            OK.to_owned(),
            format!("Done.\n{OK}Bye"),
            format!("{given}{OK}"),
        ] {
            assert_eq!(status(&given, &output).unwrap(), "ok");
        }
        let script = format!("cat <<EOF\nDone.\n{OK}EOF\n");
        assert_eq!(status(&script, &format!("Done.\n{OK}")).unwrap(), "ok");
        let fenced = format!("```json\n{OK}```\n");
        assert_eq!(
            status(
                &format!("It prints:\n{fenced}"),
                &format!("Done.\n{fenced}")
            )
            .unwrap(),
            "ok"
        );
        assert_eq!(status(OK, &format!("Done.\n{OK}")).unwrap(), "ok");
    }
}
