//! Looks whether what holds a task may be over: a failing target, a remote that was down, or an
//! edit in the user's checkout. It runs no check and changes no task.

use std::collections::{HashMap, HashSet};

use orc_git::{Merge, Repo};
use orc_model::error::Result;
use orc_model::names::{Branch, FlowId, Oid, RepoName, TaskId};
use orc_model::records::Task;
use orc_sys::process::Cancel;

use crate::targets::{self, Target};
use crate::workspace::Workspace;

/// The tips of the local and remote branches on which a task's checks depend.
pub(super) type Tips = Vec<Option<Oid>>;

/// The held tasks that one poll looks at.
pub(super) struct Poll {
    /// Those that wait for a failing target, each with the tips on which it was last tried.
    pub for_target: Vec<(Task, Tips)>,
    pub for_remote: Vec<Task>,
    pub for_checkout: Vec<Task>,
    /// Whether the remotes are asked this time.
    pub fetches: bool,
}

/// What a poll has found worth another try.
#[derive(Default)]
pub(super) struct Changes {
    pub moved_targets: Vec<TaskId>,
    pub reachable_remotes: Vec<TaskId>,
    pub changed_checkouts: HashSet<RepoName>,
}

impl Poll {
    pub fn run(&self, ws: &Workspace, cancel: &Cancel) -> Changes {
        let mut changes = Changes::default();
        if self.fetches {
            changes.reachable_remotes = self.fetch(ws, cancel);
        }
        let mut tips_of_targets = HashMap::new();
        for (task, tried) in &self.for_target {
            let now = tips_of_targets
                .entry(target_key(task))
                .or_insert_with(|| tips(ws, task));
            if now != tried {
                changes.moved_targets.push(task.id.clone());
            }
        }
        for task in &self.for_checkout {
            // After an error, the gate meets the same one, and reports it.
            if let Some(repo) = &task.repo
                && !changes.changed_checkouts.contains(repo)
                && !is_checkout_in_the_way(ws, task, cancel).unwrap_or(false)
            {
                changes.changed_checkouts.insert(repo.clone());
            }
        }
        changes
    }

    /// Fetches each repo that matters once, and returns the tasks whose remotes are back.
    fn fetch(&self, ws: &Workspace, cancel: &Cancel) -> Vec<TaskId> {
        let mut has_answered: HashMap<RepoName, bool> = HashMap::new();
        let mut fetch = |repo: &Repo| {
            *has_answered
                .entry(repo.name.clone())
                .or_insert_with(|| repo.refetch(cancel).is_ok())
        };
        for (task, _) in &self.for_target {
            for repo in checked_repos(ws, task) {
                fetch(repo);
            }
        }
        let mut reachable = Vec::new();
        for task in &self.for_remote {
            if needed_repos(ws, task).into_iter().all(&mut fetch) {
                reachable.push(task.id.clone());
            }
        }
        reachable
    }
}

/// Returns what tasks with the same target have in common.
fn target_key(task: &Task) -> (Option<&RepoName>, Option<&FlowId>, Option<&Branch>) {
    (task.repo.as_ref(), task.flow.as_ref(), task.base.as_ref())
}

/// Returns the task's repo, and those that it needs beside it.
fn needed_repos<'a>(ws: &'a Workspace, task: &Task) -> Vec<&'a Repo> {
    let Some(repo) = task.repo.as_ref().and_then(|name| ws.repo(name).ok()) else {
        return Vec::new();
    };
    let mut repos = vec![repo];
    repos.extend(ws.needed_by(repo));
    repos
}

/// Returns the repos whose code can make the task's checks fail. At the gate, those that need the
/// task's repo are checked too, and `gate.checks` sees every repo.
fn checked_repos<'a>(ws: &'a Workspace, task: &Task) -> Vec<&'a Repo> {
    let has_needs = |repo: &Repo| !repo.settings.needs.is_empty();
    if ws.config.gate.checks.is_empty() && !ws.repos().iter().any(has_needs) {
        return needed_repos(ws, task);
    }
    ws.repos().iter().collect()
}

/// Returns the tips as they are now. If they cannot be read it returns none, which differs from
/// what it returns once they can.
pub(super) fn tips(ws: &Workspace, task: &Task) -> Tips {
    read_tips(ws, task).unwrap_or_default()
}

fn read_tips(ws: &Workspace, task: &Task) -> Result<Tips> {
    let flow = targets::flow_of(ws, task)?;
    let mut tips = Vec::new();
    for repo in checked_repos(ws, task) {
        let mut branches = Vec::new();
        if let Some(part) = flow.as_ref().and_then(|flow| flow.part(&repo.name)) {
            branches.extend([part.branch.clone(), part.base.clone()]);
        } else if task.base.is_some() && task.repo.as_ref() == Some(&repo.name) {
            branches.extend(task.base.clone());
        } else if let Some(base) = &repo.settings.base {
            branches.push(base.clone());
        } else {
            // The base is not guessed here, because a good guess needs a fetch first.
            branches.extend(ws.store.read(|db| db.base(&repo.name))?);
        }
        for branch in branches {
            tips.push(repo.tip(&branch)?);
            tips.push(repo.upstream(&branch)?.map(|(_, tip)| tip));
        }
    }
    Ok(tips)
}

/// Tells whether the task would certainly be held for the user's checkout again. Unlike the gate,
/// this runs no hook and signs nothing.
fn is_checkout_in_the_way(ws: &Workspace, task: &Task, cancel: &Cancel) -> Result<bool> {
    if task
        .blocking_lock_file
        .as_ref()
        .is_some_and(|lock| lock.exists())
    {
        return Ok(true);
    }
    let (Some(name), Some(id)) = (&task.repo, &task.patch_set) else {
        return Ok(false);
    };
    let repo = ws.repo(name)?;
    let flow = targets::flow_of(ws, task)?;
    let target = Target::of_task(ws, repo, task, flow.as_ref(), cancel)?;
    let synced = target.synced(orc_git::Signature::Orc)?;
    let patch_set = ws.store.read(|db| db.patch_set(id))?;
    match repo.apply_task_change(&patch_set.base, &patch_set.head, &synced.commit)? {
        Merge::Clean(tree) => {
            let obstacle = repo.obstacle(&target.branch, synced.local.as_ref(), &tree)?;
            Ok(obstacle.is_some())
        }
        Merge::Conflict(_) => Ok(false),
    }
}
