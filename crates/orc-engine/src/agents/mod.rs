//! Runs agents and records their runs: the output, the cost against the budget, and how each ended.
//!
//! Every agent goes through [`AgentRun::record`], whatever its role and wherever it runs, so an
//! [`AgentEnd`] means the same for a worker, a reviewer and a planner.

pub mod availability;
mod backoff;
pub mod bd;
pub mod budget;
mod consultation;
mod denials;
mod end;
mod experiment;
pub mod installation;
mod quotations;
mod read_only;
mod run;

pub use self::consultation::{Answer, Consultation, refuse_idle, require_autonomy};
pub use self::end::{AgentEnd, has_used_nothing};
pub use self::read_only::{ReadOnlyAttempt, ReadOnlyEnd};
pub use self::run::{AgentRun, Finished, LocalJob};
