//! Performs `orc replay`.

use orc_model::error::Result;
use orc_model::records::Flow;
use orc_sys::progress::Watch;

use super::branches::{bases_of, bases_outside_flows, fetch, in_order};
use super::rebuild::{Choice, Replayed, replay_each};
use crate::workspace::Workspace;

/// Replays the branches of the flow with this name and their bases; or, with no name, every base
/// and every flow.
pub fn replay(
    ws: &Workspace,
    flow: Option<&str>,
    choice: Choice,
    watch: Watch,
) -> Result<Vec<Replayed>> {
    ws.require_config()?;
    let flows = match flow {
        Some(name) => vec![ws.flow(Some(name))?],
        None => {
            let mut all = ws.store.read(|db| db.flows())?;
            all.retain(Flow::has_uncleaned_parts);
            all
        }
    };
    ws.with_current_config(|ws| {
        let mut bases = bases_of(ws, &flows)?;
        if flow.is_none() {
            bases.extend(bases_outside_flows(ws, watch)?);
        }
        let branches = in_order(ws, bases, &flows)?;
        fetch(&branches, watch)?;
        replay_each(ws, &branches, choice, watch)
    })
}
