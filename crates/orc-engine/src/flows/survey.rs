//! Looks at every repo of a flow before anything is written.

use orc_git::{Repo, Signature};
use orc_model::error::{Code, Error, Result};
use orc_model::limits;
use orc_model::names::{Branch, Oid, RepoName};
use orc_store::Db;
use orc_sys::parallel;
use orc_sys::progress::Watch;

use super::collision::{BranchState, Collision, RepoBase};
use super::errors::collect_all;
use crate::proof;
use crate::targets;
use crate::targets::Target;
use crate::workspace::Workspace;

/// What starting a flow would find in each of its repos.
pub(crate) struct Survey<'a> {
    pub(super) branch: Branch,
    /// The repos, in the order in which they merge.
    pub(super) repos: Vec<SurveyedRepo<'a>>,
}

pub(super) struct SurveyedRepo<'a> {
    pub base: RepoBase<'a>,
    pub state: BranchState,
}

impl<'a> Survey<'a> {
    /// Returns each repo with the commit that the flow would start from.
    pub(crate) fn bases(&self) -> Vec<(&'a Repo, Oid)> {
        self.repos
            .iter()
            .map(|surveyed| (surveyed.base.repo, surveyed.base.start.clone()))
            .collect()
    }

    /// Fails unless the checks of each repo can run and can fail.
    pub(crate) fn require_proofs(&self, ws: &Workspace, watch: Watch) -> Result<()> {
        let proved = parallel::map(&self.repos, |surveyed| {
            proof::require(ws, surveyed.base.repo, &surveyed.base.base, watch)
        });
        proved.into_iter().collect()
    }

    /// Returns the repos in which the branch name is taken.
    pub(crate) fn collisions(&self) -> Vec<Collision> {
        let mut collisions = Vec::new();
        for surveyed in &self.repos {
            if let BranchState::Taken(obstacle) = &surveyed.state {
                collisions.push(Collision {
                    repo: surveyed.base.repo.name.clone(),
                    obstacle: obstacle.clone(),
                });
            }
        }
        collisions
    }
}

/// Fetches each repo and looks up `branch` in it. This changes no local branch and no file of a
/// checkout, but may record a repo's base in the store.
pub(crate) fn survey<'a>(
    ws: &'a Workspace,
    branch: &Branch,
    repos: &[RepoName],
    watch: Watch,
) -> Result<Survey<'a>> {
    let repos = ws
        .merge_order(repos, &[])
        .iter()
        .map(|name| ws.available(name))
        .collect::<Result<Vec<_>>>()?;
    check_branch_name(branch, &repos)?;
    ws.store.read(|db| refuse_duplicate_flow(db, branch))?;
    let surveyed = parallel::map(&repos, |repo| survey_repo(ws, repo, branch, watch));
    Ok(Survey {
        branch: branch.clone(),
        repos: collect_all(surveyed)?,
    })
}

/// Fails if `branch` is too long, or is a name that git would not accept.
fn check_branch_name(branch: &Branch, repos: &[&Repo]) -> Result<()> {
    // Git stores a branch as a file, so the file system limits the length of its name.
    let max_length = limits::BRANCH.max;
    if branch.as_str().len() <= max_length
        && let Some(repo) = repos.first()
        && repo.is_valid_branch(branch)?
    {
        return Ok(());
    }
    let message = format!("`{branch}` cannot be a branch name");
    Err(Error::usage(Code::BadBranch, message).hint(format!(
        "use at most {max_length} letters, digits, `-`, `_` and `/`, as in feat/login"
    )))
}

/// Fetches one repo, and finds the commit that the flow would start from and what the repo has
/// under the name `branch`. It fails if that is the repo's base.
fn survey_repo<'a>(
    ws: &Workspace,
    repo: &'a Repo,
    branch: &Branch,
    watch: Watch,
) -> Result<SurveyedRepo<'a>> {
    repo.fetch(watch.cancel)?;
    let base = targets::base(ws, repo, watch.cancel)?;
    if base == *branch {
        let message = format!("`{branch}` is the base branch of repo `{}`", repo.name);
        return Err(Error::usage(Code::BadBranch, message).hint("give the flow a name of its own"));
    }
    let start = Target::on_base(repo, &base).synced(Signature::User)?.commit;
    let base = RepoBase { repo, base, start };
    let state = base.branch_state(ws, branch)?;
    Ok(SurveyedRepo { base, state })
}

/// Fails if a flow named `branch` is in progress, or is being started.
pub(super) fn refuse_duplicate_flow(db: &Db, branch: &Branch) -> Result<()> {
    let mut flows = db.flows()?;
    flows.extend(db.starting_flows()?);
    if flows
        .iter()
        .any(|flow| flow.is_live() && flow.branch == *branch)
    {
        let message = format!("the flow `{branch}` is in progress already");
        return Err(Error::usage(Code::FlowExists, message).hint(format!(
            "run `orc resume {branch}` to continue it, or `orc cleanup {branch} --force` to give it up"
        )));
    }
    Ok(())
}
