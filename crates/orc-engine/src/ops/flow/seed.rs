//! The tasks of a flow that has no plan: that of a fault, or one for each repo of a fan-out.

use orc_model::duty::Duty;
use orc_model::names::RepoName;
use orc_model::task::{Change, Resolution, Status};
use orc_model::text::headline;

use super::{Drive, Purpose};
use crate::error::{Error, Result};
use crate::ops::task::{DEFAULT_PRIORITY, refuse_while_landing, valid_title};
use crate::records::{Phase, Scope, Step};
use crate::store::{Course, Db, NewTask};

/// Runs in the transaction that starts the flow.
pub fn seed(db: &Db, course: &Course) -> Result<()> {
    db.adopt_consulted(course)?;
    for repo in course.repos.iter().filter(|_| course.purpose != Purpose::Flow) {
        let task = task_in(course, repo)?;
        db.add_task(&task)?;
        db.set_title(&course.id, &task.title)?;
    }
    // What a fan-out would have QA check, the gate checks again when it lands.
    db.reach(&course.id, if course.purpose == Purpose::FanOut { Phase::Ship } else { Phase::Qa })
}

fn task_in(course: &Course, repo: &RepoName) -> Result<NewTask> {
    let (goal, line) = (&course.goal, headline(&course.goal));
    let (title, description, duty) = match (&course.diagnosis, &course.exec) {
        (Some(diagnosis), _) => {
            (format!("Fix: {line}"), format!("{goal}\n\n### Diagnosis\n\n{diagnosis}"), Duty::WriteTest)
        }
        (_, Some(command)) => {
            let title = if line.is_empty() { format!("Run {}", headline(command)) } else { line.into() };
            (title, command.clone(), Duty::Exec(command.clone()))
        }
        _ => {
            let aside = "Several repos get this task. If this one needs no change, change nothing and end with `ok`.";
            (line.into(), format!("{goal}\n\n{aside}"), Duty::FanOut)
        }
    };
    let (title, repo, flow) = (valid_title(&format!("{title:.100}"))?, Some(repo.clone()), Some(course.id.clone()));
    Ok(NewTask { title, description, duty, repo, flow, priority: DEFAULT_PRIORITY, ..NewTask::default() })
}

impl Drive<'_> {
    /// The tasks that have not closed run again with what is asked now, and those of repos that are no longer chosen
    /// close. The work that is on the branches stays.
    pub(super) fn fan_out_again(&mut self, goal: String, exec: Option<String>, repos: Vec<RepoName>) -> Result<()> {
        let course = &mut self.course;
        (course.goal, course.exec) = (goal, exec);
        if course.checkpoint <= Phase::Start {
            course.repos = repos;
            return Ok(());
        }
        if let Some(new) = repos.iter().find(|repo| !course.repos.contains(repo)) {
            return Err(Error::usage("repo_not_in_flow", format!("`{new}` is not part of `{}`", course.branch))
                .hint("give it a fan-out of its own, with another --branch"));
        }
        self.ws.store.write(|db| {
            for task in db.tasks(&Scope { flow: Some(course.id.clone()), ..Scope::default() }, false)? {
                let (Some(repo), Duty::FanOut | Duty::Exec(_)) = (&task.repo, &task.duty) else { continue };
                if !repos.contains(repo) {
                    refuse_while_landing(db, &task)?;
                    db.change(&task.id, &Change::Close(Resolution::Done), "left out of the fan-out")?;
                } else if matches!(task.state.status, Status::Open | Status::Blocked) {
                    let new = task_in(course, repo)?;
                    db.rewrite_task(&task.id, &new)?;
                    db.set_duty(&task.id, &new.duty)?;
                    if task.state.attention.is_some() {
                        db.set_next_step(&task.id, Step::Rework)?;
                        db.renew_attempts(&task.id)?;
                        db.change(&task.id, &Change::Retry, "the fan-out was run again")?;
                    }
                }
            }
            db.put_course(course)
        })
    }
}
