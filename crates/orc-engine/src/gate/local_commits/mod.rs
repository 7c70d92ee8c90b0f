//! Finds the commits of the local base branch that a push would publish together with a flow.
//!
//! A flow's branch is created from the local base and lands on it, so both can hold commits that
//! the user has never pushed. Those that orc landed are only mentioned. All others are called
//! unrelated, and need the user's consent.

mod find;
mod landed;
mod messages;

pub use self::find::local_commits;
pub use self::messages::{describe_landed, describe_unrelated, unrelated_error};
