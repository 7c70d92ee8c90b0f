//! The rules that turn runs of the checks into findings. They do no I/O.

use std::collections::HashSet;

use orc_ecosystem::test_text::{changed_expectations, keeps_assertions};
use orc_ecosystem::{has_assertions, is_below_coverage_floor, is_lint};
use orc_model::evidence::{Finding, FindingKind};
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::test_results::{TestReport, TestStatus};

use super::edits::SuiteEdits;
use super::inventory::{Inventory, Test};

/// The results of the checks for a change whose own run has passed.
#[derive(Clone, Copy)]
pub(super) struct Comparison<'a> {
    /// The change as it is.
    pub own: &'a [CheckResult],
    /// The change's code with the target's suite. It is `None` if the change leaves the suite
    /// alone, or the target has none.
    pub old_suite: Option<&'a [CheckResult]>,
    /// The target without the change, if that is known.
    pub target: Option<&'a [CheckResult]>,
    pub edits: &'a SuiteEdits,
}

/// How one check did with the target's suite on the new code.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum OldSuiteResult {
    /// Its tests, or else its exit code, give no cause for concern.
    Passed,
    /// Tests that orc can name have failed.
    TestsFailed,
    /// It has failed, and nothing shows that its tests are not the cause.
    CheckFailed,
    /// Its tests did not compile, or something before them failed.
    TestsDidNotStart,
}

impl<'a> Comparison<'a> {
    /// Tells whether the findings depend on how the target does by itself.
    pub fn needs_target(&self) -> bool {
        let on_new_code = self.old_suite.unwrap_or(self.own);
        let is_odd = |result: &CheckResult| match &result.report {
            TestReport::NoRunner => false,
            TestReport::Unreadable(_) => true,
            TestReport::Counted(tests) => {
                tests.is_cut_short || !ran_tests(result) || hides_failures(result)
            }
        };
        Inventory::of(on_new_code).count(TestStatus::Skipped) > 0
            || self.own.iter().chain(on_new_code).any(is_odd)
            || self.compares_text()
            || self
                .new_tests()
                .iter()
                .any(|test| self.may_have_stopped_before(test))
            || self.own.iter().any(|own| {
                ran_tests(own) && result_of(on_new_code, own).is_some_and(|old| !ran_tests(old))
            })
    }

    /// Returns the findings, at most one for each test.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for own in self.own {
            findings.extend(self.findings_in_own_run(own));
        }
        for own in self.own {
            findings.extend(self.failures_of_old_suite(own));
        }
        // Where a whole check is at fault, listing each of its tests would only hide that.
        let broken_checks: HashSet<String> = findings
            .iter()
            .filter(|finding| finding.test.is_none())
            .map(|finding| finding.check.clone())
            .collect();
        let mut lost_protection = self.tests_not_run_on_new_code();
        lost_protection.extend(self.tests_dropped_from_suite());
        lost_protection.retain(|finding| !broken_checks.contains(&finding.check));
        findings.extend(lost_protection);

        let mut seen = HashSet::new();
        findings.retain(|finding| seen.insert(finding.subject()));
        findings
    }

    /// Returns the target's tests, as far as they are known.
    pub fn reference(&self) -> Option<Inventory<'a>> {
        let has_first_suite = self.old_suite.is_none() && !self.edits.is_empty();
        let no_tests: Option<&[CheckResult]> = has_first_suite.then_some(&[]);
        self.target
            .or(self.old_suite)
            .or(no_tests)
            .map(Inventory::of)
    }

    /// Returns the tests that the change adds.
    pub fn new_tests(&self) -> Vec<Test<'a>> {
        match self.reference() {
            Some(reference) => reference.difference(&Inventory::of(self.own)).new,
            None => Vec::new(),
        }
    }

    /// Tells whether some of the target's tests cannot run on the new code, so that only their text is left.
    pub fn compares_text(&self) -> bool {
        self.edits.leaves_tests_out
            || self.old_suite.unwrap_or_default().iter().any(did_not_build)
            || self
                .own
                .iter()
                .any(|own| self.old_suite_result(own) == OldSuiteResult::TestsDidNotStart)
    }

    /// A check that exits with 0 has to have run its tests to the end, and none may have failed.
    /// What the check does on the target too is not the change's doing.
    fn findings_in_own_run(&self, own: &CheckResult) -> Vec<Finding> {
        let check = &own.command;
        let on_target = self.target.and_then(|target| result_of(target, own));
        if own.report.is_cut_short()
            && !on_target.is_some_and(|it| it.passed && it.report.is_cut_short())
        {
            return vec![Finding::of_check(FindingKind::CutShort, check, "")];
        }
        let with_old_suite = self.old_suite.and_then(|old| result_of(old, own));
        let before = on_target.or(with_old_suite);
        if !ran_tests(own) && before.is_some_and(|before| self.has_lost_tests_of(before)) {
            return vec![match &own.report {
                TestReport::Counted(_) => Finding::of_check(FindingKind::NoTests, check, ""),
                TestReport::NoRunner => Finding::of_check(FindingKind::NotCounted, check, ""),
                TestReport::Unreadable(why) => {
                    Finding::of_check(FindingKind::NotCounted, check, why)
                }
            }];
        }
        self.failed_tests(own, FindingKind::FailureHidden)
    }

    /// Tells whether a check has run tests before that none of the change's checks runs.
    fn has_lost_tests_of(&self, before: &CheckResult) -> bool {
        let before = Inventory::of(std::slice::from_ref(before));
        let difference = before.difference(&Inventory::of(self.own));
        !difference.lost.is_empty() || !difference.skipped.is_empty()
    }

    /// The target's tests have to pass on the new code.
    fn failures_of_old_suite(&self, own: &CheckResult) -> Vec<Finding> {
        let Some(old_suite) = self.old_suite else {
            return Vec::new();
        };
        // A check has no result if `setup` has failed, whose result is then the last.
        let Some(old) = result_of(old_suite, own).or(old_suite.last()) else {
            return Vec::new();
        };
        match self.old_suite_result(own) {
            OldSuiteResult::TestsFailed => self.failed_tests(old, FindingKind::Fails),
            OldSuiteResult::CheckFailed => {
                vec![Finding::of_check(
                    FindingKind::Fails,
                    &own.command,
                    &old.output,
                )]
            }
            OldSuiteResult::Passed | OldSuiteResult::TestsDidNotStart => Vec::new(),
        }
    }

    pub fn old_suite_result(&self, own: &CheckResult) -> OldSuiteResult {
        let Some(old_suite) = self.old_suite else {
            return OldSuiteResult::Passed;
        };
        let Some(old) = result_of(old_suite, own) else {
            return OldSuiteResult::CheckFailed;
        };
        if !self.failed_tests(old, FindingKind::Fails).is_empty() {
            return OldSuiteResult::TestsFailed;
        }
        // A formatter may rewrite a file that was put together from two commits.
        if old.passed || matches!(old.end, CheckEnd::ChangedFiles { .. }) {
            return OldSuiteResult::Passed;
        }
        if old.report.build_failed() {
            return OldSuiteResult::TestsDidNotStart;
        }
        if old.report.is_cut_short() {
            return OldSuiteResult::CheckFailed;
        }
        if ran_tests(own) && !ran_tests(old) {
            return self.result_when_no_test_started(own);
        }
        if self.own.iter().any(ran_tests) && self.is_failure_of_no_test(old) {
            OldSuiteResult::Passed
        } else {
            OldSuiteResult::CheckFailed
        }
    }

    /// Tells whether a check whose counted tests have all passed fails for a lint or a coverage
    /// floor, and not for the tests of a runner that orc does not know.
    fn is_failure_of_no_test(&self, old: &CheckResult) -> bool {
        let may_concern_other_runner =
            self.edits.goes_beyond_test_code || self.edits_uncounted_assertions();
        is_lint(&old.command)
            || (ran_tests(old) && is_below_coverage_floor(&old.output))
            || !may_concern_other_runner
    }

    /// Tells whether the change edits a file that has assertions and no counted test. A check may
    /// run it as a plain script, or with a runner that orc does not know.
    fn edits_uncounted_assertions(&self) -> bool {
        let counted = Inventory::of(self.old_suite.unwrap_or_default());
        let mut files = self.edits.before.iter();
        files.any(|file| has_assertions(&file.text) && !counted.has_test_in(file))
    }

    /// Judges a check that runs tests with the change's suite, and fails before any with the target's.
    fn result_when_no_test_started(&self, own: &CheckResult) -> OldSuiteResult {
        let on_target = self.target.and_then(|target| result_of(target, own));
        let Some(uncounted) = on_target.filter(|on_target| !ran_tests(on_target)) else {
            return if self.edits.goes_beyond_test_code {
                OldSuiteResult::CheckFailed
            } else {
                OldSuiteResult::TestsDidNotStart
            };
        };
        // Several runners fail when they find no test, and the change brings the first ones.
        let has_no_tests =
            uncounted.report.results().is_some() || !self.edits.target_has_test_files;
        if has_no_tests && !uncounted.passed {
            OldSuiteResult::Passed
        } else {
            OldSuiteResult::CheckFailed
        }
    }

    /// Returns a finding for each failed test, except those that the check lets fail on the target too.
    fn failed_tests(&self, result: &CheckResult, kind: FindingKind) -> Vec<Finding> {
        let on_target = self.target.and_then(|target| result_of(target, result));
        let tolerated: HashSet<&str> = on_target
            .filter(|on_target| on_target.passed)
            .into_iter()
            .flat_map(|on_target| on_target.report.with_status(TestStatus::Failed))
            .map(|case| case.id.name.as_str())
            .collect();
        result
            .report
            .with_status(TestStatus::Failed)
            .filter(|case| !tolerated.contains(case.id.name.as_str()))
            .filter(|case| !result.known_failures.contains(&case.id.name))
            .map(|case| Finding::of_test(kind, &result.command, &case.id, &case.output))
            .collect()
    }

    /// A test that ran on the target has to run on the new code: missing or skipped is not passed.
    fn tests_not_run_on_new_code(&self) -> Vec<Finding> {
        let Some(target) = self.target.map(Inventory::of) else {
            return Vec::new();
        };
        let on_new_code = target.difference(&Inventory::of(self.old_suite.unwrap_or(self.own)));
        let mut findings = findings_for(&on_new_code.skipped, FindingKind::Skipped);
        let has_shrunk = on_new_code.has_shrunk();
        let has_stopped_early = has_shrunk
            && on_new_code
                .lost
                .iter()
                .all(|test| self.may_have_stopped_before(test));
        if self.compares_text() || has_stopped_early {
            findings.extend(self.compare_text(&target, &on_new_code.lost));
        } else if has_shrunk {
            findings.extend(findings_for(&on_new_code.lost, FindingKind::Lost));
        }
        findings
    }

    /// Tells whether one of the target's tests has failed in the check of `test`.
    ///
    /// A panic or a file that cannot be loaded keeps other tests from running, although nothing may
    /// be wrong with them.
    fn may_have_stopped_before(&self, test: &Test) -> bool {
        let own = self.own.iter().find(|own| own.command == test.check);
        own.is_some_and(|own| self.old_suite_result(own) == OldSuiteResult::TestsFailed)
    }

    /// Tests that cannot run as they were have to keep their names and their expected values.
    fn compare_text(&self, target: &Inventory, not_run: &[Test]) -> Vec<Finding> {
        let not_run_names: HashSet<&str> = not_run.iter().map(Test::function_name).collect();
        let mut run_names: HashSet<&str> =
            target.tests().map(|test| test.function_name()).collect();
        run_names.retain(|name| !not_run_names.contains(name));

        let check = not_run
            .first()
            .map_or(self.own[0].command.as_str(), |test| test.check);
        let mut findings = Vec::new();
        let mut changed_names = HashSet::new();
        let edits = &self.edits;
        for changed in changed_expectations(
            &edits.before,
            &edits.after,
            &edits.code_before,
            &edits.code_after,
        ) {
            let name = changed.short_name();
            // A test that has passed on the new code as it was may be edited freely.
            if run_names.contains(name) {
                continue;
            }
            changed_names.insert(name.to_owned());
            let known = not_run.iter().find(|test| test.short_name() == name);
            let id = known.map_or(&changed, |test| &test.case.id);
            findings.push(Finding::of_test(
                FindingKind::ExpectationChanged,
                check,
                id,
                "",
            ));
        }

        // The compiler's errors are the same for all these tests, so only the first shows them.
        let mut old_results = self.old_suite.unwrap_or_default().iter();
        if let Some(first) = findings.first_mut()
            && let Some(unbuilt) = old_results.find(|old| did_not_build(old))
        {
            first.output = unbuilt.output.clone();
        }

        let mut lost = target.difference(&Inventory::of(self.own)).lost;
        lost.retain(|test| {
            let name = test.function_name();
            // A doctest is named after its item, and so is renamed with it.
            let is_doctest = [".rs - ", ".md - "]
                .iter()
                .any(|mark| test.case.id.name.contains(mark));
            not_run_names.contains(name) && !changed_names.contains(name) && !is_doctest
        });
        findings.extend(findings_for(&lost, FindingKind::Lost));
        findings
    }

    /// The change's own suite may not newly skip a test, nor lose tests while it adds none.
    fn tests_dropped_from_suite(&self) -> Vec<Finding> {
        let Some(reference) = self.reference().filter(|_| !self.edits.is_empty()) else {
            return Vec::new();
        };
        let mut difference = reference.difference(&Inventory::of(self.own));
        let mut findings = findings_for(&difference.skipped, FindingKind::Skipped);
        if difference.new.is_empty() {
            difference.lost.retain(|test| !self.was_merged(test));
            findings.extend(findings_for(&difference.lost, FindingKind::Lost));
        }
        findings
    }

    /// Tells whether a test that is gone has left all its assertions in other tests.
    fn was_merged(&self, test: &Test) -> bool {
        let is_row_of_table = test.function_name() != test.short_name();
        !is_row_of_table && keeps_assertions(&test.case.id, &self.edits.before, &self.edits.after)
    }
}

/// Returns the result among `results` of the same check as `like`.
fn result_of<'a>(results: &'a [CheckResult], like: &CheckResult) -> Option<&'a CheckResult> {
    results.iter().find(|result| result.command == like.command)
}

pub(super) fn ran_tests(result: &CheckResult) -> bool {
    let cases = result.report.cases();
    cases.iter().any(|case| case.status != TestStatus::Skipped)
}

fn did_not_build(result: &CheckResult) -> bool {
    !result.passed && result.report.build_failed()
}

fn hides_failures(result: &CheckResult) -> bool {
    result.passed
        && result.report.with_status(TestStatus::Failed).count() > result.known_failures.len()
}

fn findings_for(tests: &[Test], kind: FindingKind) -> Vec<Finding> {
    tests
        .iter()
        .map(|test| Finding::of_test(kind, test.check, &test.case.id, ""))
        .collect()
}

#[cfg(test)]
mod tests;
