//! Gets a decision on a client's patch set, from the configured policy or from a reviewer.

use orc_model::decision::{Decider, policy_may_decide};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{DecisionId, PatchSetId, TaskId};
use orc_model::policy::Verdict;
use orc_model::records::{Decision, PatchSet, Worktree, WorktreeStatus};
use orc_model::task::{Change, Reason, Status};
use orc_model::text::headline;
use orc_store::Db;
use orc_sys::progress::Watch;
use schemars::JsonSchema;
use serde::Serialize;

use super::client::{Client, not_active};
use super::method::Method;
use super::screening::refuse_to_ship_problems;
use crate::ops::decide;
use crate::scheduler;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Evaluation {
    /// Null, like the decision, while none has been made.
    pub id: Option<DecisionId>,
    pub patch_set_id: PatchSetId,
    pub decision: Option<Verdict>,
    pub rationale: String,
    pub blocking_issues: Vec<String>,
}

/// A patch set that is its task's latest.
struct LatestWork {
    patch_set: PatchSet,
    task: TaskId,
    worktree: Option<Worktree>,
}

impl LatestWork {
    /// Fails if the patch set is not the latest work of a task.
    fn read(db: &Db, id: &PatchSetId) -> Result<Self> {
        let patch_set = db
            .patch_set(id)
            .map_err(|error| error.hint("pass the `id` that `submit_patch_set` gave"))?;
        if let Some(task) = patch_set.task.clone()
            && db.task(&task)?.patch_set.as_ref() == Some(id)
        {
            let worktree = db.worktree_of(&task)?;
            return Ok(Self {
                patch_set,
                task,
                worktree,
            });
        }
        let message = format!("patch set {id} is not the latest work of a task");
        Err(Error::usage(Code::Superseded, message).hint("call `submit_patch_set` again"))
    }
}

impl Client {
    /// Applies the configured `approval`. An existing decision is returned again, so that none can
    /// be bypassed.
    pub fn evaluate(&self, id: &PatchSetId, watch: Watch) -> Result<Evaluation> {
        self.admit(Method::Evaluate)?;
        let ws = &self.ws;
        let LatestWork {
            patch_set,
            task,
            worktree,
        } = ws.store.read(|db| LatestWork::read(db, id))?;
        let Some(worktree) = worktree else {
            let message = format!("patch set {id} belongs to no worktree");
            return Err(Error::usage(Code::WrongState, message).hint("leave it to `orc run`"));
        };
        let lease = self.write(|db| {
            let latest = latest_decision(db, &task, id)?;
            let may_decide = policy_may_decide(&db.task(&task)?.state, latest.as_ref());
            if !may_decide || worktree.status != WorktreeStatus::Active {
                return Ok(None);
            }
            db.change(&task, &Change::Release, "")?;
            Ok(Some(db.client_lease(&worktree)?))
        })?;
        if let Some(lease) = &lease {
            let autonomy = worktree.autonomy.min(self.autonomy);
            scheduler::judge_client_work(ws, lease, &patch_set, autonomy, watch)?;
        }
        ws.store.read(|db| evaluation_of(db, &task, id))
    }

    /// Records a reviewer's verdict, which counts as a person's.
    pub fn decide(
        &self,
        id: &PatchSetId,
        verdict: Verdict,
        rationale: &str,
        watch: Watch,
    ) -> Result<Evaluation> {
        self.admit(Method::Decide)?;
        let ws = &self.ws;
        let work = ws.store.read(|db| LatestWork::read(db, id))?;
        if verdict == Verdict::Ship {
            refuse_to_ship_problems(ws, &work.task, &work.patch_set)?;
        }
        let decided = self.write(|db| {
            // The worktree may have been cleaned up since the patch set was read.
            let work = LatestWork::read(db, id)?;
            match &work.worktree {
                Some(worktree) if worktree.status != WorktreeStatus::Active => {
                    return Err(not_active(worktree));
                }
                // No client is there to ask for the merge, so an approval lands the work at once.
                None if verdict == Verdict::Ship => self.admit(Method::GateMerge)?,
                _ => {}
            }
            decide::record(
                db,
                Decider::McpReviewer,
                &work.patch_set,
                verdict,
                rationale,
            )
        })?;
        if decided.task.state.status == Status::Queued {
            decide::land_approved(ws, &[decided], watch)?;
        }
        ws.store.read(|db| evaluation_of(db, &work.task, id))
    }
}

pub(super) fn latest_decision(db: &Db, task: &TaskId, id: &PatchSetId) -> Result<Option<Decision>> {
    let decisions = db.decisions(task)?;
    Ok(decisions
        .into_iter()
        .rfind(|decision| decision.patch_set == *id))
}

/// Returns the decision on the patch set, or else says what it waits for.
pub(super) fn evaluation_of(db: &Db, task: &TaskId, id: &PatchSetId) -> Result<Evaluation> {
    let attention = db.task(task)?.state.attention;
    let waits_for = attention.filter(|attention| {
        matches!(
            attention.code,
            Reason::Decision | Reason::Target | Reason::Denied
        )
    });
    if waits_for.is_none()
        && let Some(decision) = latest_decision(db, task, id)?
    {
        let blocking_issues = match decision.verdict {
            Verdict::Ship => Vec::new(),
            Verdict::Iterate | Verdict::Reject => vec![decision.why.clone()],
        };
        return Ok(Evaluation {
            id: Some(decision.id),
            patch_set_id: id.clone(),
            decision: Some(decision.verdict),
            rationale: headline(&decision.why).into(),
            blocking_issues,
        });
    }
    let next_step = match &waits_for {
        Some(attention) if attention.code == Reason::Target => {
            "once the target branch is fixed, call `update_worktree` and submit again".to_owned()
        }
        Some(attention) if attention.code == Reason::Denied => {
            "once a person has allowed what the sandbox refused, call `evaluate` again".to_owned()
        }
        _ => format!("a person makes it with `orc decide ship|iterate|reject {id}`"),
    };
    Ok(Evaluation {
        id: None,
        patch_set_id: id.clone(),
        decision: None,
        rationale: format!("no decision has been made; {next_step}"),
        blocking_issues: match waits_for {
            Some(attention) => vec![attention.message],
            None => Vec::new(),
        },
    })
}
