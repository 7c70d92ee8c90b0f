//! Moves targets: a local branch, a remote's branch by a push, or a base by a forge's merge.
//!
//! All moves of a landing are recorded as pending before the first is made. Each is then made
//! against the old value that it expects. After a crash, the records are reconciled with what git
//! and the forge show.

mod intent;
mod land;
mod plan;
mod reconcile;
mod record;

pub use self::intent::{Blocker, Intent, LandingOutcome, Purpose};
pub use self::land::land;
pub use self::reconcile::reconcile;
pub use self::record::{finish_flow, finish_revert};
