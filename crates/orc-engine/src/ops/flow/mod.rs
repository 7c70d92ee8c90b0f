//! Takes a goal, a symptom or a fan-out through the phases of a flow.
//!
//! Each phase is another operation. This module only keeps their order, and stores a checkpoint
//! after each. A front end gets a [`FlowDriver`] from `begin` or `find`, and calls `next` until the
//! flow has ended.

mod begin;
mod delivery;
mod drafting;
mod driver;
mod fan_out;
mod find;
mod finishing;
mod phases;
mod report;
mod triage;

pub use orc_store::{Purpose, Until};

pub use self::begin::Request;
pub use self::drafting::Draft;
pub use self::driver::FlowDriver;
pub use self::find::drop_draft;
pub use self::phases::Next;
pub use self::report::Report;
