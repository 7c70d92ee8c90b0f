//! The name by which a plan refers to one of its slices.

use std::fmt;

use super::inline::{self, split_while};

/// A slice's number as the plan writes it, without leading zeros: `2`, `1a` or `1.2`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Label(String);

impl Label {
    /// Reads the label at the start of `text`, and returns it with the text after it.
    pub fn split_off(text: &str) -> Option<(Self, &str)> {
        let mut numbers = Vec::new();
        let mut rest = text;
        loop {
            let (digits, after) = split_while(rest, |c| c.is_ascii_digit());
            numbers.push(digits.parse::<u32>().ok()?.to_string());
            rest = after;
            match after.strip_prefix('.') {
                Some(more) if inline::starts_with_digit(more) => rest = more,
                _ => break,
            }
        }
        let (letters, rest) = split_while(rest, |c| c.is_ascii_alphabetic());
        // More letters make a word, as in `2nd`.
        if letters.len() > 1 {
            return None;
        }
        Some((Self(numbers.join(".") + &letters.to_lowercase()), rest))
    }

    /// Reads a text that is nothing but a label.
    pub fn parse(text: &str) -> Option<Self> {
        let (label, rest) = Self::split_off(text)?;
        rest.is_empty().then_some(label)
    }

    pub fn whole_number(&self) -> Option<u32> {
        self.0.parse().ok()
    }

    /// Tells whether this names a part of `parent`, as `1a` and `1.2` do of `1`.
    pub fn is_part_of(&self, parent: &Self) -> bool {
        match self.0.strip_prefix(&parent.0) {
            Some(rest) => !rest.is_empty() && !inline::starts_with_digit(rest),
            None => false,
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
