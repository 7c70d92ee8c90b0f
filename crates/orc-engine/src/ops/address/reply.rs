//! Replies to the review comments whose tasks have closed.

use orc_forge::{Forge, Thread};
use orc_model::commit_message::agent_text;
use orc_model::error::Result;
use orc_model::names::{RepoName, TaskId};
use orc_model::readiness::PullState;
use orc_model::records::Task;
use orc_model::task::Resolution;
use orc_model::text::headline;
use orc_store::Feedback;
use orc_sys::files::Lock;
use serde::Serialize;

use super::mark::{answered_comment, mark};
use super::work::Address;

#[derive(Clone, Debug, Serialize)]
pub struct Reply {
    pub repo: RepoName,
    pub number: u32,
    /// The id of the comment that it answers.
    pub comment: String,
    pub task: TaskId,
    pub text: String,
}

impl Address<'_> {
    /// Returns the replies that are due.
    pub fn replies(&self) -> Result<Vec<Reply>> {
        let mut open = self.ws.store.read(|db| db.pulls(&self.flow.id))?;
        open.retain(|pull| pull.state == PullState::Open);
        let mut replies = Vec::new();
        for (feedback, task) in self.feedback_with_tasks()? {
            // A pull request that has been merged or closed in the meantime does not have the fix.
            let is_open = open
                .iter()
                .any(|pull| pull.repo == feedback.repo && pull.number == feedback.pull);
            if feedback.owes_reply
                && is_open
                && let Some(text) = self.reply_text(&task)?
            {
                replies.push(Reply {
                    repo: feedback.repo,
                    number: feedback.pull,
                    comment: feedback.key,
                    task: task.id,
                    text: agent_text(text.trim()),
                });
            }
        }
        Ok(replies)
    }

    /// Returns what to say of `task`, if it has landed or its worker has answered.
    fn reply_text(&self, task: &Task) -> Result<Option<String>> {
        match (task.state.resolution, &task.patch_set) {
            (Some(Resolution::Landed), Some(id)) => {
                let patch_set = self.ws.store.read(|db| db.patch_set(id))?;
                Ok(Some(format!("Addressed. {}", patch_set.summary)))
            }
            (Some(Resolution::Done), _) => {
                let answer = task
                    .notes
                    .iter()
                    .rfind(|note| note.author == "worker" && !headline(&note.text).is_empty());
                Ok(answer.map(|note| format!("No change was made. {}", note.text)))
            }
            _ => Ok(None),
        }
    }

    /// Posts `reply`, unless an orc that died had posted it already.
    pub fn post(&self, reply: &Reply) -> Result<()> {
        let _lock = Lock::wait_unless_cancelled(
            &self.ws.store.dir().join("reply.lock"),
            self.watch.cancel,
        )?;
        let forge = &self.forges.of(&reply.repo)?.forge;
        let threads = forge.threads(reply.number)?;
        let thread = threads.iter().find(|thread| {
            thread
                .comments
                .iter()
                .any(|comment| comment.id == reply.comment)
        });
        if !is_posted(forge.as_ref(), &threads, reply)?
            && let Some(thread) = thread
        {
            let mut text = reply.text.clone();
            if let Some(number) = self.other_layer(reply)? {
                text.push_str(&format!(
                    "\n\nThe change is in #{number}, because it does not apply without that pull request."
                ));
            }
            let body = format!("{text}\n\n{}", mark(&reply.comment));
            forge.reply(&forge.pull(reply.number)?, thread, &body)?;
        }
        let answered = Feedback {
            repo: reply.repo.clone(),
            key: reply.comment.clone(),
            pull: reply.number,
            task: reply.task.clone(),
            owes_reply: false,
        };
        self.ws
            .store
            .write(|db| db.put_feedback(&self.flow.id, &answered))
    }

    /// Returns the number of the layer that has the fix, if that is not where the comment is.
    fn other_layer(&self, reply: &Reply) -> Result<Option<u32>> {
        self.ws.store.read(|db| {
            let Some(patch_set) = db.task(&reply.task)?.patch_set else {
                return Ok(None);
            };
            let Some(commit) = db.landed_as(&patch_set)? else {
                return Ok(None);
            };
            let pulls = db.pulls(&self.flow.id)?;
            let holder = pulls
                .iter()
                .find(|pull| pull.repo == reply.repo && pull.commits.contains(&commit));
            Ok(holder
                .map(|pull| pull.number)
                .filter(|number| *number != reply.number))
        })
    }
}

/// Returns whether the pull request has this reply already, going by its hidden mark.
fn is_posted(forge: &dyn Forge, threads: &[Thread], reply: &Reply) -> Result<bool> {
    for comment in threads.iter().flat_map(|thread| &thread.comments) {
        // Anyone can write the mark, and a stranger must not be able to suppress the reply.
        if answered_comment(&comment.body) == Some(&reply.comment)
            && (comment.author == forge.user()?
                || forge.reviewer_can_write(reply.number, &comment.author)?)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
