//! Decides who has to answer for the findings of a task's work: nobody, a reviewer or its worker.

use super::{Declaration, Evidence, Finding, describe_findings};
use crate::marker::EXAMPLE_CHANGED_TESTS;
use crate::names::Branch;
use crate::records::Task;
use crate::suggest;

const MAX_NAMED_TESTS: usize = 3;

#[derive(Debug, PartialEq, Eq)]
pub enum Ruling {
    /// There are no findings, or the task's author has allowed them.
    Clear,
    /// The worker has declared them all, so a reviewer decides.
    NeedsReview,
    /// These findings go back to the worker.
    SendBack(Vec<Finding>),
}

impl Ruling {
    pub fn on(findings: &[Finding], task: &Task, declared: &Declaration) -> Self {
        let mut open = findings.to_vec();
        open.retain(|finding| !(task.changes_tests && finding.may_be_allowed()));
        if open.is_empty() {
            return Self::Clear;
        }
        open.retain(|finding| !declared.covers(finding));
        if open.is_empty() {
            Self::NeedsReview
        } else {
            Self::SendBack(open)
        }
    }

    /// Tells a worker about the findings that its work was sent back for, and what it can do.
    pub fn explain_to_worker(findings: &[Finding], target: &Branch) -> String {
        let mut text = format!(
            "the checks pass, but the work is not verified by the tests of `{target}`: {}\n{}\n\
             Fix the code so that those tests run and pass as they are on `{target}`.",
            name_some(findings),
            describe_findings(findings, |finding| finding.output.clone())
        );
        if findings.iter().any(Finding::may_be_intended) {
            text += &format!(
                " If the task does change that behaviour, keep the change and declare it with \
                 `{EXAMPLE_CHANGED_TESTS}` in the result. A reviewer then decides. A person can also \
                 accept it as it is, with `orc decide ship`."
            );
        }
        text
    }
}

impl Evidence {
    /// Records the worker's reason, if it has declared any of the findings.
    pub fn add_reason(&mut self, declared: &Declaration) {
        if self.findings.iter().any(|finding| declared.covers(finding)) {
            self.reason = Some(declared.reason.clone());
        }
    }

    /// Completes the sentence "it waits for a decision, as …".
    pub fn why_it_waits(&self) -> String {
        format!(
            "it changes tests of `{}`: {}\n{}",
            self.target,
            name_some(&self.findings),
            self.for_reviewer()
        )
    }
}

/// Names the first few tests or checks.
fn name_some(findings: &[Finding]) -> String {
    let names = suggest::quoted(findings.iter().take(MAX_NAMED_TESTS).map(Finding::subject));
    match findings.len().saturating_sub(MAX_NAMED_TESTS) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
