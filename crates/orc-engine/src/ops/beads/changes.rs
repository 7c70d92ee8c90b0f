//! Compares a task with its bead, to find what the tracker does not know yet.

use std::collections::HashSet;

use orc_model::beads::{
    self, BASE_BRANCH, BASE_REPO, Bead, Fields, Link, LinkKind, MARK, ORIGIN, Outgoing, Viewer,
};
use orc_model::error::Result;
use orc_model::records::Task;
use orc_store::{BeadCopy, Db};
use serde_json::{Map, Value};

use super::backlog::{damaged, parse_copy};

/// beads' status for finished work.
pub(super) const CLOSED: &str = "closed";

/// Returns the metadata that the bead of a task which orc created starts with.
pub(super) fn initial_metadata(task: &Task) -> Map<String, Value> {
    let mut metadata = task.metadata.clone();
    metadata.shift_remove(MARK);
    if let Some(repo) = &task.repo {
        metadata.insert(BASE_REPO.into(), repo.as_str().into());
    }
    if let Some(base) = &task.base {
        metadata.insert(BASE_BRANCH.into(), base.as_str().into());
    }
    metadata.insert(ORIGIN.into(), task.created_at.as_str().into());
    metadata
}

/// Returns the row of a task that orc created, as it would have been at its creation.
pub(super) fn initial_row(task: &Task) -> Fields {
    let fields: [(&str, Value); _] = [
        ("id", task.id.as_str().into()),
        ("title", task.title.as_str().into()),
        ("description", task.description.as_str().into()),
        ("acceptance_criteria", task.acceptance.join("\n").into()),
        ("status", "open".into()),
        ("priority", task.priority.into()),
        ("issue_type", "task".into()),
        ("created_at", task.created_at.as_str().into()),
        ("updated_at", task.updated_at.as_str().into()),
        ("metadata", initial_metadata(task).into()),
    ];
    fields
        .into_iter()
        .filter(|(_, value)| value != "")
        .map(|(name, value)| (name.into(), value))
        .collect()
}

pub(super) fn initial_bead(task: &Task) -> Result<Bead> {
    Bead::of(&initial_row(task)).map_err(damaged)
}

/// Returns the task's notes as they are written in a bead.
pub(super) fn note_texts(task: &Task) -> Vec<String> {
    task.notes
        .iter()
        .map(|note| beads::note_text(&note.at, &note.author, &note.text))
        .collect()
}

/// Returns what `bead` lacks of `task`.
///
/// `copy` is the stored row that the bead was read from. A task that orc created has none.
pub(super) fn outgoing(
    db: &Db,
    task: &Task,
    bead: &Bead,
    copy: Option<&BeadCopy>,
    viewer: &Viewer,
) -> Result<Outgoing> {
    let mut links = db.links(&task.id)?;
    // `bd` infers the parent from an id like `a-1.2`, and refuses a link that says so again.
    if copy.is_none()
        && task.parent != beads::parent_by_id(&task.id)
        && let Some(parent) = &task.parent
    {
        links.push(Link {
            to: parent.clone(),
            kind: LinkKind::ParentChild,
        });
    }
    let mut linked = Vec::new();
    for link in links_not_in(&links, &bead.links) {
        if is_accepted_by_bd(db, bead, &link)? {
            linked.push(link);
        }
    }
    let notes_seen = copy.map_or(0, |copy| copy.notes_seen as usize);
    Ok(Outgoing {
        status: outgoing_status(task, bead, copy, viewer),
        notes: note_texts(task).into_iter().skip(notes_seen).collect(),
        linked,
        unlinked: links_not_in(&bead.links, &links),
    })
}

/// Returns whether `bd` lets `bead` have `link`. It refuses `blocks` between an epic and any other
/// type, so such a dependency stays in orc.
fn is_accepted_by_bd(db: &Db, bead: &Bead, link: &Link) -> Result<bool> {
    if link.kind != LinkKind::Blocks {
        return Ok(true);
    }
    let other_is_epic = match db.bead_copy(link.to.as_str())? {
        Some(copy) => parse_copy(&copy)?.is_epic,
        None => false,
    };
    Ok(bead.is_epic == other_is_epic)
}

/// Returns the status to give the bead, if it should change.
fn outgoing_status(
    task: &Task,
    bead: &Bead,
    copy: Option<&BeadCopy>,
    viewer: &Viewer,
) -> Option<&'static str> {
    let status = beads::status_of(&task.state)?;
    if !bead.is_work || status == bead.status {
        return None;
    }
    // Only closing may overwrite a change in the tracker that the task has yet to follow.
    let is_behind = copy.is_some_and(|copy| copy.standing != bead.standing(viewer));
    if is_behind && status != CLOSED {
        return None;
    }
    Some(status)
}

/// Returns those of `links` that `others` lacks, in their order.
pub(super) fn links_not_in(links: &[Link], others: &[Link]) -> Vec<Link> {
    let others: HashSet<_> = others.iter().collect();
    links
        .iter()
        .filter(|link| !others.contains(link))
        .cloned()
        .collect()
}
