//! The report of what has happened in a workspace since some time, and of what waits there.
//!
//! `orc status`, `orc report`, MCP and the `notify` hook all show this one report.

mod data;
mod markdown;
mod since;
mod words;

pub use self::data::{
    BudgetUse, ClosedTask, FlowLanding, LandedFlow, Landing, Report, RunningTask, WaitingFlow,
    WaitingTask,
};
pub use self::since::parse_since;
pub use self::words::{GROUPS, Group, RunSummary, cost, local_time};
