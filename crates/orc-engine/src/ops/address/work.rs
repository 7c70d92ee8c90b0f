//! Runs the tasks that feedback has made, and prepares their push.

use std::collections::HashSet;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, TaskId};
use orc_model::readiness::PullState;
use orc_model::records::{Flow, Scope, Task};
use orc_model::task::{Change, Reason, Resolution, Status};
use orc_store::{Feedback, LinkedPull};
use orc_sys::progress::Watch;
use parking_lot::Mutex;

use crate::ops::{run, ship};
use crate::pulls::{Forges, Proposal, Shape, has_pulls};
use crate::workspace::{RepoChoice, Workspace};

/// One `orc address` command, on some repos of a flow.
pub struct Address<'a> {
    pub(super) ws: &'a Workspace,
    pub(super) flow: Flow,
    repos: Vec<RepoName>,
    pub(super) forges: Forges<'a>,
    pub(super) watch: Watch<'a>,
    shown_notices: Mutex<HashSet<String>>,
}

/// What `orc address --watch` does after a round that has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watching {
    Continue,
    /// The user has interrupted it, so it reports the earlier rounds.
    Stop,
}

impl<'a> Address<'a> {
    /// Prepares to address the feedback in the chosen `repos`, and fails if the flow has no pull
    /// requests.
    pub fn new(
        ws: &'a Workspace,
        flow: Flow,
        repos: &RepoChoice,
        watch: Watch<'a>,
    ) -> Result<Self> {
        if !has_pulls(ws, &flow)? {
            return Err(Error::usage(
                Code::NotShipped,
                format!("flow `{}` has no pull requests", flow.branch),
            )
            .hint(format!("run `orc ship {}` to open them", flow.branch)));
        }
        Ok(Self {
            repos: ws.choose_within(&flow, repos)?,
            forges: Forges::new(ws, watch.cancel),
            ws,
            flow,
            watch,
            shown_notices: Mutex::default(),
        })
    }

    /// Shows `notice` unless it has been shown, since watching finds the same facts in every round.
    pub fn tell_once(&self, notice: String) {
        if self.shown_notices.lock().insert(notice.clone()) {
            self.watch.notice(&notice);
        }
    }

    /// Refreshes the views, and waits until it is time to ask the forges again.
    pub fn pause(&self) -> Result<()> {
        crate::ops::refresh_views(self.ws)?;
        self.watch.cancel.sleep(self.ws.config.ship.poll.0)
    }

    /// Decides whether watching goes on after a round has failed with `error`.
    ///
    /// A forge or a remote may recover, so its failure is only shown. Any other failure is
    /// returned.
    pub fn after_failed_round(&self, error: Error) -> Result<Watching> {
        match error.code {
            Code::Interrupted => Ok(Watching::Stop),
            Code::Forge | Code::RateLimit | Code::Sync => {
                self.tell_once(format!("{error}; trying again"));
                Ok(Watching::Continue)
            }
            _ => Err(error),
        }
    }

    /// Returns whether `pull` is open, and in one of the chosen repos.
    pub(super) fn covers(&self, pull: &LinkedPull) -> bool {
        pull.state == PullState::Open && self.repos.contains(&pull.repo)
    }

    /// Returns the feedback in the chosen repos, each with the task that was made of it.
    pub(super) fn feedback_with_tasks(&self) -> Result<Vec<(Feedback, Task)>> {
        self.ws.store.read(|db| {
            let mut pairs = Vec::new();
            for feedback in db.feedback(&self.flow.id)? {
                if self.repos.contains(&feedback.repo) {
                    let task = db.task(&feedback.task)?;
                    pairs.push((feedback, task));
                }
            }
            Ok(pairs)
        })
    }

    /// Runs the tasks that feedback has made, in this call or an earlier one.
    pub fn work(&self, options: &run::Options) -> Result<run::Report> {
        let open: Vec<TaskId> = self
            .feedback_with_tasks()?
            .into_iter()
            .filter(|(_, task)| task.state.status != Status::Closed)
            .map(|(_, task)| task.id)
            .collect();
        if !open.is_empty() {
            self.refuse_withdrawn()?;
        }
        let scope = Scope {
            tasks: Some(open),
            ..Scope::default()
        };
        let mut report = run::run_tasks(self.ws, &scope, options, self.watch)?;
        // A comment that only asks a question needs no change. The reply gives the answer.
        for (feedback, task) in self.feedback_with_tasks()? {
            if feedback.owes_reply
                && let Some(attention) = &task.state.attention
                && attention.code == Reason::NoChange
            {
                report
                    .closed
                    .push(self.close_with_answer(&task.id, &attention.message)?);
                report.waiting.retain(|waiting| waiting.id != task.id);
            }
        }
        report.ready_to_land.clear();
        Ok(report)
    }

    /// Closes a task whose worker changed nothing. Its answer follows the first line of `message`.
    fn close_with_answer(&self, task: &TaskId, message: &str) -> Result<Task> {
        let answer = message.split_once('\n').map_or("", |(_, answer)| answer);
        self.ws.store.write(|db| {
            db.note(task, "worker", answer)?;
            db.change(task, &Change::Close(Resolution::Done), "it needs no change")
        })
    }

    /// Keeps a worker from building on commits that a person has force-pushed away.
    fn refuse_withdrawn(&self) -> Result<()> {
        let cancel = self.watch.cancel;
        for part in self.flow.remaining_parts() {
            if !self.repos.contains(&part.repo) {
                continue;
            }
            self.ws.repo(&part.repo)?.refetch(cancel)?;
            // Any other error may be gone after the work. If it is not, the push reports it.
            if let Err(error) = Proposal::of(self.ws, &self.flow, part, Shape::Unchanged, cancel)
                && (error.code == Code::Withdrawn || error.stops_everything())
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Checks and returns what is to be pushed, or `None` if the pull requests have everything.
    pub fn shipment(&self) -> Result<Option<ship::Shipment<'_>>> {
        let mut behind = Vec::new();
        for pull in self.ws.store.read(|db| db.pulls(&self.flow.id))? {
            if self.covers(&pull) && !behind.contains(&pull.repo) && self.has_new_commits(&pull)? {
                behind.push(pull.repo);
            }
        }
        if behind.is_empty() {
            return Ok(None);
        }
        let request = ship::Request {
            repos: RepoChoice::Named(behind),
            ..ship::Request::default()
        };
        ship::prepare_unfinished(self.ws, &self.flow, &request, self.watch).map(Some)
    }

    /// Returns whether the flow's branch has moved since `pull` was last pushed.
    fn has_new_commits(&self, pull: &LinkedPull) -> Result<bool> {
        let Some(part) = self.flow.part(&pull.repo) else {
            return Ok(false);
        };
        let tip = self.ws.repo(&part.repo)?.tip(&part.branch)?;
        Ok(tip.is_some_and(|tip| tip != pull.source))
    }
}
