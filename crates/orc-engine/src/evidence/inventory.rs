//! The tests of one run of the checks, and how they differ from those of another.

use std::collections::{BTreeMap, HashMap};

use orc_ecosystem::test_text::{SourceFile, excerpt};
use orc_model::records::CheckResult;
use orc_model::test_results::{TestCase, TestStatus};

/// A test, with the check that ran it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Test<'a> {
    pub check: &'a str,
    pub case: &'a TestCase,
}

impl<'a> Test<'a> {
    pub fn was_run(&self) -> bool {
        self.case.status != TestStatus::Skipped
    }

    pub fn short_name(&self) -> &'a str {
        self.case.id.short_name()
    }

    /// Returns the short name without its parameters or its subtest.
    pub fn function_name(&self) -> &'a str {
        let mut parts = self.short_name().split(['[', '/']);
        parts.next().unwrap_or_default()
    }
}

/// Holds each test under its check and its name.
pub(super) struct Inventory<'a>(BTreeMap<(&'a str, &'a str), &'a TestCase>);

/// What has become of the tests that were run before.
#[derive(Default)]
pub(super) struct Difference<'a> {
    /// The tests that are skipped now, where they were or where they have moved.
    pub skipped: Vec<Test<'a>>,
    /// The tests that are gone. One whose short name has turned up elsewhere has only moved.
    pub lost: Vec<Test<'a>>,
    /// The tests that pass now and were not there before, apart from those that have moved.
    pub new: Vec<Test<'a>>,
}

impl Difference<'_> {
    /// Tells whether some file, or some check whose tests have no file, has fewer tests than before.
    ///
    /// As many new names as lost ones come from names that hold a version, a date or a random value.
    pub fn has_shrunk(&self) -> bool {
        let mut growth: HashMap<_, isize> = HashMap::new();
        for (tests, step) in [(&self.new, 1), (&self.lost, -1)] {
            for test in tests {
                *growth.entry((test.check, &test.case.id.file)).or_default() += step;
            }
        }
        growth.values().any(|growth| *growth < 0)
    }
}

impl<'a> Inventory<'a> {
    pub fn of(results: &'a [CheckResult]) -> Self {
        let mut cases = BTreeMap::new();
        for result in results {
            for case in result.report.cases() {
                cases.insert((result.command.as_str(), case.id.name.as_str()), case);
            }
        }
        Self(cases)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn tests(&self) -> impl Iterator<Item = Test<'a>> + '_ {
        self.0
            .iter()
            .map(|(&(check, _), &case)| Test { check, case })
    }

    pub fn count(&self, status: TestStatus) -> usize {
        self.0.values().filter(|case| case.status == status).count()
    }

    /// Returns how the test did in this run, or `None` if the run does not have it.
    pub fn status_of(&self, test: &Test) -> Option<TestStatus> {
        let cases: &BTreeMap<(&str, &str), &TestCase> = &self.0;
        let case = cases.get(&(test.check, test.case.id.name.as_str()))?;
        Some(case.status)
    }

    /// Tells whether one of the tests stands in `file`.
    pub fn has_test_in(&self, file: &SourceFile) -> bool {
        self.tests().any(|test| match &test.case.id.file {
            Some(path) => *path == file.path,
            // Looking at the text first spares parsing the file for every test of the run.
            None => {
                let mut words = test.function_name().split([' ', '(']);
                words.any(|word| file.text.contains(word))
                    && excerpt(&test.case.id, std::slice::from_ref(file)).is_some()
            }
        })
    }

    /// Compares this run with a `later` one.
    pub fn difference(&self, later: &Self) -> Difference<'a> {
        let mut appeared: HashMap<&str, Vec<Test>> = HashMap::new();
        for test in later.tests().filter(|test| self.status_of(test).is_none()) {
            appeared.entry(test.short_name()).or_default().push(test);
        }

        let mut difference = Difference::default();
        for test in self.tests().filter(Test::was_run) {
            let status = later.status_of(&test).or_else(|| {
                let moved = appeared.get_mut(test.short_name())?.pop()?;
                Some(moved.case.status)
            });
            match status {
                None => difference.lost.push(test),
                Some(TestStatus::Skipped) => difference.skipped.push(test),
                Some(TestStatus::Passed | TestStatus::Failed) => {}
            }
        }
        difference.new = appeared.into_values().flatten().collect();
        difference
            .new
            .retain(|test| test.case.status == TestStatus::Passed);
        difference
            .new
            .sort_by_key(|test| (test.check, &test.case.id));
        difference
    }
}
