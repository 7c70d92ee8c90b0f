//! Words the report of the ignored files that a worker left in its tree.

use serde::{Deserialize, Serialize};

use crate::names::TaskId;
use crate::text::visible;

/// A longer list would only crowd a prompt or a terminal.
const MAX_NAMED: usize = 20;

/// The ignored files that a worker left, which are in no patch set.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IgnoredFiles {
    /// The saved files that look like work.
    pub work: Vec<String>,
    /// The files that look like work, but are too large, unreadable or matched by
    /// `.worktreeinclude`.
    pub unsaved: Vec<String>,
    /// The files and folders that look like build output. The smaller files among them are saved.
    pub output: Vec<String>,
}

impl IgnoredFiles {
    /// Says which files that look like work are missing from the patch set, if there are any.
    pub fn headline(&self) -> Option<String> {
        let all = [self.work.as_slice(), &self.unsaved].concat();
        if all.is_empty() {
            return None;
        }
        Some(format!(
            "git ignores these files of the worker's, so they will not land: {}",
            named(&all)
        ))
    }

    /// The headline, followed by the ways to get the files back from `saved`, which is an id and
    /// its commit.
    pub fn note(&self, saved: Option<(&str, &str)>) -> Option<String> {
        let mut note = self.headline()?;
        if let Some((id, commit)) = saved
            && !self.work.is_empty()
        {
            note += &format!(
                "\n`orc restore {id}` brings them back. If the change needs one, a worker runs \
                 `git checkout {commit} -- PATH`, which adds it in spite of the ignore rules."
            );
        }
        if !self.unsaved.is_empty() {
            let unsaved = named(&self.unsaved);
            note += &format!(
                "\nNot saved, as too large, unreadable or matched by .worktreeinclude: {unsaved}"
            );
        }
        Some(note)
    }

    /// Says that these files are all that the worker of `task` wrote, if any look like work.
    pub fn as_only_change(&self, task: &TaskId) -> Option<String> {
        let all = [self.work.as_slice(), &self.unsaved].concat();
        if all.is_empty() {
            return None;
        }
        let mut text = format!("wrote only files that git ignores: {}", named(&all));
        if !self.work.is_empty() {
            text += &format!(
                "; `orc restore {}` checks out those that were saved",
                task.unambiguous()
            );
        }
        Some(text)
    }

    pub fn output_line(&self) -> Option<String> {
        if self.output.is_empty() {
            return None;
        }
        Some(format!(
            "left out as ignored build output: {}",
            named(&self.output)
        ))
    }
}

fn named(paths: &[String]) -> String {
    let names: Vec<_> = paths
        .iter()
        .take(MAX_NAMED)
        .map(|path| format!("`{}`", visible(path)))
        .collect();
    match paths.len().saturating_sub(MAX_NAMED) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
