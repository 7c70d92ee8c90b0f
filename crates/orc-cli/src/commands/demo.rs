//! `orc demo` creates an example workspace and takes a change through the real pipeline.

use std::path::{Path, PathBuf};

use orc_engine::Workspace;
use orc_engine::ops::{self, demo, land, run, start};
use orc_model::error::Result;
use orc_model::names::{Branch, FlowId};
use orc_model::records::Scope;
use orc_sys::host::Host;
use orc_sys::progress::Watch;
use serde_json::json;

use crate::exit::Exit;
use crate::output::{BOLD, Format, command, paint, print_stderr, short_path};
use crate::{live, render};

#[derive(clap::Args)]
pub struct Args {
    /// Folder to create the example in; by default a new folder `orc-demo` here
    #[arg(long = "dir", id = "demo_dir", value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Use a real agent, such as `claude`, instead of the scripted worker; this spends tokens
    #[arg(long)]
    agent: Option<String>,
}

struct Outcome {
    flow: FlowId,
    run: run::Report,
    /// This is `None` if the run left a task waiting.
    land: Option<land::Report>,
}

pub fn run(host: &Host, args: &Args, format: Format) -> Result<Exit> {
    let demo_host = demo::create(host, args.dir.as_deref(), args.agent.as_deref())?;
    let ws = ops::open(demo_host)?;
    let folder = short_path(ws.root(), &host.cwd);
    let worker = match &args.agent {
        Some(name) => format!("`{name}`"),
        None => "scripted: it is a shell script, and no model runs".into(),
    };
    print_stderr(format!(
        "Made {folder}, with the repos api and ui and a plan for both."
    ));
    print_stderr(format!(
        "The worker is {worker}. The rest is the real pipeline."
    ));

    let outcome = live::with_progress(|watch| start_run_and_land(&ws, watch))?;
    ops::refresh_views(&ws)?;
    let report = json!({
        "dir": ws.root(),
        "scripted": args.agent.is_none(),
        "flow": outcome.flow,
        "run": outcome.run,
        "land": outcome.land,
    });
    format.report(&report, |_| describe(&ws, &outcome, &folder));
    Ok(render::run::exit(&outcome.run))
}

fn start_run_and_land(ws: &Workspace, watch: Watch) -> Result<Outcome> {
    print_step(&format!(
        "start {} --plan {} --all-repos",
        demo::BRANCH,
        demo::PLAN
    ));
    let branch = Branch::new(demo::BRANCH);
    let plan = Path::new(demo::PLAN);
    let survey = start::survey(ws, &branch, Some(plan), &ws.place.repo_names(), watch)?;
    let started = start::start(ws, &survey, None, watch)?;
    print_stderr(render::flow::started(&started, &ws.host().cwd).trim_end());

    print_step("run");
    let flow = started.flow.id;
    let scope = Scope {
        flow: Some(flow.clone()),
        ..Scope::default()
    };
    let run = run::run(ws, &scope, &run::Options::default(), watch)?;
    if !run.waiting.is_empty() {
        return Ok(Outcome {
            flow,
            run,
            land: None,
        });
    }

    print_step("land");
    let landed = land::land(ws, None, land::LandOptions::default(), watch)?;
    Ok(Outcome {
        flow,
        run,
        land: Some(landed),
    })
}

/// Prints the command that the user would type for the next step.
fn print_step(arguments: &str) {
    print_stderr(format!("\n{}", paint(BOLD, format!("$ orc {arguments}"))));
}

fn describe(ws: &Workspace, outcome: &Outcome, folder: &str) -> String {
    let Some(landed) = &outcome.land else {
        return format!(
            "{}\nRun these in {folder}.",
            render::run::summary(ws, &outcome.run)
        );
    };
    let closed = outcome.run.closed.iter();
    let most_retried = closed.max_by_key(|task| (task.attempts, task.slice));
    let task = most_retried.map_or("t-1", |task| task.id.as_str());
    let suggestions = [
        (format!("cd {folder}"), ""),
        (
            format!("orc log {task}"),
            "each attempt, its evidence and the decision",
        ),
        (
            "git -C api log --oneline".into(),
            "one commit for each task",
        ),
        (
            "sh api/api.sh --tip 15 --split 3 coffee tea cake | sh ui/ui.sh".into(),
            "",
        ),
        (
            "orc cleanup".into(),
            "remove the flow's branches and worktrees",
        ),
    ];
    let mut text = render::landing::landed(&landed.flow, &landed.repos) + "\nTry next:\n";
    for (line, purpose) in suggestions {
        text += format!("  {} {purpose}", command(format!("{line:<26}"))).trim_end();
        text.push('\n');
    }
    text + &format!("\nThen, in a repo of your own: {}", command("orc init"))
}
