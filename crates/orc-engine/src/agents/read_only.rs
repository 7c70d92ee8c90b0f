//! Begins, runs and ends one attempt of an agent that only reads, such as a reviewer or a planner.

use orc_exec::agent::{Agent, Assignment};
use orc_git::Repo;
use orc_model::agent::Failure;
use orc_model::config::Autonomy;
use orc_model::error::{Error, Result};
use orc_model::names::{Oid, TaskId};
use orc_model::records::{Attempt, Outcome, Role};
use orc_model::text::headline;
use orc_store::{Db, NewAttempt};
use orc_sys::progress::Watch;

use super::end::AgentEnd;
use super::run::{AgentRun, Finished, LocalJob};
use crate::workspace::Workspace;

pub struct ReadOnlyAttempt<'a> {
    pub agent: &'a Agent,
    pub task: &'a TaskId,
    pub role: Role,
    pub assignment: &'a Assignment,
    /// The commits that its trees were made from.
    pub trees: &'a [(&'a Repo, Oid)],
}

/// How a read-only attempt has ended.
pub enum ReadOnlyEnd<T> {
    Answered(T),
    /// The agent's model could not be used, so asking again later may help.
    ProviderFailed(Failure),
    /// The agent gave no answer that can be used, and `error` says why.
    Unanswered {
        error: Error,
        finished: Box<Finished>,
    },
}

impl ReadOnlyAttempt<'_> {
    /// Runs the agent as `job`, and records the attempt however it ends.
    ///
    /// `read` takes the answer from the finished run. `keep` stores it in the transaction that ends
    /// the attempt, so that no crash makes it be paid for twice.
    ///
    /// It fails with `denied` if the sandbox is why there is no answer.
    pub fn run<T>(
        &self,
        ws: &Workspace,
        job: LocalJob,
        watch: Watch,
        read: impl FnOnce(&Finished) -> Result<T>,
        keep: impl FnOnce(&Db, &T) -> Result<()>,
    ) -> Result<ReadOnlyEnd<T>> {
        let attempt = self.begin(ws)?;
        let end_attempt = |outcome: Outcome, detail: &str| {
            ws.store
                .write(|db| db.end_attempt(&attempt, outcome, detail))
        };
        let run = AgentRun {
            agent: self.agent,
            attempt: &attempt,
            assignment: self.assignment,
            trees: self.trees,
            used_before: Default::default(),
        };
        let finished = match run.run_here(ws, job, watch) {
            Ok(finished) => finished,
            Err(error) => {
                end_attempt(Outcome::Interrupted, &error.message)?;
                return Err(error);
            }
        };
        let fail_if_denied = |why: &str| {
            let Some(denied) = finished.denied(ws, why)? else {
                return Ok(());
            };
            let error = Error::denied(why, denied);
            end_attempt(Outcome::Interrupted, headline(&error.message))?;
            Err(error)
        };
        if let AgentEnd::Provider(failure) = &finished.end {
            fail_if_denied(&failure.to_string())?;
            end_attempt(outcome_without_answer(&finished.end), &failure.to_string())?;
            return Ok(ReadOnlyEnd::ProviderFailed(failure.clone()));
        }
        match read(&finished) {
            Ok(answer) => {
                ws.store.write(|db| {
                    keep(db, &answer)?;
                    db.end_attempt(&attempt, Outcome::Ok, "")
                })?;
                Ok(ReadOnlyEnd::Answered(answer))
            }
            Err(error) => {
                fail_if_denied(&error.message)?;
                match outcome_without_answer(&finished.end) {
                    // An agent that was stopped is not to blame for the missing answer.
                    Outcome::Interrupted => end_attempt(Outcome::Interrupted, "")?,
                    outcome => end_attempt(outcome, &error.message)?,
                }
                let finished = Box::new(finished);
                Ok(ReadOnlyEnd::Unanswered { error, finished })
            }
        }
    }

    /// Records the start of the attempt. It reserves no slot, since a read-only agent leaves no
    /// work to save.
    fn begin(&self, ws: &Workspace) -> Result<Attempt> {
        let owner = ws.owner()?;
        ws.store.write(|db| {
            db.begin_attempt(&NewAttempt {
                task: &db.task(self.task)?,
                owner,
                agent: &self.agent.name,
                role: self.role,
                autonomy: Autonomy::L1,
                place: None,
            })
        })
    }
}

/// Returns the outcome of an attempt that gave no usable answer. One that was stopped ends as a
/// worker's would.
fn outcome_without_answer(end: &AgentEnd) -> Outcome {
    match end {
        AgentEnd::Provider(_) | AgentEnd::OverBudget | AgentEnd::Cancelled => Outcome::Interrupted,
        AgentEnd::OutOfTime | AgentEnd::Silent => Outcome::Timeout,
        AgentEnd::Finished(_) | AgentEnd::NoMarker { .. } | AgentEnd::Failed(_) => {
            Outcome::Malformed
        }
    }
}
