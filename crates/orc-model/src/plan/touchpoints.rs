//! Whether slices may touch the same file. In doubt, they may.

use std::cell::OnceCell;

use fixedbitset::FixedBitSet;
use globset::{Glob, GlobMatcher};

use super::Slice;

const WILD: [char; 6] = ['*', '?', '[', ']', '{', '}'];

/// For each slice, the others of its repo whose touchpoints overlap its own.
pub(super) fn overlaps(slices: &[Slice]) -> Vec<FixedBitSet> {
    let mut all = Vec::new();
    for (index, slice) in slices.iter().enumerate() {
        all.extend(
            slice
                .touchpoints
                .iter()
                .map(|text| (&slice.repo, Pattern::new(text), index)),
        );
    }
    // Sorted, the only candidates for a pattern are those right after it that extend its fixed start.
    all.sort_by(|a, b| (a.0, &a.1.start).cmp(&(b.0, &b.1.start)));
    let mut overlaps = vec![FixedBitSet::with_capacity(slices.len()); slices.len()];
    for (at, (repo, pattern, a)) in all.iter().enumerate() {
        let candidates = all[at + 1..]
            .iter()
            .take_while(|next| next.0 == *repo && next.1.start.starts_with(&pattern.start));
        for (_, other, b) in candidates {
            if a != b && !overlaps[*a][*b] && pattern.overlaps(other) {
                overlaps[*a].insert(*b);
                overlaps[*b].insert(*a);
            }
        }
    }
    overlaps
}

/// A touchpoint of `a` and one of `b` that overlap.
pub(super) fn example<'a>(a: &'a Slice, b: &'a Slice) -> Option<(&'a str, &'a str)> {
    let theirs: Vec<_> = b
        .touchpoints
        .iter()
        .map(|text| (text, Pattern::new(text)))
        .collect();
    a.touchpoints.iter().find_map(|text| {
        let pattern = Pattern::new(text);
        theirs
            .iter()
            .find(|(_, other)| pattern.overlaps(other))
            .map(|(other, _)| (text.as_str(), other.as_str()))
    })
}

struct Pattern<'a> {
    parts: Vec<Part<'a>>,
    /// The path up to its first wildcard, with a slash after each whole component.
    start: String,
}

struct Part<'a> {
    text: &'a str,
    glob: OnceCell<Option<GlobMatcher>>,
}

impl<'a> Pattern<'a> {
    fn new(text: &'a str) -> Self {
        let mut parts = Vec::new();
        // As in `.gitignore`, `*.rs` may be meant for every folder.
        if text.starts_with('*') && !text.contains('/') {
            parts.push("**");
        }
        for part in text.split(['/', '\\']) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        let mut start: String = parts.iter().flat_map(|part| [part, "/"]).collect();
        start.truncate(start.find(WILD).unwrap_or(start.len()));
        Self {
            parts: parts
                .into_iter()
                .map(|text| Part {
                    text,
                    glob: OnceCell::new(),
                })
                .collect(),
            start,
        }
    }

    fn overlaps(&self, other: &Self) -> bool {
        for (a, b) in self.parts.iter().zip(&other.parts) {
            if a.spans_folders() || b.spans_folders() {
                return self
                    .extension()
                    .zip(other.extension())
                    .is_none_or(|(a, b)| a == b);
            }
            if !a.overlaps(b) {
                return false;
            }
        }
        true
    }

    /// `None` for what may be a folder.
    fn extension(&self) -> Option<&str> {
        let (stem, extension) = self.parts.last()?.text.rsplit_once('.')?;
        (!stem.is_empty() && extension != "d" && extension.chars().all(char::is_alphabetic))
            .then_some(extension)
    }
}

impl Part<'_> {
    fn spans_folders(&self) -> bool {
        self.text.contains("**") || self.text.matches('{').count() != self.text.matches('}').count()
    }

    fn overlaps(&self, other: &Self) -> bool {
        match (self.ends(), other.ends()) {
            _ if self.text == other.text => true,
            (None, None) => false,
            (Some(_), None) => self.matches(other.text),
            (None, Some(_)) => other.matches(self.text),
            (Some(a), Some(b)) => {
                (a.0.starts_with(b.0) || b.0.starts_with(a.0))
                    && (a.1.ends_with(b.1) || b.1.ends_with(a.1))
            }
        }
    }

    /// The text before a glob's first wildcard and after its last.
    fn ends(&self) -> Option<(&str, &str)> {
        Some((
            self.text.split_once(WILD)?.0,
            self.text.rsplit_once(WILD)?.1,
        ))
    }

    fn matches(&self, name: &str) -> bool {
        // No file name is longer, and compiling a huge glob can panic.
        let compile = || {
            Glob::new(self.text)
                .ok()
                .filter(|_| self.text.len() <= 255)
                .map(|glob| glob.compile_matcher())
        };
        self.glob
            .get_or_init(compile)
            .as_ref()
            .is_none_or(|glob| glob.is_match(name))
    }
}
