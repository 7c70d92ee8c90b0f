//! Lists orc's flows in the registry at the root, and points to them from that of each member.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::STATE;
use orc_model::records::{Flow, Part};
use orc_model::registry::{ListedPull, PHASES};
use orc_store::LinkedPull;
use orc_sys::parallel;
use serde_json::{Map, Value, json};

use super::paths::{member_repos, plan_path, relative_root};
use super::registry_file;
use super::snapshot::FlowSnapshot;
use crate::workspace::{Place, Workspace};

pub(super) fn write(ws: &Workspace, snapshots: &[FlowSnapshot]) -> Result<()> {
    write_at_root(ws, snapshots)?;
    for repo in member_repos(ws) {
        write_in_member(&ws.place, repo, snapshots)?;
    }
    Ok(())
}

/// Writes the workspace's header, and a session for each of `snapshots`, into the registry at the
/// root. Other sessions stay as they are.
fn write_at_root(ws: &Workspace, snapshots: &[FlowSnapshot]) -> Result<()> {
    let header = json!({
        "context": scope_name(&ws.place),
        "workspaceName": ws.place.name(),
        "workspaceRoot": ws.root().to_string_lossy(),
        "repos": parallel::map(ws.repos(), describe_repo),
    });
    let lone_repo = if ws.place.lone {
        ws.repos().first()
    } else {
        None
    };
    registry_file::edit(ws.root(), lone_repo, |registry| {
        registry.set_header(header);
        for snapshot in snapshots {
            let flow = &snapshot.flow;
            registry.put(session_entry(ws, snapshot), &session_defaults(flow));
            registry.set_pulls(flow.id.as_str(), &linked_pulls(&ws.place, snapshot));
        }
    })
}

fn scope_name(place: &Place) -> &'static str {
    if place.lone { "repo" } else { "workspace" }
}

fn describe_repo(repo: &Repo) -> Value {
    json!({ "name": repo.name, "path": repo.root.to_string_lossy(), "remote": repo.public_url() })
}

/// Points from the registry of `repo` to each of these flows that has a part there, and removes the
/// entries of parts that are cleaned up. It also has git ignore the repo's `.orc`.
fn write_in_member(place: &Place, repo: &Repo, snapshots: &[FlowSnapshot]) -> Result<()> {
    let mut parts: Vec<(&Flow, &Part)> = Vec::new();
    for snapshot in snapshots {
        if let Some(part) = snapshot.flow.part(&repo.name) {
            parts.push((&snapshot.flow, part));
        }
    }
    if parts.is_empty() {
        return Ok(());
    }
    let only_removes = parts.iter().all(|(_, part)| part.cleaned);
    if only_removes && !registry_file::path(&repo.root).exists() {
        return Ok(());
    }
    repo.exclude(&format!("/{STATE}/"))?;
    registry_file::edit(&repo.root, Some(repo), |registry| {
        registry.set_header(json!({}));
        for (flow, part) in parts {
            if part.cleaned {
                registry.remove(flow.id.as_str());
            } else {
                registry.put(member_entry(place, repo, flow, part), &Value::Null);
            }
        }
    })
}

/// Returns the entry that leads from a member's registry to the workspace's.
fn member_entry(place: &Place, repo: &Repo, flow: &Flow, part: &Part) -> Value {
    json!({
        "session_id": flow.id,
        "scope": "workspace-member",
        "branch": part.branch,
        "branchSanitized": flow.folder,
        "workspaceRoot": relative_root(&place.root, &repo.root.join(STATE)),
        "workspaceName": place.name(),
        "status": flow.status,
    })
}

/// Returns the fields that a session gets only where nobody has written them yet.
fn session_defaults(flow: &Flow) -> Value {
    let mut states = Map::new();
    for part in &flow.parts {
        states.insert(part.repo.to_string(), json!({ "prUrl": null }));
    }
    json!({ "perRepoState": states, "linkedPRs": [] })
}

/// Returns the flow as a session in the registry, with the names of fields that the orc plugin
/// reads.
fn session_entry(ws: &Workspace, snapshot: &FlowSnapshot) -> Value {
    let flow = &snapshot.flow;
    let mut states = Map::new();
    for part in &flow.parts {
        states.insert(part.repo.to_string(), repo_state(&ws.place, snapshot, part));
    }
    let plan = plan_path(ws, flow);
    let plan = plan.strip_prefix(ws.root()).unwrap_or(&plan);
    json!({
        "session_id": flow.id,
        "command": snapshot.purpose,
        "scope": scope_name(&ws.place),
        "branch": flow.branch,
        "branchSanitized": flow.folder,
        "branchSuffix": flow.suffix,
        "contractHash": flow.contract_hash,
        "repos": flow.parts.iter().map(|part| &part.repo).collect::<Vec<_>>(),
        "planPath": snapshot.plan.is_some().then(|| plan.to_string_lossy()),
        "perRepoState": states,
        "current_phase": flow.phase as u8,
        "total_phases": PHASES.len(),
        "status": flow.status,
        "created_at": flow.created_at,
        "updated_at": flow.updated_at,
    })
}

/// Returns the entry of `perRepoState` for one part. It names a branch only if that differs from
/// the flow's.
fn repo_state(place: &Place, snapshot: &FlowSnapshot, part: &Part) -> Value {
    let first_pull = snapshot.pulls.iter().find(|pull| pull.repo == part.repo);
    let mut state = json!({
        "repoPath": if place.lone { "." } else { part.repo.as_str() },
        "worktree": part.worktree.to_string_lossy(),
        "currentSlice": snapshot.current_slice(part),
        "base": part.base,
        "prUrl": first_pull.map(|pull| &pull.url),
    });
    if part.branch != snapshot.flow.branch {
        state["branch"] = json!(part.branch);
    }
    state
}

/// Returns the flow's pull requests as the registry's `linkedPRs` lists them, each layer of a stack
/// with the one below it.
fn linked_pulls(place: &Place, snapshot: &FlowSnapshot) -> Vec<ListedPull> {
    let flow = &snapshot.flow;
    let mut listed = Vec::new();
    let mut previous: Option<&LinkedPull> = None;
    for pull in &snapshot.pulls {
        let stack_id = match pull.stack_position {
            None => None,
            Some(_) if place.lone => Some(flow.id.to_string()),
            Some(_) => Some(format!("{}-{}", flow.id, pull.repo)),
        };
        let below = previous.filter(|it| it.repo == pull.repo && it.stack_position.is_some());
        listed.push(ListedPull {
            repo: pull.repo.to_string(),
            url: pull.url.clone(),
            stack_id,
            stack_position: pull.stack_position,
            stacked_on: below.map(|below| below.url.clone()),
        });
        previous = Some(pull);
    }
    listed
}
