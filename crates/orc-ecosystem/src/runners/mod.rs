//! What orc knows about test runners: how to make each one report its tests, and how to read that.
//!
//! To add a runner, write one file with a [`Runner`], and list it in [`RUNNERS`]. A runner has three ways to learn
//! the results, which it may mix:
//!
//! - It injects a hook through a variable or a shim, and the hook writes the events that `events.rs` reads.
//! - Its [`Reader`] parses the check's output.
//! - Its [`Reader`] parses the reports that the check has written.

mod combine;
pub mod events;
mod injection;
mod junit;
mod lines;
mod pytest;
mod python;
mod reading;
mod report_files;
mod runner;
mod scripts;
mod tap;

pub use self::injection::{Check, HookFile, Injection, RESULTS_VARIABLE, Selection};
pub use self::lines::LineSplitter;
pub use self::reading::Reading;
pub use self::runner::{ReportFile, WrittenFiles};
pub use self::scripts::scripts_named_in;

use self::runner::Runner;

const RUNNERS: &[Runner] = &[pytest::RUNNER];

/// Returns the variables and files that make every runner report to orc.
pub fn inject<'a>(check: &'a Check<'a>) -> Injection<'a> {
    let mut injection = Injection::new(check);
    python::install_hooks(&mut injection);
    for runner in RUNNERS {
        (runner.prepare)(&mut injection);
    }
    injection
}

/// Begins to read the results of one check.
pub fn start_reading() -> Reading {
    Reading::new(RUNNERS)
}
