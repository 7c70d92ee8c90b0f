//! `orc cleanup` removes the branches and worktrees of flows.

use std::path::Path;

use orc_engine::Workspace;
use orc_engine::ops::cleanup::{self, Item, Report, Request};
use orc_engine::ops::evict::evict;
use orc_engine::ops::flow::drop_draft;
use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::text::{count, plain};

use crate::args::Repos;
use crate::exit::Exit;
use crate::output::{Format, orc_command, short_path};
use crate::{live, prompts};

#[derive(clap::Args)]
pub struct Args {
    /// The flow's branch or id; by default every flow that has landed
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    /// Clean up the repos where the flow has landed, even if it has not landed in others
    #[arg(long)]
    per_repo: bool,
    /// Show what would be removed, without removing it
    #[arg(long)]
    dry_run: bool,
    /// Abandon the flow, after saving any work that has not landed
    #[arg(long)]
    force: bool,
    /// Also delete the idle pooled trees, with their build caches
    #[arg(long)]
    pool: bool,
    /// Move aside the orc plugin's single-repo files for this branch, which block a workspace flow
    #[arg(long, requires = "flow", conflicts_with_all = ["per_repo", "force", "pool"])]
    evict: bool,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    if let Some(name) = &args.flow {
        if args.evict {
            return evict_plugin_files(ws, &Branch::new(name), args, format);
        }
        let request = Request {
            force: args.force,
            dry_run: args.dry_run,
            ..Request::default()
        };
        let was_draft = drop_draft(ws, name, &request)?;
        if was_draft {
            let report = Report {
                dry_run: args.dry_run,
                ..Report::default()
            };
            format.report(&report, |report| describe_dropped_draft(report, name));
            return Ok(Exit::Done);
        }
    }
    let report = prompts::with_repo_choice(ws, &args.repos.choice(), |repos| {
        let request = Request {
            flow: args.flow.clone(),
            repos: repos.clone(),
            per_repo: args.per_repo,
            dry_run: args.dry_run,
            force: args.force,
            pool: args.pool,
        };
        live::with_progress(|watch| cleanup::cleanup(ws, &request, watch))
    })?;
    format.report(&report, |report| describe(report, &ws.host().cwd));
    Ok(Exit::Done)
}

fn evict_plugin_files(
    ws: &Workspace,
    branch: &Branch,
    args: &Args,
    format: Format,
) -> Result<Exit> {
    let repos = prompts::choose_repos(ws, &args.repos.choice())?;
    let evictions = evict(ws, branch, &repos, args.dry_run)?;
    let verb = if args.dry_run {
        "would move aside"
    } else {
        "moved to"
    };
    format.report(&evictions, |evictions| {
        let mut text = String::new();
        for evicted in evictions {
            let path = short_path(&evicted.path, &ws.host().cwd);
            text += &plain(&format!("{}: {verb} {path}\n", evicted.repo));
        }
        text
    });
    Ok(Exit::Done)
}

fn describe_dropped_draft(report: &Report, name: &str) -> String {
    let verb = if report.dry_run {
        "With --force, would abandon"
    } else {
        "Abandoned"
    };
    plain(&format!("{verb} flow `{name}`. It had no branches yet."))
}

/// The words that tell a dry run from a real one.
struct Verbs {
    removed: &'static str,
    kept: &'static str,
    moved: &'static str,
}

fn describe(report: &Report, cwd: &Path) -> String {
    let verbs = if report.dry_run {
        Verbs {
            removed: "Would remove",
            kept: "Would keep",
            moved: "would move to",
        }
    } else {
        Verbs {
            removed: "Removed",
            kept: "Kept",
            moved: "are in",
        }
    };
    let mut text = String::new();
    for item in &report.removed {
        text += &format!("{} {}", verbs.removed, describe_item(item, &verbs, cwd));
    }
    for item in &report.kept {
        text += &format!("{} {}", verbs.kept, describe_item(item, &verbs, cwd));
    }
    if report.slots_removed > 0 {
        text += &format!(
            "{} {}\n",
            verbs.removed,
            count(report.slots_removed, "pooled tree")
        );
    }
    if text.is_empty() {
        return "No flow is left to clean up.".into();
    }
    text
}

fn describe_item(item: &Item, verbs: &Verbs, cwd: &Path) -> String {
    let worktree = short_path(&item.worktree, cwd);
    let mut text = plain(&format!(
        "branch `{}` of repo `{}` and its worktree {worktree}\n",
        item.branch, item.repo
    ));
    if let Some(folder) = &item.ignored_files {
        text += &format!(
            "  its ignored files {} {}\n",
            verbs.moved,
            short_path(folder, cwd)
        );
    }
    for work in &item.unlanded {
        text += &plain(&format!("  not landed: {work}\n"));
    }
    if let Some(id) = &item.saved {
        text += &format!("  → {} brings it back\n", orc_command("restore", id));
    }
    text
}
