//! The rules of the proof that a repo's checks can run and can fail.
//!
//! | Module | Its job |
//! |---|---|
//! | `plain` | Recognises the checks that a trial run could teach nothing about |
//! | `missing` | Tells a command that cannot run from one that is merely red |
//! | `complaints` | Knows the errors of package managers and test runners |
//! | `first_program` | Finds the program that a check starts first |
//! | `survey` | Finds the sources, the tests, and the checks that claim to run them |
//! | `spoil` | Breaks one source file |
//! | `verdict` | Compares the run on the base with the run on spoiled sources |
//! | `known_failures` | Decides whether a failed check is accepted |

mod complaints;
mod first_program;
mod known_failures;
mod missing;
mod plain;
mod spoil;
mod survey;
#[cfg(test)]
mod tests;
mod verdict;

pub use self::first_program::first_program;
pub use self::known_failures::{ends_with_its_tests, fails_only_in_known_tests};
pub use self::missing::{find_missing, hidden_failure, mentions_missing_package};
pub use self::plain::{Surroundings, is_plain};
pub use self::spoil::spoil;
pub use self::survey::{Source, Survey};
pub use self::verdict::{Runs, Verdict, judge};
