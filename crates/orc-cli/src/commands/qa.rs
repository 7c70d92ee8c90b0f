//! `orc qa`.

use std::fmt::Write;

use orc_engine::Workspace;
use orc_engine::ops::qa;
use orc_engine::ops::qa::{Report, Request, Verdict};
use orc_model::error::Result;
use orc_model::text::plain;

use crate::args::Repos;
use crate::output::{BAD, BOLD, DIM, GOOD, Out, indent, paint, path, word};
use crate::{Exit, advice, live};

/// Of a failure's output; the evidence has all of it.
const LINES_SHOWN: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// A branch or id; not needed in the flow's worktree, or when only one is in progress
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    /// Also have an agent try the acceptance lines
    #[arg(long)]
    walk: bool,
    /// The agent that tries them
    #[arg(long)]
    agent: Option<String>,
}

pub fn run(ws: &Workspace, args: Args, out: Out) -> Result<Exit> {
    let (flow, request) = (
        ws.flow(args.flow.as_deref())?,
        Request {
            repos: args.repos.choice(),
            walk: args.walk,
            agent: args.agent,
        },
    );
    let report = live::watching(|watch| qa::qa(ws, &flow, &request, watch))?;
    out.report(&report, |report| {
        let tasks: String = report
            .tasks
            .iter()
            .map(|task| format!("  {}\n", advice::label(task)))
            .collect();
        let resume = advice::command(format!("orc resume {}", word(flow.branch.as_str())));
        let next = if tasks.is_empty() {
            tasks
        } else {
            format!("\n{}\n{tasks}\nNext: {resume}", paint(BOLD, "To mend it"))
        };
        render(ws, report) + &next
    });
    Ok(if report.verdict == Verdict::Fail {
        Exit::Failed
    } else {
        Exit::Done
    })
}

pub fn render(ws: &Workspace, report: &Report) -> String {
    let commits: Vec<_> = report
        .commits
        .iter()
        .map(|(repo, commit)| format!("{repo} {}", commit.short()))
        .collect();
    let mut text = format!(
        "{} at {}\n",
        paint(BOLD, format!("QA: {}", report.verdict)),
        plain(&commits.join(", "))
    );
    for step in &report.steps {
        let mark = if step.passed {
            paint(GOOD, "✓")
        } else {
            paint(BAD, "✗")
        };
        let place = step
            .repo
            .as_ref()
            .map_or(step.kind.to_string(), ToString::to_string);
        let _ = writeln!(
            text,
            "  {mark} {}  {}",
            paint(DIM, place),
            plain(&step.name)
        );
        let lines: Vec<_> = step.detail.lines().filter(|_| !step.passed).collect();
        text += &indent(
            "      ",
            &lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n"),
        );
    }
    if report.verdict == Verdict::Unchecked {
        text.push_str(
            "  No repo of the flow has checks. They go under [repos.NAME] in orc.toml.\n",
        );
    }
    text + &format!("  evidence: {}\n", path(&report.evidence, &ws.host().cwd))
}
