//! `orc replay`.

use std::fmt::Write;

use orc_engine::Workspace;
use orc_engine::ops::replay;
use orc_engine::ops::replay::{Choice, Replayed};
use orc_model::error::Result;
use orc_model::text::plain;

use crate::output::Out;
use crate::{Exit, advice, live};

/// How many of a branch's withdrawn commits are listed.
const LISTED: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Only this flow's branches and their bases; by default, every base and every flow
    flow: Option<String>,
    /// Rewrite nothing, and from now on treat the withdrawn commits as your own unpushed ones
    #[arg(long)]
    keep: bool,
}

pub fn run(ws: &Workspace, args: &Args, out: Out) -> Result<Exit> {
    let choice = if args.keep {
        Choice::Keep
    } else {
        Choice::LeaveOut
    };
    let replayed = live::watching(|watch| replay::replay(ws, args.flow.as_deref(), choice, watch))?;
    out.report(&replayed, |replayed| {
        if replayed.is_empty() {
            "No branch has a commit that its remote has dropped.".into()
        } else {
            render(replayed)
        }
    });
    Ok(Exit::Done)
}

pub fn render(replayed: &[Replayed]) -> String {
    let mut text = String::new();
    for Replayed {
        repo,
        branch,
        withdrawn,
        to,
        saved,
        ..
    } in replayed
    {
        let heading = match saved {
            Some(_) => format!(
                "Replayed `{branch}` of `{repo}` as {}, without these, which the remote dropped or rewrote:",
                to.short()
            ),
            None => format!("Kept on `{branch}` of `{repo}`:"),
        };
        let _ = writeln!(text, "{}", plain(&heading));
        for named in withdrawn.iter().take(LISTED) {
            let _ = writeln!(text, "  {} {}", named.commit.short(), plain(&named.subject));
        }
        if withdrawn.len() > LISTED {
            let _ = writeln!(text, "  and {} more", withdrawn.len() - LISTED);
        }
        if let Some(saved) = saved {
            let restore = advice::command(format!("orc restore {saved}"));
            let _ = writeln!(
                text,
                "{restore} brings the old branch back; with --drop it is deleted for good.\n"
            );
        }
    }
    text
}
