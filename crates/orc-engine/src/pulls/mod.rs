//! Keeps a flow's pull requests in step with its branches.
//!
//! A [`Proposal`] says which pull requests a repo should have. [`Forges::publish`] makes the forge
//! match it, and [`Forges::refresh`] records what has become of them since.

mod folded;
mod forges;
mod heads;
mod links;
mod merges;
mod new_base;
mod objections;
mod placement;
mod proposal;
mod propose;
mod publish;
mod published;
mod records;
mod refresh;
mod site;
mod text;
mod withdrawn;

pub use self::folded::have_landed;
pub use self::forges::Forges;
pub use self::links::ORDER_STATUS;
pub use self::merges::{record_checked_merge, unchecked_merges};
pub use self::objections::IfClosed;
pub use self::placement::LAYER;
pub use self::proposal::{Layer, Proposal};
pub use self::propose::Shape;
pub use self::publish::{PublishOptions, SizeOverride};
pub use self::records::{has_pulls, number_in};
pub use self::site::site_of;
pub use self::withdrawn::{ForcePush, force_pushes};
