//! `orc ship` and `orc stack-pr` open or update a flow's pull requests.

use orc_engine::Workspace;
use orc_engine::ops::replay::Choice;
use orc_engine::ops::ship::{Report, Request, Shipment, Stacking};
use orc_engine::ops::{replay, ship};
use orc_model::config::Style;
use orc_model::error::{Code, Result};
use orc_model::records::Flow;
use orc_model::text::plain;

use crate::args::{FLOW_HELP, Repos};
use crate::exit::Exit;
use crate::output::{Format, orc_command, print_stderr};
use crate::prompts::ask_to_overrule;
use crate::{live, prompts, render};

#[derive(clap::Args, Default)]
pub struct Common {
    #[arg(help = FLOW_HELP)]
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    /// Open the pull requests as drafts
    #[arg(long)]
    draft: bool,
    /// Style of the Linked PRs block in each description: verbose or caveman
    #[arg(long, value_parser = parse_style)]
    style: Option<Style>,
    /// Size budget, in added and deleted lines per repo
    #[arg(long, value_name = "N")]
    max_loc: Option<u32>,
    /// Allow a pull request over the size budget, and give this reason in its description
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Open a new pull request to replace one that was closed
    #[arg(long)]
    reopen: bool,
    /// If a pull request was retargeted, make its new target the flow's base branch
    #[arg(long)]
    follow_base: bool,
    /// Also push commits on your local base branch that orc did not land; --yes does not imply this
    #[arg(long)]
    with_local_commits: bool,
    /// Accept what the flow does to the tests of its base branches; --yes does not imply this
    #[arg(long)]
    changes_tests: bool,
}

impl Common {
    pub fn for_flow(flow: &str) -> Self {
        Self {
            flow: Some(flow.into()),
            ..Self::default()
        }
    }
}

fn parse_style(text: &str) -> Result<Style, &'static str> {
    text.parse().map_err(|_| "use verbose or caveman")
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    /// Split a pull request that is over the size budget into a stack, by slice
    #[arg(long)]
    stack: bool,
}

pub fn run(ws: &Workspace, args: Args, yes: bool, format: Format) -> Result<Exit> {
    let stacking = if args.stack {
        Stacking::OverBudget
    } else {
        Stacking::AsItIs
    };
    open_pulls(ws, args.common, stacking, yes, format)
}

pub fn open_pulls(
    ws: &Workspace,
    args: Common,
    stacking: Stacking,
    yes: bool,
    format: Format,
) -> Result<Exit> {
    let mut flow = ws.flow(args.flow.as_deref())?;
    let request = Request {
        repos: args.repos.choice(),
        draft: args.draft,
        style: args.style,
        max_loc: args.max_loc,
        stacking,
        reason: args.reason,
        reopen: args.reopen,
        with_local_commits: args.with_local_commits,
        allow_incomplete: yes,
        changes_tests: args.changes_tests,
    };
    if args.follow_base {
        flow =
            live::with_progress(|watch| ship::follow_new_bases(ws, &flow, &request.repos, watch))?;
    }

    let shipment = prepare(ws, &flow, request)?;
    let planned = shipment.planned();
    if !planned.is_empty() {
        print_stderr(render::pulls::preview(&planned));
        prompts::confirm_publishing("Push, and open or update these pull requests?", yes)?;
    }
    let report = live::with_progress(|watch| shipment.ship(watch))?;
    format.report(&report, describe);
    Ok(Exit::Done)
}

/// Prepares the shipment. On a terminal, it asks about each refusal that the user can overrule.
fn prepare<'a>(ws: &'a Workspace, flow: &'a Flow, mut request: Request) -> Result<Shipment<'a>> {
    let mut has_replayed = false;
    loop {
        let refusal = match live::with_progress(|watch| ship::prepare(ws, flow, &request, watch)) {
            Err(refusal) if prompts::can_ask() => refusal,
            result => return result,
        };
        match refusal.code {
            Code::Incomplete if !request.allow_incomplete => {
                ask_to_overrule(refusal, "Ship the rest?")?;
                request.allow_incomplete = true;
            }
            Code::OverBudget => {
                print_stderr(plain(&refusal.message));
                ask_about_size(&mut request)?;
            }
            Code::TestsChanged if !request.changes_tests => {
                ask_to_overrule(refusal, "Accept these changes to the tests?")?;
                request.changes_tests = true;
            }
            Code::PullClosed => {
                ask_to_overrule(refusal, "Open a new one?")?;
                request.reopen = true;
            }
            Code::LocalCommits => {
                ask_to_overrule(refusal, "Publish those commits too?")?;
                request.with_local_commits = true;
            }
            Code::Withdrawn if !has_replayed => {
                ask_to_overrule(refusal, "Replay the work without those commits, and go on?")?;
                let name = Some(flow.id.as_str());
                let replayed =
                    live::with_progress(|watch| replay::replay(ws, name, Choice::LeaveOut, watch))?;
                print_stderr(render::landing::replayed(&replayed));
                has_replayed = true;
            }
            _ => return Err(refusal),
        }
    }
}

/// Asks how to ship a change that is over the size budget, and puts the answer into `request`.
fn ask_about_size(request: &mut Request) -> Result<()> {
    enum Answer {
        Stack,
        GiveReason,
        Abort,
    }

    let mut options = Vec::new();
    if request.stacking == Stacking::AsItIs {
        options.push(("Stack it by slice".into(), Answer::Stack));
    }
    options.push(("Give a reason".into(), Answer::GiveReason));
    options.push(("Abort".into(), Answer::Abort));
    match prompts::select("How should it be shipped?", options)? {
        Answer::Stack => request.stacking = Stacking::OverBudget,
        Answer::GiveReason => request.reason = Some(prompts::text("Why is it this large?")?),
        Answer::Abort => return Err(prompts::cancelled()),
    }
    Ok(())
}

fn describe(report: &Report) -> String {
    let branch = &report.flow.branch;
    if report.pulls.is_empty() {
        return plain(&format!(
            "Flow `{branch}` has nothing to ship: the remote base branches have all of its work."
        ));
    }
    format!(
        "{}\nNext: {} addresses reviews and CI failures; {} merges the pull requests in order.",
        render::pulls::list(&report.pulls, ""),
        orc_command("address", branch),
        orc_command("land", branch)
    )
}
