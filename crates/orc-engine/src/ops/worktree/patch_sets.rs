//! Makes patch sets from a client's worktree or diff, and shows them to the client.

use orc_exec::checks::Subject;
use orc_model::error::{Code, Error, Result};
use orc_model::evidence::{Declaration, Evidence};
use orc_model::names::{PatchSetId, WorktreeId};
use orc_model::records::{CheckResult, PatchSet, Worktree, WorktreeStatus};
use orc_model::task::{Change, Reason};
use orc_model::text::plain;
use orc_sys::progress::{Stage, Watch};
use schemars::JsonSchema;
use serde::Serialize;

use super::capture::{capture, latest_patch_set};
use super::client::Client;
use super::decisions::{Evaluation, evaluation_of};
use super::method::Method;
use super::pages::TextPage;
use super::screening::run_pre_commit_hook;
use crate::ops::task::refuse_while_landing;
use crate::targets::Target;
use crate::task::{Work, check_patch_set};
use crate::verify::Reuse;
use crate::workspace::Workspace;
use crate::{screening, targets};

const MAX_PROBLEMS: usize = 100;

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
    /// What is known about its tests. Null if no check has run.
    pub evidence: Option<Evidence>,
    /// What it has that should not be committed, such as conflict markers or a secret. If it stays, a person decides.
    pub problems: Vec<String>,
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
    /// Returns the worktree, with one page of its latest patch set and the decision on that.
    pub fn get_worktree(&self, id: &WorktreeId, page: &TextPage) -> Result<Inspected> {
        self.admit(Method::GetWorktree)?;
        let (mut inspected, latest) = self.ws.store.read(|db| {
            let worktree = db.worktree(id)?;
            // The task of a cleaned worktree may have continued elsewhere.
            let latest = match worktree.status {
                WorktreeStatus::Cleaned => None,
                _ => latest_patch_set(db, &worktree.task)?,
            };
            let mut decision = None;
            if let Some(latest) = &latest {
                let evaluation = evaluation_of(db, &worktree.task, &latest.id)?;
                decision = evaluation.id.is_some().then_some(evaluation);
            }
            Ok((
                Inspected {
                    worktree,
                    patch_set: None,
                    decision,
                },
                latest,
            ))
        })?;
        if let Some(latest) = latest {
            match describe(&self.ws, id, latest, page) {
                Ok(described) => inspected.patch_set = Some(described),
                Err(error) if error.code == Code::InvalidParams => return Err(error),
                // The commits of work that has landed or been dropped may be gone.
                Err(_) => {}
            }
        }
        Ok(inspected)
    }

    /// Makes a patch set of the worktree's content, and runs the checks on a clean tree of it.
    pub fn submit_patch_set(
        &self,
        id: &WorktreeId,
        summary: &str,
        declared: &Declaration,
        watch: Watch,
    ) -> Result<Submitted> {
        let (worktree, slot) = self.lock_for_change(Method::SubmitPatchSet, id)?;
        let ws = &self.ws;
        let Some(captured) = capture(ws, &worktree, &slot)? else {
            let message = format!("worktree {id} has no change");
            return Err(Error::usage(Code::NoChange, message).hint("edit a file in it first"));
        };
        let patch_set = run_pre_commit_hook(ws, &worktree, &slot, captured, watch)?;
        let summary = summary.trim();
        if !summary.is_empty() {
            ws.store
                .write(|db| db.summarize(&patch_set.id, &plain(summary)))?;
        }
        if !declared.tests.is_empty() {
            ws.store
                .write(|db| db.declare_changed_tests(&worktree.task, declared))?;
        }
        // The checks use a tree of their own, so other calls on the worktree need not wait for
        // them.
        drop(slot);
        let checked = run_checks(ws, &worktree, &patch_set.id, watch)?;
        describe(ws, id, checked, &TextPage::default())
    }

    /// Records a diff for a person to look at. It is not applied to the worktree, and nothing runs
    /// on it.
    pub fn propose_diff(&self, id: &WorktreeId, diff: &str, summary: &str) -> Result<Submitted> {
        let (worktree, _slot) = self.lock_for_change(Method::ProposeDiff, id)?;
        let ws = &self.ws;
        let repo = ws.repo(&worktree.repo)?;
        let base = &worktree.base;
        let tree = repo.apply(base, diff.as_bytes()).map_err(|error| {
            error.hint("send a unified diff against the worktree's base, with `a/` and `b/` paths")
        })?;
        let head = repo.git.scratch_commit(&tree, &[base], "Proposal")?;
        let problems = screening::problems_in_files(ws, repo, base, &head)?;
        let work = Work::rebased(ws, repo, base, head)?;
        let patch_set = self.write(|db| {
            let task = db.task(&worktree.task)?;
            refuse_while_landing(db, &task)?;
            let recorded = work.record(db, &task, None, &plain(summary.trim()), "a proposal")?;
            let Some(patch_set) = recorded.filter(|recorded| !recorded.files.is_empty()) else {
                return Err(
                    Error::usage(Code::NoChange, "the diff changes nothing").hint("send another")
                );
            };
            db.set_latest_patch_set(&task.id, Some(&patch_set.id))?;
            db.change(&task.id, &Change::Release, "")?;
            let why = crate::task::proposal_waits(&patch_set.id, &problems);
            db.change(&task.id, &Change::Hold(Reason::Decision, why), "")?;
            Ok(patch_set)
        })?;
        describe(ws, id, patch_set, &TextPage::default())
    }
}

/// Runs the checks on a patch set of the worktree, and returns it with their results.
fn run_checks(
    ws: &Workspace,
    worktree: &Worktree,
    id: &PatchSetId,
    watch: Watch,
) -> Result<PatchSet> {
    watch.stage(Stage::Checks);
    let repo = ws.repo(&worktree.repo)?;
    let task = ws.store.read(|db| db.task(&worktree.task))?;
    let flow = targets::flow_of(ws, &task)?;
    let target = Target::of_task(ws, repo, &task, flow.as_ref(), watch.cancel)?;
    let needs = targets::needs(ws, repo, flow.as_ref(), watch.cancel)?;
    let patch_set = ws.store.read(|db| db.patch_set(id))?;
    let message = patch_set.commit_message(&task);
    let subject = Subject::patch_set(repo, &target.base, &patch_set, &message, &needs)?;
    check_patch_set(
        ws,
        &patch_set,
        &subject,
        &target.branch,
        Reuse::Passes,
        watch,
    )?;
    ws.store.read(|db| db.patch_set(id))
}

/// Returns the patch set as a client sees it, with one page of its diff.
fn describe(
    ws: &Workspace,
    worktree: &WorktreeId,
    patch_set: PatchSet,
    page: &TextPage,
) -> Result<Submitted> {
    let repo = ws.repo(&patch_set.repo)?;
    let problems = screening::problems(ws, repo, &patch_set)?;
    let diff = repo.diff(&patch_set.base, &patch_set.head)?;
    let page = page.of_diff(&patch_set.id, &diff, &patch_set.files)?;
    Ok(Submitted {
        id: patch_set.id,
        worktree_id: worktree.clone(),
        files_changed: page.files,
        diff: page.text,
        diff_truncated: page.is_partial,
        total_bytes: diff.len(),
        total_files: patch_set.files.len(),
        next_cursor: page.next_cursor,
        checks: patch_set.checks,
        evidence: patch_set.evidence,
        problems: problems
            .iter()
            .take(MAX_PROBLEMS)
            .map(screening::Problem::describe)
            .collect(),
    })
}
