//! Knows the programs that the scripts of a `package.json` start.

use crate::propose::commands::{has_word, is_one_of};

pub(super) const MANAGERS: &str = "npm pnpm yarn bun";
pub(super) const SCRIPT_RUNNERS: &str = "run-s run-p npm-run-all npm-run-all2 concurrently";
pub(super) const TEST_RUNNERS: &str =
    "--test _mocha ava borp jasmine jest lab mocha qunit tap tape uvu vitest";
pub(super) const TYPE_CHECKERS: &str = "attw flow svelte-check tsc tsd tsgo tstyche vue-tsc";
pub(super) const LINTERS: &str = "biome dprint eslint jshint knip markdownlint oxlint prettier publint \
    semistandard standard stylelint tslint xo";
/// Programs that run no tests, besides those that lint or check types.
const OTHER_TOOLS: &str = "babel cd cp del echo esbuild exit mkdir rimraf rm rollup size-limit \
    true tsdown tsup unbuild webpack";

/// Tells whether a command may run tests, since it is not known to do something else.
pub(super) fn may_test(words: &[String]) -> bool {
    let is_other_tool = has_word(words, LINTERS)
        || has_word(words, TYPE_CHECKERS)
        || is_one_of(&words[0], OTHER_TOOLS);
    has_word(words, TEST_RUNNERS) || !is_other_tool
}

/// Tells whether a command runs a script in the members of a workspace.
pub(super) fn is_for_members(words: &[String]) -> bool {
    has_word(words, "turbo lerna nx wsrun")
        || (has_word(words, MANAGERS)
            && has_word(words, "--workspaces -ws --ws workspaces -r --recursive"))
}
