//! `orc run` works through the ready tasks with parallel workers.

use orc_engine::Workspace;
use orc_engine::ops::run::Options;
use orc_engine::ops::{run, ship};
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::text::plain;

use crate::args::{Repos, Workers};
use crate::exit::Exit;
use crate::output::{BOLD, Format, paint};
use crate::{live, prompts, render};

#[derive(clap::Args)]
pub struct Args {
    /// Run only these tasks
    #[arg(value_name = "TASK")]
    tasks: Vec<TaskId>,
    /// Run only this flow's tasks
    #[arg(long)]
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    #[command(flatten)]
    workers: Workers,
    /// Keep waiting for new tasks until you press Ctrl-C
    #[arg(long)]
    watch: bool,
    /// Afterwards, open a pull request for each task, or the pull requests of the flow
    #[arg(long, conflicts_with = "watch")]
    ship: bool,
}

pub fn run(ws: &Workspace, args: Args, format: Format) -> Result<Exit> {
    let scope = prompts::with_repo_choice(ws, &args.repos.choice(), |repos| {
        run::scope(ws, &args.tasks, args.flow.as_deref(), repos)
    })?;
    let options = Options {
        keep_watching: args.watch,
        ..args.workers.options()
    };
    if !args.ship {
        let report = live::with_progress(|watch| run::run(ws, &scope, &options, watch))?;
        format.report(&report, |report| render::run::summary(ws, report));
        return Ok(render::run::exit(&report));
    }

    let shipped = live::with_progress(|watch| ship::run_and_ship(ws, &scope, &options, watch))?;
    format.report(&shipped, |shipped| {
        let mut text = render::run::summary(ws, &shipped.report);
        if let Some(batch) = &shipped.batch {
            text += &describe_batch(batch);
        }
        text
    });
    if let Some(batch) = &shipped.batch
        && !batch.not_shipped.is_empty()
    {
        return Ok(Exit::NeedsPerson);
    }
    Ok(render::run::exit(&shipped.report))
}

fn describe_batch(batch: &ship::Batch) -> String {
    let mut lines = String::new();
    for shipped in &batch.shipped {
        lines += &render::pulls::list(&shipped.pulls, "  ");
    }
    for failure in &batch.not_shipped {
        lines += &plain(&format!(
            "  {} was not shipped: {}\n",
            failure.flow,
            failure.error.in_full()
        ));
    }
    if lines.is_empty() {
        return lines;
    }
    format!("\n{}\n{lines}", paint(BOLD, "Pull requests"))
}
