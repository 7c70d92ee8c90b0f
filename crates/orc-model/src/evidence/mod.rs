//! What is known about the tests of a change, beyond the exit codes of its checks.

mod declaration;
mod finding;
mod record;
mod ruling;
mod summary;

pub use self::declaration::Declaration;
pub use self::finding::{Finding, FindingKind, describe_findings};
pub use self::record::{Evidence, NewTests, TargetTests, TestChanges, TestCounts};
pub use self::ruling::Ruling;
