//! Takes the entries that one change has added out of a changelog again.
//!
//! Git reports a conflict as soon as a later entry stands next to them, which is the usual case.

use std::collections::HashMap;

use super::blocks::{Block, Kind, Parser};

/// The texts of the blocks that a block is under, followed by its own.
type Place<'a> = Vec<&'a [u8]>;

/// Returns `now` without the entries that the change from `before` to `after` has added. A heading
/// that came with them goes too, unless later entries stand under it.
///
/// Returns `None` if that change did more than add, or if one of its entries has since been edited,
/// continued, or moved under another heading, such as that of a release.
pub fn remove_added_entries(before: &[u8], after: &[u8], now: &[u8]) -> Option<Vec<u8>> {
    if now.contains(&0) || now.starts_with(b"#!") {
        return None;
    }
    let mut parser = Parser::default();
    let [before, after, now] = [before, after, now].map(|text| parser.parse(text));
    let mut added: HashMap<Place, usize> = HashMap::new();
    for place in places(&after).into_iter().flatten() {
        *added.entry(place).or_default() += 1;
    }
    for place in places(&before).into_iter().flatten() {
        let count = added.get_mut(&place)?;
        *count = count.checked_sub(1)?;
    }
    // Counting does not notice a change of the order.
    if wording(&without(&after, added.clone())?) != wording(&before) {
        return None;
    }
    let kept = without(&now, added)?;
    Some(kept.iter().flat_map(|block| block.text).copied().collect())
}

/// Returns the place of each block. A blank line has none.
fn places<'a>(blocks: &[Block<'a>]) -> Vec<Option<Place<'a>>> {
    let mut places = Vec::new();
    let mut path: Vec<Block<'a>> = Vec::new();
    for block in blocks {
        if block.kind == Kind::Spacing {
            places.push(None);
            continue;
        }
        path.retain(|above| above.depth < block.depth);
        path.push(*block);
        places.push(Some(wording(&path)));
    }
    places
}

/// Returns the texts of the blocks, without blank lines and without their last line endings.
fn wording<'a>(blocks: &[Block<'a>]) -> Vec<&'a [u8]> {
    let texts = blocks.iter().map(|block| block.text.trim_ascii_end());
    texts.filter(|text| !text.is_empty()).collect()
}

/// Removes from each place as many blocks as `unwanted` says, with the blank lines that only set
/// them apart. It goes from the end, so that it knows what is left under a block.
fn without<'a>(
    blocks: &[Block<'a>],
    mut unwanted: HashMap<Place<'a>, usize>,
) -> Option<Vec<Block<'a>>> {
    let is_blank = |block: &Block| block.text.trim_ascii().is_empty();
    let mut kept: Vec<Block<'a>> = Vec::new();
    let mut has_removed_next = false;
    for (block, place) in blocks.iter().zip(places(blocks)).rev() {
        if let Some(place) = place
            && let Some(count) = unwanted.get_mut(&place)
            && *count > 0
        {
            *count -= 1;
            let next = kept.iter().rfind(|next| next.kind != Kind::Spacing);
            if next.is_none_or(|next| next.depth <= block.depth) {
                has_removed_next = true;
                continue;
            }
            if block.kind != Kind::Heading {
                return None;
            }
        }
        let is_spare = has_removed_next && is_blank(block) && kept.last().is_none_or(is_blank);
        has_removed_next = false;
        if !is_spare {
            kept.push(*block);
        }
    }
    if unwanted.values().any(|count| *count > 0) {
        return None;
    }
    if has_removed_next && kept.last().is_some_and(is_blank) {
        kept.pop();
    }
    kept.reverse();
    Some(kept)
}

#[cfg(test)]
mod tests {
    /// Each argument is what stands at the top of the changelog's unreleased part.
    fn remove(before: &str, after: &str, now: &str) -> Option<String> {
        let (start, end) = ("## Unreleased\n\n", "## 1.0\n\n- old\n");
        let [before, after, now] = [before, after, now].map(|it| format!("{start}{it}{end}"));
        let left = super::remove_added_entries(before.as_bytes(), after.as_bytes(), now.as_bytes());
        let left = String::from_utf8(left?).unwrap();
        Some(left[start.len()..left.len() - end.len()].to_owned())
    }

    #[test]
    fn an_entry_goes_and_its_neighbours_stay() {
        for (before, after, now, left) in [
            ("", "- a\n\n", "- c\n- a\n- b\n\n", "- c\n- b\n\n"),
            ("", "- a\n  more\n\n", "- a\n  more\n- b\n\n", "- b\n\n"),
            ("", "- a\n\n", "- a\n\n- b\n\n", "- b\n\n"),
            ("", "- old\n\n", "- old\n- b\n\n", "- b\n\n"),
        ] {
            assert_eq!(remove(before, after, now).as_deref(), Some(left));
        }
    }

    #[test]
    fn a_heading_goes_only_if_nothing_is_left_under_it() {
        let fixed = "### Fixed\n\n- a\n\n";
        let shared = remove("", fixed, "### Fixed\n\n- a\n- b\n\n");
        assert_eq!(shared.as_deref(), Some("### Fixed\n\n- b\n\n"));
        let alone = remove("", fixed, "### Fixed\n\n- a\n\n### Added\n\n- b\n\n");
        assert_eq!(alone.as_deref(), Some("### Added\n\n- b\n\n"));
    }

    #[test]
    fn anything_but_an_untouched_addition_stays_a_conflict() {
        for (before, after, now) in [
            ("", "- a\n\n", "- a, reworded\n- b\n\n"),
            ("", "- a\n\n", "- a\n  - detail\n\n"),
            ("", "- a\n\n", "## 1.1\n\n- a\n- b\n\n"),
            ("- x\n\n", "- a\n\n", "- a\n- b\n\n"),
            (
                "- x\n- y\n\n",
                "- y\n- x\n- a\n\n",
                "- y\n- x\n- a\n- b\n\n",
            ),
        ] {
            assert_eq!(remove(before, after, now), None, "{now}");
        }
    }
}
