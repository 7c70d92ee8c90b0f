//! The tasks of a flow that has no plan: that of a fault, or one for each repo of a fan-out.

use std::collections::BTreeMap;

use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::records::{Outcome, Phase, Scope, Step};
use orc_model::suggest::quoted;
use orc_model::task::{Change, Resolution, Status};
use orc_model::task_kind::TaskKind;
use orc_store::{Db, FlowRequest};

use super::FlowDriver;
use crate::ops::seed::task_for_repo;
use crate::ops::task::refuse_while_landing;

/// What has come of a fan-out in one repo. Of a repo's several tasks, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Share {
    LeftOut,
    Unchanged,
    Open,
    Changed,
}

pub(super) fn shares(db: &Db, course: &FlowRequest) -> Result<BTreeMap<RepoName, Share>> {
    let mut shares = BTreeMap::new();
    for task in db.tasks(
        &Scope {
            flow: Some(course.id.clone()),
            ..Scope::default()
        },
        true,
    )? {
        let Some(repo) = task.repo else { continue };
        let ended_ok = db
            .attempts(&task.id)?
            .pop()
            .and_then(|attempt| attempt.outcome)
            == Some(Outcome::Ok);
        let share = match task.state.resolution {
            Some(Resolution::Landed) => Share::Changed,
            Some(Resolution::Done) if ended_ok && task.patch_set.is_none() => Share::Unchanged,
            Some(_) => Share::LeftOut,
            None => Share::Open,
        };
        shares
            .entry(repo)
            .and_modify(|known| *known = share.max(*known))
            .or_insert(share);
    }
    Ok(shares)
}

impl FlowDriver<'_> {
    /// The tasks that have not closed run again with what is asked now, and those of repos that are no longer chosen
    /// close. A chosen repo that was left out, or that another command left unchanged, gets a new task. The work that
    /// is on the branches stays.
    pub(super) fn fan_out_again(
        &mut self,
        goal: String,
        exec: Option<String>,
        repos: Vec<RepoName>,
    ) -> Result<()> {
        let course = &mut self.course;
        let is_new = course.exec != exec || exec.is_none() && course.goal != goal;
        (course.goal, course.exec) = (goal, exec);
        if course.checkpoint <= Phase::Start {
            course.repos = repos;
            return Ok(());
        }
        if let Some(new) = repos.iter().find(|repo| !course.repos.contains(repo)) {
            return Err(Error::usage(
                Code::RepoNotInFlow,
                format!("`{new}` is not part of `{}`", course.branch),
            )
            .hint("give it a fan-out of its own, with another --branch"));
        }
        self.ws.store.write(|db| {
            let (flow, mut runs) = (db.flow(&course.id)?, false);
            let name = &flow.branch;
            let mut shares = shares(db, course)?;
            shares.retain(|repo, _| flow.standing().any(|part| part.repo == *repo));
            let unwanted = shares.iter().filter(|(repo, share)| **share == Share::Changed && !repos.contains(repo));
            let unwanted: Vec<_> = unwanted.map(|(repo, _)| repo).collect();
            if !unwanted.is_empty() {
                let message = format!("`{name}` also has changes in {}, which would go out too", quoted(unwanted));
                return Err(Error::usage(Code::HasChanges, message).hint(format!(
                    "choose those too, as nothing runs in them again; or start over with `orc cleanup {name} --force`"
                )));
            }
            for task in db.tasks(&Scope { flow: Some(course.id.clone()), ..Scope::default() }, false)? {
                let (Some(repo), TaskKind::FanOut | TaskKind::Exec(_)) = (&task.repo, &task.kind) else { continue };
                if !repos.contains(repo) {
                    refuse_while_landing(db, &task)?;
                    db.close_unwanted(&task.id, "left out of the fan-out")?;
                } else if matches!(task.state.status, Status::Open | Status::Blocked) {
                    runs = true;
                    let new = task_for_repo(course, repo)?;
                    db.rewrite_task(&task.id, &new)?;
                    db.set_kind(&task.id, &new.kind)?;
                    if task.state.attention.is_some() {
                        db.set_next_step(&task.id, Step::Rework)?;
                        db.renew_attempts(&task.id)?;
                        db.change(&task.id, &Change::Retry, "the fan-out was run again")?;
                    }
                }
            }
            for (repo, share) in shares.iter().filter(|(repo, _)| flow.is_live() && repos.contains(repo)) {
                if *share == Share::LeftOut || *share == Share::Unchanged && is_new {
                    runs = true;
                    db.add_task(&task_for_repo(course, repo)?)?;
                }
            }
            if is_new && !runs {
                let message = format!("this would run nowhere: each chosen repo has its result on `{name}` already");
                return Err(Error::usage(Code::FlowExists, message)
                    .hint(format!("use another --branch, or start over with `orc cleanup {name} --force`")));
            }
            db.put_flow_request(course)
        })
    }
}
