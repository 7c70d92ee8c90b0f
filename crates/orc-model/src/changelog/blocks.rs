//! Splits a changelog into headings, entries and the blank lines between them.

use std::sync::LazyLock;

use regex_lite::Regex;

/// The depth of a line such as `Version 1.2`, which is a heading without any markup.
const PLAIN_RELEASE_DEPTH: usize = 2;

/// The depth of a line such as `Fixed:`, which is below every other heading.
const LABEL_DEPTH: usize = 50;

/// The depth of an entry that is not indented, which is below every heading.
const ENTRY_DEPTH: usize = 100;

static MARKED_HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(#{1,6}|={1,6})\s+\S"));
static BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*([-*+•]+|o|\d{1,3}[.)])\s"));
static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\d\.\d|\bv\d+\b"));
static UNRELEASED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)unreleased|not yet released|in development|upcoming"));
static PLAIN_RELEASE: LazyLock<Regex> = LazyLock::new(|| {
    let version = r"(version |release |(\w+ )?changes in (\w+ )?)?v?\d+\.\d";
    pattern(&format!(r"(?i)^[*_\[(]*(unreleased\W*$|{version})"))
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A blank line, or a horizontal rule.
    Spacing,
    Heading,
    /// An item of a list, with the indented lines that continue it.
    Bullet,
    /// Any other line, with the indented lines that continue it.
    Text,
}

/// One or more whole lines that are only ever kept together.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block<'a> {
    pub text: &'a [u8],
    pub kind: Kind,
    /// A block belongs to the nearest one above it that has a smaller depth.
    pub depth: usize,
}

impl Block<'_> {
    /// Tells whether it is the heading of a version that has been released.
    pub fn is_release(&self) -> bool {
        let text = String::from_utf8_lossy(self.text);
        self.kind == Kind::Heading && VERSION.is_match(&text) && !UNRELEASED.is_match(&text)
    }
}

/// Reads the versions of one changelog.
#[derive(Default)]
pub(super) struct Parser {
    /// The styles of underlined headings, each a character and whether it also stands above the
    /// text. A style's depth is the order in which it first appears.
    underlines: Vec<(char, bool)>,
}

impl Parser {
    /// Returns blocks whose texts add up to `content`.
    pub fn parse<'a>(&mut self, content: &'a [u8]) -> Vec<Block<'a>> {
        let raw: Vec<&[u8]> = content.split_inclusive(|byte| *byte == b'\n').collect();
        let lines: Vec<String> = raw.iter().map(|line| readable(line)).collect();
        let mut blocks = Vec::new();
        let (mut index, mut offset) = (0, 0);
        while index < lines.len() {
            let (kind, depth, line_count) = self.first_block(&lines[index..]);
            let length: usize = raw[index..][..line_count].iter().map(|it| it.len()).sum();
            let text = &content[offset..offset + length];
            blocks.push(Block { text, kind, depth });
            index += line_count;
            offset += length;
        }
        blocks
    }

    /// Returns the kind, the depth and the number of lines of the block that `lines` start with.
    fn first_block(&mut self, lines: &[String]) -> (Kind, usize, usize) {
        let line = |index: usize| lines.get(index).map_or("", String::as_str);
        let first = line(0);
        if let Some(character) = rule_character(first) {
            if line(2) == first && !line(1).is_empty() && !BULLET.is_match(line(1)) {
                return (Kind::Heading, self.underline_depth(character, true), 3);
            }
            return (Kind::Spacing, 0, 1);
        }
        if first.is_empty() {
            return (Kind::Spacing, 0, 1);
        }
        if let Some(found) = MARKED_HEADING.captures(first) {
            return (Kind::Heading, found[1].len(), 1);
        }
        let depth = ENTRY_DEPTH + indentation(first);
        if BULLET.is_match(first) {
            return (Kind::Bullet, depth, entry_length(lines));
        }
        if indentation(first) == 0 && !is_fence(first) {
            if let Some(character) = rule_character(line(1)) {
                return (Kind::Heading, self.underline_depth(character, false), 2);
            }
            let next = lines[1..].iter().find(|line| !line.is_empty());
            let opens_list = next.is_some_and(|next| BULLET.is_match(next));
            if PLAIN_RELEASE.is_match(first) || (opens_list && VERSION.is_match(first)) {
                return (Kind::Heading, PLAIN_RELEASE_DEPTH, 1);
            }
            if opens_list && (first.ends_with(':') || first.ends_with("**")) {
                return (Kind::Heading, LABEL_DEPTH, 1);
            }
        }
        (Kind::Text, depth, entry_length(lines))
    }

    fn underline_depth(&mut self, character: char, has_overline: bool) -> usize {
        let style = (character, has_overline);
        if !self.underlines.contains(&style) {
            self.underlines.push(style);
        }
        1 + self
            .underlines
            .iter()
            .take_while(|it| **it != style)
            .count()
    }
}

/// Returns a line without its ending and without a byte order mark, for classifying it.
fn readable(line: &[u8]) -> String {
    let text = String::from_utf8_lossy(line);
    text.trim_start_matches('\u{feff}').trim_end().to_owned()
}

/// Counts the lines of the entry that `lines` start with. It goes on through code fences and
/// through lines that are indented further, but an item of a nested list is an entry of its own.
fn entry_length(lines: &[String]) -> usize {
    let own_indentation = indentation(&lines[0]);
    let mut is_in_fence = is_fence(&lines[0]);
    let mut length = 1;
    for (index, line) in lines.iter().enumerate().skip(1) {
        if line.is_empty() {
            continue;
        }
        let is_continuation = indentation(line) > own_indentation && !BULLET.is_match(line);
        if is_fence(line) {
            is_in_fence = !is_in_fence;
        } else if !is_in_fence && !is_continuation {
            break;
        }
        length = index + 1;
    }
    length
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Tells whether the line opens or closes a code block.
fn is_fence(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("```") && !line.trim_start_matches('`').contains('`')
}

/// Returns the character of a line such as `-----`.
fn rule_character(line: &str) -> Option<char> {
    let first = line.chars().next()?;
    let is_rule =
        line.len() >= 3 && "=-~^*+#_\"'".contains(first) && line.chars().all(|it| it == first);
    is_rule.then_some(first)
}
