//! Lands a flow.

use orc_model::suggest;
use serde::Serialize;

use crate::error::{Error, Result};
pub use crate::gate::Landed;
use crate::progress::Watch;
use crate::records::{Flow, FlowStatus};
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Report {
    pub flow: Flow,
    /// The moves that this call made, in merge order.
    pub repos: Vec<Landed>,
}

pub fn land(ws: &Workspace, flow: Option<&str>, watch: Watch) -> Result<Report> {
    let flow = ws.flow(flow)?;
    if flow.status == FlowStatus::Abandoned {
        return Err(Error::usage("flow_gone", format!("`{}` was abandoned", flow.branch))
            .hint("`orc restore` lists its saved work"));
    }
    ws.require_config()?;
    super::plan::mention_edits(ws, &flow, watch)?;
    let repos = crate::gate::land_flow(ws, &flow, watch)?;
    for part in flow.standing() {
        let (repo, path) = (ws.repo(&part.repo)?, ws.root().join(&part.worktree));
        if repo.settings.checks.is_empty() && repos.iter().any(|landed| landed.repo == repo.name) {
            watch.notice(&format!("`{}` has no checks, so it landed on your word alone", repo.name));
        }
        let edits = repo.checkout_at(&path)?.and_then(|checkout| checkout.edits().ok()).unwrap_or_default();
        if !edits.is_empty() {
            let names = suggest::quoted(edits.iter().take(5));
            watch.notice(&format!("uncommitted changes in {} did not land: {names}", path.display()));
        }
    }
    Ok(Report { flow: ws.store.read(|db| db.flow(&flow.id))?, repos })
}
