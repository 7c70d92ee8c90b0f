//! What orc knows about test runners: how to make each one report its tests, and how to read that.
//!
//! To add a runner, write one file with a [`Runner`], and list it in [`RUNNERS`]. A runner has four ways to learn
//! the results, which it may mix:
//!
//! - It injects a hook through a variable or a shim, and the hook writes the events that `events.rs` reads.
//! - Its shim hands the call to orc, as `wrapper.rs` describes. Such a runner is listed in [`wrap`] too.
//! - Its [`Reader`] parses the check's output.
//! - Its [`Reader`] parses the reports that the check has written.

mod cargo_arguments;
mod cargo_output;
mod cargo_test;
mod combine;
pub mod events;
mod go_events;
mod go_test;
mod go_verbose;
mod gradle;
mod injection;
mod junit;
mod jvm;
mod libtest;
mod lines;
mod maven;
mod nextest;
mod node;
mod pytest;
mod python;
mod reading;
mod report_files;
mod runner;
mod scripts;
mod tap;
mod unittest;
mod wrapper;

pub use self::injection::{
    Check, HookFile, Injection, KEEP_GOING_VARIABLE, ONLY_VARIABLE, RESULTS_VARIABLE, Selection,
};
pub use self::reading::Reading;
pub use self::runner::{ReportFile, WrittenFiles};
pub use self::scripts::scripts_named_in;
pub use self::wrapper::{Call, Ended, Source, WRAPPER_COMMAND, Wrapped, WrappedOutput};

use self::runner::Runner;

const RUNNERS: &[Runner] = &[
    pytest::RUNNER,
    unittest::RUNNER,
    cargo_test::RUNNER,
    nextest::RUNNER,
    go_test::RUNNER,
    node::RUNNER,
    maven::RUNNER,
    gradle::RUNNER,
];

/// Returns the variables and files that make every runner report to orc.
pub fn inject<'a>(check: &'a Check<'a>) -> Injection<'a> {
    let mut injection = Injection::new(check);
    python::install_hooks(&mut injection);
    for runner in RUNNERS {
        (runner.prepare)(&mut injection);
    }
    injection
}

/// Returns how orc runs a call that the shim of `program` has handed to it, or `None` if the call runs no tests.
pub fn wrap(program: &str, call: &Call) -> Option<Wrapped> {
    match program {
        "cargo" => cargo_test::wrap(call).or_else(|| nextest::wrap(call)),
        "go" => go_test::wrap(call),
        _ => None,
    }
}

/// Begins to read the results of one check.
pub fn start_reading() -> Reading {
    Reading::new(RUNNERS)
}
