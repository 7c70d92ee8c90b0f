//! Makes other people's text safe to show.

/// `text` without escape sequences or control characters, but for line breaks and tabs.
pub fn plain(text: &str) -> String {
    let harmless = |c: char| !c.is_control() || c == '\n' || c == '\t';
    if text.chars().all(harmless) {
        return text.to_owned();
    }
    // Piece by piece, so that a sequence that never ends hides no more than its own line.
    let strip = |piece| strip_ansi_escapes::strip_str(piece).replace(|c| !harmless(c), "");
    let line = |line: &str| line.split('\t').map(|piece| strip(piece.to_owned())).collect::<Vec<_>>().join("\t");
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// The first line that says something.
pub fn headline(text: &str) -> &str {
    text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default()
}

/// `1 task`, `2 tasks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_escape_sequence_gets_through() {
        assert_eq!(plain("\x1b[31mred\x1b[0m\tx\r\n\x1b]0;title\nnext\x07"), "red\tx\n\nnext");
    }
}
