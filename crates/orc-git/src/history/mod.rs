//! Reads and writes refs, commits, diffs and merges. Nothing here touches a checkout.

mod ancestry;
mod changelogs;
mod commits;
mod conflicts;
mod contents;
mod diff;
mod kept_packs;
mod landed;
mod merge;
mod merge_tree;
mod messages;
mod refs;
mod replay;
mod search;
pub mod withdrawn;

pub use self::commits::{DateAndSubject, Signature};
