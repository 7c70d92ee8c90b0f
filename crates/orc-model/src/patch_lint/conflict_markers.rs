//! Finds the markers that git writes around a conflict.

/// The length of git's markers, unless the attribute `conflict-marker-size` asks for longer ones.
const USUAL_LENGTH: usize = 7;

/// The offset of each conflict, and of each marker that is left from a conflict that was half resolved.
///
/// A line of `=======` alone never counts, as it underlines a heading in Markdown and reStructuredText.
pub(super) fn find(content: &[u8]) -> Vec<usize> {
    struct Opened<'a> {
        offset: usize,
        length: usize,
        label: &'a [u8],
        has_separator: bool,
    }
    let is_stray = |opened: &Opened| opened.length == USUAL_LENGTH && is_label_of_git(opened.label);

    let mut found = Vec::new();
    if [b"<<<<<<<", b">>>>>>>"]
        .iter()
        .all(|marker| memchr::memmem::find(content, *marker).is_none())
    {
        return found;
    }
    let (mut open, mut next_offset): (Option<Opened>, usize) = (None, 0);
    for line in content.split_inclusive(|byte| *byte == b'\n') {
        let offset = next_offset;
        next_offset += line.len();
        match marker(line) {
            Some((b'<', length, label)) => {
                let unclosed = open.replace(Opened {
                    offset,
                    length,
                    label,
                    has_separator: false,
                });
                found.extend(unclosed.filter(is_stray).map(|opened| opened.offset));
            }
            Some((b'=', length, [])) => {
                if let Some(opened) = &mut open {
                    opened.has_separator |= opened.length == length;
                }
            }
            Some((b'>', length, label)) => match open.take() {
                Some(opened) if opened.length == length && opened.has_separator => {
                    found.push(opened.offset)
                }
                Some(opened) if is_stray(&opened) => found.push(opened.offset),
                _ if length == USUAL_LENGTH && is_label_of_git(label) => found.push(offset),
                _ => {}
            },
            _ => {}
        }
    }
    found.extend(open.filter(is_stray).map(|opened| opened.offset));
    found
}

/// For a line that has the form of a marker: its character, its length and the label after it.
fn marker(line: &[u8]) -> Option<(u8, usize, &[u8])> {
    let character = *line.first()?;
    let length = line.iter().take_while(|byte| **byte == character).count();
    let rest = line[length..].trim_ascii_end();
    if length < USUAL_LENGTH || !(rest.is_empty() || rest.starts_with(b" ")) {
        return None;
    }
    Some((character, length, rest.trim_ascii_start()))
}

/// Git labels a side with a ref, a commit and its subject, or one of a few phrases. A deep quote has a sentence there.
fn is_label_of_git(label: &[u8]) -> bool {
    let label = String::from_utf8_lossy(label);
    let (first_word, rest) = label.split_once(' ').unwrap_or((&label, ""));
    let is_commit =
        first_word.len() >= 7 && first_word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_ref = rest.is_empty() && first_word.starts_with(|c: char| c.is_ascii_alphanumeric());
    let phrases = ["Updated upstream", "Stashed changes", "parent of "];
    is_commit || is_ref || phrases.iter().any(|phrase| label.starts_with(phrase))
}
