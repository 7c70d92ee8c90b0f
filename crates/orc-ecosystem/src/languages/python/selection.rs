//! Chooses the extras, groups and requirements files that the checks need.

use super::project::PythonProject;
use super::requirements::{DEVELOPMENT_WORDS, Kind, LINT_WORDS, Requirements, TEST_WORDS};
use crate::propose::commands::{has_word, option_values, unique};

impl PythonProject<'_> {
    /// Returns the sets of lists to try: the likely one, a wider one, and ever smaller ones.
    pub fn selections(&self) -> Vec<Vec<&Requirements>> {
        let select = |is_wanted: &dyn Fn(&Requirements) -> bool| -> Vec<&Requirements> {
            self.lists
                .iter()
                .filter(|list| list.is_basic() || is_wanted(list))
                .collect()
        };
        let is_for_tests = |list: &Requirements| self.is_plain_test_list(list);
        let has_test_list = self.lists.iter().any(is_for_tests);
        let is_needed = |list: &Requirements| {
            is_for_tests(list) || (!has_test_list && list.is_for(DEVELOPMENT_WORDS))
        };
        unique([
            select(&|list| is_needed(list) || list.is_for(LINT_WORDS) || self.is_asked_for(list)),
            select(&|list| {
                is_needed(list)
                    || list.is_for(DEVELOPMENT_WORDS)
                    || (list.kind == Kind::Extra && !list.is_for("doc docs"))
            }),
            select(&is_needed),
            select(&|_| false),
        ])
    }

    /// Tells `tests` from a variant such as `tests-random`, which counts only if it is alone.
    fn is_plain_test_list(&self, list: &Requirements) -> bool {
        let is_variant_of = |other: &Requirements| {
            other.kind == list.kind
                && other.is_for(TEST_WORDS)
                && other.name.len() < list.name.len()
        };
        list.is_for(TEST_WORDS)
            && (list.kind == Kind::Inline || !self.lists.iter().any(is_variant_of))
    }

    /// Tells whether CI or tox installs this list.
    fn is_asked_for(&self, list: &Requirements) -> bool {
        let mut installs = self
            .folder
            .ci_commands()
            .filter(|words| has_word(words, "install sync run"));
        let name = list.name.as_str();
        let is_in_ci = installs.any(|words| match list.kind {
            Kind::Extra => {
                let in_brackets = words
                    .iter()
                    .filter_map(|word| word.strip_prefix(".[")?.strip_suffix(']'));
                let mut named = in_brackets.chain(option_values(words, "--extra --extras -E"));
                has_word(words, "--all-extras")
                    || named.any(|names| names.split([',', ' ']).any(|one| one == name))
            }
            Kind::Group | Kind::Inline => option_values(words, "--group --with -G").contains(&name),
            Kind::File => option_values(words, "-r --requirement").contains(&name),
        });
        let is_in_tox = list.kind != Kind::File && self.tox.extras_and_groups.contains(&list.name);
        (is_in_ci || is_in_tox)
            && !list.is_for("doc docs release build publish pre min minimum oldest")
    }
}
