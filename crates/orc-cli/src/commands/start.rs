//! `orc start`.

use std::fmt::Write;
use std::path::PathBuf;

use orc_engine::Workspace;
use orc_engine::ops::start;
use orc_engine::ops::start::{Collision, Obstacle, OnCollision, Started, Survey};
use orc_model::error::{Code, Result};
use orc_model::names::Branch;
use orc_model::text::{count, plain};
use orc_sys::progress::Watch;

use super::task::listing;
use crate::args::Repos;
use crate::output::{BOLD, Out, paint, path, table, tell, word};
use crate::{Exit, advice, live, prompts};

const COMMITS_SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// The flow's branch, the same in each repo
    branch: Branch,
    /// A Markdown plan, whose slices become tasks
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    repos: Repos,
    #[command(flatten)]
    collisions: Collisions,
}

#[derive(clap::Args, Default)]
pub struct Collisions {
    /// What to do where the branch exists with work of its own
    #[arg(long, value_name = "CHOICE")]
    on_collision: Option<Recovery>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Recovery {
    /// Add a number to the name in every repo
    SuffixAll,
    /// Add the repo's name to the branch in the repos that collide
    SuffixConflicting,
    /// Build on the existing branch
    Adopt,
    /// Change nothing
    Abort,
}

pub fn run(ws: &Workspace, args: Args, yes: bool, out: Out) -> Result<Exit> {
    let repos = prompts::choosing_repos(ws, &args.repos.choice(), |choice| ws.choose(choice))?;
    let started = start(ws, args.branch, &args.collisions, yes, |branch, watch| {
        start::survey(ws, branch, args.plan.as_deref(), &repos, watch)
    })?;
    out.report(&started, |started| {
        let name = word(started.flow.branch.as_str());
        let next = if started.tasks.is_empty() {
            format!(
                "commit in the worktrees, or {}",
                advice::command(format!("orc task add TITLE --flow {name} --repo NAME"))
            )
        } else {
            advice::command(format!("orc run --flow {name}"))
        };
        format!("{}\nNext: {next}", render(ws, started))
    });
    Ok(Exit::Done)
}

/// Starts what `survey` finds, once any collision is settled.
pub fn start<'a>(
    ws: &Workspace,
    mut branch: Branch,
    collisions: &Collisions,
    yes: bool,
    survey: impl Fn(&Branch, Watch) -> Result<Survey<'a>>,
) -> Result<Started> {
    let mut choice = collisions.on_collision.map(|recovery| match recovery {
        Recovery::SuffixAll => OnCollision::SuffixAll,
        Recovery::SuffixConflicting => OnCollision::SuffixConflicting,
        Recovery::Adopt => OnCollision::Adopt,
        Recovery::Abort => OnCollision::Abort,
    });
    let mut renamed = false;
    let survey = loop {
        let survey = match live::watching(|watch| survey(&branch, watch)) {
            // A slip in the new name should not cost the answers given so far.
            Err(error) if renamed && matches!(error.code, Code::BadBranch | Code::FlowExists) => {
                tell(plain(&error.in_full()));
                branch = ask_name()?;
                continue;
            }
            survey => survey?,
        };
        let collisions = survey.collisions();
        if collisions.is_empty() {
            break survey;
        }
        let asks = choice.is_none() && prompts::can_ask();
        if choice.is_none() {
            let names = collisions
                .iter()
                .map(|collision| collision.repo.as_str())
                .collect::<Vec<_>>()
                .join(", ");
            tell(format!(
                "{}\n{}",
                paint(BOLD, "⛔ Gate — branch collision"),
                plain(&format!("`{branch}` is taken in: {names}"))
            ));
        }
        if asks {
            choice = ask(&branch, &collisions)?;
        }
        if choice == Some(OnCollision::Adopt) {
            show_commits(&collisions);
            if asks && !yes && !prompts::confirm("Make these commits part of the flow?")? {
                return Err(prompts::cancelled());
            }
        }
        if !asks || choice.is_some() {
            break survey;
        }
        (branch, renamed) = (ask_name()?, true);
    };
    live::watching(|watch| start::start(ws, &survey, choice, watch))
}

fn ask_name() -> Result<Branch> {
    prompts::text("New branch name").map(Branch::new)
}

/// `None` asks for another name.
fn ask(branch: &Branch, collisions: &[Collision]) -> Result<Option<OnCollision>> {
    collisions
        .iter()
        .for_each(|collision| tell(format!("  {}", plain(&collision.describe(branch)))));
    let mut options = Vec::new();
    if !collisions
        .iter()
        .any(|collision| collision.blocks_suffixes(branch))
    {
        options.push((
            format!("Suffix all repos (as in {branch}-2)"),
            Some(OnCollision::SuffixAll),
        ));
        let example = format!("{branch}-{}", collisions[0].repo);
        options.push((
            format!("Suffix only the conflicting repos (as in {example})"),
            Some(OnCollision::SuffixConflicting),
        ));
    }
    if collisions.iter().all(Collision::can_adopt) {
        options.push(("Adopt the existing branch".into(), Some(OnCollision::Adopt)));
    }
    options.extend([
        ("Pick a different name".into(), None),
        ("Abort".into(), Some(OnCollision::Abort)),
    ]);
    prompts::select("How should the flow go on?", options)
}

fn show_commits(collisions: &[Collision]) {
    for collision in collisions {
        if let Obstacle::Diverged(_, commits) = &collision.obstacle {
            tell(plain(&format!(
                "Adopting {} in {}:",
                count(commits.len(), "commit"),
                collision.repo
            )));
            commits
                .iter()
                .take(COMMITS_SHOWN)
                .for_each(|(commit, subject)| {
                    tell(format!("  {} {}", commit.short(), plain(subject)))
                });
            if commits.len() > COMMITS_SHOWN {
                tell(format!("  and {} more", commits.len() - COMMITS_SHOWN));
            }
        }
    }
}

pub fn render(ws: &Workspace, started: &Started) -> String {
    let rows = started.worktrees.iter().map(|tree| {
        [
            tree.repo.to_string(),
            tree.branch.to_string(),
            tree.base.to_string(),
            path(&tree.path, &ws.host().cwd),
        ]
    });
    let mut text = format!(
        "Started {}\n\n{}",
        paint(BOLD, &started.flow.branch),
        table(["repo", "branch", "base", "worktree"], rows)
    );
    if !started.tasks.is_empty() {
        let _ = write!(text, "\n{}", listing(&started.tasks));
    }
    text
}
