//! From a worktree's content to its target: the patch set, the decision, the merge.

use orc_exec::checks::Subject;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{DecisionId, PatchSetId, TaskId, WorktreeId};
use orc_model::policy::Verdict;
use orc_model::records::{CheckResult, Decision, PatchSet, Scope, Worktree, WorktreeStatus};
use orc_model::task::{Change, Reason, Resolution, Status};
use orc_store::{Author, Db};
use orc_sys::progress::{Stage, Watch};
use schemars::JsonSchema;
use serde::Serialize;

use super::lifecycle::work_of;
use super::{Client, Merged, Method, TextPage, not_active};
use crate::ops::task::refuse_while_landing;
use crate::targets::Target;
use crate::task::Work;
use crate::verify::Reuse;
use crate::{targets, verify};

const MAX_PROBLEMS: usize = 100;
const REVIEWER: &str = "the MCP reviewer";

#[derive(Debug, Serialize, JsonSchema)]
pub struct Submitted {
    pub id: PatchSetId,
    pub worktree_id: WorktreeId,
    pub files_changed: Vec<String>,
    pub diff: String,
    pub diff_truncated: bool,
    /// The size of the whole diff.
    pub total_bytes: usize,
    /// How many files it changes. `files_changed` comes in pages too.
    pub total_files: usize,
    /// The `cursor` with which `get_worktree` gives the next page of the diff. Null on the last page.
    pub next_cursor: Option<String>,
    pub checks: Vec<CheckResult>,
    /// What it has that should not be committed, such as conflict markers or a secret. If it stays, a person decides.
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Evaluation {
    /// Null, like the decision, while none has been made.
    pub id: Option<DecisionId>,
    pub patch_set_id: PatchSetId,
    pub decision: Option<Verdict>,
    pub rationale: String,
    pub blocking_issues: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Inspected {
    #[serde(flatten)]
    pub worktree: Worktree,
    /// Its latest patch set. The files may have been edited since.
    pub patch_set: Option<Submitted>,
    /// The decision that stands on that patch set.
    pub decision: Option<Evaluation>,
}

impl Client {
    pub fn get_worktree(&self, id: &WorktreeId, page: &TextPage) -> Result<Inspected> {
        self.admit(Method::GetWorktree)?;
        let (worktree, work, decision) = self.ws.store.read(|db| {
            let worktree = db.worktree(id)?;
            // Once it is cleaned, its task may have gone on elsewhere.
            let work =
                work_of(db, &worktree.task)?.filter(|_| worktree.status != WorktreeStatus::Cleaned);
            let decision = work
                .as_ref()
                .map(|work| evaluation(db, &worktree.task, &work.id))
                .transpose()?;
            Ok((worktree, work, decision.filter(|made| made.id.is_some())))
        })?;
        let patch_set = match work.map(|work| self.page_of(id, work, page)).transpose() {
            Err(error) if error.code == Code::InvalidParams => return Err(error),
            // The commits of work that has landed or been dropped may be gone.
            other => other.unwrap_or_default(),
        };
        Ok(Inspected {
            worktree,
            patch_set,
            decision,
        })
    }

    /// Freezes the worktree's content, and runs the checks on a clean tree of it.
    pub fn submit_patch_set(
        &self,
        id: &WorktreeId,
        summary: &str,
        watch: Watch,
    ) -> Result<Submitted> {
        let (worktree, slot) = self.enter_active(Method::SubmitPatchSet, id)?;
        let (ws, repo) = (&self.ws, self.ws.repo(&worktree.repo)?);
        let nothing = || {
            Error::usage(Code::NoChange, format!("{id} has no change"))
                .hint("edit a file in it first")
        };
        let patch_set = self.capture(&worktree, &slot)?.ok_or_else(nothing)?;
        let patch_set = self.with_rewrites_of_hooks(&worktree, &slot, patch_set, watch)?;
        if !summary.trim().is_empty() {
            ws.store
                .write(|db| db.summarize(&patch_set.id, &orc_model::text::plain(summary.trim())))?;
        }
        drop(slot);

        watch.stage(Stage::Checks);
        let task = ws.store.read(|db| db.task(&worktree.task))?;
        let flow = targets::flow_of(ws, &task)?;
        let (target, needs) = (
            Target::of_task(ws, repo, &task, flow.as_ref(), watch.cancel)?,
            targets::needs(ws, repo, flow.as_ref(), watch.cancel)?,
        );
        let patch_set = ws.store.read(|db| db.patch_set(&patch_set.id))?;
        let subject = Subject::patch_set(repo, &target.base, &task, &patch_set, &needs)?;
        let run = verify::verify(ws, &subject, Reuse::Passes, watch)?;
        ws.store.write(|db| db.attach_checks(&patch_set, &run))?;
        self.submitted(
            id,
            PatchSet {
                checks: run.results,
                ..patch_set
            },
        )
    }

    /// Records a diff for a person to look at. It is not applied to the worktree, and nothing runs on it.
    pub fn propose_diff(&self, id: &WorktreeId, diff: &str, summary: &str) -> Result<Submitted> {
        let (worktree, _slot) = self.enter_active(Method::ProposeDiff, id)?;
        let (ws, repo, base) = (&self.ws, self.ws.repo(&worktree.repo)?, &worktree.base);
        let tree = repo.apply(base, diff.as_bytes()).map_err(|error| {
            error.hint("send a unified diff against the worktree's base, with `a/` and `b/` paths")
        })?;
        let head = repo.git.scratch_commit(&tree, &[base], "Proposal")?;
        let problems = crate::screening::problems_in_files(ws, repo, base, &head)?;
        let work = Work::rebased(ws, repo, base, head)?;
        let patch_set = self.write(|db| {
            let task = db.task(&worktree.task)?;
            refuse_while_landing(db, &task)?;
            let patch_set = work.record(
                db,
                &task,
                None,
                &orc_model::text::plain(summary.trim()),
                "a proposal",
            )?;
            let patch_set = patch_set
                .filter(|made| !made.files.is_empty())
                .ok_or_else(|| {
                    Error::usage(Code::NoChange, "the diff changes nothing").hint("send another")
                })?;
            db.set_work(&task.id, Some(&patch_set.id))?;
            db.change(&task.id, &Change::Release, "")?;
            let why = crate::task::proposal_waits(&patch_set.id, &problems);
            db.change(&task.id, &Change::Hold(Reason::Decision, why), "")
                .map(|_| patch_set)
        })?;
        self.submitted(id, patch_set)
    }

    fn submitted(&self, worktree: &WorktreeId, patch_set: PatchSet) -> Result<Submitted> {
        self.page_of(worktree, patch_set, &TextPage::default())
    }

    fn page_of(
        &self,
        worktree: &WorktreeId,
        patch_set: PatchSet,
        page: &TextPage,
    ) -> Result<Submitted> {
        let problems =
            crate::screening::problems(&self.ws, self.ws.repo(&patch_set.repo)?, &patch_set)?;
        let problems = problems
            .iter()
            .take(MAX_PROBLEMS)
            .map(crate::screening::Problem::describe)
            .collect();
        let PatchSet {
            id,
            repo,
            base,
            head,
            files,
            checks,
            ..
        } = patch_set;
        let diff = self.ws.repo(&repo)?.diff(&base, &head)?;
        let page = page.of_diff(&id, &diff, &files)?;
        Ok(Submitted {
            id,
            worktree_id: worktree.clone(),
            files_changed: page.files,
            diff: page.text,
            diff_truncated: page.is_partial,
            total_bytes: diff.len(),
            total_files: files.len(),
            next_cursor: page.next_cursor,
            checks,
            problems,
        })
    }

    /// Applies the configured `approval`. A decision that stands is given again, so none can be got round.
    pub fn evaluate(&self, id: &PatchSetId, watch: Watch) -> Result<Evaluation> {
        self.admit(Method::Evaluate)?;
        let ws = &self.ws;
        let (patch_set, task, worktree) = ws.store.read(|db| current(db, id))?;
        let worktree = worktree.ok_or_else(|| {
            Error::usage(Code::WrongState, format!("{id} belongs to no worktree"))
                .hint("leave it to `orc run`")
        })?;
        let lease = self.write(|db| {
            let waits_for_a_person = db.task(&task)?.state.reason() == Some(Reason::Decision);
            // orc's own `iterate` is only the checks' word, and they may pass by now.
            let is_decided = standing(db, &task, id)?
                .is_some_and(|made| made.verdict != Verdict::Iterate || made.author != "orc");
            if is_decided || waits_for_a_person || worktree.status != WorktreeStatus::Active {
                return Ok(None);
            }
            db.change(&task, &Change::Release, "")
                .and_then(|_| db.client_lease(&worktree))
                .map(Some)
        })?;
        lease.iter().try_for_each(|lease| {
            crate::task::evaluate(
                ws,
                lease,
                &patch_set,
                worktree.autonomy.min(self.autonomy),
                watch,
            )
        })?;
        ws.store.read(|db| evaluation(db, &task, id))
    }

    /// A reviewer's verdict, which counts as a person's: whoever started the server has handed that over.
    pub fn decide(
        &self,
        id: &PatchSetId,
        verdict: Verdict,
        rationale: &str,
        watch: Watch,
    ) -> Result<Evaluation> {
        self.admit(Method::Decide)?;
        let ws = &self.ws;
        let (patch_set, task, worktree) = ws.store.read(|db| current(db, id))?;
        if verdict == Verdict::Ship {
            self.refuse_to_ship_problems(&task, &patch_set)?;
        }
        if worktree.is_none() {
            // No client is there to ask for the merge.
            if verdict == Verdict::Ship {
                self.admit(Method::GateMerge)?;
            }
            crate::ops::decide::decide_as(
                ws,
                REVIEWER,
                verdict,
                std::slice::from_ref(id),
                rationale,
                watch,
            )?;
            return ws.store.read(|db| evaluation(db, &task, id));
        }
        self.write(|db| {
            let (patch_set, _, worktree) = current(db, id)?;
            worktree
                .iter()
                .filter(|worktree| worktree.status != WorktreeStatus::Active)
                .try_for_each(|worktree| Err(not_active(worktree)))?;
            refuse_while_landing(db, &db.task(&task)?)?;
            db.decide(&patch_set, verdict, Author::Person(REVIEWER), rationale)?;
            db.change(
                &task,
                &if verdict == Verdict::Reject {
                    Change::Close(Resolution::Rejected)
                } else {
                    Change::Release
                },
                "",
            )?;
            evaluation(db, &task, id)
        })
    }

    /// Lands the worktree through the queue, under a `ship` decision on exactly its present content.
    pub fn gate_merge(
        &self,
        id: &WorktreeId,
        decision: &DecisionId,
        watch: Watch,
    ) -> Result<Merged> {
        self.admit(Method::GateMerge)?;
        let ws = &self.ws;
        let (worktree, decision) = ws
            .store
            .read(|db| Ok((db.worktree(id)?, db.decision(decision)?)))?;
        let (task, patch_set) = (
            &worktree.task,
            ws.store.read(|db| db.patch_set(&decision.patch_set))?,
        );
        let again = "call `submit_patch_set`, then `evaluate`, and pass the new decision";
        let refuse =
            |code, why: &str| Err(Error::usage(code, format!("{} {why}", decision.id)).hint(again));
        if patch_set.task.as_ref() != Some(task) {
            return refuse(
                Code::WrongWorktree,
                &format!("is about another worktree than {id}"),
            );
        } else if decision.verdict != Verdict::Ship {
            return refuse(
                Code::NotShip,
                &format!("is `{}`, not `ship`", decision.verdict),
            );
        }
        let merged = || self.destination(id, &patch_set.id);
        if merged()?.commit.is_some() {
            return merged();
        }

        let (worktree, slot) = self.enter(id)?;
        if worktree.status == WorktreeStatus::Active {
            if self
                .capture(&worktree, &slot)?
                .is_none_or(|present| present.id != patch_set.id)
            {
                return refuse(
                    Code::StaleDecision,
                    &format!("is older than the present content of {id}"),
                );
            }
            let repo = ws.repo(&worktree.repo)?;
            repo.fetch(watch.cancel)
                .or_else(|error| watch.cancel.check().map(|()| watch.notice(&error.message)))?;
            let is_queued = self.write(|db| {
                if standing(db, task, &patch_set.id)?.is_none_or(|last| last.id != decision.id) {
                    return Ok(false);
                }
                db.change(task, &Change::Ship, "")?;
                Ok(true)
            })?;
            if !is_queued {
                return refuse(
                    Code::StaleDecision,
                    "has been overtaken by a later decision",
                );
            }
            let landing = crate::gate::land_queued(
                ws,
                repo,
                &Scope {
                    tasks: Some(vec![task.clone()]),
                    ..Scope::default()
                },
                watch,
            );
            // A merge that was called off must not be carried out by the next `orc run`.
            landing.or_else(|error| ws.store.write(|db| withdraw(db, task)).and(Err(error)))?;
        }
        let result = merged()?;
        match result.worktree.status {
            WorktreeStatus::Merged | WorktreeStatus::OnBranch
                if ws
                    .store
                    .read(|db| work_of(db, task))?
                    .is_some_and(|work| work.id == patch_set.id) =>
            {
                Ok(result)
            }
            WorktreeStatus::Active => {
                Err(ws.store.read(|db| turned_back(db, task, &patch_set.id))?)
            }
            _ => Err(not_active(&result.worktree)),
        }
    }
}

fn withdraw(db: &Db, id: &TaskId) -> Result<()> {
    let task = db.task(id)?;
    if task.state.status == Status::Queued && refuse_while_landing(db, &task).is_ok() {
        db.change(id, &Change::Release, "its merge was called off")?;
    }
    Ok(())
}

/// Why the gate has not landed the patch set.
fn turned_back(db: &Db, task: &TaskId, id: &PatchSetId) -> Result<Error> {
    let rework = "call `update_worktree`, mend it, then submit and evaluate again";
    Ok(
        match db
            .task(task)?
            .state
            .attention
            .map(|attention| (attention.code, attention.message))
        {
            Some((Reason::Conflict, why)) => Error::failed(Code::Conflict, why).hint(rework),
            Some((Reason::Checkout, why)) => Error::needs_person(Code::Checkout, why)
                .hint("ask the user to commit or stash, then call `gate_merge` again"),
            Some((Reason::Decision, why)) => Error::needs_person(Code::Decision, why)
                .hint(format!("ask the user to run `orc decide ship {id}`")),
            Some((_, why)) => Error::needs_person(Code::Gate, why)
                .hint("tell the user; once that is mended, call `gate_merge` again"),
            None => Error::failed(
                Code::NotMerged,
                standing(db, task, id)?
                    .map(|last| last.why)
                    .unwrap_or_default(),
            )
            .hint(rework),
        },
    )
}

/// The patch set, which must be its task's latest, with that task and its worktree.
fn current(db: &Db, id: &PatchSetId) -> Result<(PatchSet, TaskId, Option<Worktree>)> {
    let patch_set = db
        .patch_set(id)
        .map_err(|error| error.hint("pass the `id` that `submit_patch_set` gave"))?;
    let task = patch_set
        .task
        .as_ref()
        .map(|task| db.task(task))
        .transpose()?
        .filter(|task| task.patch_set.as_ref() == Some(id));
    let task = task.ok_or_else(|| {
        Error::usage(
            Code::Superseded,
            format!("{id} is not the latest work of a task"),
        )
        .hint("call `submit_patch_set` again")
    })?;
    Ok((patch_set, task.id.clone(), db.worktree_of(&task.id)?))
}

fn standing(db: &Db, task: &TaskId, id: &PatchSetId) -> Result<Option<Decision>> {
    Ok(db
        .decisions(task)?
        .into_iter()
        .rfind(|decision| decision.patch_set == *id))
}

fn evaluation(db: &Db, task: &TaskId, id: &PatchSetId) -> Result<Evaluation> {
    let (patch_set_id, attention) = (id.clone(), db.task(task)?.state.attention);
    let awaited =
        attention.filter(|attention| matches!(attention.code, Reason::Decision | Reason::Target));
    Ok(match (standing(db, task, id)?, awaited) {
        (Some(made), None) => {
            let blocking_issues = (made.verdict != Verdict::Ship)
                .then(|| made.why.clone())
                .into_iter()
                .collect();
            Evaluation {
                id: Some(made.id),
                patch_set_id,
                decision: Some(made.verdict),
                rationale: orc_model::text::headline(&made.why).into(),
                blocking_issues,
            }
        }
        (_, awaited) => {
            let rationale = if awaited.as_ref().is_some_and(|it| it.code == Reason::Target) {
                "no decision has been made; once the target is mended, call `update_worktree` and submit again".into()
            } else {
                format!(
                    "no decision has been made; a person makes it with `orc decide ship|iterate|reject {id}`"
                )
            };
            Evaluation {
                id: None,
                patch_set_id,
                decision: None,
                rationale,
                blocking_issues: awaited.map(|it| it.message).into_iter().collect(),
            }
        }
    })
}
