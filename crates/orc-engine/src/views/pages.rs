//! `checkpoint.md` and `progress.md`, for a whole flow and for its part in one repo.

use std::fmt::Write;
use std::path::Path;

use orc_model::error::Result;
use orc_model::records::{Flow, Part, Task};
use orc_model::registry::PHASES;
use orc_model::task::Status;
use orc_model::text::headline;
use orc_sys::files;

use super::View;

pub const CHECKPOINT: &str = "checkpoint.md";
const PROGRESS: &str = "progress.md";
const NOTICE: &str = "<!-- Written by orc from its store. Edits here are overwritten. -->";
const EVENTS: usize = 500;

impl View {
    fn tasks_in<'a>(&'a self, part: Option<&'a Part>) -> impl Iterator<Item = &'a Task> {
        self.tasks
            .iter()
            .filter(move |task| part.is_none_or(|part| task.repo.as_ref() == Some(&part.repo)))
    }

    /// The first slice of the repo that has not closed; the last, once all have.
    pub(super) fn current_slice(&self, part: &Part) -> Option<u32> {
        let open = self
            .tasks_in(Some(part))
            .filter(|task| task.state.status != Status::Closed);
        open.filter_map(|task| task.slice).min().or(self
            .tasks_in(Some(part))
            .filter_map(|task| task.slice)
            .max())
    }
}

pub(super) fn write(folder: &Path, view: &View, part: Option<&Part>) -> Result<()> {
    // The checkpoint goes last: that it exists says that the rest does.
    files::replace(&folder.join(PROGRESS), progress(view, part))?;
    files::replace(&folder.join(CHECKPOINT), checkpoint(view, part))
}

pub(super) fn are_of(folder: &Path, flow: &Flow) -> Result<bool> {
    Ok(files::read(&folder.join(CHECKPOINT))?
        .is_some_and(|page| String::from_utf8_lossy(&page).contains(flow.id.as_str())))
}

/// Removes orc's pages, and their folders if nobody else has put anything there.
pub(super) fn remove(folder: &Path, root: &Path) -> Result<()> {
    [PROGRESS, CHECKPOINT]
        .iter()
        .try_for_each(|page| files::remove(&folder.join(page)))?;
    files::remove_empty_parents(&folder.join(CHECKPOINT), root);
    Ok(())
}

fn title(kind: &str, flow: &Flow, part: Option<&Part>) -> String {
    format!(
        "# {kind}: {}{}\n\n{NOTICE}\n",
        flow.branch,
        part.map(|part| format!(" in {}", part.repo))
            .unwrap_or_default()
    )
}

fn checkpoint(view: &View, only: Option<&Part>) -> String {
    let Flow {
        id,
        status,
        phase,
        updated_at,
        ..
    } = &view.flow;
    let mut text = title("Checkpoint", &view.flow, only);
    let _ = writeln!(
        text,
        "\n- session: {id}\n- status: {status}\n- phase: {} of {} ({phase})",
        *phase as u8,
        PHASES.len()
    );
    let _ = writeln!(text, "- updated: {updated_at}");
    for part in view
        .flow
        .parts
        .iter()
        .filter(|part| only.is_none_or(|only| only.repo == part.repo))
    {
        let closed = view
            .tasks_in(Some(part))
            .filter(|task| task.state.status == Status::Closed)
            .count();
        let _ = writeln!(
            text,
            "\n## {}\n\n- branch: {}\n- base: {}",
            part.repo, part.branch, part.base
        );
        text.extend(
            view.current_slice(part)
                .map(|slice| format!("- current slice: {slice}\n")),
        );
        let _ = writeln!(
            text,
            "- tasks closed: {closed} of {}",
            view.tasks_in(Some(part)).count()
        );
        text.extend(part.landed.iter().map(|head| format!("- landed: {head}\n")));
    }
    text
}

fn progress(view: &View, part: Option<&Part>) -> String {
    let mut text = title("Progress", &view.flow, part) + "\n## Tasks\n\n";
    for task in view.tasks_in(part) {
        let state = &task.state;
        let mark = if state.status == Status::Closed {
            'x'
        } else {
            ' '
        };
        let slice = task
            .slice
            .map(|number| format!("Slice {number}: "))
            .unwrap_or_default();
        let repo = task
            .repo
            .as_ref()
            .map(|repo| format!("{repo}, "))
            .unwrap_or_default();
        let standing = state
            .resolution
            .map_or(state.status.to_string(), |resolution| {
                resolution.to_string()
            });
        let why = state
            .attention
            .as_ref()
            .map(|attention| format!(": {}", headline(&attention.message)))
            .unwrap_or_default();
        let _ = writeln!(
            text,
            "- [{mark}] {slice}{} ({repo}{}), {standing}{why}",
            task.title, task.id
        );
    }
    let own: std::collections::HashSet<_> = view.tasks_in(part).map(|task| &task.id).collect();
    let events: Vec<_> = view
        .events
        .iter()
        .filter(|event| event.task.as_ref().is_none_or(|id| own.contains(id)))
        .collect();
    text.push_str("\n## Log\n\n");
    for event in &events[events.len().saturating_sub(EVENTS)..] {
        let task = event
            .task
            .as_ref()
            .map(|id| format!("{id} "))
            .unwrap_or_default();
        let _ = writeln!(
            text,
            "{}",
            format!(
                "- {} {task}{} {}",
                event.at,
                event.kind,
                headline(&event.message)
            )
            .trim_end()
        );
    }
    text
}
