//! Deals with what the orc plugin has written in the files that it shares with orc.

use std::path::{Path, PathBuf};

use orc_git::Repo;
use orc_model::error::{Error, Result};
use orc_model::names::STATE;
use orc_model::records::Flow;
use orc_model::registry::{ListedPull, Session};
use orc_sys::files::{self, IoContext};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::registry_file;
use crate::workspace::{Place, Workspace, link_file};

/// A session of the orc plugin, which this store knows nothing of.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PluginSession {
    #[serde(flatten)]
    pub session: Session,
    /// The registry that lists it.
    pub registry: PathBuf,
}

/// Returns the plugin's sessions, from the registries of the workspace and of its repos.
pub fn read_plugin_sessions(ws: &Workspace) -> Result<Vec<PluginSession>> {
    let flows = ws.store.read(|db| db.flows())?;
    let mut found = Vec::new();
    if !ws.place.lone {
        found = plugin_sessions_under(ws.root(), &flows);
    }
    for repo in ws.repos() {
        for mut foreign in plugin_sessions_under(&repo.root, &flows) {
            // A session in a repo's own registry need not name that repo.
            if foreign.session.repos.is_empty() {
                foreign.session.repos.push(repo.name.to_string());
            }
            found.push(foreign);
        }
    }
    Ok(found)
}

/// Returns the sessions in the registry under `root` that are not among orc's `own_flows`.
fn plugin_sessions_under(root: &Path, own_flows: &[Flow]) -> Vec<PluginSession> {
    let mut found = Vec::new();
    for session in registry_file::sessions(root) {
        let is_own = own_flows.iter().any(|flow| flow.id.as_str() == session.id);
        // A member's entry only points to a session in the workspace's registry.
        if !is_own && session.scope != "workspace-member" {
            let registry = registry_file::path(root);
            found.push(PluginSession { session, registry });
        }
    }
    found
}

/// Returns the flow's pull requests as the registry has them, whoever wrote them there.
pub fn listed_pulls(ws: &Workspace, flow: &Flow) -> Result<Vec<ListedPull>> {
    let mut pulls = Vec::new();
    for session in registry_file::sessions(ws.root()) {
        if session.id == flow.id.as_str() {
            pulls.extend(session.linked_prs);
        }
    }
    Ok(pulls)
}

/// Moves the folder of a single-repo session out of a workspace flow's way, with a copy of the
/// registry that listed it. Returns where it is now.
pub fn evict(repo: &Repo, folder: &str) -> Result<PathBuf> {
    let old_registry = registry_file::read(&repo.root)?;
    let state_dir = repo.root.join(STATE);
    let source = state_dir.join(folder);
    let destination = registry_file::unused_path(&state_dir.join(".evicted").join(folder));
    files::create_parent(&destination)?;
    std::fs::rename(&source, &destination).at("move", &source)?;

    let Some(old_registry) = old_registry else {
        return Ok(destination);
    };
    files::replace(&destination.join(registry_file::FILE), old_registry.bytes)?;
    registry_file::edit(&repo.root, Some(repo), |registry| {
        for session in registry.sessions() {
            if session.folder == folder && session.scope == "repo" {
                registry.remove(&session.id);
            }
        }
        registry.set_header(json!({}));
    })?;
    Ok(destination)
}

/// Returns an error for each shared file that cannot be read.
pub fn damaged_files(place: &Place) -> Vec<Error> {
    let mut errors = Vec::new();
    if let Err(error) = registry_file::read(&place.root) {
        errors.push(error);
    }
    for member in place.workspace_members() {
        if let Err(error) = registry_file::read(&member.root) {
            errors.push(error);
        }
        errors.extend(link_file::damaged_links(&member.root));
    }
    errors
}
