//! Lands decided tasks on their targets: in batches, one commit each, bisecting a batch that fails.
//!
//! The journal closes a task in the same transaction that records its landing. Every other outcome
//! is only reported.

mod batch;
mod blame;
mod commit;
mod queued_task;

pub use self::batch::land_queued;
pub use self::blame::Report;
pub use self::queued_task::QueuedTask;
