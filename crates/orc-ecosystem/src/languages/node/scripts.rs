//! Chooses the scripts of a package that test, lint or check types.

use super::package::Package;
use super::tools::{TEST_RUNNERS, may_test};
use crate::propose::commands::{has_word, is_one_of, needs_service, unique};
use crate::propose::{ProjectFolder, keys};

/// Words in a script's name that make it a variant of another script, or no check at all.
const VARIANT_WORDS: &str = "bench browser debug dev e2e fix perf update watch write";
const COVERAGE_WORDS: &str = "ci cov cover coverage";

impl Package {
    /// Returns the scripts that run tests, with `test` first. Those that need a browser or a service
    /// are left out if any other exists.
    pub fn test_scripts(&self) -> Vec<String> {
        let mut names = keys(&self.0["scripts"]);
        names.retain(|name| {
            name_has(name, "test tests spec specs unit mocha jest vitest")
                && !name_has(name, VARIANT_WORDS)
                && !name_has(name, "build lint pretest posttest")
                && self.is_usable(name)
                && self.commands(name).iter().any(|words| may_test(words))
        });
        let is_plain =
            |name: &String| !self.commands(name).iter().any(|words| needs_service(words));
        if names.iter().any(is_plain) {
            names.retain(is_plain);
        }
        names.sort_by_key(|name| (name != "test", name_has(name, COVERAGE_WORDS)));
        names
    }

    /// Returns those of `test_scripts` that together run all tests, since `test` may skip some.
    pub fn whole_suite(&self, folder: &ProjectFolder, test_scripts: &[String]) -> Vec<String> {
        let Some(first) = test_scripts.first() else {
            return Vec::new();
        };
        let has_runner = |name: &str| {
            self.commands(name)
                .iter()
                .any(|words| has_word(words, TEST_RUNNERS))
        };
        let in_ci = self.scripts_in_ci(folder);
        let mut chosen = vec![first.clone()];
        for name in &test_scripts[1..] {
            let is_repetition =
                name_has(name, COVERAGE_WORDS) && chosen.iter().any(|one| has_runner(one));
            let is_part = in_ci.contains(name)
                || name_has(name, "unit integration all")
                || (has_runner(name) && (in_ci.is_empty() || !has_runner(first)));
            let adds_commands = self.commands(name).iter().any(|words| {
                may_test(words) && !chosen.iter().any(|one| self.commands(one).contains(words))
            });
            if is_part && adds_commands && !is_repetition {
                chosen.push(name.clone());
            }
        }
        self.outermost(chosen)
    }

    fn scripts_in_ci(&self, folder: &ProjectFolder) -> Vec<String> {
        let started = folder
            .ci_commands()
            .flat_map(|words| self.scripts_started_by(words));
        unique(started.flat_map(|name| self.reached(&name)))
    }

    /// Drops each script that another of `names` starts.
    fn outermost(&self, names: Vec<String>) -> Vec<String> {
        let starts = |outer: &String, inner: &String| self.reached(outer).contains(inner);
        let is_inner = |name: &String| {
            names
                .iter()
                .any(|other| starts(other, name) && !starts(name, other))
        };
        names
            .iter()
            .filter(|name| !is_inner(name))
            .cloned()
            .collect()
    }

    /// Returns the scripts that only run `tools`, if CI runs them or their names have one of
    /// `name_words`. It leaves out those that `test` runs anyway.
    pub fn static_checks(
        &self,
        folder: &ProjectFolder,
        name_words: &str,
        tools: &str,
    ) -> Vec<String> {
        let in_ci = self.scripts_in_ci(folder);
        let in_test = if self.test_scripts().contains(&"test".to_owned()) {
            self.reached("test")
        } else {
            Vec::new()
        };
        let mut names = keys(&self.0["scripts"]);
        names.retain(|name| {
            let commands = self.commands(name);
            let is_named = name_has(name, name_words);
            let is_tool = |words: &Vec<String>| has_word(words, tools);
            // Without this option, `tsc` is a build.
            let builds = commands
                .iter()
                .any(|words| has_word(words, "tsc") && !has_word(words, "--noEmit"));
            let is_wanted = in_ci.contains(name) || name_has(name, "check test");
            let is_usual_name =
                is_named && is_one_of(name, "lint typecheck type-check check-types");
            let is_check = commands.iter().all(is_tool) && (is_named || (is_wanted && !builds));
            // A name such as `check:types` is enough if CI runs it, whatever tool it starts.
            let is_named_in_ci = is_named && in_ci.contains(name) && !builds;
            (is_usual_name || is_check || is_named_in_ci)
                && self.is_usable(name)
                && !in_test.contains(name)
                && (name != "test" || self.script("lint").is_none())
                && !name_has(name, VARIANT_WORDS)
                && !name_has(name, "build generate")
        });
        self.outermost(names)
    }
}

/// Tells whether a script's name, such as `test:unit`, has one of the words in `list`.
pub(super) fn name_has(name: &str, list: &str) -> bool {
    name.split([':', '-', '_', '.'])
        .any(|word| is_one_of(word, list))
}
