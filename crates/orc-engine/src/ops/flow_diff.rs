//! Finds what a flow changes in each of its repos, before and after it has landed or is cleaned up.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::{Branch, Oid, RepoName};
use orc_model::records::{Flow, Part, Scope};
use orc_store::{Db, MoveState};
use serde::{Serialize, Serializer};

use crate::gate::changed_files;
use crate::workspace::{RepoChoice, Workspace};

#[derive(Debug, Serialize)]
pub struct FlowDiff {
    pub flow: Flow,
    /// The repos are in merge order, and the changes of each are oldest first.
    pub changes: Vec<FlowChange>,
}

/// The difference between two commits of one repo.
#[derive(Debug, Serialize)]
pub struct FlowChange {
    pub repo: RepoName,
    /// The flow's base branch in that repo.
    pub branch: Branch,
    pub state: ChangeState,
    pub base: Oid,
    pub head: Oid,
    pub files: Vec<String>,
    #[serde(serialize_with = "lossy_utf8")]
    pub diff: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeState {
    Landed,
    /// It has landed, and was taken off the base again.
    Reverted,
    /// It is only on the flow's branch.
    Unlanded,
    /// It had not landed when the flow was cleaned up.
    Saved,
    /// It is the commit of one task. These are shown for a flow that orc has not landed itself.
    Task,
}

struct Range {
    state: ChangeState,
    base: Oid,
    head: Oid,
}

pub(super) fn lossy_utf8<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}

/// Returns the changes of `flow` in all its repos, or only in `only_repo`. It asks no remote.
pub(super) fn of_flow(
    ws: &Workspace,
    flow: Flow,
    only_repo: Option<&RepoName>,
) -> Result<FlowDiff> {
    let choice = match only_repo {
        Some(name) => RepoChoice::Named(vec![name.clone()]),
        None => RepoChoice::All,
    };
    let chosen = ws.choose_within(&flow, &choice)?;
    let mut changes = Vec::new();
    for part in flow.parts.iter().filter(|part| chosen.contains(&part.repo)) {
        let repo = ws.repo(&part.repo)?;
        for Range { state, base, head } in ranges_of_part(ws, &flow, part, repo)? {
            changes.push(FlowChange {
                repo: part.repo.clone(),
                branch: part.base.clone(),
                state,
                files: changed_files(repo, &base, &head)?,
                diff: repo.diff(&base, &head)?,
                base,
                head,
            });
        }
    }
    changes.retain(|change| !change.files.is_empty());
    Ok(FlowDiff { flow, changes })
}

/// Returns what has landed in one repo, and then what has not.
fn ranges_of_part(ws: &Workspace, flow: &Flow, part: &Part, repo: &Repo) -> Result<Vec<Range>> {
    let mut ranges = existing(repo, ws.store.read(|db| landings(db, flow, part))?)?;
    if ranges.is_empty() && part.landed.is_some() {
        ranges = existing(repo, merged_by_others(repo, part)?)?;
    }
    let (state, head) = if part.cleaned {
        let saved = ws.store.read(|db| saved_at_cleanup(db, flow, part))?;
        (ChangeState::Saved, saved)
    } else {
        (ChangeState::Unlanded, repo.tip(&part.branch)?)
    };
    if let Some(head) = head
        && repo.git.resolve(head.as_str())?.is_some()
    {
        let base = last_commit_on_base(repo, part, &head)?;
        if base != head {
            ranges.push(Range { state, base, head });
        }
    }
    if ranges.is_empty() {
        ranges = existing(repo, ws.store.read(|db| commits_of_tasks(db, flow, part))?)?;
    }
    Ok(ranges)
}

/// Returns what each of orc's landings of the flow has brought to the base. A landing that was
/// reverted is left out once the flow has landed again.
fn landings(db: &Db, flow: &Flow, part: &Part) -> Result<Vec<Range>> {
    let mut ranges: Vec<Range> = Vec::new();
    let mut last_landed_head = None;
    for step in db.moves_of_flow(&flow.id)? {
        let Some(patch) = step.patches.first() else {
            continue;
        };
        if step.state != MoveState::Made || step.repo != part.repo {
            continue;
        }
        if step.reverts {
            for range in &mut ranges {
                range.state = ChangeState::Reverted;
            }
            last_landed_head = None;
            continue;
        }
        let patch_set = db.patch_set(&patch.patch_set)?;
        // The local branch and the remote's are two moves of the same work.
        if last_landed_head.replace(patch_set.head.clone()).as_ref() == Some(&patch_set.head) {
            continue;
        }
        ranges.retain(|range| range.state != ChangeState::Reverted);
        // A forge may have merged other pull requests between `step.base` and its merge.
        let (base, head) = match step.pull {
            Some(_) => (patch_set.base, patch_set.head),
            None => (step.base, step.new),
        };
        ranges.push(Range {
            state: ChangeState::Landed,
            base,
            head,
        });
    }
    Ok(ranges)
}

/// Returns the work of a part whose pull request a person has merged, if it can be told apart from
/// what the branch has taken in from its base.
fn merged_by_others(repo: &Repo, part: &Part) -> Result<Vec<Range>> {
    let Some(head) = &part.landed else {
        return Ok(Vec::new());
    };
    if repo.git.resolve(head.as_str())?.is_none() {
        return Ok(Vec::new());
    }
    let base = latest_merge_base(repo, part, head)?;
    if base == *head {
        return Ok(Vec::new());
    }
    Ok(vec![Range {
        state: ChangeState::Landed,
        base,
        head: head.clone(),
    }])
}

fn saved_at_cleanup(db: &Db, flow: &Flow, part: &Part) -> Result<Option<Oid>> {
    let saved = db.all_saved()?.into_iter().rfind(|saved| {
        saved.flow.as_ref() == Some(&flow.id) && saved.repo == part.repo && saved.task.is_none()
    });
    Ok(saved.map(|saved| saved.commit))
}

/// Returns the commit from which `head` has work that has not landed.
fn last_commit_on_base(repo: &Repo, part: &Part, head: &Oid) -> Result<Oid> {
    let merge_base = latest_merge_base(repo, part, head)?;
    // After a squash or a rebase, the base has the work up to `landed`, but not its commits.
    if let Some(landed) = &part.landed
        && repo.has_in_history(head, landed)?
        && repo.contains(landed, &merge_base)?
    {
        return Ok(landed.clone());
    }
    Ok(merge_base)
}

/// Returns the latest commit of `head` that is on the base branch, here or as last fetched.
fn latest_merge_base(repo: &Repo, part: &Part, head: &Oid) -> Result<Oid> {
    let upstream = repo.upstream(&part.base)?.map(|(_, tip)| tip);
    let mut latest: Option<Oid> = None;
    for tip in [repo.tip(&part.base)?, upstream].into_iter().flatten() {
        let Some(found) = repo.merge_base(&tip, head)? else {
            continue;
        };
        match &latest {
            Some(known) if repo.contains(known, &found)? => {}
            _ => latest = Some(found),
        }
    }
    Ok(latest.unwrap_or_else(|| part.start.clone()))
}

/// Returns the commit with which each task has reached the flow's branch.
fn commits_of_tasks(db: &Db, flow: &Flow, part: &Part) -> Result<Vec<Range>> {
    let scope = Scope {
        flow: Some(flow.id.clone()),
        repos: Some(vec![part.repo.clone()]),
        ..Scope::default()
    };
    let mut ranges = Vec::new();
    for task in db.closed_since(0, &scope)? {
        if let Some(patch_set) = &task.patch_set
            && let Some(commit) = db.landed_as(patch_set)?
        {
            ranges.push(Range {
                state: ChangeState::Task,
                base: Oid::new(format!("{commit}^")),
                head: commit,
            });
        }
    }
    Ok(ranges)
}

/// Returns the ranges with their full commit ids, without those that git has pruned.
fn existing(repo: &Repo, ranges: Vec<Range>) -> Result<Vec<Range>> {
    let mut found = Vec::new();
    for range in ranges {
        if let Some(base) = repo.git.resolve(range.base.as_str())?
            && let Some(head) = repo.git.resolve(range.head.as_str())?
        {
            found.push(Range {
                base,
                head,
                ..range
            });
        }
    }
    Ok(found)
}
