//! The edges that bear on readiness.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;
use strum::{Display, EnumString};

use super::{Fields, bead};
use crate::names::TaskId;

/// Of two edges between the same beads, the kind that comes first here counts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum LinkKind {
    Blocks,
    /// Until the other has failed.
    ConditionalBlocks,
    /// Until all of the other's children have closed.
    WaitsFor,
    /// A `waits-for` whose gate is `any-children`.
    WaitsForAny,
    /// While the parent waits.
    ParentChild,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    pub to: TaskId,
    pub kind: LinkKind,
}

impl Link {
    /// An entry of `dependencies`, unless readiness ignores its type.
    pub(super) fn of(edge: &Value) -> Result<Option<Self>, String> {
        let edge = edge
            .as_object()
            .ok_or("each of `dependencies` must be an object")?;
        let to = bead::text(edge, "depends_on_id")?;
        if to.is_empty() {
            return Err("one of `dependencies` has no `depends_on_id`".into());
        }
        let any = || {
            bead::metadata(edge)
                .is_some_and(|keys| keys.get("gate").is_some_and(|g| g == "any-children"))
        };
        let kind = match &*bead::text(edge, "type")?.trim().to_lowercase() {
            "" => Some(LinkKind::Blocks),
            "waits-for" if any() => Some(LinkKind::WaitsForAny),
            other => other.parse().ok(),
        };
        Ok(kind.map(|kind| Self {
            to: TaskId::new(to),
            kind,
        }))
    }
}

pub(super) fn read(id: &str, fields: &Fields) -> Result<Vec<Link>, String> {
    let edges = match fields.get("dependencies") {
        None | Some(Value::Null) => return Ok(Vec::new()),
        Some(edges) => edges.as_array().ok_or("`dependencies` must be an array")?,
    };
    let (mut links, mut places) = (Vec::<Link>::new(), HashMap::new());
    for edge in edges {
        let Some(link) = Link::of(edge)? else {
            continue;
        };
        if let Some(other) = edge["issue_id"]
            .as_str()
            .filter(|other| !other.is_empty() && *other != id)
        {
            return Err(format!(
                "`{id}` lists a dependency whose `issue_id` is `{other}`"
            ));
        }
        let place = *places.entry(link.to.clone()).or_insert(links.len());
        match links.get_mut(place) {
            Some(first) => first.kind = first.kind.min(link.kind),
            None => links.push(link),
        }
    }
    Ok(links)
}

/// `a-1` for `a-1.2`, which `bd` takes for its child with no edge between them.
pub fn parent_by_id(id: &TaskId) -> Option<TaskId> {
    let (parent, number) = id.as_str().rsplit_once('.')?;
    number.parse::<u32>().is_ok().then(|| TaskId::new(parent))
}
