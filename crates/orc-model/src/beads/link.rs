//! The dependencies between beads that affect whether one is ready.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;
use strum::{Display, EnumString};

use super::fields::{self, Fields};
use crate::names::TaskId;

/// Of two links between the same beads, the kind that comes first here counts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum LinkKind {
    /// The bead waits until the other has closed.
    Blocks,
    /// The bead waits until the other has failed.
    ConditionalBlocks,
    /// The bead waits until all of the other's children have closed.
    WaitsFor,
    /// A `waits-for` whose gate is `any-children`.
    WaitsForAny,
    /// The bead waits as long as its parent does.
    ParentChild,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    pub to: TaskId,
    pub kind: LinkKind,
}

impl Link {
    /// Reads an entry of `dependencies`. Returns `None` for a type that does not affect readiness.
    pub(super) fn from_entry(entry: &Value) -> Result<Option<Self>, String> {
        let entry = entry
            .as_object()
            .ok_or("each of `dependencies` must be an object")?;
        let to = fields::string(entry, "depends_on_id")?;
        if to.is_empty() {
            return Err("one of `dependencies` has no `depends_on_id`".into());
        }
        let kind = match fields::keyword(entry, "type")?.as_str() {
            "" => Some(LinkKind::Blocks),
            "waits-for" if waits_for_any_child(entry) => Some(LinkKind::WaitsForAny),
            other => other.parse().ok(),
        };
        Ok(kind.map(|kind| Self {
            to: TaskId::new(to),
            kind,
        }))
    }
}

fn waits_for_any_child(entry: &Fields) -> bool {
    let metadata = fields::metadata(entry).unwrap_or_default();
    metadata
        .get("gate")
        .is_some_and(|gate| gate == "any-children")
}

/// Returns the links in the row of the bead `id`, at most one for each other bead.
pub(super) fn read(id: &str, row: &Fields) -> Result<Vec<Link>, String> {
    let entries = match row.get("dependencies") {
        None | Some(Value::Null) => return Ok(Vec::new()),
        Some(Value::Array(entries)) => entries,
        Some(_) => return Err("`dependencies` must be an array".into()),
    };
    let mut links: Vec<Link> = Vec::new();
    let mut index_of_target: HashMap<TaskId, usize> = HashMap::new();
    for entry in entries {
        let Some(link) = Link::from_entry(entry)? else {
            continue;
        };
        let owner = entry["issue_id"].as_str().unwrap_or_default();
        if !owner.is_empty() && owner != id {
            return Err(format!(
                "`{id}` lists a dependency whose `issue_id` is `{owner}`"
            ));
        }
        match index_of_target.get(&link.to) {
            Some(&index) => links[index].kind = links[index].kind.min(link.kind),
            None => {
                index_of_target.insert(link.to.clone(), links.len());
                links.push(link);
            }
        }
    }
    Ok(links)
}

/// Returns `a-1` for `a-1.2`. `bd` treats them as parent and child even without a link.
pub fn parent_by_id(id: &TaskId) -> Option<TaskId> {
    let (parent, number) = id.as_str().rsplit_once('.')?;
    number.parse::<u32>().ok()?;
    Some(TaskId::new(parent))
}
