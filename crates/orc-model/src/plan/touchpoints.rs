//! Decides whether two slices may touch the same file. If that is unclear, it assumes they do.

use std::cell::OnceCell;

use fixedbitset::FixedBitSet;
use globset::{Glob, GlobMatcher};

use super::types::Slice;
use crate::names::RepoName;

const WILDCARDS: [char; 6] = ['*', '?', '[', ']', '{', '}'];

struct Touchpoint<'a> {
    slice_index: usize,
    repo: &'a RepoName,
    pattern: Pattern<'a>,
}

/// Returns, for each slice, the indexes of the others in its repo whose touchpoints overlap its
/// own.
pub(super) fn overlaps(slices: &[Slice]) -> Vec<FixedBitSet> {
    let mut all = Vec::new();
    for (slice_index, slice) in slices.iter().enumerate() {
        for text in &slice.touchpoints {
            all.push(Touchpoint {
                slice_index,
                repo: &slice.repo,
                pattern: Pattern::new(text),
            });
        }
    }
    // Once sorted, a pattern can only overlap those right after it that extend its prefix.
    all.sort_by(|a, b| (a.repo, &a.pattern.prefix).cmp(&(b.repo, &b.pattern.prefix)));

    let mut overlaps = vec![FixedBitSet::with_capacity(slices.len()); slices.len()];
    for (position, one) in all.iter().enumerate() {
        for other in &all[position + 1..] {
            if other.repo != one.repo || !other.pattern.prefix.starts_with(&one.pattern.prefix) {
                break;
            }
            let is_new_pair = one.slice_index != other.slice_index
                && !overlaps[one.slice_index][other.slice_index];
            if is_new_pair && one.pattern.overlaps(&other.pattern) {
                overlaps[one.slice_index].insert(other.slice_index);
                overlaps[other.slice_index].insert(one.slice_index);
            }
        }
    }
    overlaps
}

/// Returns a touchpoint of `a` and one of `b` that overlap.
pub(super) fn first_overlap<'a>(a: &'a Slice, b: &'a Slice) -> Option<(&'a str, &'a str)> {
    let theirs: Vec<Pattern> = b
        .touchpoints
        .iter()
        .map(|text| Pattern::new(text))
        .collect();
    for text in &a.touchpoints {
        let ours = Pattern::new(text);
        if let Some(index) = theirs.iter().position(|other| ours.overlaps(other)) {
            return Some((text, &b.touchpoints[index]));
        }
    }
    None
}

/// A touchpoint, split at its slashes.
struct Pattern<'a> {
    components: Vec<Component<'a>>,
    /// The path up to its first wildcard, with a slash after each whole component.
    prefix: String,
}

impl<'a> Pattern<'a> {
    fn new(text: &'a str) -> Self {
        let mut names = Vec::new();
        // As in `.gitignore`, `*.rs` may be meant for every folder.
        if text.starts_with('*') && !text.contains('/') {
            names.push("**");
        }
        for name in text.split(['/', '\\']) {
            match name {
                "" | "." => {}
                ".." => {
                    names.pop();
                }
                _ => names.push(name),
            }
        }
        let mut prefix: String = names.iter().flat_map(|name| [name, "/"]).collect();
        if let Some(first_wildcard) = prefix.find(WILDCARDS) {
            prefix.truncate(first_wildcard);
        }
        Self {
            components: names.into_iter().map(Component::new).collect(),
            prefix,
        }
    }

    /// Returns whether some path could match both patterns, or lie in a folder that does.
    fn overlaps(&self, other: &Self) -> bool {
        for (ours, theirs) in self.components.iter().zip(&other.components) {
            if ours.spans_folders() || theirs.spans_folders() {
                // The components no longer line up, so only the extensions can tell the two apart.
                return match (self.extension(), other.extension()) {
                    (Some(ours), Some(theirs)) => ours == theirs,
                    _ => true,
                };
            }
            if !ours.overlaps(theirs) {
                return false;
            }
        }
        true
    }

    /// Returns the file extension, or `None` if the pattern may name a folder.
    fn extension(&self) -> Option<&str> {
        let (stem, extension) = self.components.last()?.text.rsplit_once('.')?;
        // Names such as `.github`, `conf.d` and `v1.2` are usually those of folders.
        let is_file =
            !stem.is_empty() && extension != "d" && extension.chars().all(char::is_alphabetic);
        is_file.then_some(extension)
    }
}

/// The name of one file or folder, or a glob for such names.
struct Component<'a> {
    text: &'a str,
    /// The glob, which is compiled on first use. It is `None` if the text is not a valid glob.
    matcher: OnceCell<Option<GlobMatcher>>,
}

impl<'a> Component<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            matcher: OnceCell::new(),
        }
    }

    /// Returns whether it may stand for several levels, as `**` or half of `{a/b,c}` does.
    fn spans_folders(&self) -> bool {
        self.text.contains("**") || self.text.matches('{').count() != self.text.matches('}').count()
    }

    /// Returns whether some name could match both components.
    ///
    /// Two globs are compared only by the text before and after their wildcards.
    fn overlaps(&self, other: &Self) -> bool {
        if self.text == other.text {
            return true;
        }
        match (self.literal_ends(), other.literal_ends()) {
            (None, None) => false,
            (Some(_), None) => self.may_match(other.text),
            (None, Some(_)) => other.may_match(self.text),
            (Some((our_start, our_end)), Some((their_start, their_end))) => {
                let starts_agree =
                    our_start.starts_with(their_start) || their_start.starts_with(our_start);
                let ends_agree = our_end.ends_with(their_end) || their_end.ends_with(our_end);
                starts_agree && ends_agree
            }
        }
    }

    /// Returns the text before a glob's first wildcard and after its last, or `None` for a plain
    /// name.
    fn literal_ends(&self) -> Option<(&str, &str)> {
        let (start, _) = self.text.split_once(WILDCARDS)?;
        let (_, end) = self.text.rsplit_once(WILDCARDS)?;
        Some((start, end))
    }

    /// Returns whether this glob matches `name`. An invalid glob is assumed to match.
    fn may_match(&self, name: &str) -> bool {
        match self.matcher.get_or_init(|| compile_glob(self.text)) {
            Some(matcher) => matcher.is_match(name),
            None => true,
        }
    }
}

fn compile_glob(text: &str) -> Option<GlobMatcher> {
    // No file name is longer, and compiling a huge glob can panic.
    if text.len() > 255 {
        return None;
    }
    Some(Glob::new(text).ok()?.compile_matcher())
}
