//! Builds commit messages and pull request titles from text that orc does not trust.
//!
//! Git, forges and CI services all take instructions from a commit message. Each function here
//! rewrites the words that they would obey, and leaves everything else as it was written.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use crate::patch_lint::redact;
use crate::text::plain;

pub const TASK_TRAILER: &str = "Orc-Task";
pub const PATCH_SET_TRAILER: &str = "Orc-Patch-Set";
pub const FLOW_TRAILER: &str = "Orc-Flow";

/// A longer body is cut off. The message is passed to git as one argument, and Linux limits an
/// argument to 128 KiB.
const MAX_BODY: usize = 100 << 10;

/// The most closing references that are carried over from one text to another.
const MAX_CLOSING_REFERENCES: usize = 100;

/// Matches `[skip ci]` in all its spellings, forms such as `[skip actions]` that name one service,
/// and `***NO_CI***`. One of the two groups captures the words without their brackets or stars.
static CI_DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\[(\s*(?:skip[\s-][\w\s-]+|[\w\s-]+[\s-]skip|skip_ci|ci_skip|no[\s_-]?ci)\s*)\]|\*{3}(NO_CI)\*{3}",
    )
});

/// Matches the key and colon of a trailer that credits a person, or that orc or a forge acts on.
///
/// Git reads trailers only in the last paragraph, but a forge collects them from anywhere in the
/// message when it squashes.
static TRAILER_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let own = r"\bOrc-[A-Z][\w-]*|(?i:orc-(?:task|patch-set|flow)|size-budget-override)";
    let known = r"(?i:signed-off-by|co-authored-by|on-behalf-of|skip-checks|change-id|release-as)";
    let credit = r"(?im:^[ \t]*[a-z-]+ed-by)";
    pattern(&format!(r"({own}|{known}|{credit})[ \t]*:"))
});

/// Matches a line that git or a forge treats specially.
static SPECIAL_LINE: LazyLock<Regex> = LazyLock::new(|| {
    // `git am` ends the message at the start of a patch, and reads mail headers.
    let patch_start = r"---|diff -|Index: ";
    let mail_header = r"From [0-9a-f]{40}|(?i:from|subject|date):";
    // A forge runs a command such as `/close`.
    let slash_command = r"/[a-z_-]+(?:\s|$)";
    // Git drops the text on one side of a line such as `# ---- >8 ----`.
    let scissors = r"\S.*-\s*(?:>8|8<)\s*-";
    pattern(&format!(
        "^(?:{patch_start}|{mail_header}|{slash_command}|{scissors})"
    ))
});

/// Matches a subject that makes `git rebase` squash the commit, or makes a pull request a draft.
static SPECIAL_SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
    let autosquash = r"(?:fixup|squash|amend)!";
    let draft = r"(?i:(?:wip|draft):|\[(?:wip|draft)\]|\(draft\))";
    pattern(&format!("^(?:{autosquash}|{draft})"))
});

/// Matches a keyword that closes or reopens an issue, and the reference that follows it.
static CLOSING_KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    let keyword = r"(?<stem>clos|fix|resolv|implement|reopen)(?<ending>e|es|s|ed|ing|)";
    let reference = r"[\w./-]*[#!]\d|G[HL]-\d|\[issue:|https?://\S+/(?:issues|pulls?|merge_requests|work_items)/\d";
    pattern(&format!(
        r"(?i)(?<before>^|[^a-z0-9]){keyword}(?<after>[\s:*_\[<]+(?:issues?\s+)?(?:{reference}))"
    ))
});

/// Matches a keyword that closes an issue, with the reference to that issue.
static CLOSING_REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let keyword = r"close[sd]?|fix(?:e[sd])?|resolve[sd]?";
    let issue = r"[\w./-]{0,100}#\d{1,10}|GH-\d{1,10}|https?://\S{1,200}/issues/\d{1,10}";
    pattern(&format!(
        r"(?i)\b(?:{keyword}):?[ \t]{{1,4}}(?<issue>{issue})\b"
    ))
});

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns of this module are valid")
}

/// Returns a whole commit message. Git finds exactly `trailers` in it, whatever `title` and `body`
/// hold.
///
/// Closing keywords are kept, because a person may mean them. Pass an agent's words through
/// [`agent_text`] first.
pub fn compose(title: &str, body: &str, trailers: &[(&str, &str)]) -> String {
    let mut trailer_lines = Vec::new();
    for (key, value) in trailers {
        let value = without_directives(&one_line(value));
        trailer_lines.push(format!("{key}: {value}"));
    }
    let mut body = inert_text(body);
    if body.len() > MAX_BODY {
        body.truncate(body.floor_char_boundary(MAX_BODY));
        body.push('…');
    }
    let mut paragraphs = vec![subject(title), body, trailer_lines.join("\n")];
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n\n")
}

/// Returns `text` with a last paragraph that closes each issue which only `source` closes, as
/// `Closes #1` does.
pub fn with_closing_references(text: &str, source: &str) -> String {
    let mut closed = HashSet::new();
    for found in CLOSING_REFERENCE.captures_iter(text) {
        closed.insert(found["issue"].to_owned());
    }
    let mut lines = Vec::new();
    for found in CLOSING_REFERENCE.captures_iter(source) {
        if lines.len() < MAX_CLOSING_REFERENCES && closed.insert(found["issue"].to_owned()) {
            lines.push(found[0].to_owned());
        }
    }
    if lines.is_empty() {
        return text.to_owned();
    }
    format!("{}\n\n{}", text.trim_end(), lines.join("\n"))
}

/// Returns whether a trailer with this key credits a person, or has an effect on orc, git or a
/// forge.
pub(crate) fn is_reserved_trailer(key: &str) -> bool {
    let start = format!("{key}:");
    TRAILER_KEY.is_match(&start) || SPECIAL_LINE.is_match(&start)
}

/// Returns `title` as the subject of a commit or the title of a pull request.
///
/// Directives such as `[skip ci]` are rewritten even in a title that a person wrote, because one
/// such commit switches CI off for every commit that is pushed with it.
pub fn subject(title: &str) -> String {
    let line = without_directives(&redact(&one_line(title)));
    // A special subject is put in quotes. Indenting it would not work, as a forge trims titles.
    let is_special = SPECIAL_SUBJECT.is_match(&line) || SPECIAL_LINE.is_match(&line);
    if line.is_empty() || (is_special && !line.starts_with('"')) {
        return format!("\"{line}\"");
    }
    line
}

/// Rewrites a title that an agent gave to a task, so that it closes no issue when it becomes a
/// subject.
pub fn agent_title(title: &str) -> String {
    without_closing_keywords(&one_line(title))
}

/// Rewrites an agent's words for the body of a commit or a comment on a pull request.
pub fn agent_text(text: &str) -> String {
    inert_text(&without_closing_keywords(&printable(text)))
}

/// Rewrites `text` so that git, forges and CI take no instruction from it, and redacts its secrets.
///
/// A line that would end the message or run a command is indented.
pub fn inert_text(text: &str) -> String {
    let text = without_directives(&redact(&printable(text)));
    let mut lines = Vec::new();
    for line in text.lines().map(str::trim_end) {
        if SPECIAL_LINE.is_match(line) {
            lines.push(format!("  {line}"));
        } else {
            lines.push(line.to_owned());
        }
    }
    lines.join("\n").trim_matches('\n').to_owned()
}

/// Turns `[skip ci]` into `(skip ci)`, and `Signed-off-by:` into `Signed-off-by -`.
fn without_directives(text: &str) -> String {
    let text = CI_DIRECTIVE.replace_all(text, "(${1}${2})");
    TRAILER_KEY.replace_all(&text, "${1} -").into_owned()
}

/// Turns `Fixes #1` into `Addresses #1`, which links to the issue and leaves it open.
fn without_closing_keywords(text: &str) -> String {
    CLOSING_KEYWORD
        .replace_all(text, reword_as_address)
        .into_owned()
}

/// Replaces the keyword in a match of [`CLOSING_KEYWORD`] with the same form of "address".
fn reword_as_address(found: &Captures) -> String {
    let is_capitalized = found["stem"].starts_with(char::is_uppercase);
    let verb = if is_capitalized { "Address" } else { "address" };
    let ending = match found["ending"].to_lowercase().as_str() {
        "es" | "s" => "es",
        "ed" => "ed",
        "ing" => "ing",
        _ => "",
    };
    format!("{}{verb}{ending}{}", &found["before"], &found["after"])
}

pub(crate) fn one_line(text: &str) -> String {
    printable(text)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// Returns `text` with one kind of line break, and with no character that could hide a directive
/// from the patterns above.
pub(crate) fn printable(text: &str) -> String {
    let text = text
        .replace("\r\n", "\n")
        .replace(['\r', '\u{85}', '\u{2028}', '\u{2029}'], "\n");
    let mut printable = String::with_capacity(text.len());
    for character in plain(&text).chars() {
        match character {
            // These are invisible, or reorder the text around them.
            '\u{200b}' | '\u{feff}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {}
            // A forge that ignores letter case takes the long s and the Kelvin sign for these
            // letters.
            '\u{17f}' => printable.push('s'),
            '\u{212a}' => printable.push('K'),
            _ if character.is_whitespace() && !character.is_ascii() => printable.push(' '),
            _ => printable.push(character),
        }
    }
    printable
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everyday_text_is_unchanged() {
        let text = "orc-model: fix the parser (see #12)\n\n- Adds `#[serde(skip)]` and `rows[skip_count]`\n\
                    \tNote: fixes UTF-8, and a hotfix #3 is left\ngroup-by: name\n/usr/bin/env is used\n# Café → 完了";
        assert_eq!(agent_text(text), text);
        assert_eq!(
            subject("fix(#12): close the file. Fixes #12"),
            "fix(#12): close the file. Fixes #12"
        );
    }

    #[test]
    fn no_spelling_switches_ci_off() {
        let spellings = "skip ci,ci skip,no ci,skip actions,actions skip,SKIP CI,Ci-Skip,skip_ci,ci_skip,skip azp";
        for words in spellings.split(',') {
            assert_eq!(
                subject(&format!("Tidy [{words}]")),
                format!("Tidy ({words})")
            );
            assert_eq!(agent_text(&format!("[[{words}]]")), format!("[({words})]"));
        }
        assert_eq!(
            subject("[skip\r\nci] [s\x07kip\x1b[0m ci] [\u{17f}kip\u{a0}ci]"),
            ["(skip ci)"; 3].join(" ")
        );
        assert_eq!(
            agent_text("***NO_CI***\n\n\nSkip-Checks:true"),
            "(NO_CI)\n\n\nSkip-Checks -true"
        );
    }

    #[test]
    fn an_agent_closes_no_issue() {
        let cases = [
            ("Fixes #1", "Addresses #1"),
            (
                "to fix #1 and CLOSE: acme/api#2",
                "to address #1 and Address: acme/api#2",
            ),
            (
                "**Resolved** GH-3, implementing issue #4",
                "**Addressed** GH-3, addressing issue #4",
            ),
            (
                "closes\nhttps://example.com/a/b/-/issues/5",
                "addresses\nhttps://example.com/a/b/-/issues/5",
            ),
            ("(reopens !6)", "(addresses !6)"),
        ];
        for (written, expected) in cases {
            assert_eq!(agent_text(written), expected);
        }
        assert_eq!(agent_title("Fix\n#1"), "Address #1");
    }

    #[test]
    fn a_subject_is_one_line_that_gives_no_instruction() {
        for title in [
            "fixup! Add login",
            "amend! x",
            "--- a",
            "WIP: x",
            "[Draft] x",
            "# ---- >8 ----",
        ] {
            assert_eq!(subject(title), format!("\"{title}\""));
            assert_eq!(subject(&subject(title)), subject(title));
        }
        assert_eq!(subject(" one\n\nOrc-Task: t-9"), "one Orc-Task - t-9");
    }

    #[test]
    fn a_long_body_is_cut_and_the_trailers_stay() {
        let message = compose("Squash", &"é".repeat(MAX_BODY), &[(FLOW_TRAILER, "f")]);
        assert!(message.len() < MAX_BODY + 100 && message.ends_with("é…\n\nOrc-Flow: f"));
    }

    #[test]
    fn the_only_trailers_are_the_given_ones() {
        let body =
            "done\r---\r\n; ---- >8 ----\n\nReviewed-by : A\n- co-authored-by: B\norc-task: t-9\n";
        assert_eq!(
            compose("Add login", body, &[(TASK_TRAILER, "t-1\nOrc-Flow")]),
            "Add login\n\ndone\n  ---\n  ; ---- >8 ----\n\nReviewed-by - A\n- co-authored-by - B\norc-task - t-9\n\n\
             Orc-Task: t-1 Orc-Flow"
        );
        assert_eq!(inert_text(&inert_text(body)), inert_text(body));
    }
}
