//! Takes a flow through its phases and asks the user whatever it needs to go on.
//!
//! `orc flow`, `debug`, `fan-out`, `plan` and `resume` all end up here.

use std::path::Path;

use orc_engine::Workspace;
use orc_engine::ops::flow::{Draft, FlowDriver, Next, Report, Request};
use orc_engine::ops::ship::Stacking;
use orc_engine::ops::{plan, resume};
use orc_engine::workspace::RepoChoice;
use orc_model::error::{Code, Error, Result};
use orc_model::names::Branch;
use orc_model::records::Phase;
use orc_model::text::plain;
use orc_sys::progress::Watch;
use serde::Serialize;

use super::{ship, start};
use crate::args::{Collisions, NewFlow};
use crate::exit::Exit;
use crate::output::{Format, command, join, print_stderr, quotation, shell_quote, short_path};
use crate::{live, prompts, render};

/// What the user makes of a draft plan or RFC.
enum DraftReview {
    Accepted,
    Edited(String),
    Declined,
}

/// Begins a new flow and drives it.
pub fn begin(
    ws: &Workspace,
    request: Request,
    flags: NewFlow,
    yes: bool,
    format: Format,
) -> Result<Exit> {
    let request = Request {
        repos: prompts::choose_repos(ws, &flags.repos.choice())?,
        until: flags.ending.until(),
        ..request
    };
    let driver = FlowDriver::begin(ws, request)?;
    let request = resume::Request {
        options: flags.workers.options(),
        ..resume::Request::default()
    };
    drive(ws, driver, &request, &flags.collisions, yes, format)
}

/// Drives a flow until it is finished or cannot go on.
pub fn drive(
    ws: &Workspace,
    mut driver: FlowDriver,
    request: &resume::Request,
    collisions: &Collisions,
    yes: bool,
    format: Format,
) -> Result<Exit> {
    loop {
        let next = live::with_progress(|watch| driver.next(request, watch));
        let name = driver.name()?;
        match next {
            Ok(Next::Accept(draft)) => match review_draft(&draft, &name, &ws.host().cwd, yes)? {
                DraftReview::Accepted => driver.accept(&draft)?,
                DraftReview::Edited(text) => driver.revise(&draft, &text)?,
                DraftReview::Declined => {
                    driver.cancel()?;
                    let hint = format!("the draft is kept in {}", draft.path.display());
                    return Err(prompts::cancelled().hint(hint));
                }
            },
            Ok(Next::Start) => {
                let survey = |branch: &Branch, watch: Watch| driver.survey(branch, watch);
                let started = start::start(ws, driver.branch().clone(), collisions, yes, survey)?;
                print_stderr(render::flow::started(&started, &ws.host().cwd));
            }
            Ok(Next::Planned(file)) => return report_written_plan(ws, &file, format),
            Ok(Next::Rest(report)) => {
                format.report(&report, |report| render::flow::report(ws, report));
                return Ok(exit(&report));
            }
            Err(error) if error.code == Code::OverBudget => ship_over_budget(ws, &name, error)?,
            Err(error) => return Err(error),
        }
    }
}

fn exit(report: &Report) -> Exit {
    let run = &report.resumed.run;
    if run.interrupted || report.is_stuck {
        return Exit::NeedsPerson;
    }
    render::run::exit(run)
}

/// Lets the user choose how to ship a flow that is over the size budget.
fn ship_over_budget(ws: &Workspace, name: &str, over_budget: Error) -> Result<()> {
    if !prompts::can_ask() {
        let name = shell_quote(name);
        return Err(over_budget.hint(format!(
            "run `orc ship {name}` with --stack or --reason TEXT, then `orc resume {name}`"
        )));
    }
    // The user has already asked for the flow to be shipped.
    let confirmed = true;
    ship::open_pulls(
        ws,
        ship::Common::for_flow(name),
        Stacking::AsItIs,
        confirmed,
        Format::Text,
    )?;
    Ok(())
}

/// Shows a draft, or its problems, and gets the user's answer to it.
fn review_draft(draft: &Draft, flow: &str, cwd: &Path, yes: bool) -> Result<DraftReview> {
    let kind = if draft.phase == Phase::Rfc {
        "RFC"
    } else {
        "plan"
    };
    let flow = shell_quote(flow);
    let is_interactive = !yes && prompts::can_ask();
    if draft.problems.is_empty() {
        print_stderr(format!(
            "\n{}",
            quotation(format!("The {kind}"), draft.text.trim())
        ));
    } else {
        let refusal = plan::refusal(&draft.path, &draft.problems);
        if !is_interactive {
            return Err(refusal);
        }
        print_stderr(plain(&refusal.message));
    }
    if yes {
        return Ok(DraftReview::Accepted);
    }
    if !is_interactive {
        let message = format!(
            "the {kind} waits for you in {}",
            short_path(&draft.path, cwd)
        );
        let hint =
            format!("edit the file if you like, then run `orc resume {flow} --yes` to accept it");
        return Err(Error::needs_person(Code::Confirm, message).hint(hint));
    }
    ask_about_draft(draft, kind).map_err(|error| {
        error.hint(format!(
            "run `orc resume {flow}` to review the {kind} again"
        ))
    })
}

fn ask_about_draft(draft: &Draft, kind: &str) -> Result<DraftReview> {
    enum Answer {
        Accept,
        Edit,
        Cancel,
    }

    let mut options = Vec::new();
    if draft.problems.is_empty() {
        options.push(("Accept".into(), Answer::Accept));
    }
    options.push(("Edit in $EDITOR".into(), Answer::Edit));
    options.push(("Cancel".into(), Answer::Cancel));
    Ok(
        match prompts::select(&format!("Go on with this {kind}?"), options)? {
            Answer::Accept => DraftReview::Accepted,
            Answer::Edit => DraftReview::Edited(prompts::edit(&draft.text)?),
            Answer::Cancel => DraftReview::Declined,
        },
    )
}

#[derive(Serialize)]
struct WrittenPlan {
    #[serde(flatten)]
    checked: plan::Checked,
    path: String,
}

fn report_written_plan(ws: &Workspace, file: &Path, format: Format) -> Result<Exit> {
    let written = WrittenPlan {
        checked: plan::check(ws, file, &RepoChoice::All)?,
        path: file.to_string_lossy().into_owned(),
    };
    format.report(&written, |written| {
        let file = short_path(file, &ws.host().cwd);
        let mut next = format!("orc flow --plan {file}");
        if !ws.place.lone
            && let Some(plan) = &written.checked.plan
        {
            next += &format!(" --repos {}", join(plan.repos(), ","));
        }
        format!(
            "Wrote {file}. {}\nNext: {}",
            render::plan::checked(&written.checked),
            command(next)
        )
    });
    Ok(Exit::Done)
}
