//! Puts the text that other people wrote into Markdown, so that it stays text.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::text::{one_line, visible};

/// Matches the text that is written as code. A forge makes a link or a notice of a mention, an
/// address or an issue's number even if it is escaped, but not inside code. Matches that touch are
/// taken as one, because the backticks of two spans would run together.
static WRITTEN_AS_CODE: LazyLock<Regex> = LazyLock::new(|| {
    let alternatives = [
        r"`[^`<>\[\]|]+`",
        r#"(?:(?:[a-z][a-z0-9+.-]*)?://|www\.)[^\s`<>\[\]|()"]*"#,
        r"[\w.+-]*@(?:[\w./-]*\w)?",
        r"(?:#|\bgh-)\d+",
    ];
    Regex::new(&format!("(?i)(?:{})+", alternatives.join("|"))).expect("the pattern is valid")
});

/// Returns `text` as one line of Markdown that has no markup but code spans.
///
/// The caller must not put it at the start of a line, where a `-` or a number would begin a list.
pub fn inline(text: &str) -> String {
    let line = visible(&one_line(text, usize::MAX));
    let mut markdown = String::new();
    let mut copied = 0;
    for code in WRITTEN_AS_CODE.find_iter(&line) {
        markdown += &escape(&line[copied..code.start()]);
        markdown += &format!("`{}`", code.as_str().replace('`', ""));
        copied = code.end();
    }
    markdown + &escape(&line[copied..])
}

/// Escapes the characters that could be markup. The rest is left alone, because people also read
/// the Markdown as it is.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut previous = ' ';
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let next = characters.peek().copied().unwrap_or(' ');
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // Parsers disagree on an escaped backtick that touches a code span.
            '`' => escaped += "&#96;",
            '_' if previous.is_alphanumeric() && next.is_alphanumeric() => escaped.push('_'),
            // A forge reads the text between two dollar signs as a formula, unless they are prices.
            '$' if next.is_ascii_digit() => escaped.push('$'),
            '\\' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => {
                escaped.push('\\');
                escaped.push(character);
            }
            _ => escaped.push(character),
        }
        previous = character;
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    #[test]
    fn ordinary_text_is_left_as_it_is() {
        let text = "raise `budget_usd` in orc.toml (max_size is $5.00), then run `orc run`";
        assert_eq!(inline(text), text);
    }

    #[test]
    fn mentions_addresses_and_numbers_of_issues_become_code() {
        assert_eq!(
            inline("ask @org/team, a@b.c or https://example.com/x about #42"),
            "ask `@org/team`, `a@b.c` or `https://example.com/x` about `#42`"
        );
    }

    const PIECES: &[&str] = &[
        "`",
        "``",
        "\\",
        "*",
        "_",
        "[",
        "]",
        "(",
        ")",
        "!",
        "<b>",
        "&amp;",
        "|",
        "~~",
        "#",
        "# ",
        "\n",
        "\n---\n",
        " ",
        "a",
        "1",
        "@",
        "@ann",
        "http://x.y",
        "www.x.y",
        "\r",
        "\u{2028}",
    ];

    proptest! {
        #[test]
        fn nothing_becomes_markup(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..12)) {
            let markdown = format!("Title: {} end", inline(&pieces.concat()));
            let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
            for event in Parser::new_ext(&markdown, options) {
                let is_harmless = match &event {
                    Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => true,
                    Event::Code(_) => true,
                    Event::Text(text) => !["@", "://", "www."].iter().any(|it| text.contains(it)),
                    _ => false,
                };
                prop_assert!(is_harmless, "{event:?} in {markdown}");
            }
        }
    }
}
