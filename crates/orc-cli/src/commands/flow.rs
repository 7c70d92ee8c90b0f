//! `orc flow`, and the questions and the report that it shares with `debug`, `fan-out`, `plan` and `resume`.

use std::fmt::Write;
use std::path::PathBuf;

use orc_engine::Workspace;
use orc_engine::ops::flow::{Draft, FlowDriver, Next, Purpose, Report, Request, Until};
use orc_engine::ops::qa::Verdict;
use orc_engine::ops::ship::Stacking;
use orc_engine::ops::{plan, resume};
use orc_model::error::{Code, Error, Result};
use orc_model::names::Branch;
use orc_model::records::{FlowStatus, Phase};
use orc_model::suggest::quoted;
use orc_model::task::Reason;
use orc_model::text::plain;

use super::run::Workers;
use super::start::Collisions;
use crate::advice::command;
use crate::args::Repos;
use crate::output::{BOLD, Out, indent, paint, path, tell, word};
use crate::{Exit, live, prompts};

#[derive(clap::Args)]
pub struct Args {
    /// What you want, in a sentence or a page
    #[arg(required_unless_present = "plan")]
    goal: Option<String>,
    /// Follow this plan, and run no planner
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Have the design written up, and accept that, before the plan is made
    #[arg(long, conflicts_with = "plan")]
    rfc: bool,
    /// The flow's branch; by default made from the goal
    #[arg(long)]
    branch: Option<Branch>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    repos: Repos,
    #[command(flatten)]
    ending: Ending,
    #[command(flatten)]
    collisions: Collisions,
    #[command(flatten)]
    workers: Workers,
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Ending {
    /// Land it and clean up; by pull requests where the base takes only those
    #[arg(long)]
    land: bool,
    /// Open linked pull requests, and leave them open
    #[arg(long)]
    ship: bool,
}

impl Ending {
    pub fn until(&self) -> Option<Until> {
        self.land
            .then_some(Until::Landed)
            .or(self.ship.then_some(Until::Shipped))
    }
}

pub fn run(ws: &Workspace, args: Args, yes: bool, out: Out) -> Result<Exit> {
    let Args {
        goal,
        plan,
        rfc,
        branch,
        common,
    } = args;
    let request = Request {
        plan_file: plan,
        rfc,
        branch,
        ..Request::new(Purpose::Flow, goal.unwrap_or_default())
    };
    begin(ws, request, common, yes, out)
}

pub fn begin(
    ws: &Workspace,
    request: Request,
    common: Common,
    yes: bool,
    out: Out,
) -> Result<Exit> {
    let repos = prompts::choosing_repos(ws, &common.repos.choice(), |choice| ws.choose(choice))?;
    let drive = FlowDriver::begin(
        ws,
        Request {
            repos,
            until: common.ending.until(),
            ..request
        },
    )?;
    let request = resume::Request {
        options: common.workers.options(),
        ..resume::Request::default()
    };
    follow(ws, drive, &request, &common.collisions, yes, out)
}

/// Asks what the drive wants to know, until it rests.
pub fn follow(
    ws: &Workspace,
    mut drive: FlowDriver,
    request: &resume::Request,
    collisions: &Collisions,
    yes: bool,
    out: Out,
) -> Result<Exit> {
    loop {
        let next = live::watching(|watch| drive.next(request, watch));
        let name = drive.name()?;
        match next {
            Ok(Next::Accept(draft)) => match review(ws, &draft, &name, yes) {
                Ok(Some(edited)) => drive.revise(&draft, &edited)?,
                Ok(None) => drive.accept(&draft)?,
                Err(error) if error.code == Code::Declined => {
                    drive.cancel()?;
                    return Err(prompts::cancelled()
                        .hint(format!("the draft stays in {}", draft.path.display())));
                }
                Err(error) => return Err(error),
            },
            Ok(Next::Start) => {
                let survey =
                    |branch: &Branch, watch: orc_sys::progress::Watch| drive.survey(branch, watch);
                let started =
                    super::start::start(ws, drive.branch().clone(), collisions, yes, survey)?;
                tell(super::start::render(ws, &started));
            }
            Ok(Next::Planned(file)) => return super::plan::written(ws, &file, out),
            Ok(Next::Rest(report)) => {
                out.report(&report, |report| render(ws, report));
                let waits = !report.resumed.run.waiting.is_empty()
                    || report.resumed.run.interrupted
                    || report.is_stuck;
                return Ok(if waits { Exit::NeedsPerson } else { Exit::Done });
            }
            Err(over) if over.code == Code::OverBudget && prompts::can_ask() => {
                let common = super::ship::Common::of(&name);
                super::ship::open(ws, common, Stacking::AsItIs, true, Out { json: false })?;
            }
            Err(over) if over.code == Code::OverBudget => {
                let name = word(&name);
                return Err(over.hint(format!(
                    "`orc ship {name}` with --stack or --reason TEXT, then `orc resume {name}`"
                )));
            }
            Err(error) => return Err(error),
        }
    }
}

/// `None` accepts the draft; a text replaces it.
fn review(ws: &Workspace, draft: &Draft, name: &str, yes: bool) -> Result<Option<String>> {
    let (what, file) = (
        if draft.phase == Phase::Rfc {
            "RFC"
        } else {
            "plan"
        },
        path(&draft.path, &ws.host().cwd),
    );
    let refusal = (!draft.problems.is_empty()).then(|| plan::refusal(&draft.path, &draft.problems));
    let asks = !yes && prompts::can_ask();
    match &refusal {
        Some(refusal) if !asks => return Err(refusal.clone()),
        Some(refusal) => tell(plain(&refusal.message)),
        None => tell(format!(
            "\n{}\n{}",
            paint(BOLD, format!("The {what}")),
            indent("  │ ", draft.text.trim())
        )),
    }
    if yes {
        return Ok(None);
    } else if !asks {
        return Err(Error::needs_person(
            Code::Confirm,
            format!("the {what} waits for you in {file}"),
        )
        .hint(format!(
            "edit it there if you like; `orc resume {} --yes` accepts it",
            word(name)
        )));
    }
    let accept = refusal
        .is_none()
        .then(|| ("Accept".to_owned(), Some(false)));
    let options = accept.into_iter().chain([
        ("Edit in $EDITOR".into(), Some(true)),
        ("Cancel".into(), None),
    ]);
    let later = |error: Error| error.hint(format!("`orc resume {}` asks again", word(name)));
    match prompts::select(&format!("Go on with this {what}?"), options.collect()).map_err(later)? {
        Some(true) => prompts::edit(&draft.text).map(Some).map_err(later),
        Some(false) => Ok(None),
        None => Err(Error::needs_person(Code::Declined, "")),
    }
}

fn render(ws: &Workspace, report: &Report) -> String {
    let (resumed, flow) = (&report.resumed, &report.resumed.flow);
    let mut text = String::new();
    text.extend(report.diagnosis.iter().map(|found| {
        format!(
            "{}\n{}",
            paint(BOLD, "Diagnosis"),
            indent("  │ ", found.trim())
        )
    }));
    text += &super::resume::edits(resumed);
    text += &super::run::outcome(ws, &resumed.run);
    if !report.unchanged.is_empty() {
        let _ = writeln!(
            text,
            "\nNothing to change in {}.",
            plain(&quoted(&report.unchanged))
        );
    }
    if !report.left_out.is_empty() {
        let _ = writeln!(text, "\nLeft out: {}.", plain(&quoted(&report.left_out)));
    }
    text.extend(
        report
            .qa
            .iter()
            .map(|qa| format!("\n{}", super::qa::render(ws, qa))),
    );
    if !report.pulls.is_empty() {
        let _ = write!(
            text,
            "\n{}\n{}",
            paint(BOLD, "Pull requests"),
            super::ship::listing(&report.pulls, "  ")
        );
    }
    text.extend(
        report
            .left_to_you
            .iter()
            .map(|left| plain(&format!("\nLeft to you: {left}\n"))),
    );
    if !resumed.landed.is_empty() {
        let _ = write!(text, "\n{}", super::land::render(flow, &resumed.landed));
    }
    let orc = |verb: &str| command(format!("orc {verb} {}", word(flow.branch.as_str())));
    let failed: Vec<_> = resumed
        .run
        .waiting
        .iter()
        .filter(|task| {
            task.state
                .reason()
                .is_some_and(|why| why != Reason::Decision)
        })
        .collect();
    let next = match flow.status {
        _ if report.cleaned_up => "Its branches and worktrees are cleaned up.".into(),
        FlowStatus::Completed => format!("Next: {}", orc("cleanup")),
        _ if report.command == Purpose::FanOut && !failed.is_empty() => {
            let ids: Vec<_> = failed.iter().map(|task| word(task.id.as_str())).collect();
            let close = command(format!("orc task close {}", ids.join(" ")));
            format!(
                "Nothing lands yet. Mend these, or leave them out with {close}; then {}",
                orc("resume")
            )
        }
        _ if flow.phase < Phase::Ship || !resumed.run.waiting.is_empty() => {
            format!("Next: {}", orc("resume"))
        }
        _ if !report.pulls.is_empty() => {
            format!(
                "Next: {} works on reviews and red CI; {} also merges in order.",
                orc("resume --ship"),
                orc("resume --land")
            )
        }
        _ if report.command == Purpose::FanOut
            && report.unchanged.len() + report.left_out.len() == flow.parts.len() =>
        {
            format!("There is nothing to land. Next: {}", orc("cleanup"))
        }
        // The run's outcome has said what is missing, and what to do about it.
        _ if !resumed.run.incomplete.is_empty() => String::new(),
        _ => {
            let unchecked = report
                .qa
                .as_ref()
                .is_some_and(|qa| qa.verdict == Verdict::Unchecked);
            let state = if unchecked { "is ready" } else { "is verified" };
            format!(
                "{} {state}. Next, one of:\n  {}\n  {}",
                paint(BOLD, &flow.branch),
                orc("land"),
                orc("ship")
            )
        }
    };
    format!("{}\n\n{next}", text.trim_matches('\n'))
        .trim_matches('\n')
        .into()
}
