//! Shows the results of checks, with the evidence about their tests.

use orc_model::evidence::{Evidence, describe_findings};
use orc_model::records::CheckResult;

/// Returns a line for each check, then the evidence in one line, and then its findings.
pub fn list(checks: &[CheckResult], evidence: Option<&Evidence>) -> String {
    let mut text = lines(checks, evidence);
    if let Some(evidence) = evidence.filter(|evidence| !evidence.findings.is_empty()) {
        text += &describe_findings(&evidence.findings, |_| String::new());
        text.push('\n');
    }
    text
}

/// Like [`list`], with the worker's reason and each test of a finding before and after.
pub fn for_reviewer(checks: &[CheckResult], evidence: Option<&Evidence>) -> String {
    let mut text = lines(checks, evidence);
    if let Some(evidence) = evidence.filter(|evidence| !evidence.findings.is_empty()) {
        text += &evidence.for_reviewer();
        text.push('\n');
    }
    text
}

fn lines(checks: &[CheckResult], evidence: Option<&Evidence>) -> String {
    let mut text = String::new();
    for check in checks {
        let mark = if check.passed { '✓' } else { '✗' };
        let flaky = if check.flaky { ", flaky" } else { "" };
        text += &format!("{mark} {} ({:.1} s{flaky})\n", check.command, check.seconds);
    }
    if let Some(evidence) = evidence {
        text += &format!("Evidence: {}\n", evidence.summary);
    }
    text
}
