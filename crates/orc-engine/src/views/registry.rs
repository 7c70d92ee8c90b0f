//! `orc.json`, at the root and in each member.

use std::path::{Path, PathBuf};

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::{RepoName, STATE};
use orc_model::records::Flow;
use orc_model::registry::{ListedPull, PHASES, Registry, Session, VERSION};
use orc_sys::files;
use orc_sys::files::IoContext;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{View, link, plan_path, shared};
use crate::workspace::Workspace;

pub const FILE: &str = "orc.json";

/// A session of the orc plugin, which this store knows nothing of.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Foreign {
    #[serde(flatten)]
    pub session: Session,
    /// The registry that lists it.
    pub registry: PathBuf,
}

pub(super) fn write(ws: &Workspace, views: &[View]) -> Result<()> {
    let (name, root) = (ws.place.name(), ws.root().to_string_lossy());
    let describe = |repo: &Repo| json!({ "name": repo.name, "path": repo.root.to_string_lossy(), "remote": repo.public_url() });
    let repos = orc_sys::parallel::map(ws.repos(), describe);
    let context = if ws.place.lone { "repo" } else { "workspace" };
    edit(
        ws.root(),
        ws.repos().first().filter(|_| ws.place.lone),
        |registry| {
            registry
            .set_header(json!({ "context": context, "workspaceName": name, "workspaceRoot": root, "repos": repos }));
            for view in views {
                let no_prs: Map<_, _> = view
                    .flow
                    .parts
                    .iter()
                    .map(|part| (part.repo.to_string(), json!({ "prUrl": null })))
                    .collect();
                registry.put(
                    entry(ws, view, context),
                    &json!({ "perRepoState": no_prs, "linkedPRs": [] }),
                );
                registry.set_pulls(view.flow.id.as_str(), &linked_prs(ws, view));
            }
        },
    )?;
    for repo in ws.repos().iter().filter(|_| !ws.place.lone) {
        let parts: Vec<_> = views
            .iter()
            .filter_map(|view| Some((&view.flow, view.flow.part(&repo.name)?)))
            .collect();
        if parts.iter().all(|(_, part)| part.cleaned)
            && (parts.is_empty() || !repo.root.join(STATE).join(FILE).exists())
        {
            continue;
        }
        repo.exclude(&format!("/{STATE}/"))?;
        let way = link::way_to_root(ws, &repo.root.join(STATE));
        edit(&repo.root, Some(repo), |registry| {
            registry.set_header(json!({}));
            for (flow, part) in &parts {
                let pointer = json!({
                    "session_id": flow.id, "scope": "workspace-member", "branch": part.branch, "branchSanitized": flow.folder,
                    "workspaceRoot": way, "workspaceName": name, "status": flow.status,
                });
                if part.cleaned {
                    registry.remove(flow.id.as_str())
                } else {
                    registry.put(pointer, &Value::Null)
                }
            }
        })?;
    }
    Ok(())
}

fn entry(ws: &Workspace, view: &View, scope: &str) -> Value {
    let flow = &view.flow;
    let mut states = Map::new();
    for part in &flow.parts {
        let mut state = json!({
            "repoPath": if ws.place.lone { "." } else { part.repo.as_str() },
            "worktree": part.worktree.to_string_lossy(),
            "currentSlice": view.current_slice(part),
            "base": part.base,
            "prUrl": view.pulls.iter().find(|pull| pull.repo == part.repo).map(|pull| &pull.url),
        });
        if part.branch != flow.branch {
            state["branch"] = json!(part.branch);
        }
        states.insert(part.repo.to_string(), state);
    }
    let plan = plan_path(ws, flow);
    json!({
        "session_id": flow.id,
        "command": view.purpose,
        "scope": scope,
        "branch": flow.branch,
        "branchSanitized": flow.folder,
        "branchSuffix": flow.suffix,
        "contractHash": flow.contract_hash,
        "repos": flow.parts.iter().map(|part| &part.repo).collect::<Vec<_>>(),
        "planPath": view.plan.as_ref().map(|_| plan.strip_prefix(ws.root()).unwrap_or(&plan).to_string_lossy()),
        "perRepoState": states,
        "current_phase": flow.phase as u8,
        "total_phases": PHASES.len(),
        "status": flow.status,
        "created_at": flow.created_at,
        "updated_at": flow.updated_at,
    })
}

fn linked_prs(ws: &Workspace, view: &View) -> Vec<ListedPull> {
    let listed = view.pulls.iter().enumerate().map(|(index, pull)| {
        let stack_id = if ws.place.lone {
            view.flow.id.to_string()
        } else {
            format!("{}-{}", view.flow.id, pull.repo)
        };
        let below = view.pulls[..index]
            .last()
            .filter(|below| below.repo == pull.repo && below.stack_position.is_some());
        let (stack_id, stacked_on) = (
            pull.stack_position.map(|_| stack_id),
            below.map(|below| below.url.clone()),
        );
        ListedPull {
            repo: pull.repo.to_string(),
            url: pull.url.clone(),
            stack_id,
            stack_position: pull.stack_position,
            stacked_on,
        }
    });
    listed.collect()
}

/// The flow's pull requests as the registry has them, whoever wrote them there.
pub fn listed_pulls(ws: &Workspace, flow: &Flow) -> Result<Vec<ListedPull>> {
    Ok(sessions(ws.root())
        .into_iter()
        .filter(|session| session.id == flow.id.as_str())
        .flat_map(|session| session.linked_prs)
        .collect())
}

/// The registry under `root`, with the bytes of its file.
pub(super) fn read(root: &Path) -> Result<Option<(Registry, Vec<u8>)>> {
    shared::read(&root.join(STATE).join(FILE), Registry::parse)
}

/// A damaged registry has none. The front ends report it, through [`shared::damaged_files`].
fn sessions(root: &Path) -> Vec<Session> {
    match read(root) {
        Ok(Some((registry, _))) => registry.sessions(),
        Ok(None) | Err(_) => Vec::new(),
    }
}

/// Changes the registry under `root`, whose checkout is that of `repo`. One that is damaged or newer is left alone.
fn edit(root: &Path, repo: Option<&Repo>, change: impl FnOnce(&mut Registry)) -> Result<()> {
    let path = root.join(STATE).join(FILE);
    let Ok(found) = read(root) else { return Ok(()) };
    let (registry, old) = found.unzip();
    let mut registry = registry.unwrap_or_default();
    let version = registry.version();
    if version > VERSION {
        return Ok(());
    }
    change(&mut registry);
    let new = registry.render();
    if let Some(old) = old {
        if old == new.as_bytes() || repo.is_some_and(|repo| repo.tracks(&path)) {
            return Ok(());
        }
        if version < VERSION {
            files::replace(&unused(&path.with_extension("json.bak")), old)?;
        }
    }
    files::replace(&path, new)
}

/// `path`, or else the first free name that adds a number to it.
fn unused(path: &Path) -> PathBuf {
    let numbered = (2..).map(|number| path.with_added_extension(number.to_string()));
    [path.to_owned()]
        .into_iter()
        .chain(numbered)
        .find(|path| !path.exists())
        .unwrap_or_default()
}

pub fn foreign_sessions(ws: &Workspace) -> Result<Vec<Foreign>> {
    let ours = ws.store.read(|db| db.flows())?;
    let members = ws
        .repos()
        .iter()
        .map(|repo| (repo.root.as_path(), Some(&repo.name)));
    let mut found = Vec::new();
    for (root, repo) in (!ws.place.lone)
        .then_some((ws.root(), None::<&RepoName>))
        .into_iter()
        .chain(members)
    {
        let path = root.join(STATE).join(FILE);
        for mut session in sessions(root) {
            if session.scope != "workspace-member"
                && ours.iter().all(|flow| flow.id.as_str() != session.id)
            {
                session.repos.extend(
                    repo.filter(|_| session.repos.is_empty())
                        .map(RepoName::to_string),
                );
                found.push(Foreign {
                    session,
                    registry: path.clone(),
                });
            }
        }
    }
    Ok(found)
}

/// Moves a single-repo flow's folder out of a workspace flow's way, with a copy of the registry that listed it.
pub fn evict(repo: &Repo, folder: &str) -> Result<PathBuf> {
    let (state, listed) = (repo.root.join(STATE), read(&repo.root)?);
    let aside = unused(&state.join(".evicted").join(folder));
    files::create_parent(&aside)?;
    std::fs::rename(state.join(folder), &aside).at("move", state.join(folder))?;
    if let Some((_, listed)) = listed {
        files::replace(&aside.join(FILE), listed)?;
        edit(&repo.root, Some(repo), |registry| {
            let evicted = registry
                .sessions()
                .into_iter()
                .filter(|session| session.folder == folder && session.scope == "repo");
            evicted.for_each(|session| registry.remove(&session.id));
            registry.set_header(json!({}));
        })?;
    }
    Ok(aside)
}
