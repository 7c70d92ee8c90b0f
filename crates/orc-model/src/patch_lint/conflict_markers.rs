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

/// Pairs up the markers of a file, which it is given in order.
#[derive(Default)]
struct ConflictFinder<'a> {
    open: Option<OpenConflict<'a>>,
    /// The offsets of the conflicts and stray markers found so far.
    found: Vec<usize>,
}

impl<'a> ConflictFinder<'a> {
    /// Handles a line of `<<<<<<<`.
    fn open_conflict(&mut self, marker: Marker<'a>, offset: usize) {
        self.abandon_open_conflict();
        self.open = Some(OpenConflict {
            offset,
            marker,
            has_separator: false,
        });
    }

    /// Handles a line of `=======`.
    fn record_separator(&mut self, marker: &Marker) {
        if let Some(conflict) = &mut self.open
            && conflict.marker.length == marker.length
        {
            conflict.has_separator = true;
        }
    }

    /// Handles a line of `>>>>>>>`.
    fn close_conflict(&mut self, marker: &Marker, offset: usize) {
        if let Some(conflict) = self.open.take() {
            let is_complete = conflict.has_separator && conflict.marker.length == marker.length;
            if is_complete || conflict.marker.is_surely_from_git() {
                self.found.push(conflict.offset);
                return;
            }
        }
        if marker.is_surely_from_git() {
            self.found.push(offset);
        }
    }

    /// Ends a conflict that has no closing marker. It counts only if git surely opened it.
    fn abandon_open_conflict(&mut self) {
        if let Some(conflict) = self.open.take()
            && conflict.marker.is_surely_from_git()
        {
            self.found.push(conflict.offset);
        }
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
    let mut finder = ConflictFinder::default();
    let mut offset = 0;
    for line in content.split_inclusive(|byte| *byte == b'\n') {
        if let Some(marker) = Marker::parse(line) {
            match marker.character {
                b'<' => finder.open_conflict(marker, offset),
                b'=' if marker.label.is_empty() => finder.record_separator(&marker),
                b'>' => finder.close_conflict(&marker, offset),
                _ => {}
            }
        }
        offset += line.len();
    }
    finder.abandon_open_conflict();
    finder.found
}

/// Returns whether `label` is what git writes after a marker: a ref, a commit and its subject, or
/// one of a few phrases.
///
/// This tells a marker from a deeply quoted line of an email, which has a sentence there.
fn is_label_of_git(label: &[u8]) -> bool {
    let label = String::from_utf8_lossy(label);
    let (first_word, rest) = label.split_once(' ').unwrap_or((&label, ""));
    let is_commit =
        first_word.len() >= 7 && first_word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_ref = rest.is_empty() && first_word.starts_with(|c: char| c.is_ascii_alphanumeric());
    let phrases = ["Updated upstream", "Stashed changes", "parent of "];
    is_commit || is_ref || phrases.iter().any(|phrase| label.starts_with(phrase))
}
