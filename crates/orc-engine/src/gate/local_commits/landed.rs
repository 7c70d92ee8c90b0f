//! Lists the commits that the gate has landed in a repo, and that its remote does not have yet.

use std::collections::HashSet;
use std::slice::from_ref;

use orc_git::Repo;
use orc_git::withdrawn::Commit;
use orc_model::error::Result;
use orc_model::names::{FlowId, Oid};
use orc_model::records::Part;
use orc_store::{Move, MoveState, Store};

use crate::workspace::Workspace;

pub(super) struct UnpushedLandings {
    /// The commits of tasks and of flows.
    pub commits: Vec<Commit>,
    pub flow_landings: Vec<FlowLanding>,
}

/// One landing of a flow on the local base.
pub(super) struct FlowLanding {
    /// The commit that the base moved to.
    pub tip: Oid,
    /// The commits that the flow's branch was created from, and that the user had taken off the
    /// base since.
    ///
    /// A squash or a rebase of the flow puts their changes back, inside commits that orc made.
    pub absorbed: Vec<Commit>,
}

impl UnpushedLandings {
    /// Reads what the gate has put on any branch of `repo`, and is not in the history of
    /// `published`.
    pub fn read(ws: &Workspace, repo: &Repo, published: &[Oid]) -> Result<Self> {
        let mut landings = Self {
            commits: unpushed_task_commits(&ws.store, repo, published)?,
            flow_landings: Vec::new(),
        };
        for flow in ws.store.read(|db| db.flows())? {
            let Some(part) = flow.part(&repo.name) else {
                continue;
            };
            for step in unpushed_moves(&ws.store, repo, &flow.id)? {
                landings.add_flow_move(repo, part, step, published)?;
            }
        }
        Ok(landings)
    }

    /// Adds the commits that `step` brought to the base when it landed or reverted `part`.
    fn add_flow_move(
        &mut self,
        repo: &Repo,
        part: &Part,
        step: Move,
        published: &[Oid],
    ) -> Result<()> {
        let mut base_tips = published.to_vec();
        base_tips.push(step.base);
        // The commits that the flow's branch was created from are not the flow's work.
        let mut not_landed = base_tips.clone();
        if starts_on_base(part) {
            not_landed.push(part.start.clone());
        }
        let commits = repo.commits_of(from_ref(&step.new), &not_landed)?;
        if starts_on_base(part) && !step.reverts && !commits.is_empty() {
            self.flow_landings.push(FlowLanding {
                tip: step.new,
                absorbed: commits_taken_off_base(repo, &part.start, &base_tips)?,
            });
        }
        self.commits.extend(commits);
        Ok(())
    }
}

/// Returns the commits with which tasks have landed in `repo`, and that are not in the history of
/// `published`.
fn unpushed_task_commits(store: &Store, repo: &Repo, published: &[Oid]) -> Result<Vec<Commit>> {
    let task_commits = store.read(|db| db.commits_of_tasks(&repo.name))?;
    let mut commits = repo.commits_of(&task_commits, published)?;
    // Git lists their ancestors too, which may be the user's.
    let task_commits: HashSet<Oid> = task_commits.into_iter().collect();
    commits.retain(|commit| task_commits.contains(&commit.id));
    Ok(commits)
}

/// Returns the moves that a flow has made in `repo`, without those that were pushed as they were
/// made.
fn unpushed_moves(store: &Store, repo: &Repo, flow: &FlowId) -> Result<Vec<Move>> {
    let mut moves = store.read(|db| db.moves_of_flow(flow))?;
    moves.retain(|step| step.repo == repo.name && step.state == MoveState::Made);
    let pushed: HashSet<Oid> = moves
        .iter()
        .filter(|step| step.is_push)
        .map(|step| step.new.clone())
        .collect();
    moves.retain(|step| !pushed.contains(&step.new));
    Ok(moves)
}

/// Returns the commits up to `start`, other than merges, that none of `base_tips` has, not even as
/// a rebased copy.
fn commits_taken_off_base(repo: &Repo, start: &Oid, base_tips: &[Oid]) -> Result<Vec<Commit>> {
    let mut commits = repo.commits_of(from_ref(start), base_tips)?;
    if commits.is_empty() {
        return Ok(commits);
    }
    let only_on_base = repo.commits_of(base_tips, from_ref(start))?;
    commits.retain(|commit| commit.parents.len() < 2 && !has_copy(&only_on_base, commit));
    Ok(commits)
}

/// Returns whether the flow's branch was created from the base. A branch that the flow adopted
/// starts at its own work.
pub(super) fn starts_on_base(part: &Part) -> bool {
    part.adopted.as_ref() != Some(&part.start)
}

/// Returns what a rebase keeps of a commit when it changes its id: the authorship and the subject.
pub(super) fn rebase_key(commit: &Commit) -> (&str, &str) {
    (&commit.authorship, &commit.subject)
}

/// Returns whether `commits` has `commit`, or a rebased copy of it.
pub(super) fn has_copy(commits: &[Commit], commit: &Commit) -> bool {
    commits.iter().any(|other| other.is_version_of(commit))
}
