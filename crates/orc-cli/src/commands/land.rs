//! `orc land` lands a flow on its base branches, or reverts it.

use orc_engine::Workspace;
use orc_engine::ops::land::{self, LandOptions, Report};
use orc_model::error::{Code, Result};
use orc_model::records::FlowStatus;

use crate::args::FLOW_HELP;
use crate::exit::Exit;
use crate::output::{Format, orc_command};
use crate::prompts::ask_to_overrule;
use crate::{live, prompts, render};

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = FLOW_HELP)]
    flow: Option<String>,
    /// Also push each base branch to its remote
    #[arg(long)]
    push: bool,
    /// Also push commits on your local base branch that orc did not land; --yes does not imply this
    #[arg(long)]
    with_local_commits: bool,
    /// Accept what the flow does to the tests of its base branches; --yes does not imply this
    #[arg(long)]
    changes_tests: bool,
    /// First rebuild the branches without the commits that a force push removed from the remote
    #[arg(long)]
    replay: bool,
    /// Revert the landed work with new commits, on the remote too if it was pushed
    #[arg(long)]
    revert: bool,
    /// Stop instead of waiting for CI or reviews on the pull requests
    #[arg(long)]
    no_wait: bool,
}

pub fn run(ws: &Workspace, args: &Args, yes: bool, format: Format) -> Result<Exit> {
    let report = land_with_questions(ws, args, yes)?;
    format.report(&report, describe);
    Ok(Exit::Done)
}

/// Lands the flow. On a terminal, it asks once about each refusal that the user can overrule.
fn land_with_questions(ws: &Workspace, args: &Args, yes: bool) -> Result<Report> {
    let flow = args.flow.as_deref();
    let mut options = LandOptions {
        push: args.push,
        revert: args.revert,
        no_wait: args.no_wait,
        replay: args.replay,
        with_local_commits: args.with_local_commits,
        land_anyway: yes,
        changes_tests: args.changes_tests,
    };
    loop {
        let result = live::with_progress(|watch| land::land(ws, flow, options, watch));
        let refusal = match result {
            Err(refusal) if prompts::can_ask() => refusal,
            result => return result,
        };
        match refusal.code {
            Code::Incomplete if !options.land_anyway => {
                ask_to_overrule(refusal, "Land the rest?")?;
                options.land_anyway = true;
            }
            Code::QaFailed if !options.land_anyway => {
                ask_to_overrule(refusal, "Land it anyway?")?;
                options.land_anyway = true;
            }
            Code::Withdrawn if !options.replay => {
                ask_to_overrule(refusal, "Replay the work without those commits, and go on?")?;
                options.replay = true;
            }
            Code::LocalCommits if !options.with_local_commits => {
                ask_to_overrule(refusal, "Publish those commits too?")?;
                options.with_local_commits = true;
            }
            Code::TestsChanged if !options.changes_tests => {
                ask_to_overrule(refusal, "Accept these changes to the tests?")?;
                options.changes_tests = true;
            }
            _ => return Err(refusal),
        }
    }
}

fn describe(report: &Report) -> String {
    let flow = &report.flow;
    let is_cleaned_up = !flow.has_uncleaned_parts();
    let next_step = if is_cleaned_up {
        String::new()
    } else if flow.status == FlowStatus::Completed {
        format!("Next: {}", orc_command("cleanup", &flow.branch))
    } else {
        format!(
            "The flow is in progress again. Run {} to land it again.",
            orc_command("land", &flow.branch)
        )
    };
    format!(
        "{}{}\n{next_step}",
        render::landing::replayed(&report.replayed),
        render::landing::landed(flow, &report.repos)
    )
}
