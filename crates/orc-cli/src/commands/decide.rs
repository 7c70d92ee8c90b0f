//! `orc decide`.

use orc_engine::Workspace;
use orc_engine::ops::decide;
use orc_engine::ops::decide::Decided;
use orc_model::error::Result;
use orc_model::policy::Verdict;
use orc_model::task::{Resolution, Status};

use crate::output::{Out, word};
use crate::{Exit, advice, live};

#[derive(clap::Args)]
pub struct Args {
    /// What becomes of the work
    decision: Choice,
    /// Patch sets, or tasks for the patch set that waits
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Why; after `iterate`, the next worker reads it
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

pub fn run(ws: &Workspace, args: &Args, out: Out) -> Result<Exit> {
    let verdict = match args.decision {
        Choice::Ship => Verdict::Ship,
        Choice::Iterate => Verdict::Iterate,
        Choice::Reject => Verdict::Reject,
    };
    let decided =
        live::watching(|watch| decide::decide(ws, verdict, &args.ids, &args.message, watch))?;
    let line = |Decided { decision, task }: &Decided| match (verdict, task.state.status) {
        (Verdict::Ship, Status::Closed) => {
            let verb = if task.state.resolution == Some(Resolution::Landed) {
                "Shipped"
            } else {
                "Did not land"
            };
            format!(
                "{verb} {}: {} is {}\n",
                decision.patch_set,
                task.id,
                advice::standing(task)
            )
        }
        (Verdict::Ship, _) => format!(
            "{} has not landed:\n{}",
            decision.patch_set,
            advice::explain(task)
        ),
        (Verdict::Iterate, _) => format!(
            "Sent {} back:\n{}",
            decision.patch_set,
            advice::explain(task)
        ),
        (Verdict::Reject, _) => {
            let restore = advice::command(format!("orc restore {}", word(task.id.as_str())));
            format!(
                "Rejected {}; {restore} brings its work back\n",
                decision.patch_set
            )
        }
    };
    out.report(&decided, |decided| decided.iter().map(line).collect());
    let is_through = |decided: &Decided| {
        decided
            .task
            .state
            .resolution
            .is_some_and(|end| end != Resolution::Rejected)
    };
    let stuck = verdict == Verdict::Ship && !decided.iter().all(is_through);
    Ok(if stuck { Exit::NeedsPerson } else { Exit::Done })
}
