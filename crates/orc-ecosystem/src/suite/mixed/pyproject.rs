//! The test settings in `pyproject.toml`.

use super::document::{self, Format};
use super::mix::Mix;
use crate::suite::names;
use crate::suite::tree::Sides;

const TEST_SETTINGS: &[&[&str]] = &[
    &["tool", "pytest"],
    &["tool", "tox"],
    &["tool", "nox"],
    &["tool", "coverage"],
    &["tool", "pytest_env"],
    &["tool", "hatch", "envs", "hatch-test", "default-args"],
    &["tool", "hatch", "envs", "hatch-test", "extra-args"],
    &["tool", "hatch", "envs", "*", "env-vars"],
    &["project", "entry-points", "pytest11"],
    &["tool", "poetry", "plugins", "pytest11"],
];

/// The tables of the task runners, in which the tasks that check something belong to the suite.
const TASKS: &[&[&str]] = &[
    &["tool", "hatch", "envs", "*", "scripts", "*"],
    &["tool", "poe", "tasks", "*"],
    &["tool", "pdm", "scripts", "*"],
    &["tool", "rye", "scripts", "*"],
    &["tool", "taskipy", "tasks", "*"],
    &["tool", "pixi", "tasks", "*"],
];

/// The tables in which an entry with a runner's name would replace that runner.
const REPLACEMENTS: &[&[&str]] = &[
    &["project", "scripts", "*"],
    &["tool", "poetry", "scripts", "*"],
    &["tool", "uv", "sources", "*"],
];

pub fn mix(sides: Sides, path: &str) -> Mix {
    document::mix(sides, path, Format::Toml, |suite, code| {
        document::copy_all(suite, code, TEST_SETTINGS);
        for pattern in TASKS.iter().chain(REPLACEMENTS) {
            for keys in [
                document::matching(suite, pattern),
                document::matching(code, pattern),
            ]
            .concat()
            {
                let name = keys.last().map_or("", String::as_str);
                let command = document::get(suite, &keys)
                    .map(ToString::to_string)
                    .unwrap_or_default();
                let is_test_task = TASKS.contains(pattern)
                    && (names::is_for_checking(name) || names::mentions_tests(&command));
                if is_test_task || names::is_runner(name) {
                    document::copy(suite, code, &keys);
                }
            }
        }
    })
}
