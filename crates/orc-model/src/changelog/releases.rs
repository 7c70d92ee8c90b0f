//! Notices an entry that a clean merge has put under a release which does not contain its change.

use std::collections::HashMap;

use super::blocks::{Block, Kind, Parser};

/// How often an entry stands in a changelog.
#[derive(Clone, Copy, Default)]
struct Count {
    released: usize,
    unreleased: usize,
}

/// Tells whether `merged` has an entry under a release, although `theirs` added it as unreleased.
///
/// Git sees no conflict if the heading that `ours` has changed is a few lines away from the entry.
pub fn puts_entry_under_release(base: &[u8], ours: &[u8], theirs: &[u8], merged: &[u8]) -> bool {
    let mut parser = Parser::default();
    let [base, ours, theirs, merged] =
        [base, ours, theirs, merged].map(|text| count_entries(&parser.parse(text)));
    theirs.keys().any(|entry| {
        let [base, ours, theirs, merged] =
            [&base, &ours, &theirs, &merged].map(|it| it.get(entry).copied().unwrap_or_default());
        theirs.unreleased > base.unreleased && merged.released > ours.released.max(theirs.released)
    })
}

fn count_entries<'a>(blocks: &[Block<'a>]) -> HashMap<&'a [u8], Count> {
    let mut counts: HashMap<&[u8], Count> = HashMap::new();
    let mut release_depth = None;
    for block in blocks {
        match block.kind {
            Kind::Spacing => {}
            Kind::Heading if release_depth.is_some_and(|depth| depth < block.depth) => {}
            Kind::Heading => release_depth = block.is_release().then_some(block.depth),
            Kind::Bullet | Kind::Text => {
                let count = counts.entry(block.text.trim_ascii_end()).or_default();
                if release_depth.is_some() {
                    count.released += 1;
                } else {
                    count.unreleased += 1;
                }
            }
        }
    }
    counts
}
