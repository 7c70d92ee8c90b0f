//! The SQLite file that holds all of orc's state that git does not. Internal to orc and not
//! published.
//!
//! [`Store`] opens the file and runs transactions. Inside one, [`Db`] has the queries, which are
//! in one module for each kind of record.

mod attempts;
mod bases;
mod beads;
mod check_runs;
mod connection;
mod cycles;
mod damage;
mod db;
mod decisions;
mod denials;
mod events;
mod evidence;
mod failure;
mod findings;
mod flow_requests;
mod flows;
mod graph;
mod inspect;
mod jobs;
mod journal;
mod landings;
mod leases;
mod meta;
mod moved;
mod patch_sets;
mod phase;
mod plans;
mod presence;
mod proofs;
mod pulls;
mod questions;
mod report;
mod row;
mod runs;
mod saved;
mod schema;
mod scope;
mod spans;
mod store;
mod task_edits;
mod task_queries;
mod task_reverts;
mod task_state;
mod task_worktrees;
mod tasks;
mod turns;
mod usage;
mod waiting;
mod worktrees;

pub use self::attempts::NewAttempt;
pub use self::beads::BeadCopy;
pub use self::db::{Db, now};
pub use self::decisions::{NewDecision, Shipped};
pub use self::findings::{Findings, UnfinishedWork};
pub use self::flow_requests::{FlowRequest, Purpose, Until};
pub use self::journal::{LandedPatch, Move, MoveState};
pub use self::leases::Lease;
pub use self::meta::{LONE_REPO, ROOT};
pub use self::patch_sets::NewPatchSet;
pub use self::plans::contract_hash;
pub use self::presence::Presence;
pub use self::proofs::{LandedRange, StoredProof};
pub use self::pulls::{Feedback, LinkedPull};
pub use self::report::HistoryPoint;
pub use self::saved::NewSaved;
pub use self::spans::{Activity, Span};
pub use self::store::{FILE, Store};
pub use self::task_queries::TaskSelection;
pub use self::task_reverts::TaskRevert;
pub use self::task_worktrees::TaskWorktree;
pub use self::tasks::NewTask;
pub use self::worktrees::NewWorktree;
