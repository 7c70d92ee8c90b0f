//! Merges two versions of a changelog that have added entries at the same place.
//!
//! Git reports that as a conflict, because it cannot know that the order of the entries does not
//! matter. Anything else that git would call a conflict stays one.

mod additions;
mod blocks;
mod merge;
mod names;
mod releases;
mod removal;

pub use self::merge::merge;
pub use self::names::is_changelog;
pub use self::releases::puts_entry_under_release;
pub use self::removal::remove_added_entries;

#[cfg(test)]
mod tests;
