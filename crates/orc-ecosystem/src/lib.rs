//! What orc knows about programming languages and their tools. It does no I/O.
//!
//! To add a language, write one file in `languages/` and list it in `languages/mod.rs`.

pub mod cargo;
mod ecosystem;
pub mod ignored;
mod languages;
mod paths;
pub mod proof;
mod propose;
pub mod runners;
pub mod suite;
mod test_errors;
mod test_kinds;
pub mod test_text;
pub mod toolchains;

pub use self::paths::{
    cache_patterns, is_config_file, is_dependency_file, is_dependency_folder, is_script_file,
    is_test, leftover_rules, reviewable_lines,
};
pub use self::propose::{Candidate, Project, Proposal, RepoFiles, joint_setup, propose};
pub use self::test_errors::unrelated_error;
pub use self::test_kinds::{
    adds_sudden_exit, has_assertions, is_below_coverage_floor, is_lint, is_test_code,
};
