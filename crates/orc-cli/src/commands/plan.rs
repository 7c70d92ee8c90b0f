//! `orc plan`.

use std::path::{Path, PathBuf};

use orc_engine::Workspace;
use orc_engine::ops::flow::{FlowDriver, Purpose, Request};
use orc_engine::ops::plan::Checked;
use orc_engine::ops::run::Options;
use orc_engine::ops::{plan, resume};
use orc_engine::workspace::RepoChoice;
use orc_model::error::Result;
use orc_model::text::{count, plain};

use crate::args::Repos;
use crate::output::{Out, or_dash, path, table};
use crate::{Exit, advice, prompts};

#[derive(clap::Args)]
pub struct Args {
    /// What you want, in a sentence or a page
    #[arg(required_unless_present = "check")]
    goal: Option<String>,
    /// Validate this plan, and run no agent
    #[arg(long, value_name = "FILE", conflicts_with_all = ["goal", "output", "agent"])]
    pub check: Option<PathBuf>,
    /// Where the accepted plan goes; a number is added if the file exists
    #[arg(long, short, value_name = "FILE", default_value = "plan.md")]
    output: PathBuf,
    /// The agent that plans
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    repos: Repos,
}

pub fn run(ws: &Workspace, args: Args, yes: bool, out: Out) -> Result<Exit> {
    if let Some(file) = &args.check {
        return check(ws, file, &args.repos, out);
    }
    let repos = prompts::choosing_repos(ws, &args.repos.choice(), |choice| ws.choose(choice))?;
    let goal = args.goal.unwrap_or_default();
    let drive = FlowDriver::begin(
        ws,
        Request {
            repos,
            plan_file: Some(args.output),
            ..Request::new(Purpose::Plan, goal)
        },
    )?;
    let options = Options {
        agent: args.agent,
        ..Options::default()
    };
    super::flow::follow(
        ws,
        drive,
        &resume::Request {
            options,
            ..Default::default()
        },
        &Default::default(),
        yes,
        out,
    )
}

pub fn written(ws: &Workspace, file: &Path, out: Out) -> Result<Exit> {
    let checked = plan::check(ws, file, &RepoChoice::All)?;
    let mut report = serde_json::json!(checked);
    report["path"] = file.to_string_lossy().into();
    out.report(&report, |_| {
        let repos: Vec<_> = checked
            .plan
            .iter()
            .flat_map(|plan| plan.repos())
            .map(|repo| repo.to_string())
            .collect();
        let (file, repos) = (path(file, &ws.host().cwd), plain(&repos.join(",")));
        let repos = if ws.place.lone {
            String::new()
        } else {
            format!(" --repos {repos}")
        };
        format!(
            "Wrote {file}. {}\nNext: {}",
            render(&checked),
            advice::command(format!("orc flow --plan {file}{repos}"))
        )
    });
    Ok(Exit::Done)
}

fn check(ws: &Workspace, file: &Path, repos: &Repos, out: Out) -> Result<Exit> {
    let checked = plan::check(ws, file, &repos.choice())?;
    if !checked.problems.is_empty() {
        let error = plan::refusal(file, &checked.problems);
        // The usual error, with the problems beside it for a program to read.
        if out.json {
            out.report(
                &serde_json::json!({ "error": error, "problems": checked.problems }),
                |_| String::new(),
            );
            return Ok(Exit::Usage);
        }
        return Err(error);
    }
    out.report(&checked, render);
    Ok(Exit::Done)
}

fn render(Checked { plan, after, .. }: &Checked) -> String {
    let Some(plan) = plan else {
        return String::new();
    };
    let rows = plan.slices.iter().map(|slice| {
        let after = after
            .get(&slice.number)
            .filter(|earlier| !earlier.is_empty());
        let after = after.map(|earlier| {
            earlier
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(" ")
        });
        [
            slice.number.to_string(),
            slice.repo.to_string(),
            or_dash(after),
            slice.acceptance.len().to_string(),
            slice.title.clone(),
        ]
    });
    let order = plan
        .merge_order
        .iter()
        .flatten()
        .map(|repo| repo.as_str())
        .collect::<Vec<_>>()
        .join(" → ");
    format!(
        "The plan is valid: {}, {} contract{}.\n\n{}",
        count(plan.slices.len(), "slice"),
        if plan.contract.is_some() { "a" } else { "no" },
        if order.is_empty() {
            order
        } else {
            plain(&format!(", merge order {order}"))
        },
        table(["slice", "repo", "after", "acceptance", "title"], rows)
    )
}
