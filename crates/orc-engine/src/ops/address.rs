//! Turns review comments and red CI into tasks, takes them through the gate, pushes, and replies.

use std::collections::{HashMap, HashSet};

use orc_forge::{Comment, Thread};
use orc_model::commit_message::agent_text;
use orc_model::error::{Code, Error, Result};
use orc_model::feedback;
use orc_model::names::{RepoName, TaskId};
use orc_model::readiness::{CheckState, PullState};
use orc_model::records::{Flow, Scope, Task};
use orc_model::task::{Change, DEFAULT_PRIORITY, Reason, Resolution, Status, valid_title};
use orc_model::text::headline;
use orc_store::{Feedback, LinkedPull, NewTask};
use orc_sys::files::Lock;
use orc_sys::progress::Watch;
use parking_lot::Mutex;
use serde::Serialize;

use super::{run, ship};
use crate::pulls::{Forges, LAYER, ORDER_STATUS, Proposal, has_pulls};
use crate::workspace::{RepoChoice, Workspace};

/// Begins the hidden mark at the end of each reply, by which orc knows its own.
const MARK: &str = "<!-- orc:reply ";

/// The id of the comment that this one answers, if an orc wrote it. A mark that someone quotes does not count.
fn answered_by(comment: &Comment) -> Option<&str> {
    comment
        .body
        .trim_end()
        .lines()
        .last()?
        .strip_prefix(MARK)?
        .strip_suffix(" -->")
}

/// A comment that starts no work unless a person says so.
#[derive(Clone, Debug, Serialize)]
pub struct Untrusted {
    pub repo: RepoName,
    pub number: u32,
    pub id: String,
    pub author: String,
    pub body: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub added: Vec<TaskId>,
    pub untrusted: Vec<Untrusted>,
    /// The CI jobs that have used up their tries, in words.
    pub given_up: Vec<String>,
    /// Whether any pull request is still open.
    pub any_open: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Reply {
    pub repo: RepoName,
    pub number: u32,
    /// The id of the comment that it answers.
    pub comment: String,
    pub task: TaskId,
    pub text: String,
}

pub struct Address<'a> {
    ws: &'a Workspace,
    flow: Flow,
    repos: Vec<RepoName>,
    forges: Forges<'a>,
    watch: Watch<'a>,
    told: Mutex<HashSet<String>>,
}

impl<'a> Address<'a> {
    pub fn new(
        ws: &'a Workspace,
        flow: Flow,
        repos: &RepoChoice,
        watch: Watch<'a>,
    ) -> Result<Self> {
        if !has_pulls(ws, &flow)? {
            return Err(Error::usage(
                Code::NotShipped,
                format!("`{}` has no pull requests", flow.branch),
            )
            .hint("`orc ship` opens them"));
        }
        Ok(Self {
            repos: ws.choose_within(&flow, repos)?,
            forges: Forges::new(ws, watch.cancel),
            ws,
            flow,
            watch,
            told: Mutex::default(),
        })
    }

    /// Makes a task of all that is new. `accepted` names comments by people without write access that are to count.
    pub fn collect(&self, accepted: &[String]) -> Result<Collected> {
        let mut collected = Collected::default();
        let seen = self.forges.refresh(&self.flow)?;
        self.forges.post_order(&self.flow)?;
        for (pull, fresh) in seen
            .iter()
            .filter(|(pull, _)| pull.state == PullState::Open && self.repos.contains(&pull.repo))
        {
            collected.any_open = true;
            let (forge, mut writers) = (&self.forges.of(&pull.repo)?.forge, HashMap::new());
            for thread in forge
                .threads(pull.number)?
                .iter()
                .filter(|thread| !thread.resolved)
            {
                let mut trusted: Vec<&Comment> = Vec::new();
                for comment in thread
                    .comments
                    .iter()
                    .filter(|comment| answered_by(comment).is_none())
                {
                    if !writers.contains_key(&comment.author) {
                        writers.insert(comment.author.clone(), forge.can_write(&comment.author)?);
                    }
                    if writers[&comment.author] || accepted.contains(&comment.id) {
                        trusted.push(comment);
                    } else if !self.is_known(pull, &comment.id)? {
                        // One that was accepted before is left out as well: it may have been edited since.
                        let (repo, number, Comment { id, author, body }) =
                            (pull.repo.clone(), pull.number, comment.clone());
                        collected.untrusted.push(Untrusted {
                            repo,
                            number,
                            id,
                            author,
                            body,
                        });
                    }
                }
                collected
                    .added
                    .extend(self.add_thread(pull, thread, &trusted)?);
            }
            // A job that failed on an older head may have been mended by what is being pushed.
            let is_current = fresh.as_ref().is_some_and(|fresh| fresh.head == pull.head);
            for job in pull.readiness.checks.iter().filter(|job| {
                is_current && job.state == CheckState::Failed && job.name != ORDER_STATUS
            }) {
                let series = format!("ci {} {} ", pull.number, job.name);
                let tried = self
                    .ws
                    .store
                    .read(|db| db.feedback(&self.flow.id))?
                    .iter()
                    .filter(|it| it.repo == pull.repo && it.key.starts_with(&series))
                    .count();
                let key = format!("{series}{}", pull.head);
                if tried < self.ws.config.run.attempts.get() as usize {
                    let description =
                        feedback::of_failed_job(&job.name, job.url.as_deref(), &job.details);
                    collected.added.extend(self.add(
                        pull,
                        &format!("Mend the CI job {:.80}", job.name),
                        description,
                        &[&key],
                        false,
                    )?);
                } else if !self.is_known(pull, &key)? {
                    collected.given_up.push(format!(
                        "`{}` still fails on {} after {tried} tries, and is left to you",
                        job.name,
                        pull.label()
                    ));
                }
            }
        }
        Ok(collected)
    }

    /// Watching meets the same facts in every round.
    pub fn tell_once(&self, notice: String) {
        if self.told.lock().insert(notice.clone()) {
            self.watch.notice(&notice);
        }
    }

    /// Refuses an id that has started no work, as a mistyped one would otherwise pass in silence.
    pub fn require_accepted(&self, accepted: &[String]) -> Result<()> {
        let known = self.ws.store.read(|db| db.feedback(&self.flow.id))?;
        accepted
            .iter()
            .find(|id| known.iter().all(|known| known.key != **id))
            .map_or(Ok(()), |id| {
                Err(Error::usage(
                    Code::UnknownComment,
                    format!("no unresolved thread has a comment `{id}`"),
                )
                .hint("`orc address` lists the comments that it leaves alone, with their ids"))
            })
    }

    fn is_known(&self, pull: &LinkedPull, key: &str) -> Result<bool> {
        Ok(self
            .ws
            .store
            .read(|db| db.feedback(&self.flow.id))?
            .iter()
            .any(|known| known.repo == pull.repo && known.key == key))
    }

    fn add_thread(
        &self,
        pull: &LinkedPull,
        thread: &Thread,
        comments: &[&Comment],
    ) -> Result<Option<TaskId>> {
        let place = thread.path.as_ref().map(|path| {
            thread
                .line
                .map_or(path.clone(), |line| format!("{path}:{line}"))
        });
        let texts: Vec<_> = comments
            .iter()
            .map(|comment| (comment.author.as_str(), comment.body.as_str()))
            .collect();
        // The title becomes a commit's subject, so it has none of the comment's words.
        let title = place
            .as_ref()
            .map_or(format!("Address the review of #{}", pull.number), |place| {
                format!("Address a review comment on {place:.200}")
            });
        let ids: Vec<_> = comments.iter().map(|comment| comment.id.as_str()).collect();
        self.add(
            pull,
            &title,
            feedback::of_thread(place.as_deref(), &texts),
            &ids,
            true,
        )
    }

    /// One task for those of `keys` that are new, recorded with them in one transaction.
    fn add(
        &self,
        pull: &LinkedPull,
        title: &str,
        description: String,
        keys: &[&str],
        replies: bool,
    ) -> Result<Option<TaskId>> {
        let (id, repo) = (&self.flow.id, &pull.repo);
        let metadata = pull
            .layer
            .iter()
            .map(|layer| (LAYER.to_owned(), layer.as_str().into()))
            .collect();
        let (title, flow) = (valid_title(title)?, Some(id.clone()));
        let new = NewTask {
            title,
            description,
            priority: DEFAULT_PRIORITY,
            repo: Some(repo.clone()),
            flow,
            metadata,
            kind: orc_model::task_kind::TaskKind::Fix {
                maybe_elsewhere: false,
            },
            ..NewTask::default()
        };
        self.ws.store.write(|db| {
            let known = db.feedback(id)?;
            let fresh: Vec<_> = keys
                .iter()
                .filter(|key| {
                    known
                        .iter()
                        .all(|known| known.repo != *repo || known.key != **key)
                })
                .collect();
            let Some(last) = fresh.last() else {
                return Ok(None);
            };
            let task = db.add_task(&new)?;
            for key in &fresh {
                let owes_reply = replies && key == last;
                db.put_feedback(
                    id,
                    &Feedback {
                        repo: repo.clone(),
                        key: key.to_string(),
                        pull: pull.number,
                        task: task.clone(),
                        owes_reply,
                    },
                )?;
            }
            db.reopen_flow(id).map(|()| Some(task))
        })
    }

    fn tasks(&self) -> Result<Vec<(Feedback, Task)>> {
        self.ws.store.read(|db| {
            let own = db
                .feedback(&self.flow.id)?
                .into_iter()
                .filter(|feedback| self.repos.contains(&feedback.repo));
            own.map(|feedback| db.task(&feedback.task).map(|task| (feedback, task)))
                .collect()
        })
    }

    /// Runs the tasks that feedback has made, in this call or an earlier one.
    pub fn work(&self, options: &run::Options) -> Result<run::Report> {
        let open = self
            .tasks()?
            .into_iter()
            .filter(|(_, task)| task.state.status != Status::Closed);
        let open: Vec<_> = open.map(|(_, task)| task.id).collect();
        if !open.is_empty() {
            self.refuse_withdrawn()?;
        }
        let scope = Scope {
            tasks: Some(open),
            ..Scope::default()
        };
        let mut report = run::run(self.ws, &scope, options, self.watch)?;
        // A question has its answer in the reply.
        for (feedback, task) in self.tasks()? {
            if let Some(answer) = task
                .state
                .attention
                .filter(|attention| attention.code == Reason::NoChange && feedback.owes_reply)
            {
                let closed = self.ws.store.write(|db| {
                    db.note(
                        &task.id,
                        "worker",
                        answer.message.split_once('\n').map_or("", |(_, said)| said),
                    )?;
                    db.change(
                        &task.id,
                        &Change::Close(Resolution::Done),
                        "it needs no change",
                    )
                })?;
                report.waiting.retain(|waiting| waiting.id != task.id);
                report.closed.push(closed);
            }
        }
        report.ready_to_land.clear();
        Ok(report)
    }

    /// A worker should not build on commits that a person has force-pushed away.
    fn refuse_withdrawn(&self) -> Result<()> {
        for part in self
            .flow
            .standing()
            .filter(|part| self.repos.contains(&part.repo))
        {
            self.ws.repo(&part.repo)?.refetch(self.watch.cancel)?;
            match Proposal::of(self.ws, &self.flow, part, false, self.watch.cancel) {
                Err(error) if error.code == Code::Withdrawn || error.stops_everything() => {
                    return Err(error);
                }
                // Any other obstacle may be gone after the work, and is reported by the push if it is not.
                _ => {}
            }
        }
        Ok(())
    }

    /// What would be pushed, checked; `None` when the pull requests have everything.
    pub fn shipment(&self) -> Result<Option<ship::Shipment<'_>>> {
        let mut behind = Vec::new();
        for pull in self
            .ws
            .store
            .read(|db| db.pulls(&self.flow.id))?
            .iter()
            .filter(|pull| pull.state == PullState::Open && self.repos.contains(&pull.repo))
        {
            let tip = self
                .flow
                .part(&pull.repo)
                .map(|part| self.ws.repo(&part.repo)?.tip(&part.branch))
                .transpose()?
                .flatten();
            if tip.is_some_and(|tip| tip != pull.source) && !behind.contains(&pull.repo) {
                behind.push(pull.repo.clone());
            }
        }
        let is_behind = !behind.is_empty();
        let request = ship::Request {
            repos: RepoChoice::Named(behind),
            ..ship::Request::default()
        };
        is_behind
            .then(|| ship::prepare_as_it_stands(self.ws, &self.flow, &request, self.watch))
            .transpose()
    }

    /// The replies that are owed for tasks that have closed.
    pub fn replies(&self) -> Result<Vec<Reply>> {
        let (mut replies, pulls) = (
            Vec::new(),
            self.ws.store.read(|db| db.pulls(&self.flow.id))?,
        );
        for (feedback, task) in self
            .tasks()?
            .into_iter()
            .filter(|(feedback, _)| feedback.owes_reply)
        {
            // A fix for one that has been merged or closed in the meantime is not in it.
            let is_open = |pull: &LinkedPull| {
                (&pull.repo, pull.number, pull.state)
                    == (&feedback.repo, feedback.pull, PullState::Open)
            };
            if !pulls.iter().any(is_open) {
                continue;
            }
            let text =
                match (task.state.resolution, &task.patch_set) {
                    (Some(Resolution::Landed), Some(id)) => {
                        format!(
                            "Addressed. {}",
                            self.ws.store.read(|db| db.patch_set(id))?.summary
                        )
                    }
                    (Some(Resolution::Done), _) => {
                        match task.notes.iter().rfind(|note| {
                            note.author == "worker" && !headline(&note.text).is_empty()
                        }) {
                            Some(note) => format!("No change was made. {}", note.text),
                            None => continue,
                        }
                    }
                    _ => continue,
                };
            replies.push(Reply {
                repo: feedback.repo,
                number: feedback.pull,
                comment: feedback.key,
                task: task.id,
                text: agent_text(text.trim()),
            });
        }
        Ok(replies)
    }

    /// Posts a reply, unless an orc that died had done so already.
    pub fn post(&self, reply: &Reply) -> Result<()> {
        let _alone = Lock::wait_or(&self.ws.store.dir().join("reply.lock"), self.watch.cancel)?;
        let (forge, mark) = (
            &self.forges.of(&reply.repo)?.forge,
            format!("{MARK}{} -->", reply.comment),
        );
        let threads = forge.threads(reply.number)?;
        let mut is_posted = false;
        for comment in threads.iter().flat_map(|thread| &thread.comments) {
            // Anyone can write the mark, and a stranger must not be able to silence the reply.
            is_posted |= answered_by(comment) == Some(&reply.comment)
                && (comment.author == forge.user()? || forge.can_write(&comment.author)?);
        }
        if let Some(thread) = threads.iter().find(|thread| {
            !is_posted
                && thread
                    .comments
                    .iter()
                    .any(|comment| comment.id == reply.comment)
        }) {
            let place = self.other_layer(reply)?.map(|number| {
                format!("\n\nThe change is in #{number}, because it does not apply without that pull request.")
            });
            let body = format!("{}{}\n\n{mark}", reply.text, place.unwrap_or_default());
            forge.reply(&forge.pull(reply.number)?, thread, &body)?;
        }
        let Reply {
            repo,
            number,
            comment,
            task,
            ..
        } = reply.clone();
        self.ws.store.write(|db| {
            db.put_feedback(
                &self.flow.id,
                &Feedback {
                    repo,
                    key: comment,
                    pull: number,
                    task,
                    owes_reply: false,
                },
            )
        })
    }

    /// The number of the layer that has the fix, if that is not the pull request on which it was asked for.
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

    /// Waits until it is time to ask the forges again.
    pub fn pause(&self) -> Result<()> {
        crate::ops::refresh_views(self.ws)?;
        self.watch.cancel.sleep(self.ws.config.ship.poll.0)
    }
}
