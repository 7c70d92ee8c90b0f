//! Writes `checkpoint.md` and `progress.md`, for a whole flow or for its part in one repo.

use std::collections::HashSet;
use std::path::Path;

use orc_model::error::Result;
use orc_model::records::{Event, Flow, Part, Task};
use orc_model::registry::PHASES;
use orc_model::task::Status;
use orc_model::text::headline;
use orc_sys::files;

use super::snapshot::FlowSnapshot;

pub(super) const CHECKPOINT: &str = "checkpoint.md";
const PROGRESS: &str = "progress.md";
const NOTICE: &str = "<!-- Written by orc from its store. Edits here are overwritten. -->";

/// The log in `progress.md` shows this many of the latest events.
const MAX_EVENTS: usize = 500;

/// Writes the pages of the whole flow, or those of `part`, in `folder`.
pub(super) fn write(folder: &Path, snapshot: &FlowSnapshot, part: Option<&Part>) -> Result<()> {
    // The checkpoint is written last, so that its existence shows that the other page exists too.
    files::replace(&folder.join(PROGRESS), progress(snapshot, part))?;
    files::replace(&folder.join(CHECKPOINT), checkpoint(snapshot, part))
}

/// Returns whether the pages in `folder` are those of `flow`.
pub(super) fn belong_to(folder: &Path, flow: &Flow) -> Result<bool> {
    let Some(page) = files::read(&folder.join(CHECKPOINT))? else {
        return Ok(false);
    };
    Ok(String::from_utf8_lossy(&page).contains(flow.id.as_str()))
}

/// Removes orc's pages, and their folders below `root` if nobody else has put anything there.
pub(super) fn remove(folder: &Path, root: &Path) -> Result<()> {
    files::remove(&folder.join(PROGRESS))?;
    files::remove(&folder.join(CHECKPOINT))?;
    files::remove_empty_parents(&folder.join(CHECKPOINT), root);
    Ok(())
}

fn heading(page: &str, flow: &Flow, part: Option<&Part>) -> String {
    let branch = &flow.branch;
    match part {
        Some(part) => format!("# {page}: {branch} in {}\n\n{NOTICE}\n", part.repo),
        None => format!("# {page}: {branch}\n\n{NOTICE}\n"),
    }
}

/// Returns the text of `checkpoint.md`: the flow's status and phase, and a section for each part,
/// or for `only` one.
fn checkpoint(snapshot: &FlowSnapshot, only: Option<&Part>) -> String {
    let flow = &snapshot.flow;
    let number = flow.phase as u8;
    let mut text = heading("Checkpoint", flow, only);
    text += &format!("\n- session: {}\n", flow.id);
    text += &format!("- status: {}\n", flow.status);
    text += &format!("- phase: {number} of {} ({})\n", PHASES.len(), flow.phase);
    text += &format!("- updated: {}\n", flow.updated_at);
    for part in &flow.parts {
        if only.is_none_or(|only| only.repo == part.repo) {
            text += &part_section(snapshot, part);
        }
    }
    text
}

/// Returns the section of `checkpoint.md` that says how far the flow is in one repo.
fn part_section(snapshot: &FlowSnapshot, part: &Part) -> String {
    let mut text = format!("\n## {}\n\n", part.repo);
    text += &format!("- branch: {}\n", part.branch);
    text += &format!("- base: {}\n", part.base);
    if let Some(slice) = snapshot.current_slice(part) {
        text += &format!("- current slice: {slice}\n");
    }
    let tasks = snapshot.tasks_of(part);
    let closed = tasks.iter().filter(|task| is_closed(task)).count();
    text += &format!("- tasks closed: {closed} of {}\n", tasks.len());
    if let Some(head) = &part.landed {
        text += &format!("- landed: {head}\n");
    }
    text
}

/// Returns the text of `progress.md`: a checklist of the tasks of the flow or of `part`, and their
/// latest events.
fn progress(snapshot: &FlowSnapshot, part: Option<&Part>) -> String {
    let tasks = match part {
        Some(part) => snapshot.tasks_of(part),
        None => snapshot.tasks.iter().collect(),
    };
    let mut text = heading("Progress", &snapshot.flow, part);
    text += "\n## Tasks\n\n";
    for task in &tasks {
        text += &task_line(task);
    }

    let ids: HashSet<_> = tasks.iter().map(|task| &task.id).collect();
    let is_shown = |event: &&Event| event.task.as_ref().is_none_or(|id| ids.contains(id));
    let events: Vec<&Event> = snapshot.events.iter().filter(is_shown).collect();
    text += "\n## Log\n\n";
    for event in &events[events.len().saturating_sub(MAX_EVENTS)..] {
        text += &event_line(event);
    }
    text
}

fn is_closed(task: &Task) -> bool {
    task.state.status == Status::Closed
}

/// Returns a line such as `- [x] Slice 1: Add login (api, t-1), landed`.
fn task_line(task: &Task) -> String {
    let mut line = String::from(if is_closed(task) { "- [x] " } else { "- [ ] " });
    if let Some(number) = task.slice {
        line += &format!("Slice {number}: ");
    }
    line += &match &task.repo {
        Some(repo) => format!("{} ({repo}, {}), ", task.title, task.id),
        None => format!("{} ({}), ", task.title, task.id),
    };
    line += &match task.state.resolution {
        Some(resolution) => resolution.to_string(),
        None => task.state.status.to_string(),
    };
    if let Some(attention) = &task.state.attention {
        line += &format!(": {}", headline(&attention.message));
    }
    line + "\n"
}

/// Returns an event as one line of the log in `progress.md`.
fn event_line(event: &Event) -> String {
    let mut line = format!("- {} ", event.at);
    if let Some(task) = &event.task {
        line += &format!("{task} ");
    }
    line += &format!("{} {}", event.kind, headline(&event.message));
    format!("{}\n", line.trim_end())
}
