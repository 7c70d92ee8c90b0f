//! Reads the results of Python's unittest through a hook, which `python.rs` loads.

use super::injection::Injection;
use super::python;
use super::runner::Runner;

pub const RUNNER: Runner = Runner {
    prepare,
    reader: None,
};

fn prepare(injection: &mut Injection) {
    let source = include_str!("python/orc_test_hooks/unittest_hook.py");
    python::add_module(injection, "unittest_hook", source);
}
