//! Merges the changes of two sides to a changelog, and confirms that every entry keeps its place.

use std::collections::HashMap;
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::additions::{ListStyle, combine};
use super::blocks::{Block, Kind, Parser};

/// One side's replacement of some blocks of the base. An addition replaces none.
struct Hunk<'a> {
    replaced: Range<usize>,
    blocks: &'a [Block<'a>],
}

/// Returns the changelog with the changes of both sides, or `None` if they really conflict. `base`
/// is empty if both sides have created the file.
///
/// Changes at the same place merge only if both are additions. The result has each heading and
/// entry once, under the headings that its author gave it.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let versions = [base, ours, theirs];
    if versions
        .iter()
        .any(|it| it.contains(&0) || it.starts_with(b"#!"))
    {
        return None;
    }
    let has_crlf = |text: &&[u8]| text.windows(2).any(|pair| pair == b"\r\n");
    let newline: &[u8] = if versions.iter().any(has_crlf) {
        b"\r\n"
    } else {
        b"\n"
    };
    let is_unterminated = versions.map(|it| !it.is_empty() && !it.ends_with(b"\n"));
    let mut texts = versions.map(<[u8]>::to_vec);
    for (text, is_unterminated) in texts.iter_mut().zip(is_unterminated) {
        if is_unterminated {
            text.extend(newline);
        }
    }

    let mut parser = Parser::default();
    let [base, ours, theirs] = texts.each_ref().map(|text| parser.parse(text));
    let mut merged = merge_blocks(&base, &ours, &theirs)?;
    if !keeps_every_place([&base, &ours, &theirs], &parser.parse(&merged)) {
        return None;
    }
    let [in_base, in_ours, in_theirs] = is_unterminated;
    let stays_unterminated = if in_ours == in_base {
        in_theirs
    } else {
        in_ours
    };
    if stays_unterminated && merged.ends_with(b"\n") {
        let length = if merged.ends_with(newline) {
            newline.len()
        } else {
            1
        };
        merged.truncate(merged.len() - length);
    }
    Some(merged)
}

/// Applies the hunks of both sides to `base`. As in git, hunks conflict even if they only touch.
fn merge_blocks(base: &[Block], ours: &[Block], theirs: &[Block]) -> Option<Vec<u8>> {
    let style = ListStyle::of([ours, theirs]);
    let mut all = hunks(base, ours);
    all.extend(hunks(base, theirs));
    all.sort_by_key(|hunk| hunk.replaced.start);

    let mut merged = Vec::new();
    let mut done = 0;
    let mut rest = all.iter().peekable();
    while let Some(hunk) = rest.next() {
        merged.extend(text_of(base.get(done..hunk.replaced.start)?));
        done = hunk.replaced.end;
        match rest.next_if(|other| other.replaced.start <= done) {
            None => merged.extend(text_of(hunk.blocks)),
            Some(other) if other.replaced != hunk.replaced => return None,
            Some(other) if text_of(other.blocks) == text_of(hunk.blocks) => {
                merged.extend(text_of(hunk.blocks));
            }
            Some(other) if hunk.replaced.is_empty() => {
                merged.extend(combine(hunk.blocks, other.blocks, style)?);
            }
            Some(_) => return None,
        }
    }
    merged.extend(text_of(&base[done..]));
    Some(merged)
}

fn text_of(blocks: &[Block]) -> Vec<u8> {
    blocks.iter().flat_map(|it| it.text).copied().collect()
}

/// Returns what `side` has changed, in order.
fn hunks<'a>(base: &[Block], side: &'a [Block<'a>]) -> Vec<Hunk<'a>> {
    let mut hunks = Vec::new();
    let (mut old, mut new) = (0, 0);
    let mut kept = kept_blocks(base, side);
    kept.push((base.len(), side.len()));
    for (next_old, next_new) in kept {
        if next_old > old || next_new > new {
            hunks.push(Hunk {
                replaced: old..next_old,
                blocks: &side[new..next_new],
            });
        }
        (old, new) = (next_old + 1, next_new + 1);
    }
    hunks
}

/// Returns the index in `base` and in `side` of each block that `side` has kept.
///
/// Where a block could be one of several, as a blank line often can, it is the earliest. Additions
/// at one place then get the same position on both sides.
fn kept_blocks(base: &[Block], side: &[Block]) -> Vec<(usize, usize)> {
    let old: Vec<&[u8]> = base.iter().map(|block| block.text).collect();
    let new: Vec<&[u8]> = side.iter().map(|block| block.text).collect();
    let mut kept: Vec<(usize, usize)> = Vec::new();
    let (mut old_start, mut new_start) = (0, 0);
    for operation in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            for offset in 0..old_range.len() {
                let (in_old, in_new) = (old_start + offset, new_start + offset);
                let first_free = kept.last().map_or(0, |(_, last)| last + 1);
                let earlier = (first_free..in_new).find(|index| new[*index] == old[in_old]);
                kept.push((in_old, earlier.unwrap_or(in_new)));
            }
        }
        old_start += old_range.len();
        new_start += new_range.len();
    }
    kept
}

/// Tells whether `merged` has exactly the headings and entries that the two sides call for, each
/// under the same headings. That fails if an entry has slipped under a new release.
fn keeps_every_place(versions: [&[Block]; 3], merged: &[Block]) -> bool {
    let [base, ours, theirs] = versions.map(count_places);
    let merged = count_places(merged);
    let mut places = ours.keys().chain(theirs.keys()).chain(merged.keys());
    places.all(|place| {
        let [base, ours, theirs, merged] =
            [&base, &ours, &theirs, &merged].map(|counts| counts.get(place).copied().unwrap_or(0));
        let expected = if ours >= base && theirs >= base {
            ours.max(theirs)
        } else {
            ours.min(theirs)
        };
        merged == expected
    })
}

/// Counts how often each block stands in each place. A key is the texts of the blocks that it is
/// under, followed by its own.
fn count_places<'a>(blocks: &[Block<'a>]) -> HashMap<Vec<&'a [u8]>, usize> {
    let mut counts = HashMap::new();
    let mut path: Vec<&Block> = Vec::new();
    for block in blocks {
        if block.kind == Kind::Spacing {
            continue;
        }
        path.retain(|above| above.depth < block.depth);
        path.push(block);
        let place = path.iter().map(|block| block.text).collect();
        *counts.entry(place).or_default() += 1;
    }
    counts
}
