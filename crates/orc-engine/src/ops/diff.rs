//! Shows a patch set.

use orc_model::names::Oid;
use serde::{Serialize, Serializer};

use super::decide::patch_set_named;
use crate::error::Result;
use crate::records::PatchSet;
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Diff {
    #[serde(flatten)]
    pub patch_set: PatchSet,
    #[serde(serialize_with = "lossy")]
    pub diff: Vec<u8>,
}

fn lossy<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}

/// `name` is the id of a patch set, or of a task for its latest one.
pub fn diff(ws: &Workspace, name: &str) -> Result<Diff> {
    let patch_set = ws.store.read(|db| patch_set_named(db, name))?;
    let repo = ws.repo(&patch_set.repo)?;
    let diff = match ws.store.read(|db| db.landed_as(&patch_set.id))? {
        // Once it has landed, `cleanup` lets the snapshot go.
        Some(commit) if repo.git.resolve(patch_set.head.as_str())?.is_none() => {
            repo.diff(&Oid::new(format!("{commit}^")), &commit)
        }
        _ => repo.diff(&patch_set.base, &patch_set.head),
    };
    Ok(Diff { patch_set, diff: diff? })
}
