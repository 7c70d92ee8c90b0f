//! Makes tasks of new review comments and failed CI jobs.

use std::collections::HashMap;

use orc_forge::{Comment, Forge, Thread};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, TaskId};
use orc_model::pull_feedback;
use orc_model::readiness::{Check, CheckState};
use orc_model::task::{DEFAULT_PRIORITY, valid_title};
use orc_model::task_kind::TaskKind;
use orc_store::{Feedback, LinkedPull, NewTask};
use serde::Serialize;

use super::mark::answered_comment;
use super::work::Address;
use crate::pulls::{LAYER, ORDER_STATUS};

/// A comment that starts no work unless a person accepts it.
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
    /// A message for each CI job that has used up its tries.
    pub given_up: Vec<String>,
    /// Whether any pull request is still open.
    pub any_open: bool,
}

/// A review thread or a failed CI job, as the text of a task.
struct Finding<'a> {
    title: String,
    description: String,
    /// What it is recognised by: the ids of the comments, or the key of the job's run.
    keys: Vec<&'a str>,
    wants_reply: bool,
}

impl Address<'_> {
    /// Makes a task of each new thread and failed job. `accepted` are the ids of comments that are
    /// to count although their authors have no write access.
    ///
    /// Before that, it refreshes the records of the pull requests, and writes to the forge: it
    /// posts the statuses that show the merge order.
    pub fn collect(&self, accepted: &[String]) -> Result<Collected> {
        let pulls = self.forges.refresh(&self.flow)?;
        self.forges.post_order_statuses(&self.flow)?;
        let mut collected = Collected::default();
        for (pull, on_forge) in &pulls {
            if !self.covers(pull) {
                continue;
            }
            collected.any_open = true;
            self.collect_threads(pull, accepted, &mut collected)?;
            // A job that failed on an older head may have been fixed by what is being pushed.
            if on_forge
                .as_ref()
                .is_some_and(|on_forge| on_forge.head == pull.head)
            {
                self.collect_failed_jobs(pull, &mut collected)?;
            }
        }
        Ok(collected)
    }

    /// Fails if one of the `accepted` ids has started no work, so that a typo does not go
    /// unnoticed.
    pub fn require_accepted(&self, accepted: &[String]) -> Result<()> {
        let known = self.ws.store.read(|db| db.feedback(&self.flow.id))?;
        for id in accepted {
            if !known.iter().any(|feedback| feedback.key == *id) {
                return Err(Error::usage(
                    Code::UnknownComment,
                    format!("no unresolved thread has a comment `{id}`"),
                )
                .hint(
                    "run `orc address` to list the comments that it leaves alone, with their ids",
                ));
            }
        }
        Ok(())
    }

    /// Adds a task for each unresolved thread that has a new comment by someone with write access,
    /// or one that is `accepted`. Other people's new comments are only listed, and never reach a
    /// worker.
    fn collect_threads(
        &self,
        pull: &LinkedPull,
        accepted: &[String],
        collected: &mut Collected,
    ) -> Result<()> {
        let forge = &self.forges.of(&pull.repo)?.forge;
        let mut is_trusted: HashMap<String, bool> = HashMap::new();
        for thread in forge.threads(pull.number)? {
            if thread.resolved {
                continue;
            }
            let mut trusted = Vec::new();
            for comment in &thread.comments {
                if answered_comment(&comment.body).is_some() {
                    continue;
                }
                if !is_trusted.contains_key(&comment.author) {
                    let answer = may_start_work(forge.as_ref(), pull, &comment.author)?;
                    is_trusted.insert(comment.author.clone(), answer);
                }
                // One that an earlier command accepted is left out too, as it may have been edited.
                if is_trusted[&comment.author] || accepted.contains(&comment.id) {
                    trusted.push(comment);
                } else if !self.is_known(pull, &comment.id)? {
                    collected.untrusted.push(untrusted(pull, comment));
                }
            }
            if let Some(task) = self.add_task(pull, thread_finding(pull, &thread, &trusted))? {
                collected.added.push(task);
            }
        }
        Ok(())
    }

    /// Adds a task for each deciding CI job that has failed on the pull request's present head. A
    /// job that has had `attempts` such tasks is left to the user.
    fn collect_failed_jobs(&self, pull: &LinkedPull, collected: &mut Collected) -> Result<()> {
        let max_tries = self.ws.config.run.attempts.get() as usize;
        for job in pull.readiness.deciding_checks(ORDER_STATUS) {
            if job.state != CheckState::Failed {
                continue;
            }
            let job_prefix = format!("ci {} {} ", pull.number, job.name);
            let key = format!("{job_prefix}{}", pull.head);
            let known = self.known_keys(pull)?;
            if known.contains(&key) {
                continue;
            }
            let tries = known
                .iter()
                .filter(|key| key.starts_with(&job_prefix))
                .count();
            if tries < max_tries {
                let finding = Finding {
                    title: format!("Fix the CI job {:.80}", job.name),
                    description: pull_feedback::failed_job_task(
                        &job.name,
                        job.url.as_deref(),
                        &self.failure_reports(pull, job)?,
                    ),
                    keys: vec![&key],
                    wants_reply: false,
                };
                if let Some(task) = self.add_task(pull, finding)? {
                    collected.added.push(task);
                }
            } else {
                collected.given_up.push(format!(
                    "CI job `{}` still fails on {} after {tries} tries, and is left to you",
                    job.name,
                    pull.label()
                ));
            }
        }
        Ok(())
    }

    /// Returns what the forge has on the failure of `job`, and on that of one related job.
    ///
    /// A job of another workflow with the same name gets no task of its own. Nor does an optional
    /// job, though a required one often does nothing but sum up such jobs.
    fn failure_reports(&self, pull: &LinkedPull, job: &Check) -> Result<String> {
        let forge = &self.forges.of(&pull.repo)?.forge;
        let mut text = forge.failure_report(job)?;
        let failed: Vec<&Check> = pull
            .readiness
            .checks
            .iter()
            .filter(|other| other.state == CheckState::Failed && *other != job)
            .collect();
        let namesake = failed.iter().find(|other| other.name == job.name);
        let optional = failed.iter().find(|other| job.required && !other.required);
        if let Some(other) = namesake.or(optional) {
            let report = forge.failure_report(other)?;
            text += &format!(
                "\n\nAnother job, `{}`, has failed too:\n{report}",
                other.name
            );
        }
        Ok(text)
    }

    /// Returns the keys of the feedback in the repo of `pull` that has a task.
    fn known_keys(&self, pull: &LinkedPull) -> Result<Vec<String>> {
        let mut known = self.ws.store.read(|db| db.feedback(&self.flow.id))?;
        known.retain(|feedback| feedback.repo == pull.repo);
        Ok(known.into_iter().map(|feedback| feedback.key).collect())
    }

    fn is_known(&self, pull: &LinkedPull, key: &str) -> Result<bool> {
        Ok(self.known_keys(pull)?.iter().any(|known| known == key))
    }

    /// Adds a task if some of the finding's keys are new, and records those in the same
    /// transaction.
    fn add_task(&self, pull: &LinkedPull, finding: Finding) -> Result<Option<TaskId>> {
        let flow = &self.flow.id;
        let mut new_task = NewTask {
            title: valid_title(&finding.title)?,
            description: finding.description,
            priority: DEFAULT_PRIORITY,
            repo: Some(pull.repo.clone()),
            flow: Some(flow.clone()),
            kind: TaskKind::Fix {
                maybe_elsewhere: false,
            },
            ..NewTask::default()
        };
        if let Some(layer) = &pull.layer {
            new_task
                .metadata
                .insert(LAYER.to_owned(), layer.as_str().into());
        }
        self.ws.store.write(|db| {
            let known = db.feedback(flow)?;
            let mut new_keys = finding.keys.clone();
            new_keys.retain(|key| {
                !known
                    .iter()
                    .any(|known| known.repo == pull.repo && known.key == *key)
            });
            let Some(last_key) = new_keys.last() else {
                return Ok(None);
            };
            let task = db.add_task(&new_task)?;
            for key in &new_keys {
                let feedback = Feedback {
                    repo: pull.repo.clone(),
                    key: key.to_string(),
                    pull: pull.number,
                    task: task.clone(),
                    owes_reply: finding.wants_reply && key == last_key,
                };
                db.put_feedback(flow, &feedback)?;
            }
            db.reopen_flow(flow)?;
            Ok(Some(task))
        })
    }
}

/// Returns whether a comment by `author` starts work: they may push, or they are orc's user, who
/// may be working from a fork.
fn may_start_work(forge: &dyn Forge, pull: &LinkedPull, author: &str) -> Result<bool> {
    if forge.reviewer_can_write(pull.number, author)? {
        return Ok(true);
    }
    // Every workflow of a repo comments as the same bot, and some repeat what strangers have said.
    Ok(!author.ends_with("[bot]") && author == forge.user()?)
}

/// Describes the task for a review thread, from its trusted `comments`. Their ids are the keys by
/// which orc later knows that they have a task.
fn thread_finding<'a>(pull: &LinkedPull, thread: &Thread, comments: &[&'a Comment]) -> Finding<'a> {
    let place = thread.path.as_ref().map(|path| match thread.line {
        Some(line) => format!("{path}:{line}"),
        None => path.clone(),
    });
    // The title becomes a commit's subject, so it has none of the comment's words.
    let title = match &place {
        Some(place) => format!("Address a review comment on {place:.200}"),
        None => format!("Address the review of #{}", pull.number),
    };
    let texts: Vec<_> = comments
        .iter()
        .map(|comment| (comment.author.as_str(), comment.body.as_str()))
        .collect();
    Finding {
        title,
        description: pull_feedback::review_thread_task(place.as_deref(), &texts),
        keys: comments.iter().map(|comment| comment.id.as_str()).collect(),
        wants_reply: true,
    }
}

/// Describes a comment whose author has no write access, for the user to read and perhaps accept.
fn untrusted(pull: &LinkedPull, comment: &Comment) -> Untrusted {
    Untrusted {
        repo: pull.repo.clone(),
        number: pull.number,
        id: comment.id.clone(),
        author: comment.author.clone(),
        body: comment.body.clone(),
    }
}
