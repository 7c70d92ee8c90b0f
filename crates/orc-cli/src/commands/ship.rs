//! `orc ship` and `orc stack-pr`.

use orc_engine::Workspace;
use orc_engine::ops::replay::Choice;
use orc_engine::ops::ship::{LinkedPull, Planned, Report, Request, Stacking};
use orc_engine::ops::{land, replay, ship};
use orc_model::config::Style;
use orc_model::error::{Code, Error, Result};
use orc_model::readiness::{CheckState, PullState, Reviews};
use orc_model::text::plain;

use crate::args::Repos;
use crate::output::{Out, table, tell, word};
use crate::{Exit, advice, live, prompts};

#[derive(clap::Args, Default)]
pub struct Common {
    /// A branch or id; not needed in the flow's worktree, or when only one is in progress
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    /// Open them as drafts
    #[arg(long)]
    draft: bool,
    /// How the Linked PRs block is written: verbose or caveman
    #[arg(long, value_parser = |text: &str| text.parse::<Style>().map_err(|_| "use verbose or caveman"))]
    style: Option<Style>,
    /// The size budget, in added and deleted lines per repo
    #[arg(long, value_name = "N")]
    max_loc: Option<u32>,
    /// Why a pull request may be over the budget; it goes into the body
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Open a new pull request in the place of one that someone has closed
    #[arg(long)]
    reopen: bool,
    /// Where someone has retargeted a pull request, make that branch the flow's base
    #[arg(long)]
    follow_base: bool,
    /// Let the push publish commits of your local base that orc did not land; --yes does not
    #[arg(long)]
    with_local_commits: bool,
}

impl Common {
    pub fn of(flow: &str) -> Self {
        Self {
            flow: Some(flow.into()),
            ..Self::default()
        }
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
    /// Split what is over the budget into a stack, by slice
    #[arg(long)]
    stack: bool,
}

pub fn run(ws: &Workspace, args: Args, yes: bool, out: Out) -> Result<Exit> {
    open(
        ws,
        args.common,
        if args.stack {
            Stacking::OverBudget
        } else {
            Stacking::AsItIs
        },
        yes,
        out,
    )
}

pub fn open(ws: &Workspace, args: Common, stacking: Stacking, yes: bool, out: Out) -> Result<Exit> {
    let Common {
        flow,
        repos,
        draft,
        style,
        max_loc,
        reason,
        reopen,
        follow_base,
        with_local_commits,
    } = args;
    let mut flow = ws.flow(flow.as_deref())?;
    let mut request = Request {
        repos: repos.choice(),
        draft,
        style,
        max_loc,
        stacking,
        reason,
        reopen,
        with_local_commits,
    };
    if follow_base {
        flow = live::watching(|watch| ship::follow_new_bases(ws, &flow, &request.repos, watch))?;
    }
    match land::refuse_to_ship_incomplete(ws, &flow) {
        Err(incomplete) if incomplete.code == Code::Incomplete && (yes || prompts::can_ask()) => {
            tell(plain(&incomplete.message));
            prompts::go_ahead("Ship the rest?", yes)?;
        }
        other => other?,
    }
    let mut has_replayed = false;
    let shipment = loop {
        match live::watching(|watch| ship::prepare(ws, &flow, &request, watch)) {
            Err(over) if over.code == Code::OverBudget && prompts::can_ask() => {
                tell(plain(&over.message));
                let stack = (request.stacking == Stacking::AsItIs)
                    .then(|| ("Stack it by slice".to_owned(), Some(true)));
                let options = stack.into_iter().chain([
                    ("Give a reason".into(), Some(false)),
                    ("Abort".into(), None),
                ]);
                match prompts::select("How should it go out?", options.collect())?
                    .ok_or_else(prompts::cancelled)?
                {
                    true => request.stacking = Stacking::OverBudget,
                    false => request.reason = Some(prompts::text("Why is it this large?")?),
                }
            }
            Err(doubt) if doubt.code == Code::PullClosed && prompts::can_ask() => {
                ask_about(doubt, "Open a new one?")?;
                request.reopen = true;
            }
            Err(doubt) if doubt.code == Code::LocalCommits && prompts::can_ask() => {
                ask_about(doubt, "Publish those commits too?")?;
                request.with_local_commits = true;
            }
            Err(doubt) if doubt.code == Code::Withdrawn && prompts::can_ask() && !has_replayed => {
                ask_about(doubt, "Replay the work without those commits, and go on?")?;
                let name = Some(flow.id.as_str());
                let replayed =
                    live::watching(|watch| replay::replay(ws, name, Choice::LeaveOut, watch))?;
                tell(super::replay::render(&replayed));
                has_replayed = true;
            }
            other => break other?,
        }
    };
    let planned = shipment.planned();
    if !planned.is_empty() {
        tell(preview(&planned));
        prompts::go_ahead("Push, and open or update these pull requests?", yes)?;
    }
    out.report(
        &live::watching(|watch| shipment.ship(watch))?,
        |Report { flow, pulls }| {
            if pulls.is_empty() {
                return plain(&format!(
                    "`{}` has nothing that the remotes' bases lack.",
                    flow.branch
                ));
            }
            let orc =
                |verb: &str| advice::command(format!("orc {verb} {}", word(flow.branch.as_str())));
            format!(
                "{}\nNext: {} works on reviews and red CI; {} merges in order.",
                listing(pulls, ""),
                orc("address"),
                orc("land")
            )
        },
    );
    Ok(Exit::Done)
}

/// Shows `doubt`, and returns only if the user agrees. Otherwise `doubt` is the error, as its hint has the other ways on.
fn ask_about(doubt: Error, question: &str) -> Result<()> {
    tell(plain(&doubt.message));
    if prompts::confirm(question)? {
        Ok(())
    } else {
        Err(doubt)
    }
}

pub fn preview(planned: &[Planned]) -> String {
    let row = |planned: &Planned| {
        let action = match planned.number {
            Some(number) if planned.pushes => format!("push to #{number}"),
            Some(number) => format!("keep #{number}"),
            None => "open".into(),
        };
        let (branches, commits) = (
            format!("{} → {}", planned.branch, planned.base),
            planned.commits.to_string(),
        );
        [
            planned.repo.to_string(),
            action,
            branches,
            commits,
            planned.size.to_string(),
            planned.title.clone(),
        ]
    };
    table(
        ["repo", "action", "branch", "commits", "lines", "title"],
        planned.iter().map(row),
    )
}

/// A line for each pull request, in merge order, with its checks and reviews.
pub fn listing(pulls: &[LinkedPull], indent: &str) -> String {
    let line = |pull: &LinkedPull| {
        let mut facts = vec![if pull.draft && pull.state == PullState::Open {
            "draft".into()
        } else {
            pull.state.to_string()
        }];
        for state in [CheckState::Failed, CheckState::Pending, CheckState::Passed]
            .into_iter()
            .filter(|_| pull.state == PullState::Open)
        {
            let names: Vec<_> = pull
                .readiness
                .checks
                .iter()
                .filter(|check| check.state == state)
                .map(|check| check.name.as_str())
                .collect();
            let which = if state == CheckState::Passed || names.len() > 3 {
                names.len().to_string()
            } else {
                names.join(", ")
            };
            facts.extend((!names.is_empty()).then(|| format!("checks {state}: {which}")));
        }
        let reviews = pull.readiness.reviews;
        facts.extend(
            (reviews != Reviews::NotRequired)
                .then(|| format!("review {}", reviews.to_string().replace('_', " "))),
        );
        plain(&format!(
            "{indent}{}  {}  {}\n",
            pull.label(),
            pull.url,
            facts.join("; ")
        ))
    };
    pulls.iter().map(line).collect()
}
