//! Compares a task with its bead, to find what the tracker does not know yet.

use std::collections::HashSet;

use orc_model::beads;
use orc_model::beads::{
    BASE_BRANCH, BASE_REPO, Bead, Fields, Link, LinkKind, MARK, ORIGIN, Outgoing, Viewer,
};
use orc_model::error::Result;
use orc_model::records::Task;
use orc_store::{Copied, Db};
use serde_json::Value;

/// The row of a task that orc made, as it would have been at its making.
pub(super) fn first_row(task: &Task) -> Fields {
    let mut metadata = task.metadata.clone();
    metadata.shift_remove(MARK);
    metadata.extend(
        task.repo
            .as_ref()
            .map(|repo| (BASE_REPO.into(), repo.as_str().into())),
    );
    metadata.extend(
        task.base
            .as_ref()
            .map(|base| (BASE_BRANCH.into(), base.as_str().into())),
    );
    metadata.insert(ORIGIN.into(), task.created_at.as_str().into());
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
        ("metadata", metadata.into()),
    ];
    fields
        .into_iter()
        .filter(|(_, value)| value != "")
        .map(|(name, value)| (name.into(), value))
        .collect()
}

pub(super) fn notes_of(task: &Task) -> Vec<String> {
    task.notes
        .iter()
        .map(|note| beads::note_text(&note.at, &note.author, &note.text))
        .collect()
}

/// `copy` is what `bead` was read from; a task that orc made has none.
pub(super) fn outgoing(
    db: &Db,
    task: &Task,
    bead: &Bead,
    copy: Option<&Copied>,
    viewer: &Viewer,
) -> Result<Outgoing> {
    // A change in the tracker that the task has yet to follow is not to be overwritten.
    let is_behind = copy.is_some_and(|copy| copy.standing != bead.standing(viewer));
    let is_news = |status: &&str| {
        bead.is_work && *status != bead.status && (*status == "closed" || !is_behind)
    };
    let mut links = db.links(&task.id)?;
    // `bd` reads a child from an id like `a-1.2`, and refuses an edge that says so again.
    if copy.is_none() && task.parent != beads::parent_by_id(&task.id) {
        links.extend(task.parent.clone().map(|to| Link {
            to,
            kind: LinkKind::ParentChild,
        }));
    }
    Ok(Outgoing {
        status: beads::status_of(&task.state).filter(is_news),
        notes: notes_of(task)
            .into_iter()
            .skip(copy.map_or(0, |copy| copy.notes_seen as usize))
            .collect(),
        linked: without(&links, &bead.links),
        unlinked: without(&bead.links, &links),
    })
}

pub(super) fn without(links: &[Link], others: &[Link]) -> Vec<Link> {
    let others: HashSet<_> = others.iter().collect();
    links
        .iter()
        .filter(|link| !others.contains(link))
        .cloned()
        .collect()
}
