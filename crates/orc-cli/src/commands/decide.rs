//! `orc decide` ships, sends back or rejects patch sets.

use orc_engine::Workspace;
use orc_engine::ops::decide::{self, Decided};
use orc_model::error::Result;
use orc_model::policy::Verdict;
use orc_model::task::{Resolution, Status};

use crate::exit::Exit;
use crate::output::{Format, orc_command};
use crate::{live, render};

#[derive(clap::Args)]
pub struct Args {
    /// What to do with the work
    decision: Choice,
    /// Patch set ids, or task ids for the patch set that each task waits on
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Reason for the decision; after `iterate`, the next worker reads it
    #[arg(
        long,
        short,
        default_value = "",
        hide_default_value = true,
        allow_hyphen_values = true
    )]
    message: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// Land it, if it passes the checks once merged
    Ship,
    /// Send it back to a worker
    Iterate,
    /// Close the task; its work stays saved
    Reject,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    let verdict = match args.decision {
        Choice::Ship => Verdict::Ship,
        Choice::Iterate => Verdict::Iterate,
        Choice::Reject => Verdict::Reject,
    };
    let decisions =
        live::with_progress(|watch| decide::decide(ws, verdict, &args.ids, &args.message, watch))?;
    format.report(&decisions, |decisions| {
        decisions
            .iter()
            .map(|decided| describe(verdict, decided))
            .collect()
    });
    if verdict == Verdict::Ship && decisions.iter().any(is_open_or_rejected) {
        return Ok(Exit::NeedsPerson);
    }
    Ok(Exit::Done)
}

fn is_open_or_rejected(decided: &Decided) -> bool {
    matches!(
        decided.task.state.resolution,
        None | Some(Resolution::Rejected)
    )
}

fn describe(verdict: Verdict, decided: &Decided) -> String {
    let task = &decided.task;
    let patch_set = &decided.decision.patch_set;
    match verdict {
        Verdict::Ship if task.state.status == Status::Closed => {
            let verb = match task.state.resolution {
                Some(Resolution::Landed) => "Shipped",
                _ => "Did not land",
            };
            format!(
                "{verb} {patch_set}: {} is {}\n",
                task.id,
                render::task::status(task)
            )
        }
        Verdict::Ship => format!(
            "{patch_set} has not landed:\n{}",
            render::task::explain(task)
        ),
        Verdict::Iterate => format!("Sent {patch_set} back:\n{}", render::task::explain(task)),
        Verdict::Reject => format!(
            "Rejected {patch_set}; run `{}` to get its work back\n",
            orc_command("restore", task.id.unambiguous())
        ),
    }
}
