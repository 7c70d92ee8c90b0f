//! What stands in the way of a branch name in a repo.

use std::path::PathBuf;

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::{Branch, Oid, RepoName, STATE};
use orc_model::text::count;

use crate::workspace::Workspace;

/// A repo with its base resolved.
pub(super) struct Site<'a> {
    pub repo: &'a Repo,
    pub base: Branch,
    /// The base, brought up to date.
    pub start: Oid,
}

#[derive(Clone, Debug)]
pub(super) enum Standing {
    Absent,
    OnRemote(Oid),
    /// At the base, or behind it: it has nothing of its own, and starts from the base or from the remote's branch.
    Empty {
        tip: Oid,
        start: Oid,
    },
    Taken(Obstacle),
}

#[derive(Clone, Debug)]
pub enum Obstacle {
    /// The branch's tip, and its commits that the base lacks.
    Diverged(Oid, Vec<(Oid, String)>),
    CheckedOut(PathBuf),
    /// Git cannot have `feat` and `feat/x` side by side.
    NameClash(Branch),
    /// The repo has a plan of its own under this name, from single-repo use.
    OwnPlan(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Collision {
    pub repo: RepoName,
    pub obstacle: Obstacle,
}

impl Collision {
    pub fn can_adopt(&self) -> bool {
        matches!(self.obstacle, Obstacle::Diverged(..))
    }

    /// Whether every name that begins with `branch` is taken too, as when `feat` stands in the way of `feat/x`.
    pub fn blocks_suffixes(&self, branch: &Branch) -> bool {
        matches!(&self.obstacle, Obstacle::NameClash(other) if branch.as_str().starts_with(other.as_str()))
    }

    pub fn describe(&self, branch: &Branch) -> String {
        let what = match &self.obstacle {
            Obstacle::Diverged(_, commits) => format!(
                "`{branch}` has {} of its own",
                count(commits.len(), "commit")
            ),
            Obstacle::CheckedOut(path) => {
                format!("`{branch}` is checked out in {}", path.display())
            }
            Obstacle::NameClash(other) => {
                format!("`{branch}` cannot exist beside the branch `{other}`")
            }
            Obstacle::OwnPlan(path) => {
                format!(
                    "{} is the plan of a single-repo flow; `orc cleanup {branch} --evict` moves it aside",
                    path.display()
                )
            }
        };
        format!("{}: {what}", self.repo)
    }
}

impl Site<'_> {
    pub fn standing(&self, ws: &Workspace, branch: &Branch) -> Result<Standing> {
        let repo = self.repo;
        // The pattern also matches every ref below it, so one listing shows clashes in both directions.
        let top = branch.as_str().split('/').next().unwrap_or_default();
        // A clash on the remote would only show when the branch is pushed.
        let places = ["refs/heads/".to_owned()].into_iter().chain(
            repo.remote()?
                .map(|remote| format!("refs/remotes/{remote}/")),
        );
        let places: Vec<_> = places.collect();
        let patterns: Vec<_> = places.iter().map(|place| format!("{place}{top}")).collect();
        let (full, related) = (
            branch.full_ref(),
            repo.git
                .refs(&patterns.iter().map(String::as_str).collect::<Vec<_>>())?,
        );
        let is_below = |inner: &str, outer: &str| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest| rest.starts_with('/'))
        };
        let mut names = related
            .iter()
            .filter_map(|(name, _)| places.iter().find_map(|place| name.strip_prefix(place)));
        if let Some(other) =
            names.find(|other| is_below(other, branch.as_str()) || is_below(branch.as_str(), other))
        {
            return Ok(Standing::Taken(Obstacle::NameClash(Branch::new(other))));
        }
        if let Some(plan) = own_plan(repo, &branch.sanitized()).filter(|_| !ws.place.lone) {
            return Ok(Standing::Taken(Obstacle::OwnPlan(plan)));
        }
        let Some((_, tip)) = related.into_iter().find(|(name, _)| *name == full) else {
            return Ok(repo
                .upstream(branch)?
                .map_or(Standing::Absent, |(_, tip)| Standing::OnRemote(tip)));
        };
        if let Some(checkout) = repo.checkout_of(branch)? {
            return Ok(Standing::Taken(Obstacle::CheckedOut(checkout.path)));
        }
        let own = repo.commits_between(&self.start, &tip)?;
        if !own.is_empty() {
            return Ok(Standing::Taken(Obstacle::Diverged(tip, own)));
        }
        Ok(match repo.upstream(branch)? {
            Some((_, theirs)) if !repo.contains(&self.start, &theirs)? => {
                Standing::Empty { tip, start: theirs }
            }
            _ => Standing::Empty {
                tip,
                start: self.start.clone(),
            },
        })
    }
}

/// A workspace never writes a `plan.md` into a member, so one that is there belongs to a flow of that repo alone.
pub(crate) fn own_plan(repo: &Repo, folder: &str) -> Option<PathBuf> {
    let folder = repo.root.join(STATE).join(folder);
    [folder.join("files/plan.md"), folder.join("plan.md")]
        .into_iter()
        .find(|plan| plan.exists())
}
