//! `orc land`.

use orc_engine::ops::land::{self, Landed};
use orc_engine::records::Flow;
use orc_engine::{Result, Workspace};
use orc_model::names::Oid;
use orc_model::text::plain;

use crate::output::{BOLD, Out, or_dash, paint, table, tell, word};
use crate::{Exit, advice, live, prompts};

#[derive(clap::Args)]
pub struct Args {
    /// A branch or id; not needed in the flow's worktree, or when only one is in progress
    flow: Option<String>,
}

pub fn run(ws: &Workspace, args: &Args, yes: bool, out: Out) -> Result<Exit> {
    let land = |sure| live::watching(|watch| land::land(ws, args.flow.as_deref(), sure, watch));
    let report = match land(yes) {
        Err(doubt) if doubt.code == "incomplete" && prompts::can_ask() => {
            tell(plain(&doubt.message));
            if prompts::confirm("Land the rest?")? { land(true) } else { Err(prompts::cancelled()) }
        }
        other => other,
    };
    out.report(&report?, |report| {
        let cleanup = advice::command(format!("orc cleanup {}", word(report.flow.branch.as_str())));
        format!("{}\nNothing was pushed. Next: {cleanup}", render(&report.flow, &report.repos))
    });
    Ok(Exit::Done)
}

pub fn render(flow: &Flow, repos: &[Landed]) -> String {
    let name = paint(BOLD, &flow.branch);
    if repos.is_empty() {
        return format!("{name} has nothing that its bases lack.\n");
    }
    let rows = repos.iter().map(|landed| {
        [
            landed.repo.to_string(),
            landed.branch.to_string(),
            or_dash(landed.from.as_ref().map(Oid::short)),
            landed.to.short().into(),
        ]
    });
    format!("Landed {name}, in this order:\n\n{}", table(["repo", "branch", "from", "to"], rows))
}
