//! Reads pytest's results through a plugin, which the hooks in `python.rs` load.
//!
//! `PYTHONPATH=src .venv/bin/pytest` gets past both those hooks and the shims. Such a run writes JUnit XML instead.

use orc_model::test_results::TestResults;

use super::injection::{Injection, quote};
use super::runner::{Reader, Runner, Runs, WrittenFiles};
use super::{junit, python};

pub const RUNNER: Runner = Runner {
    prepare,
    reader: Some(|| Box::new(ReportReader)),
};

const REPORT: &str = "pytest.xml";

fn prepare(injection: &mut Injection) {
    let source = include_str!("python/orc_test_hooks/pytest_hook.py");
    python::add_module(injection, "pytest_hook", source);
    python::add_shim(injection, "pytest");

    // The option would replace the project's own report, and would be an error if the project turns its plugin off.
    let scripts = injection.check.scripts;
    let user_options = injection.variable("PYTEST_ADDOPTS").unwrap_or_default();
    let uses_junit = scripts.contains("junit") || user_options.to_string_lossy().contains("junit");
    if scripts.contains("PYTHONPATH") && !uses_junit {
        let option = quote(&format!("--junitxml={}/{REPORT}", injection.check.results));
        injection.prepend("PYTEST_ADDOPTS", &option, " ");
        // The hooks remove the option again by this value.
        injection.set("ORC_TEST_PYTEST_OPTION", option);
    }
}

struct ReportReader;

impl Reader for ReportReader {
    fn read_line(&mut self, _line: &str) {}

    fn finish(self: Box<Self>, files: &dyn WrittenFiles) -> Runs {
        let mut runs: Vec<TestResults> = Vec::new();
        for file in files.in_results(REPORT)? {
            let run = junit::parse(&file.text);
            runs.extend(run.map_err(|why| format!("pytest's report is malformed: {why}"))?);
        }
        Ok(runs)
    }
}
