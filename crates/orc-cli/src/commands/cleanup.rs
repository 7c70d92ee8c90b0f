//! `orc cleanup`.

use std::fmt::Write;

use orc_engine::Workspace;
use orc_engine::ops::cleanup;
use orc_engine::ops::cleanup::{Report, Request};
use orc_engine::ops::evict::{Evicted, evict};
use orc_engine::ops::flow::drop_draft;
use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::text::{count, plain};

use crate::args::Repos;
use crate::output::{Out, path};
use crate::{Exit, advice, live, prompts};

#[derive(clap::Args)]
pub struct Args {
    /// A branch or id; by default every flow that has landed
    flow: Option<String>,
    #[command(flatten)]
    repos: Repos,
    /// Clean up the repos that have landed, though others have not
    #[arg(long)]
    per_repo: bool,
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Save what has not landed, and give the flow up
    #[arg(long)]
    force: bool,
    /// Also delete the idle pooled trees, with their build caches
    #[arg(long)]
    pool: bool,
    /// Move aside the orc plugin's single-repo files for this branch, which keep a workspace flow from starting
    #[arg(long, requires = "flow", conflicts_with_all = ["per_repo", "force", "pool"])]
    evict: bool,
}

pub fn run(ws: &Workspace, args: &Args, out: Out) -> Result<Exit> {
    let Args {
        per_repo,
        dry_run,
        force,
        pool,
        ..
    } = *args;
    if let Some(branch) = args.flow.as_ref().filter(|_| args.evict) {
        let repos = prompts::choosing_repos(ws, &args.repos.choice(), |choice| ws.choose(choice))?;
        let verb = if dry_run {
            "would move aside"
        } else {
            "moved to"
        };
        let line = |evicted: &Evicted| {
            plain(&format!(
                "{}: {verb} {}\n",
                evicted.repo,
                path(&evicted.path, &ws.host().cwd)
            ))
        };
        out.report(&evict(ws, &Branch::new(branch), &repos, dry_run)?, |all| {
            all.iter().map(line).collect()
        });
        return Ok(Exit::Done);
    }
    if let Some(name) = &args.flow
        && drop_draft(ws, name, force, dry_run)?
    {
        let verb = if dry_run {
            "With --force, would give"
        } else {
            "Gave"
        };
        out.report(
            &Report {
                dry_run,
                ..Report::default()
            },
            |_| plain(&format!("{verb} `{name}` up. It had no branches yet.")),
        );
        return Ok(Exit::Done);
    }
    let report = prompts::choosing_repos(ws, &args.repos.choice(), |repos| {
        let request = Request {
            flow: args.flow.clone(),
            repos: repos.clone(),
            per_repo,
            dry_run,
            force,
            pool,
        };
        live::watching(|watch| cleanup::cleanup(ws, &request, watch))
    })?;
    out.report(&report, |report| render(ws, report));
    Ok(Exit::Done)
}

fn render(ws: &Workspace, report: &Report) -> String {
    let (removed, kept, moved) = if report.dry_run {
        ("Would remove", "Would keep", "would move to")
    } else {
        ("Removed", "Kept", "are in")
    };
    let mut text = String::new();
    for (verb, items) in [(removed, &report.removed), (kept, &report.kept)] {
        for item in items {
            let place = path(&item.worktree, &ws.host().cwd);
            text += &plain(&format!(
                "{verb} `{}` of {} and its worktree {place}\n",
                item.branch, item.repo
            ));
            text.extend(
                item.ignored_files.iter().map(|to| {
                    format!("  its ignored files {moved} {}\n", path(to, &ws.host().cwd))
                }),
            );
            text.extend(
                item.unlanded
                    .iter()
                    .map(|what| plain(&format!("  not landed: {what}\n"))),
            );
            text.extend(item.saved.iter().map(|id| {
                format!(
                    "  → {} brings it back\n",
                    advice::command(format!("orc restore {id}"))
                )
            }));
        }
    }
    if report.slots_removed > 0 {
        let _ = writeln!(
            text,
            "{removed} {}",
            count(report.slots_removed, "pooled tree")
        );
    }
    if text.is_empty() {
        "No flow is left to clean up.".into()
    } else {
        text
    }
}
