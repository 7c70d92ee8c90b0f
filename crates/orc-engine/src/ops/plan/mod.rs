//! Reads a plan, and keeps a flow's tasks in line with its slices.

mod apply;
mod edits;
mod file;

pub use self::apply::Reconciled;
pub(super) use self::apply::apply;
pub(super) use self::edits::{mention_edits, reconcile};
pub use self::file::{Checked, check, list_warnings, refusal, text_without_slices};
pub(super) use self::file::{PlanFile, parse};
