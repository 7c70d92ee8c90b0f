//! Runs the checks on trees that mix a change's code with the target's suite, or the other way round.

use std::collections::BTreeMap;

use orc_exec::checks::{CheckSet, Subject};
use orc_git::{Repo, Signature};
use orc_model::config::CommandLine;
use orc_model::error::Result;
use orc_model::evidence::NewTests;
use orc_model::names::Oid;
use orc_model::records::CheckRun;
use orc_model::test_results::{SelectedTests, TestSelection, TestStatus};
use orc_model::text::plain;
use orc_sys::progress::Watch;

use super::inventory::{Inventory, Test};
use super::suite::{self, SuiteChange};
use crate::verify::{self, Reuse};
use crate::workspace::{ChangeKey, Workspace};

/// How much of the change to the suite a reviewer is shown beside the findings.
const MAX_SUITE_DIFF: usize = 6000;

/// The trees of a subject whose suites the change touches.
pub(super) struct MixedTrees<'a> {
    subject: &'a Subject<'a>,
    pub checks: &'a [CommandLine],
    pub touched: Vec<TouchedTree<'a>>,
}

pub(super) struct TouchedTree<'a> {
    /// Its place among the subject's trees.
    index: usize,
    pub repo: &'a Repo,
    pub base: &'a Oid,
    pub head: &'a Oid,
    pub change: SuiteChange,
}

impl<'a> MixedTrees<'a> {
    pub fn of(ws: &'a Workspace, subject: &'a Subject<'a>) -> Result<Self> {
        let checks = subject.commands(&ws.config);
        let mut touched = Vec::new();
        for (index, (repo, head)) in subject.own().iter().enumerate() {
            let (_, base) = &subject.before[index];
            if base == head {
                continue;
            }
            let checks = match subject.checks {
                CheckSet::Repo(_) => checks.to_vec(),
                CheckSet::Across => as_run_in(repo, checks),
            };
            let key = ChangeKey::new(&repo.name, &checks, base, repo.git.tree_of(head)?);
            if ws.same_suites.contains(&key) {
                continue;
            }
            match suite::split(repo, &checks, base, head)? {
                Some(change) => touched.push(TouchedTree {
                    index,
                    repo,
                    base,
                    head,
                    change,
                }),
                None => ws.same_suites.insert(key),
            }
        }
        Ok(Self {
            subject,
            checks,
            touched,
        })
    }

    pub fn of_unchanged_suite(ws: &'a Workspace, subject: &'a Subject<'a>) -> Self {
        Self {
            subject,
            checks: subject.commands(&ws.config),
            touched: Vec::new(),
        }
    }

    /// Returns the subject with the target's suite, or `None` if that is the same or there is none.
    pub fn old_suite_on_new_code(&self) -> Result<Option<Subject<'a>>> {
        if !self.touched.iter().any(|tree| tree.change.target_has_suite) {
            return Ok(None);
        }
        let mut subject = self.subject.clone();
        subject.tests = TestSelection::All;
        for tree in &self.touched {
            subject.trees[tree.index].1 = tree.commit(&tree.change.old_suite_on_new_code)?;
        }
        Ok(Some(subject))
    }

    /// Returns the subject with the target's code, or `None` if the change does not touch both the
    /// suite and the code.
    fn new_suite_on_old_code(&self) -> Result<Option<Subject<'a>>> {
        let mut subject = self.subject.without_change();
        let mut changes_code = false;
        for tree in &self.touched {
            let without_code = &tree.change.new_suite_on_old_code;
            changes_code |= *without_code != tree.repo.git.tree_of(tree.head)?;
            subject.trees[tree.index].1 = tree.commit(without_code)?;
        }
        Ok(changes_code.then_some(subject))
    }

    /// Runs `tests` on the target's code, and counts those that do not pass there.
    pub fn try_new_tests(
        &self,
        ws: &Workspace,
        tests: &[Test],
        watch: Watch,
    ) -> Result<Option<NewTests>> {
        if tests.is_empty() {
            return Ok(None);
        }
        let Some(mut subject) = self.new_suite_on_old_code()? else {
            return Ok(None);
        };
        subject.tests = TestSelection::Only(group_by_check(tests));
        let run = verify::verify(ws, &subject, Reuse::Any, watch)?;
        let without_code = Inventory::of(&run.results);
        let failing = tests
            .iter()
            .filter(|test| without_code.status_of(test) != Some(TestStatus::Passed));
        Ok(Some(NewTests {
            total: tests.len(),
            failing: failing.count(),
        }))
    }

    /// Returns the diff of the suite alone, or `None` if the change leaves it as it is.
    pub fn suite_diff(&self) -> Result<Option<String>> {
        let mut diff = Vec::new();
        for tree in &self.touched {
            let old_suite = &tree.change.old_suite_on_new_code;
            diff.extend(tree.repo.diff(old_suite, tree.head)?);
        }
        let mut text = plain(&String::from_utf8_lossy(&diff));
        if text.len() > MAX_SUITE_DIFF {
            text.truncate(text.floor_char_boundary(MAX_SUITE_DIFF));
            text += "\n[cut here; the whole diff has the rest]";
        }
        Ok(Some(text).filter(|text| !text.is_empty()))
    }
}

impl TouchedTree<'_> {
    /// Commits `tree` as the change itself is committed, since a check may look at the commit.
    fn commit(&self, tree: &Oid) -> Result<Oid> {
        let message = self.repo.message(self.head)?;
        self.repo
            .commit(tree, &[self.base], &message, Signature::UserUnsigned)
    }
}

/// Returns the checks across repos with their paths from the top of `repo`, and not from the folder above it.
fn as_run_in(repo: &Repo, checks: &[CommandLine]) -> Vec<CommandLine> {
    let name = &repo.name;
    let rewrite = |check: &CommandLine| {
        check
            .to_string()
            .replace(&format!("{name}/"), "./")
            .replace(&format!("cd {name} "), "cd . ")
            .replace(&format!("-C {name}"), "-C .")
    };
    checks.iter().map(rewrite).map(CommandLine::Shell).collect()
}

fn group_by_check(tests: &[Test]) -> Vec<SelectedTests> {
    let mut by_check: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for test in tests {
        by_check
            .entry(test.check)
            .or_default()
            .push(test.case.id.clone());
    }
    by_check
        .into_iter()
        .map(|(check, tests)| SelectedTests {
            check: check.into(),
            tests,
        })
        .collect()
}

/// Tells whether the subject's change adds to, edits or removes any of the suite.
pub fn touches_suite(ws: &Workspace, subject: &Subject) -> Result<bool> {
    Ok(!MixedTrees::of(ws, subject)?.touched.is_empty())
}

/// Runs the checks on the subject's code with the suite from before its change. Returns `None` if
/// the change leaves the suite alone.
pub fn verify_with_suite_of_target(
    ws: &Workspace,
    subject: &Subject,
    watch: Watch,
) -> Result<Option<CheckRun>> {
    match MixedTrees::of(ws, subject)?.old_suite_on_new_code()? {
        Some(old_suite) => verify::verify(ws, &old_suite, Reuse::Passes, watch).map(Some),
        None => Ok(None),
    }
}

/// Runs the checks on the subject's suite with the code from before its change. Returns `None` if
/// the change does not touch both.
pub fn verify_with_code_of_target(
    ws: &Workspace,
    subject: &Subject,
    watch: Watch,
) -> Result<Option<CheckRun>> {
    match MixedTrees::of(ws, subject)?.new_suite_on_old_code()? {
        Some(old_code) => verify::verify(ws, &old_code, Reuse::Any, watch).map(Some),
        None => Ok(None),
    }
}
