//! `orc run`.

use std::fmt::Write;
use std::num::NonZeroU32;

use orc_engine::Workspace;
use orc_engine::ops::missing::Incomplete;
use orc_engine::ops::run::{Options, Report};
use orc_engine::ops::{run, ship};
use orc_model::config::Autonomy;
use orc_model::config::nomad::RunnerKind;
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::Task;
use orc_model::task::Resolution;
use orc_model::text::plain;

use crate::args::Repos;
use crate::output::{BOLD, DIM, Out, WAITS, paint, word};
use crate::{Exit, advice, live, prompts};

#[derive(clap::Args)]
pub struct Args {
    /// Only these tasks
    #[arg(value_name = "TASK")]
    tasks: Vec<TaskId>,
    /// Only this flow's tasks
    #[arg(long)]
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    #[command(flatten)]
    workers: Workers,
    /// Keep waiting for new tasks, until Ctrl-C
    #[arg(long)]
    watch: bool,
    /// Then open pull requests: one for each task, or those of the flow
    #[arg(long, conflicts_with = "watch")]
    ship: bool,
}

#[derive(clap::Args)]
pub struct Workers {
    /// How many workers run at once
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroU32>,
    /// The agent for tasks that name none
    #[arg(long)]
    agent: Option<String>,
    /// L0 runs nothing, L1 proposes a diff, L2 writes and waits for you, L3 lands what passes
    #[arg(long, value_name = "LEVEL", value_parser = level)]
    autonomy: Option<Autonomy>,
    /// Where attempts and checks run: local or nomad
    #[arg(long, value_parser = |text: &str| text.parse::<RunnerKind>().map_err(|_| "use local or nomad"))]
    runner: Option<RunnerKind>,
    /// Count spending against the budget from zero again
    #[arg(long)]
    reset_budget: bool,
}

pub fn level(text: &str) -> Result<Autonomy, &'static str> {
    text.parse().map_err(|_| "use L0, L1, L2 or L3")
}

impl Workers {
    pub fn options(self) -> Options {
        let Self {
            workers,
            agent,
            autonomy,
            runner,
            reset_budget,
        } = self;
        Options {
            workers,
            agent,
            autonomy,
            runner,
            reset_budget,
            keep_watching: false,
        }
    }
}

pub fn run(ws: &Workspace, args: Args, out: Out) -> Result<Exit> {
    let scope = prompts::choosing_repos(ws, &args.repos.choice(), |repos| {
        run::scope(ws, &args.tasks, args.flow.as_deref(), repos)
    })?;
    let options = Options {
        keep_watching: args.watch,
        ..args.workers.options()
    };
    if args.ship {
        ship::refuse_local_landings(ws, &scope)?;
    }
    let mut report = live::watching(|watch| run::run(ws, &scope, &options, watch))?;
    if !args.ship || report.interrupted {
        out.report(&report, |report| summary(ws, report));
        return Ok(exit(&report));
    }
    let batch = live::watching(|watch| ship::ship_finished(ws, &scope, watch))?;
    report.ready_to_land.clear();
    out.report(
        &Shipped {
            report: &report,
            batch: &batch,
        },
        |_| {
            let opened = batch
                .shipped
                .iter()
                .map(|shipped| super::ship::listing(&shipped.pulls, "  "));
            let stuck = batch.not_shipped.iter().map(|it| {
                plain(&format!(
                    "  {} was not shipped: {}\n",
                    it.flow,
                    it.error.in_full()
                ))
            });
            let lines: String = opened.chain(stuck).collect();
            summary(ws, &report)
                + &if lines.is_empty() {
                    lines
                } else {
                    format!("\n{}\n{lines}", paint(BOLD, "Pull requests"))
                }
        },
    );
    Ok(if batch.not_shipped.is_empty() {
        exit(&report)
    } else {
        Exit::NeedsPerson
    })
}

#[derive(serde::Serialize)]
struct Shipped<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(flatten)]
    batch: &'a ship::Batch,
}

pub fn exit(report: &Report) -> Exit {
    if report.waiting.is_empty() {
        Exit::Done
    } else {
        Exit::NeedsPerson
    }
}

pub fn summary(ws: &Workspace, report: &Report) -> String {
    let text = outcome(ws, report);
    if text.is_empty() {
        "Nothing to do. `orc task add TITLE` adds a task.".into()
    } else {
        text
    }
}

fn heading_of(closed: &Task) -> &'static str {
    match closed.state.resolution {
        // The base has none of these until the flow lands.
        Some(Resolution::Landed) if closed.flow.is_some() => "Added to the flow's branch",
        Some(Resolution::Landed) => "Landed",
        Some(Resolution::Rejected) => "Rejected",
        _ if closed.state.given_up => "Given up",
        _ => "Done",
    }
}

pub fn outcome(ws: &Workspace, report: &Report) -> String {
    let mut text = String::new();
    for heading in [
        "Landed",
        "Added to the flow's branch",
        "Done",
        "Given up",
        "Rejected",
    ] {
        let tasks: Vec<_> = report
            .closed
            .iter()
            .filter(|task| heading_of(task) == heading)
            .collect();
        if !tasks.is_empty() {
            let _ = writeln!(
                text,
                "\n{}",
                paint(BOLD, format!("{heading} ({})", tasks.len()))
            );
        }
        for task in tasks {
            let verb = if task.state.resolution == Some(Resolution::Landed) {
                "diff"
            } else {
                "log"
            };
            let _ = writeln!(
                text,
                "  {}  {}",
                advice::label(task),
                paint(DIM, format!("orc {verb} {}", word(task.id.as_str())))
            );
        }
    }
    if !report.waiting.is_empty() {
        let heading = paint(BOLD, format!("Waiting ({})", report.waiting.len()));
        let _ = write!(
            text,
            "\n{heading}\n{}",
            advice::explain_all(&report.waiting)
        );
    }
    if report.interrupted && !report.waiting.is_empty() {
        text.push_str(
            "\nInterrupted. The workers' work is kept; run the same command to carry on.\n",
        );
    }
    text.extend(advice::usage(&report.usage).map(|usage| format!("\nThis run used {usage}.\n")));
    if let Some(reason) = &report.stopped {
        let _ = writeln!(
            text,
            "\n{} {}",
            paint(WAITS.bold(), "Stopped:"),
            plain(&reason.in_full())
        );
    }
    for Incomplete { flow, missing } in &report.incomplete {
        let (name, lines) = (
            paint(BOLD, &flow.branch),
            super::status::missing_lines(missing),
        );
        let next = super::status::complete_or_go_without(ws, flow, missing);
        let _ = writeln!(
            text,
            "\n{name} has no task left, but is incomplete:\n{lines}  → {next}"
        );
    }
    for flow in &report.ready_to_land {
        let _ = writeln!(
            text,
            "\nAll tasks of {} are on its branch. Next: {}",
            paint(BOLD, &flow.branch),
            advice::land(ws, flow)
        );
    }
    text
}
