//! `orc start` creates a flow's branches, worktrees and tasks, and asks what to do if its branch exists.

use std::path::PathBuf;

use orc_engine::Workspace;
use orc_engine::ops::start::{self, Collision, Obstacle, OnCollision, Started, Survey};
use orc_model::error::{Code, Result};
use orc_model::names::Branch;
use orc_model::text::{count, plain};
use orc_sys::progress::Watch;

use crate::args::{Collisions, Repos};
use crate::exit::Exit;
use crate::output::{BOLD, Format, command, join, paint, print_stderr, shell_quote};
use crate::{live, prompts, render};

const COMMITS_SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// Name of the flow's branch, which is the same in each repo
    branch: Branch,
    /// Markdown plan whose slices become tasks
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    repos: Repos,
    #[command(flatten)]
    collisions: Collisions,
}

enum CollisionAnswer {
    /// Passes this choice to the engine, which refuses to start a colliding flow without one.
    Proceed(Option<OnCollision>),
    Rename,
}

pub fn run(ws: &Workspace, args: Args, yes: bool, format: Format) -> Result<Exit> {
    let repos = prompts::choose_repos(ws, &args.repos.choice())?;
    let started = start(ws, args.branch, &args.collisions, yes, |branch, watch| {
        start::survey(ws, branch, args.plan.as_deref(), &repos, watch)
    })?;
    format.report(&started, |started| {
        let summary = render::flow::started(started, &ws.host().cwd);
        format!("{summary}\nNext: {}", next_step(started))
    });
    Ok(Exit::Done)
}

fn next_step(started: &Started) -> String {
    let name = shell_quote(started.flow.branch.as_str());
    if started.tasks.is_empty() {
        let add_task = command(format!("orc task add TITLE --flow {name} --repo NAME"));
        format!("commit in the worktrees, or run {add_task}")
    } else {
        command(format!("orc run --flow {name}"))
    }
}

/// Starts the flow that `survey` describes, once any branch collision is resolved.
pub fn start<'a>(
    ws: &Workspace,
    mut branch: Branch,
    flags: &Collisions,
    yes: bool,
    survey: impl Fn(&Branch, Watch) -> Result<Survey<'a>>,
) -> Result<Started> {
    let mut was_renamed = false;
    loop {
        match live::with_progress(|watch| survey(&branch, watch)) {
            Ok(survey) => {
                let answer =
                    resolve_collisions(&branch, &survey.collisions(), flags.choice(), yes)?;
                if let CollisionAnswer::Proceed(choice) = answer {
                    return live::with_progress(|watch| start::start(ws, &survey, choice, watch));
                }
            }
            // A typo in the new name should not cost the user the answers given so far.
            Err(error)
                if was_renamed && matches!(error.code, Code::BadBranch | Code::FlowExists) =>
            {
                print_stderr(plain(&error.in_full()))
            }
            Err(error) => return Err(error),
        }
        branch = Branch::new(prompts::text("New branch name")?);
        was_renamed = true;
    }
}

/// Returns what to do about `collisions`: what the flag says, or else what the user answers.
fn resolve_collisions(
    branch: &Branch,
    collisions: &[Collision],
    flag: Option<OnCollision>,
    yes: bool,
) -> Result<CollisionAnswer> {
    if collisions.is_empty() {
        return Ok(CollisionAnswer::Proceed(flag));
    }
    if flag.is_some() {
        if flag == Some(OnCollision::Adopt) {
            print_adopted_commits(collisions);
        }
        return Ok(CollisionAnswer::Proceed(flag));
    }

    let repos = join(collisions.iter().map(|collision| &collision.repo), ", ");
    print_stderr(paint(BOLD, "⛔ Gate — branch collision"));
    print_stderr(plain(&format!("branch `{branch}` is taken in: {repos}")));
    if !prompts::can_ask() {
        return Ok(CollisionAnswer::Proceed(None));
    }
    let answer = ask_about_collisions(branch, collisions)?;
    if let CollisionAnswer::Proceed(Some(OnCollision::Adopt)) = answer {
        print_adopted_commits(collisions);
        if !yes {
            prompts::confirm_or_cancel("Make these commits part of the flow?")?;
        }
    }
    Ok(answer)
}

fn ask_about_collisions(branch: &Branch, collisions: &[Collision]) -> Result<CollisionAnswer> {
    for collision in collisions {
        print_stderr(format!("  {}", plain(&collision.describe(branch))));
    }
    let proceed = |choice| CollisionAnswer::Proceed(Some(choice));
    let mut options = Vec::new();
    if !collisions
        .iter()
        .any(|collision| collision.blocks_suffixes(branch))
    {
        let repo = &collisions[0].repo;
        options.push((
            format!("Suffix all repos (as in {branch}-2)"),
            proceed(OnCollision::SuffixAll),
        ));
        options.push((
            format!("Suffix only the conflicting repos (as in {branch}-{repo})"),
            proceed(OnCollision::SuffixConflicting),
        ));
    }
    if collisions.iter().all(Collision::can_adopt) {
        options.push((
            "Adopt the existing branch".into(),
            proceed(OnCollision::Adopt),
        ));
    }
    options.push(("Pick a different name".into(), CollisionAnswer::Rename));
    options.push(("Abort".into(), proceed(OnCollision::Abort)));
    prompts::select("How should the flow go on?", options)
}

fn print_adopted_commits(collisions: &[Collision]) {
    for collision in collisions {
        let Obstacle::Diverged(_, commits) = &collision.obstacle else {
            continue;
        };
        let amount = count(commits.len(), "commit");
        print_stderr(plain(&format!("Adopting {amount} in {}:", collision.repo)));
        for (commit, subject) in commits.iter().take(COMMITS_SHOWN) {
            print_stderr(format!("  {} {}", commit.short(), plain(subject)));
        }
        if commits.len() > COMMITS_SHOWN {
            print_stderr(format!("  and {} more", commits.len() - COMMITS_SHOWN));
        }
    }
}
