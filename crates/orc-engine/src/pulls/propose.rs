//! Works out a [`Proposal`] from the flow's branch and from what is on the remote.

use std::slice::from_ref;

use orc_git::Repo;
use orc_git::withdrawn::{Commit, RemoteBranch};
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::readiness::PullState;
use orc_model::records::{Flow, Part};
use orc_store::LinkedPull;
use orc_sys::process::Cancel;

use super::branch_state::BranchState;
use super::folded::has_landed;
use super::layers::{LayerBuilder, Shape};
use super::proposal::Proposal;
use super::published::Published;
use super::records::{is_stack, pulls_in};
use super::withdrawn::refuse_withdrawn;
use crate::workspace::Workspace;

impl<'a> Proposal<'a> {
    /// Returns the pull requests that `part` should have, or `None` if it has nothing left to
    /// merge.
    pub fn of(
        ws: &'a Workspace,
        flow: &Flow,
        part: &'a Part,
        shape: Shape,
        cancel: &Cancel,
    ) -> Result<Option<Self>> {
        let repo = ws.repo(&part.repo)?;
        let source = branch_head(repo, part)?;
        let pulls = pulls_in(&ws.store, flow, &part.repo)?;
        let is_untouched = source == part.start && part.adopted.is_none() && pulls.is_empty();
        if is_untouched && repo.upstream(&part.branch)?.is_none() {
            return Ok(None);
        }
        let base = remote_base(repo, part)?;
        let Some(commits) = commits_to_propose(repo, part, &source, &base.tip, &pulls)? else {
            return Ok(None);
        };
        let published = Published::read_all(repo, &pulls, &base, cancel)?;
        let state = &BranchState {
            repo,
            source: &source,
            base: &base,
            pulls: &pulls,
            published: &published,
        };
        refuse_withdrawn(state, part, cancel)?;

        let builder = LayerBuilder {
            ws,
            flow,
            part,
            commits: &commits,
            state,
        };
        let layers = builder.build(shape)?;
        let replaced = match layers.first() {
            None => return Ok(None),
            Some(bottom) if bottom.in_stack.is_some() => state.single_pull().cloned(),
            Some(_) => None,
        };
        Ok(Some(Self {
            repo,
            part,
            source,
            upstream: base.tip,
            layers,
            replaced,
            pulls,
        }))
    }
}

fn branch_head(repo: &Repo, part: &Part) -> Result<Oid> {
    repo.tip(&part.branch)?.ok_or_else(|| {
        let message = format!("repo `{}` has no branch `{}`", repo.name, part.branch);
        Error::failed(Code::Sync, message)
    })
}

/// Returns the part's base branch as the remote has it.
fn remote_base(repo: &Repo, part: &Part) -> Result<RemoteBranch> {
    let base = &part.base;
    repo.upstream_with_past(base)?.ok_or_else(|| {
        let message = format!("repo `{}` has no `{base}` on a remote", repo.name);
        let hint = format!("push `{base}` first, or run `orc land` to land locally");
        Error::usage(Code::NoForge, message).hint(hint)
    })
}

/// Returns the commits of `source` that the remote's base lacks, oldest first and without merges.
/// Returns `None` if pull requests have landed them all.
fn commits_to_propose(
    repo: &Repo,
    part: &Part,
    source: &Oid,
    upstream: &Oid,
    pulls: &[LinkedPull],
) -> Result<Option<Vec<Commit>>> {
    if let Some(single) = pulls.first()
        && !is_stack(pulls)
        && single.state == PullState::Merged
    {
        if repo.contains(&single.source, source)? {
            return Ok(None);
        }
        let message = format!(
            "branch `{}` of `{}` has commits from after {} was merged",
            part.branch,
            repo.name,
            single.label()
        );
        return Err(Error::needs_person(Code::Merged, message)
            .hint("run `orc start NAME`, and cherry-pick them into that new flow"));
    }
    let mut commits = repo.commits_of(from_ref(source), from_ref(upstream))?;
    commits.retain(|commit| commit.parents.len() < 2);
    commits.reverse();
    let is_landed = |commit: &Commit| {
        pulls
            .iter()
            .any(|pull| pull.commits.contains(&commit.id) && has_landed(pull, pulls))
    };
    if commits.iter().all(is_landed) {
        return Ok(None);
    }
    Ok(Some(commits))
}
