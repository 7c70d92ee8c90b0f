//! Renders what a landing moved, and what keeps a flow from landing.

use orc_engine::Workspace;
use orc_engine::ops::land::Landed;
use orc_engine::ops::missing::Missing;
use orc_engine::ops::replay::Replayed;
use orc_model::names::Oid;
use orc_model::records::{Flow, FlowStatus};
use orc_model::text::plain;

use crate::output::{BOLD, WARNING, command, or_dash, orc_command, paint, shell_quote, table};

/// How many of a branch's withdrawn commits are listed.
const COMMITS_SHOWN: usize = 10;

/// Returns a table of the branches that a landing or a revert moved.
pub fn landed(flow: &Flow, repos: &[Landed]) -> String {
    let name = paint(BOLD, &flow.branch);
    let is_revert = flow.status != FlowStatus::Completed;
    if repos.is_empty() && is_revert {
        return format!("Flow {name} has no commits on its base branches to revert.\n");
    }
    if repos.is_empty() {
        return format!(
            "Flow {name} has nothing to land: its base branches have all of its work.\n"
        );
    }
    let rows = repos.iter().map(|landed| {
        let pushed = if landed.pushed { "yes" } else { "no" };
        [
            landed.repo.to_string(),
            landed.branch.to_string(),
            or_dash(landed.from.as_ref().map(Oid::short)),
            landed.to.short().into(),
            pushed.into(),
        ]
    });
    let verb = if is_revert { "Reverted" } else { "Landed" };
    format!(
        "{verb} {name}, in this order:\n\n{}",
        table(["repo", "branch", "from", "to", "pushed"], rows)
    )
}

/// Lists, for each branch, the withdrawn commits that were left out or kept.
pub fn replayed(branches: &[Replayed]) -> String {
    branches.iter().map(replayed_branch).collect()
}

fn replayed_branch(replayed: &Replayed) -> String {
    let Replayed {
        repo,
        branch,
        withdrawn,
        ..
    } = replayed;
    let mut text = plain(&match replayed.saved {
        Some(_) => format!(
            "Replayed `{branch}` of `{repo}` as {}, without these commits, which the remote \
             dropped or rewrote:\n",
            replayed.to.short()
        ),
        None => format!("Kept on `{branch}` of `{repo}`:\n"),
    });
    for commit in withdrawn.iter().take(COMMITS_SHOWN) {
        text += &format!("  {} {}\n", commit.commit.short(), plain(&commit.subject));
    }
    if withdrawn.len() > COMMITS_SHOWN {
        text += &format!("  and {} more\n", withdrawn.len() - COMMITS_SHOWN);
    }
    if let Some(saved) = &replayed.saved {
        let restore = orc_command("restore", saved);
        text += &format!(
            "Run {restore} to get the old branch back, or add --drop to delete it for good.\n\n"
        );
    }
    text
}

/// Returns the command that lands `flow`, which is `orc ship` if it must go through pull requests.
pub fn land_command(ws: &Workspace, flow: &Flow) -> String {
    orc_command(ws.next_landing_command(flow), &flow.branch)
}

/// Returns an indented line for each piece of work that a flow lacks.
pub fn missing_work(missing: &[Missing]) -> String {
    let label = paint(WARNING, "missing:");
    missing
        .iter()
        .map(|missing| format!("  {label} {}\n", plain(&missing.message)))
        .collect()
}

/// Returns what to do about a flow that has no task left, but lacks some of its work.
pub fn next_step_when_incomplete(ws: &Workspace, flow: &Flow, missing: &[Missing]) -> String {
    let land_anyway = format!(
        "to go on without what is missing, run {}",
        land_command(ws, flow)
    );
    let tasks: Vec<_> = missing
        .iter()
        .filter_map(|missing| missing.task.as_ref())
        .map(|id| shell_quote(id.as_str()))
        .collect();
    if tasks.is_empty() {
        return land_anyway;
    }
    let retry = command(format!("orc task retry {}", tasks.join(" ")));
    format!("{retry} completes the flow; {land_anyway}")
}
