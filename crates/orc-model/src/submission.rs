//! What the commits say that a user has submitted for a task, and the message that they land with.

use serde::{Deserialize, Serialize};

use crate::names::Oid;
use crate::task_message::TaskMessage;
use crate::worker_commits::{LoggedCommit, MAX_COMMITS, WorkerCommit};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    /// The commit whose author the landed commit gets.
    pub author_commit: Oid,
    /// The authors of the other commits, each as `Name <address>`.
    pub co_authors: Vec<String>,
    /// The messages, oldest first. That of a worker's earlier work comes before the user's.
    pub messages: Vec<String>,
}

impl Submission {
    /// Returns the message of the one commit that lands the work, by the rule for a worker's
    /// commits. The other authors are credited before `own_trailers`.
    pub fn commit_message(&self, title: &str, own_trailers: &[(&str, &str)]) -> String {
        let mut trailers = Vec::new();
        for author in &self.co_authors {
            trailers.push(("Co-authored-by", author.as_str()));
        }
        trailers.extend(own_trailers);
        let message = TaskMessage {
            title,
            commits: &self.commits(),
            fallback_body: "",
            summary: "",
            trailers: &trailers,
        };
        message.render()
    }

    /// Returns the messages as those of a person's commits, without secrets and of limited length.
    pub fn commits(&self) -> Vec<WorkerCommit> {
        let mut commits = Vec::new();
        for message in self.messages.iter().take(MAX_COMMITS) {
            commits.push(WorkerCommit {
                message: LoggedCommit::new("", message).message,
                tree_start: self.author_commit.clone(),
                by_person: true,
            });
        }
        commits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message_for(messages: &[&str], co_authors: &[&str]) -> String {
        let submission = Submission {
            author_commit: Oid::new("abc"),
            co_authors: co_authors.iter().map(ToString::to_string).collect(),
            messages: messages.iter().map(ToString::to_string).collect(),
        };
        submission.commit_message("Limit logins", &[("Orc-Task", "t-1")])
    }

    #[test]
    fn a_single_message_keeps_its_subject_its_closing_keyword_and_its_sign_off() {
        let written = "fix: count tries\n\nCloses #42\n\nSigned-off-by: Ann <ann@example.com>";
        assert_eq!(
            message_for(&[written], &[]),
            format!("{written}\nOrc-Task: t-1")
        );
    }

    #[test]
    fn several_messages_follow_the_title_and_share_their_trailers() {
        let messages = [
            "Limit logins\n\nAdds a counter\n\nOrc-Task: t-9\nOrc-Patch-Set: ps-1",
            "Reset it\n\nRefs: #1",
            "Test it\n\nRefs: #1",
        ];
        assert_eq!(
            message_for(&messages, &["Bo <bo@example.com>"]),
            "Limit logins\n\nAdds a counter\n\n* Reset it\n\n* Test it\n\n\
             Refs: #1\nCo-authored-by: Bo <bo@example.com>\nOrc-Task: t-1"
        );
    }
}
