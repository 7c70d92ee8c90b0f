//! Keeps the messages of the commits that were made for a task, from one attempt to the next.
//!
//! A patch set is a single commit on its base, so these messages are all that it has of the
//! worker's own history. [`task_message`](crate::task_message) makes one message of them.

use serde::{Deserialize, Serialize};

use crate::commit_message::{printable, with_closing_references};
use crate::names::Oid;
use crate::patch_lint::redact;

/// The most commits whose messages a patch set keeps.
pub const MAX_COMMITS: usize = 100;

/// A longer message is cut off.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// The subject of the commit with which an MCP client's worktree starts, if it has earlier work.
pub const EARLIER_WORK: &str = "Earlier work";

/// The address of orc's own commits.
const ORC_ADDRESS: &str = "orc@localhost";

/// The message of one commit that was made for a task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerCommit {
    pub message: String,
    /// The commit at which its tree started. It tells the commits of one tree from those of another.
    pub tree_start: Oid,
    /// Whether the user wrote it, so that a sign-off in it is real.
    pub by_person: bool,
}

/// What git says of a commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoggedCommit {
    pub author_address: String,
    pub message: String,
}

impl LoggedCommit {
    /// Makes `message` safe to store: printable, without secrets, and of limited length.
    pub fn new(author_address: &str, message: &str) -> Self {
        let (start, rest) = message.split_at(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let message = if rest.is_empty() {
            without_conflict_list(&redact(&printable(start)))
        } else {
            // The cut is made between words, because half a token would not be recognized.
            let start = start.rsplit_once(char::is_whitespace).unwrap_or_default().0;
            let end =
                &rest[rest.floor_char_boundary(rest.len().saturating_sub(MAX_MESSAGE_BYTES))..];
            let shortened = format!("{}…", redact(&printable(start)));
            redact(&with_closing_references(&shortened, &printable(end)))
        };
        Self {
            author_address: author_address.into(),
            message: message.trim().into(),
        }
    }

    /// Returns whether it is a copy of a commit in which orc has saved work, as `git cherry-pick`
    /// or `git commit --amend --no-edit` makes. Such a commit has one of `subjects` and no body.
    fn is_copy_of_snapshot(&self, subjects: &[String]) -> bool {
        let mut lines = self.message.lines();
        let subject = lines.next().unwrap_or_default();
        self.author_address == ORC_ADDRESS
            && (subject == EARLIER_WORK || subjects.iter().any(|own| own == subject))
            && lines.all(|line| line.is_empty() || line.starts_with("(cherry picked from"))
    }
}

/// Removes the list of conflicts, which git leaves in a message that is not edited.
fn without_conflict_list(message: &str) -> String {
    let mut lines = Vec::new();
    let mut is_in_list = false;
    for line in message.lines() {
        is_in_list = line == "# Conflicts:" || (is_in_list && line.starts_with("#\t"));
        if !is_in_list {
            lines.push(line);
        }
    }
    lines.join("\n")
}

/// The commits that one tree has gained since it was checked out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeHistory {
    /// The commit that was checked out.
    pub start: Oid,
    /// Oldest first, and without merges.
    pub commits: Vec<LoggedCommit>,
    /// Whether `start` is no longer in the tree's history, as after `git commit --amend`.
    pub has_rewritten_start: bool,
}

impl TreeHistory {
    /// Returns the commits of a patch set that was made in this tree, and follows one with the
    /// `earlier` commits. `snapshot_subjects` are those of the commits in which orc saved that.
    ///
    /// An earlier message stays, unless it came from this same tree, which has the present truth
    /// about it, or the worker has given the commit with the earlier work a new message.
    pub fn after(
        &self,
        earlier: &[WorkerCommit],
        snapshot_subjects: &[String],
    ) -> Vec<WorkerCommit> {
        let mut new = Vec::new();
        for commit in &self.commits {
            if !commit.is_copy_of_snapshot(snapshot_subjects) {
                new.push(WorkerCommit {
                    message: commit.message.clone(),
                    tree_start: self.start.clone(),
                    by_person: false,
                });
            }
        }
        let has_reworded_earlier_work =
            self.has_rewritten_start && !new.is_empty() && new.len() == self.commits.len();
        if has_reworded_earlier_work {
            return new;
        }
        let mut commits = earlier.to_vec();
        commits.retain(|commit| commit.tree_start != self.start);
        commits.extend(new);
        commits.truncate(MAX_COMMITS);
        commits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history(start: &str, commits: &[(&str, &str)]) -> TreeHistory {
        TreeHistory {
            start: Oid::new(start),
            commits: commits
                .iter()
                .map(|(author, message)| LoggedCommit::new(author, message))
                .collect(),
            has_rewritten_start: false,
        }
    }

    fn messages_after_first(second: &TreeHistory) -> Vec<String> {
        let first = history("a", &[("me", "First")]).after(&[], &[]);
        let commits = second.after(&first, &["Title".into()]);
        commits.into_iter().map(|commit| commit.message).collect()
    }

    #[test]
    fn a_later_attempt_adds_to_the_messages_and_the_same_tree_replaces_its_own() {
        assert_eq!(messages_after_first(&history("b", &[])), ["First"]);
        let later = history("b", &[("me", "Second")]);
        assert_eq!(messages_after_first(&later), ["First", "Second"]);
        let amended = history("a", &[("me", "Amended")]);
        assert_eq!(messages_after_first(&amended), ["Amended"]);
    }

    #[test]
    fn a_copy_of_a_snapshot_has_no_message() {
        let picked = "Title\n\n(cherry picked from commit 1)\n\n# Conflicts:\n#\ta.txt\n";
        let second = history("b", &[(ORC_ADDRESS, picked), ("me", "Title")]);
        assert_eq!(messages_after_first(&second), ["First", "Title"]);
    }

    #[test]
    fn only_a_new_message_for_the_earlier_work_replaces_the_earlier_ones() {
        for (amended, expected) in [("Better", "Better"), ("Title", "First")] {
            let second = TreeHistory {
                has_rewritten_start: true,
                ..history("b", &[(ORC_ADDRESS, amended)])
            };
            assert_eq!(messages_after_first(&second), [expected]);
        }
    }

    #[test]
    fn a_huge_message_is_cut_and_still_closes_its_issue() {
        let huge = format!("Subject\n\n{}\n\nCloses #42", "é ".repeat(1 << 16));
        let message = LoggedCommit::new("me", &huge).message;
        assert!(message.len() < MAX_MESSAGE_BYTES + 20);
        assert!(message.ends_with("é…\n\nCloses #42"));
    }
}
