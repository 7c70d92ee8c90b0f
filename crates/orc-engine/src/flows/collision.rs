//! Finds out whether a flow can use a branch name in one repo.

use std::path::PathBuf;

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::{Branch, Oid, RepoName, STATE};
use orc_model::text::count;

use crate::workspace::Workspace;

/// A repo and the base branch that a flow would start from there.
pub(super) struct RepoBase<'a> {
    pub repo: &'a Repo,
    pub base: Branch,
    /// The tip of the base, brought up to date with the remote.
    pub start: Oid,
}

/// What a repo already has under a branch name.
#[derive(Clone, Debug)]
pub(super) enum BranchState {
    Absent,
    /// Only the remote has the branch, at this commit.
    OnRemote(Oid),
    /// The local branch is at `tip` and has no commits of its own, so the flow can move it to
    /// `start`.
    Empty {
        tip: Oid,
        start: Oid,
    },
    Taken(Obstacle),
}

/// The reason why a branch name is taken.
#[derive(Clone, Debug)]
pub enum Obstacle {
    /// The branch has commits that the base lacks. Holds its tip, and those commits with their
    /// subjects.
    Diverged(Oid, Vec<(Oid, String)>),
    CheckedOut(PathBuf),
    /// Git cannot have `feat` and `feat/x` side by side.
    NameClash(Branch),
    /// The repo has a plan under this name from when it was used outside the workspace.
    OwnPlan(PathBuf),
}

/// A repo in which the flow's branch name is taken.
#[derive(Clone, Debug)]
pub struct Collision {
    pub repo: RepoName,
    pub obstacle: Obstacle,
}

impl Collision {
    /// Returns whether the flow could build on the existing branch.
    pub fn can_adopt(&self) -> bool {
        matches!(self.obstacle, Obstacle::Diverged(..))
    }

    /// Returns whether every name that begins with `branch` is taken too, as when `feat` blocks
    /// `feat/x`.
    pub fn blocks_suffixes(&self, branch: &Branch) -> bool {
        match &self.obstacle {
            Obstacle::NameClash(other) => branch.as_str().starts_with(other.as_str()),
            _ => false,
        }
    }

    /// Returns one line that names the repo and says why `branch` is taken there.
    pub fn describe(&self, branch: &Branch) -> String {
        let reason = match &self.obstacle {
            Obstacle::Diverged(_, commits) => {
                let commits = count(commits.len(), "commit");
                format!("`{branch}` has {commits} of its own")
            }
            Obstacle::CheckedOut(path) => {
                format!("`{branch}` is checked out in {}", path.display())
            }
            Obstacle::NameClash(other) => {
                format!("`{branch}` cannot exist beside the branch `{other}`")
            }
            Obstacle::OwnPlan(path) => format!(
                "{} is the plan of a single-repo flow; `orc cleanup {branch} --evict` moves it aside",
                path.display()
            ),
        };
        format!("{}: {reason}", self.repo)
    }
}

impl RepoBase<'_> {
    /// Returns what the repo, or its remote as last fetched, has under the name `branch`.
    pub fn branch_state(&self, ws: &Workspace, branch: &Branch) -> Result<BranchState> {
        let repo = self.repo;
        let related = RelatedRefs::list(repo, branch)?;
        if let Some(other) = related.clash_with(branch) {
            return Ok(BranchState::Taken(Obstacle::NameClash(other)));
        }
        if !ws.place.lone
            && let Some(plan) = own_plan(repo, &branch.sanitized())
        {
            return Ok(BranchState::Taken(Obstacle::OwnPlan(plan)));
        }
        let Some(tip) = related.local_tip(branch) else {
            return Ok(match repo.upstream(branch)? {
                Some((_, remote_tip)) => BranchState::OnRemote(remote_tip),
                None => BranchState::Absent,
            });
        };
        if let Some(checkout) = repo.checkout_of(branch)? {
            return Ok(BranchState::Taken(Obstacle::CheckedOut(checkout.path)));
        }
        let own_commits = repo.commits_between(&self.start, &tip)?;
        if !own_commits.is_empty() {
            return Ok(BranchState::Taken(Obstacle::Diverged(tip, own_commits)));
        }
        let start = match repo.upstream(branch)? {
            Some((_, remote_tip)) if !repo.contains(&self.start, &remote_tip)? => remote_tip,
            _ => self.start.clone(),
        };
        Ok(BranchState::Empty { tip, start })
    }
}

/// The local and remote-tracking branches whose names have the same first component as a given
/// branch.
struct RelatedRefs {
    /// The prefixes that turn a branch name into a full ref.
    prefixes: Vec<String>,
    refs: Vec<(String, Oid)>,
}

impl RelatedRefs {
    /// Lists the local and remote branches that could clash with `branch`, which are those with the
    /// same first component.
    fn list(repo: &Repo, branch: &Branch) -> Result<Self> {
        let mut prefixes = vec!["refs/heads/".to_owned()];
        // A clash on the remote would otherwise show only when the branch is pushed.
        if let Some(remote) = repo.remote()? {
            prefixes.push(format!("refs/remotes/{remote}/"));
        }
        // A pattern also matches every ref below it, so one listing shows clashes in both
        // directions.
        let first_component = branch.as_str().split('/').next().unwrap_or_default();
        let patterns: Vec<String> = prefixes
            .iter()
            .map(|prefix| format!("{prefix}{first_component}"))
            .collect();
        let patterns: Vec<&str> = patterns.iter().map(String::as_str).collect();
        let refs = repo.git.refs(&patterns)?;
        Ok(Self { prefixes, refs })
    }

    /// Returns a branch that git cannot have beside `branch`.
    fn clash_with(&self, branch: &Branch) -> Option<Branch> {
        self.refs
            .iter()
            .filter_map(|(full_ref, _)| self.branch_name(full_ref))
            .find(|other| names_clash(other, branch.as_str()))
            .map(Branch::new)
    }

    fn branch_name<'r>(&self, full_ref: &'r str) -> Option<&'r str> {
        self.prefixes
            .iter()
            .find_map(|prefix| full_ref.strip_prefix(prefix))
    }

    fn local_tip(&self, branch: &Branch) -> Option<Oid> {
        let full_ref = branch.full_ref();
        let (_, tip) = self.refs.iter().find(|(name, _)| *name == full_ref)?;
        Some(tip.clone())
    }
}

/// Returns whether one name would have to be a folder that holds the other.
fn names_clash(one: &str, other: &str) -> bool {
    let is_below = |inner: &str, outer: &str| {
        inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.starts_with('/'))
    };
    is_below(one, other) || is_below(other, one)
}

/// Returns the plan that a single-repo flow has left in `folder` of the repo's state directory.
///
/// A workspace never writes a `plan.md` into a member, so one that is there belongs to that repo
/// alone.
pub(crate) fn own_plan(repo: &Repo, folder: &str) -> Option<PathBuf> {
    let folder = repo.root.join(STATE).join(folder);
    [folder.join("files/plan.md"), folder.join("plan.md")]
        .into_iter()
        .find(|plan| plan.exists())
}

#[cfg(test)]
mod tests {
    use super::names_clash;

    #[test]
    fn names_clash_only_if_one_is_a_folder_of_the_other() {
        assert!(names_clash("feat", "feat/x"));
        assert!(names_clash("feat/x/y", "feat/x"));
        assert!(!names_clash("feat/x", "feat/x"));
        assert!(!names_clash("feat/x", "feat/x-2"));
    }
}
