//! Worktrees for outside agents: a pooled tree that a client edits, with the same checks, decisions
//! and gate.
//!
//! What a client may do is fixed by its [`Client`], which is made by whoever starts the server.

mod capture;
mod checkout;
mod client;
mod commands;
mod decisions;
mod destination;
mod files;
mod lifecycle;
mod merge;
mod method;
mod pages;
mod patch_sets;
mod queries;
mod screening;

pub use self::client::Client;
pub use self::commands::{Committed, Ran};
pub use self::decisions::Evaluation;
pub use self::destination::Merged;
pub use self::files::{FileContent, Written};
pub use self::lifecycle::{Cleaned, Create, Updated};
pub use self::method::Method;
pub use self::pages::{TextPage, bad_cursor};
pub use self::patch_sets::{Inspected, Submitted};
