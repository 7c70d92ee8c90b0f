//! Keeps a flow's pull requests in step with its branches.
//!
//! A [`Proposal`] says which pull requests a repo should have. [`Forges::publish`] makes the forge
//! match it, and [`Forges::refresh`] records what has become of them since.
//!
//! In each repo, a flow has either a *single* pull request or a *stack* of them, each based on the
//! one below. Either way, one pull request is called a *layer*. The *source* is the head of the
//! flow's local branch, from which all layers are made. A commit is *withdrawn* if a person has
//! force-pushed it off a branch of the remote. `folded.rs` explains *folded*, *absorbed* and
//! *landed*.
//!
//! A layer's next head *grows* from its present one wherever it can: it has that head as an
//! ancestor, so people's commits and merges stay as they are. A layer is rebuilt when the user has
//! rewritten its commits, or the layer below it was replaced.

mod assign;
mod branch_state;
mod cherry_pick;
mod flow_status;
mod folded;
mod forges;
mod layers;
mod links;
mod merge_memory;
mod merged_record;
mod new_base;
mod order_status;
mod placement;
mod proposal;
mod propose;
mod publish;
mod published;
mod records;
mod refresh;
mod safety_checks;
mod single_head;
mod site;
mod stack_heads;
mod text;
mod unchecked_merges;
mod withdrawn;

pub use self::assign::LAYER;
pub use self::folded::have_landed;
pub use self::forges::Forges;
pub use self::layers::Shape;
pub use self::order_status::ORDER_STATUS;
pub use self::proposal::{Layer, Proposal};
pub use self::publish::{PublishOptions, SizeOverride};
pub use self::records::{has_pulls, number_in};
pub use self::safety_checks::IfClosed;
pub use self::site::site_of;
pub use self::unchecked_merges::{record_checked_merge, unchecked_merges};
pub use self::withdrawn::{ForcePush, force_pushes};
