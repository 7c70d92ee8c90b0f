//! Finds the markers that git writes around a conflict.

/// The length of git's markers, unless the attribute `conflict-marker-size` asks for longer ones.
const USUAL_LENGTH: usize = 7;

/// A line that has the form of a marker.
struct Marker<'a> {
    character: u8,
    length: usize,
    /// The text after the marker.
    label: &'a [u8],
}

impl<'a> Marker<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let character = *line.first()?;
        let length = line.iter().take_while(|byte| **byte == character).count();
        let rest = line[length..].trim_ascii_end();
        if length < USUAL_LENGTH || !(rest.is_empty() || rest.starts_with(b" ")) {
            return None;
        }
        Some(Self {
            character,
            length,
            label: rest.trim_ascii_start(),
        })
    }

    /// Returns whether the line counts as a marker even without the rest of its conflict.
    fn is_surely_from_git(&self) -> bool {
        self.length == USUAL_LENGTH && is_label_of_git(self.label)
    }
}

/// A conflict whose closing marker has not been seen yet.
struct OpenConflict<'a> {
    offset: usize,
    marker: Marker<'a>,
    has_separator: bool,
}

impl OpenConflict<'_> {
    fn is_closed_by(&self, closing: &Marker) -> bool {
        self.has_separator && self.marker.length == closing.length
    }
}

/// Returns the offset of each conflict, and of each marker that a half-resolved conflict has left.
///
/// A line of `=======` alone never counts, as it underlines a heading in Markdown and
/// reStructuredText.
pub(super) fn find(content: &[u8]) -> Vec<usize> {
    let contains = |marker: &[u8]| memchr::memmem::find(content, marker).is_some();
    if !contains(b"<<<<<<<") && !contains(b">>>>>>>") {
        return Vec::new();
    }
    let mut found = Vec::new();
    let mut open: Option<OpenConflict> = None;
    let mut next_offset = 0;
    for line in content.split_inclusive(|byte| *byte == b'\n') {
        let offset = next_offset;
        next_offset += line.len();
        let Some(marker) = Marker::parse(line) else {
            continue;
        };
        match marker.character {
            b'<' => {
                let conflict = OpenConflict {
                    offset,
                    marker,
                    has_separator: false,
                };
                if let Some(unclosed) = open.replace(conflict)
                    && unclosed.marker.is_surely_from_git()
                {
                    found.push(unclosed.offset);
                }
            }
            b'=' if marker.label.is_empty() => {
                if let Some(conflict) = &mut open {
                    conflict.has_separator |= conflict.marker.length == marker.length;
                }
            }
            b'>' => match open.take() {
                Some(conflict)
                    if conflict.is_closed_by(&marker) || conflict.marker.is_surely_from_git() =>
                {
                    found.push(conflict.offset)
                }
                _ if marker.is_surely_from_git() => found.push(offset),
                _ => {}
            },
            _ => {}
        }
    }
    if let Some(unclosed) = open
        && unclosed.marker.is_surely_from_git()
    {
        found.push(unclosed.offset);
    }
    found
}

/// Git labels a side with a ref, a commit and its subject, or one of a few phrases. A deep quote
/// has a sentence there.
fn is_label_of_git(label: &[u8]) -> bool {
    let label = String::from_utf8_lossy(label);
    let (first_word, rest) = label.split_once(' ').unwrap_or((&label, ""));
    let is_commit =
        first_word.len() >= 7 && first_word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_ref = rest.is_empty() && first_word.starts_with(|c: char| c.is_ascii_alphanumeric());
    let phrases = ["Updated upstream", "Stashed changes", "parent of "];
    is_commit || is_ref || phrases.iter().any(|phrase| label.starts_with(phrase))
}
