//! The JSONL of the beads tracker: what its rows mean for tasks, and how orc's changes show in them.

mod bead;
mod file;
mod link;
mod outgoing;
mod size;
mod standing;

pub use self::bead::Bead;
pub use self::file::{Fault, Row, read};
pub use self::link::{Link, LinkKind, parent_by_id};
pub use self::outgoing::{Outgoing, close_reason, note_text, status_of};
pub use self::size::BacklogBuffer;
pub use self::standing::{Reaction, Standing, Viewer};

pub type Fields = serde_json::Map<String, serde_json::Value>;

/// The metadata key by which orc knows a task of its own when that comes back as a bead.
pub const ORIGIN: &str = "orc_created_at";
/// The metadata key by which orc tells a status that it set from one that somebody else did.
pub const MARK: &str = "orc_status";
pub const BASE_REPO: &str = "base_repo";
pub const BASE_BRANCH: &str = "base_branch";
