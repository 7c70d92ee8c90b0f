//! Conventions that many languages share.

use crate::ecosystem::Ecosystem;

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    dependency_files: &["*.lock"],
    config_files: &[
        ".*", "*.cfg", "*.ini", "*.json", "*.toml", "*.yaml", "*.yml",
    ],
    script_files: &["*.sh"],
    tests: &[
        "test",
        "tests",
        "spec",
        "e2e",
        "test.*",
        "tests.*",
        "test-*",
        "*-test.*",
        "*_test.*",
        "*_tests.*",
        "*.feature",
    ],
    generated: &[
        "*.lock",
        "*.snap",
        "*.generated.*",
        "*.gen.*",
        "*_generated.*",
        "generated",
        "dist",
        "/build",
        "/out",
        "**/migrations/**/*.sql",
    ],
    ..Ecosystem::EMPTY
};
