//! `orc demo`.

use std::path::{Path, PathBuf};

use orc_engine::ops::{demo, land, run, start};
use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::records::Scope;
use orc_sys::host::Host;
use serde_json::json;

use crate::advice::command;
use crate::output::{BOLD, Out, paint, path, tell};
use crate::{Exit, live};

#[derive(clap::Args)]
pub struct Args {
    /// Where to make the example; by default a new folder `orc-demo` here
    #[arg(long = "dir", id = "demo_dir", value_name = "DIR")]
    dir: Option<PathBuf>,
    /// A real agent, such as `claude`, in place of the scripted worker; it spends tokens
    #[arg(long)]
    agent: Option<String>,
}

pub fn run(host: &Host, args: Args, out: Out) -> Result<Exit> {
    let ws = &orc_engine::ops::open(demo::create(
        host,
        args.dir.as_deref(),
        args.agent.as_deref(),
    )?)?;
    let folder = path(ws.root(), &host.cwd);
    let worker = args.agent.as_ref().map_or(
        "scripted: it is a shell script, and no model runs".into(),
        |name| format!("`{name}`"),
    );
    tell(format!(
        "Made {folder}, with the repos api and ui and a plan for both.\nThe worker is {worker}. The rest is the real pipeline."
    ));
    let step = |text: &str| tell(format!("\n{}", paint(BOLD, format!("$ orc {text}"))));

    let (started, ran, landed) = live::watching(|watch| {
        step(&format!(
            "start {} --plan {} --all-repos",
            demo::BRANCH,
            demo::PLAN
        ));
        let survey = start::survey(
            ws,
            &Branch::new(demo::BRANCH),
            Some(Path::new(demo::PLAN)),
            &ws.place.repo_names(),
            watch,
        )?;
        let started = start::start(ws, &survey, None, watch)?;
        tell(super::start::render(ws, &started).trim_end());

        step("run");
        let scope = Scope {
            flow: Some(started.flow.id.clone()),
            ..Scope::default()
        };
        let ran = run::run(ws, &scope, &run::Options::default(), watch)?;
        if !ran.waiting.is_empty() {
            return Ok((started, ran, None));
        }
        step("land");
        Ok((
            started,
            ran,
            Some(land::land(
                ws,
                None,
                land::Direction::default(),
                false,
                watch,
            )?),
        ))
    })?;

    orc_engine::ops::refresh_views(ws)?;
    let report = json!({ "dir": ws.root(), "scripted": args.agent.is_none(), "flow": started.flow.id, "run": ran, "land": landed });
    out.report(&report, |_| match &landed {
        None => format!("{}\nRun these in {folder}.", super::run::summary(ws, &ran)),
        Some(landed) => {
            let redone = ran
                .closed
                .iter()
                .max_by_key(|task| task.attempts)
                .map_or("t-1", |task| task.id.as_str());
            let tries = [
                (format!("cd {folder}"), ""),
                (
                    format!("orc log {redone}"),
                    "each attempt, its checks and the decision",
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
            let line = |(text, why): &(String, &str)| {
                format!("  {} {why}", command(format!("{text:<26}")))
                    .trim_end()
                    .to_owned()
                    + "\n"
            };
            let tries: String = tries.iter().map(line).collect();
            format!(
                "{}\nTry next:\n{tries}\nThen, in a repo of your own: {}",
                super::land::render(&landed.flow, &landed.repos),
                command("orc init")
            )
        }
    });
    Ok(super::run::exit(&ran))
}
