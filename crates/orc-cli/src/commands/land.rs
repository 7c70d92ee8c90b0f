//! `orc land`.

use orc_engine::Workspace;
use orc_engine::ops::land;
use orc_engine::ops::land::{Direction, Landed};
use orc_model::error::Code;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::records::{Flow, FlowStatus};
use orc_model::text::plain;

use crate::output::{BOLD, Out, or_dash, paint, table, tell, word};
use crate::{Exit, advice, live, prompts};

#[derive(clap::Args)]
pub struct Args {
    /// A branch or id; not needed in the flow's worktree, or when only one is in progress
    flow: Option<String>,
    /// Also move each base on its remote
    #[arg(long)]
    push: bool,
    /// Let the push publish commits of your local base that orc did not land; --yes does not
    #[arg(long)]
    with_local_commits: bool,
    /// First rebuild the branches without the commits that a remote has force-pushed away
    #[arg(long)]
    replay: bool,
    /// Undo what has landed, with new commits; what was pushed is undone on the remote too
    #[arg(long)]
    revert: bool,
    /// Stop if pull requests still wait for CI or a review
    #[arg(long)]
    no_wait: bool,
}

pub fn run(ws: &Workspace, args: &Args, yes: bool, out: Out) -> Result<Exit> {
    let Args {
        push,
        revert,
        no_wait,
        replay,
        with_local_commits,
        ..
    } = *args;
    let mut direction = Direction {
        push,
        revert,
        no_wait,
        replay,
        with_local_commits,
    };
    let mut is_sure = yes;
    let report = loop {
        let doubt = match live::watching(|watch| {
            land::land(ws, args.flow.as_deref(), direction, is_sure, watch)
        }) {
            Ok(report) => break report,
            Err(doubt) => doubt,
        };
        let (answer, question) = match doubt.code {
            Code::Incomplete => (&mut is_sure, "Land the rest?"),
            Code::QaFailed => (&mut is_sure, "Land it all the same?"),
            Code::Withdrawn => (
                &mut direction.replay,
                "Replay the work without those commits, and go on?",
            ),
            Code::LocalCommits => (
                &mut direction.with_local_commits,
                "Publish those commits too?",
            ),
            _ => return Err(doubt),
        };
        if *answer || !prompts::can_ask() {
            return Err(doubt);
        }
        tell(plain(&doubt.message));
        if !prompts::confirm(question)? {
            return Err(prompts::cancelled());
        }
        *answer = true;
    };
    out.report(&report, |report| {
        let orc = |verb: &str| {
            advice::command(format!("orc {verb} {}", word(report.flow.branch.as_str())))
        };
        let next = match report.flow.status {
            _ if report.flow.standing().next().is_none() => String::new(),
            FlowStatus::Completed => format!("Next: {}", orc("cleanup")),
            _ => format!(
                "The flow is in progress again; {} lands it anew.",
                orc("land")
            ),
        };
        format!(
            "{}{}\n{next}",
            super::replay::render(&report.replayed),
            render(&report.flow, &report.repos)
        )
    });
    Ok(Exit::Done)
}

pub fn render(flow: &Flow, repos: &[Landed]) -> String {
    let name = paint(BOLD, &flow.branch);
    let (verb, nothing) = if flow.status == FlowStatus::Completed {
        ("Landed", "its bases lack")
    } else {
        ("Reverted", "is on its bases")
    };
    if repos.is_empty() {
        return format!("{name} has nothing that {nothing}.\n");
    }
    let rows = repos.iter().map(|landed| {
        [
            landed.repo.to_string(),
            landed.branch.to_string(),
            or_dash(landed.from.as_ref().map(Oid::short)),
            landed.to.short().into(),
            if landed.pushed { "yes" } else { "no" }.into(),
        ]
    });
    format!(
        "{verb} {name}, in this order:\n\n{}",
        table(["repo", "branch", "from", "to", "pushed"], rows)
    )
}
