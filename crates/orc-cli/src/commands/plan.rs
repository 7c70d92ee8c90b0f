//! `orc plan` has an agent draft a plan, or validates an existing one.

use std::path::{Path, PathBuf};

use orc_engine::Workspace;
use orc_engine::ops::flow::{FlowDriver, Purpose, Request};
use orc_engine::ops::run::Options;
use orc_engine::ops::{plan, resume};
use orc_model::error::Result;
use serde_json::json;

use super::drive_flow;
use crate::args::{Collisions, Repos};
use crate::exit::Exit;
use crate::output::{Format, print_json};
use crate::{prompts, render};

#[derive(clap::Args)]
pub struct Args {
    /// What you want, in a sentence or a page
    #[arg(required_unless_present = "check")]
    goal: Option<String>,
    /// Validate this plan without running an agent
    #[arg(long, value_name = "FILE", conflicts_with_all = ["goal", "output", "agent"])]
    pub check: Option<PathBuf>,
    /// File to write the accepted plan to; a number is added if the file exists
    #[arg(long, short, value_name = "FILE", default_value = "plan.md")]
    output: PathBuf,
    /// Agent that writes the plan
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    repos: Repos,
}

pub fn run(ws: &Workspace, args: Args, yes: bool, format: Format) -> Result<Exit> {
    if let Some(file) = &args.check {
        return check(ws, file, &args.repos, format);
    }
    let request = Request {
        repos: prompts::choose_repos(ws, &args.repos.choice())?,
        plan_file: Some(args.output),
        ..Request::new(Purpose::Plan, args.goal.unwrap_or_default())
    };
    let driver = FlowDriver::begin(ws, request)?;
    let request = resume::Request {
        options: Options {
            agent: args.agent,
            ..Options::default()
        },
        ..resume::Request::default()
    };
    drive_flow::drive(ws, driver, &request, &Collisions::default(), yes, format)
}

fn check(ws: &Workspace, file: &Path, repos: &Repos, format: Format) -> Result<Exit> {
    let checked = plan::check(ws, file, &repos.choice())?;
    if checked.problems.is_empty() {
        format.report(&checked, render::plan::checked);
        return Ok(Exit::Done);
    }
    let error = plan::refusal(file, &checked.problems);
    if format == Format::Text {
        return Err(error);
    }
    // This is the usual JSON error, with the problems beside it for a program to read.
    print_json(&json!({ "error": error, "problems": checked.problems }));
    Ok(Exit::Usage)
}
