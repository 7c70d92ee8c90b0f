//! Builds the messages about files that a worker left in its tree and that git ignores.

use serde::{Deserialize, Serialize};

use crate::names::TaskId;
use crate::text::visible;

/// The most paths that one message lists. More would crowd a prompt or a terminal.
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
    /// Returns a line that lists the ignored files that look like work, or `None` if there are
    /// none.
    pub fn headline(&self) -> Option<String> {
        let paths = self.all_work();
        if paths.is_empty() {
            return None;
        }
        Some(format!(
            "git ignores these files that the worker wrote, so they will not land: {}",
            list_paths(&paths)
        ))
    }

    /// Returns the [`headline`](Self::headline), followed by the commands that bring the files
    /// back.
    ///
    /// `saved` is the id of the saved work and its commit.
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
            let unsaved = list_paths(&self.unsaved);
            note += &format!(
                "\nNot saved, because they are too large, unreadable or matched by .worktreeinclude: {unsaved}"
            );
        }
        Some(note)
    }

    /// Returns the message for a worker that changed nothing but ignored files, or `None` if none
    /// of them looks like work.
    pub fn as_only_change(&self, task: &TaskId) -> Option<String> {
        let paths = self.all_work();
        if paths.is_empty() {
            return None;
        }
        let mut text = format!("wrote only files that git ignores: {}", list_paths(&paths));
        if !self.work.is_empty() {
            text += &format!(
                "; `orc restore {}` checks out those that were saved",
                task.unambiguous()
            );
        }
        Some(text)
    }

    /// Returns a line that lists the ignored build output, or `None` if there is none.
    pub fn output_line(&self) -> Option<String> {
        if self.output.is_empty() {
            return None;
        }
        Some(format!(
            "left out as ignored build output: {}",
            list_paths(&self.output)
        ))
    }

    /// Returns the files that look like work, whether or not they were saved.
    fn all_work(&self) -> Vec<String> {
        [self.work.as_slice(), self.unsaved.as_slice()].concat()
    }
}

/// Returns the first few paths in back quotes, and says how many more there are.
fn list_paths(paths: &[String]) -> String {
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
