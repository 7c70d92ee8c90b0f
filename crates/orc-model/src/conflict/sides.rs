//! Words both sides of a conflict for the worker that reworks it.

use crate::changelog::is_changelog;
use crate::names::{Oid, TaskId};
use crate::suggest::quoted;
use crate::text::plain;

/// The rest is in the worker's tree, and would only crowd the prompt.
pub const MAX_SHOWN_COMMITS: usize = 20;
pub const MAX_SHOWN_FILES: usize = 10;
const MAX_CHARACTERS_PER_QUOTE: usize = 4000;

/// How many lines are shown on either side of a conflicting hunk.
const CONTEXT: usize = 3;

/// A commit that has reached the target since the task's work was made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LandedCommit {
    pub id: Oid,
    pub task: Option<TaskId>,
    /// The title of its task, or else its subject.
    pub title: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConflictingFile {
    pub path: String,
    /// The merged file with git's conflict markers. It has none if one side has deleted the file.
    pub with_markers: String,
    pub landed_diff: String,
    pub own_diff: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BothSides {
    /// Every file that conflicts.
    pub paths: Vec<String>,
    pub landed: Vec<LandedCommit>,
    /// The first few of `paths`.
    pub files: Vec<ConflictingFile>,
}

impl BothSides {
    /// Returns Markdown for a worker who finds the task's own work on `branch`.
    pub fn render(&self, branch: &str) -> String {
        let mut text = format!(
            "The work of an earlier attempt conflicts with what has landed since, in {}, so it is \
             not in your tree. It is the latest commit on the branch `{branch}`. Carry all of it \
             over, for example with `git cherry-pick --no-commit {branch}`, and resolve the \
             conflicts so that both sides keep their effect. Do not undo what has landed.\n",
            quoted(&self.paths)
        );
        if !self.landed.is_empty() {
            text += "\nThese commits have landed meanwhile, newest first:\n\n";
        }
        for LandedCommit { id, task, title } in &self.landed {
            let task = task.as_ref().map(|task| format!(" (task {task})"));
            text += &format!(
                "- {}{}: {}\n",
                id.short(),
                task.unwrap_or_default(),
                plain(title)
            );
        }
        for file in &self.files {
            text += &format!("\n### `{}`\n\n", file.path);
            if is_changelog(&file.path) {
                text += "If a release has been cut meanwhile, keep new entries out of it, even \
                         where git reports no conflict.\n\n";
            }
            let hunks = conflicting_hunks(&file.with_markers);
            if hunks.is_empty() {
                text += &format!("What has landed:\n\n{}\n", quote(&file.landed_diff));
                text += &format!("The earlier attempt:\n\n{}", quote(&file.own_diff));
            } else {
                text += &quote(&hunks);
            }
        }
        text
    }
}

/// Returns the lines between conflict markers with some context, and names the sides.
fn conflicting_hunks(with_markers: &str) -> String {
    let lines: Vec<&str> = with_markers.lines().collect();
    let mut is_shown = vec![false; lines.len()];
    let mut opening = None;
    for (index, line) in lines.iter().enumerate() {
        if line.starts_with("<<<<<<<") {
            opening = Some(index);
        } else if line.starts_with(">>>>>>>")
            && let Some(start) = opening.take()
        {
            let end = (index + 1 + CONTEXT).min(lines.len());
            is_shown[start.saturating_sub(CONTEXT)..end].fill(true);
        }
    }
    let mut text = String::new();
    for (index, line) in lines.iter().enumerate() {
        if !is_shown[index] {
            continue;
        }
        if index > 0 && !is_shown[index - 1] {
            text += "[…]\n";
        }
        text += match line.get(..8) {
            Some("<<<<<<< ") => "<<<<<<< what has landed",
            Some("||||||| ") => "||||||| before either change",
            Some(">>>>>>> ") => ">>>>>>> the earlier attempt",
            _ => line,
        };
        text.push('\n');
    }
    text
}

/// Returns the start of `text` in a code fence that nothing in it can close.
fn quote(text: &str) -> String {
    let mut shown: String = text.chars().take(MAX_CHARACTERS_PER_QUOTE).collect();
    if shown.len() < text.len() {
        shown += "\n[the rest is left out]";
    }
    let shown = plain(&shown);
    let longest_run = shown.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}\n", shown.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_hunks_and_their_context_are_shown() {
        let file = "1\n2\n3\n4\n<<<<<<< abc\nx\n||||||| def\n=======\ny\n>>>>>>> 123\n5\n6\n7\n8\n";
        assert_eq!(
            conflicting_hunks(file),
            "[…]\n2\n3\n4\n<<<<<<< what has landed\nx\n||||||| before either change\n=======\ny\n\
             >>>>>>> the earlier attempt\n5\n6\n7\n"
        );
        assert_eq!(conflicting_hunks("no markers\n"), "");
    }

    #[test]
    fn a_quote_is_bounded_and_cannot_be_closed_from_inside() {
        assert_eq!(quote("```\nx"), "````\n```\nx\n````\n");
        assert!(quote(&"é".repeat(9000)).ends_with("é\n[the rest is left out]\n```\n"));
    }
}
