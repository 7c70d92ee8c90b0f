//! `orc task retry` lets tasks that have stopped run again.

use orc_engine::Workspace;
use orc_engine::ops::task::{self, RetriedAll};
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::Scope;
use orc_model::text::{headline, plain};

use super::list::labels;
use crate::live;
use crate::output::{BOLD, Format, paint};
use crate::render::task::{label, next_step};

const READY: &str = "Ready for `orc run`:";

#[derive(clap::Args)]
pub struct Args {
    /// Ids of the tasks
    #[arg(required_unless_present = "all", value_name = "ID")]
    ids: Vec<TaskId>,
    /// Retry every waiting task that a retry can help, and list the others
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Have the worker go on from the commits that you have made for the task
    #[arg(long, conflicts_with = "all")]
    with_commits: bool,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<()> {
    live::with_progress(|watch| {
        if args.all {
            format.report(&task::retry_all(ws, &Scope::default())?, describe_all);
            return Ok(());
        }
        let mut tasks = Vec::new();
        if args.with_commits {
            for id in &args.ids {
                tasks.push(task::retry_with_commits(ws, id, watch)?);
            }
        } else {
            tasks = task::retry(ws, &args.ids)?;
        }
        task::remove_finished_worktrees(ws, watch)?;
        format.report(&tasks, |tasks| labels(READY, tasks));
        Ok(())
    })
}

fn describe_all(report: &RetriedAll) -> String {
    if report.retried.is_empty() && report.left.is_empty() {
        return "No task waits for you, so there is nothing to retry.".into();
    }
    let mut text = labels(READY, &report.retried);
    if report.left.is_empty() {
        return text;
    }
    let heading = format!("Not retried ({})", report.left.len());
    text += &format!("\n{}\n", paint(BOLD, heading));
    for left in &report.left {
        let why = plain(headline(&left.why));
        text += &format!("  {}\n      {why}\n", label(&left.task));
        let hint = left
            .why
            .rsplit_once("\nhint: ")
            .map(|(_, hint)| plain(hint));
        if let Some(step) = hint.or_else(|| next_step(&left.task)) {
            text += &format!("      → {step}\n");
        }
    }
    text.trim_start().into()
}
