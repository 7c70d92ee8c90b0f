//! Makes other people's text safe to show.

/// `text` without escape sequences or control characters, but for line breaks and tabs.
pub fn plain(text: &str) -> String {
    let harmless = |c: char| !c.is_control() || c == '\n' || c == '\t';
    if text.chars().all(harmless) {
        return text.to_owned();
    }
    // Piece by piece, so that a sequence that never ends hides no more than its own line.
    let strip = |piece| strip_ansi_escapes::strip_str(piece).replace(|c| !harmless(c), "");
    let line = |line: &str| {
        line.split('\t')
            .map(|piece| strip(piece.to_owned()))
            .collect::<Vec<_>>()
            .join("\t")
    };
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// `line` with what a terminal would obey, or what reorders text, written out. A reviewer must see that it is there.
pub fn visible(line: &str) -> String {
    let is_hidden = |c: char| {
        c.is_control() && c != '\t'
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !line.contains(is_hidden) {
        return line.into();
    }
    line.chars()
        .map(|c| {
            if is_hidden(c) {
                c.escape_debug().to_string()
            } else {
                c.into()
            }
        })
        .collect()
}

/// The first line that says something.
pub fn headline(text: &str) -> &str {
    text.lines()
        .map(str::trim)
        .find(|line| !line.is_empty())
        .unwrap_or_default()
}

/// The [`headline`], and if that only introduces a list, the list on the same line.
pub fn gist(text: &str) -> String {
    let (first, items) = (
        headline(text),
        text.lines()
            .skip(1)
            .take_while(|line| line.starts_with(' ')),
    );
    let items: Vec<_> = items
        .map(str::trim)
        .filter(|_| first.ends_with(':'))
        .collect();
    format!("{first} {}", items.join("; "))
        .trim_end()
        .to_owned()
}

/// `1 task`, `2 tasks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gist_does_not_stop_at_a_colon() {
        assert_eq!(gist("it lacks:\n  one\n  two\nmore"), "it lacks: one; two");
        assert_eq!(gist("it failed\n  output"), "it failed");
    }

    #[test]
    fn no_escape_sequence_gets_through() {
        assert_eq!(
            plain("\x1b[31mred\x1b[0m\tx\r\n\x1b]0;title\nnext\x07"),
            "red\tx\n\nnext"
        );
    }
}
