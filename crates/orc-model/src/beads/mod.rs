//! The JSONL of the beads tracker: what its rows mean for tasks, and how orc's changes show in
//! them.

mod bead;
mod buffer;
mod claim;
mod fields;
mod file;
mod link;
mod outgoing;
mod tracker_state;

pub use self::bead::Bead;
pub use self::buffer::BacklogBuffer;
pub use self::claim::Claim;
pub use self::fields::{BASE_BRANCH, BASE_REPO, Fields, MARK, ORIGIN};
pub use self::file::{Row, read};
pub use self::link::{Link, LinkKind, parent_by_id};
pub use self::outgoing::{Outgoing, close_reason, note_text, status_of};
pub use self::tracker_state::{Reaction, Standing, Viewer};
pub use crate::json_file::Fault;
