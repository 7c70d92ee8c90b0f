//! Renders the result of a flow's QA.

use std::path::Path;

use orc_engine::ops::qa::{Report, Step, Verdict};
use orc_model::text::plain;

use crate::output::{BAD, BOLD, DIM, GOOD, indent, join, paint, short_path};

/// How many lines from the end of a failure's output are shown. The evidence has all of them.
const LINES_SHOWN: usize = 12;

pub fn report(report: &Report, cwd: &Path) -> String {
    let commits = report
        .commits
        .iter()
        .map(|(repo, commit)| format!("{repo} {}", commit.short()));
    let heading = paint(BOLD, format!("QA: {}", report.verdict));
    let mut text = format!("{heading} at {}\n", plain(&join(commits, ", ")));
    for step in &report.steps {
        text += &step_result(step);
    }
    if report.verdict == Verdict::Unchecked {
        text += "  No repo of the flow has checks. Add them under [repos.NAME] in orc.toml.\n";
    }
    text + &format!("  evidence: {}\n", short_path(&report.evidence, cwd))
}

fn step_result(step: &Step) -> String {
    let subject = match &step.repo {
        Some(repo) => paint(DIM, repo),
        None => paint(DIM, step.kind),
    };
    let name = plain(&step.name);
    if step.passed {
        return format!("  {} {subject}  {name}\n", paint(GOOD, "✓"));
    }
    let lines: Vec<_> = step.detail.lines().collect();
    let tail = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n");
    format!(
        "  {} {subject}  {name}\n{}",
        paint(BAD, "✗"),
        indent("      ", &tail)
    )
}
