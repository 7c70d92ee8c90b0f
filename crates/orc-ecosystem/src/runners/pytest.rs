//! Reads pytest's results through a plugin, which the hooks in `python.rs` load.

use super::injection::Injection;
use super::python;
use super::runner::Runner;

pub const RUNNER: Runner = Runner {
    prepare,
    reader: None,
};

fn prepare(injection: &mut Injection) {
    python::add_module(
        injection,
        "pytest_hook",
        include_str!("python/orc_test_hooks/pytest_hook.py"),
    );
    python::add_shim(injection, "pytest");
}
