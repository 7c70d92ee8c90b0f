//! Chooses the names of a new flow: its branch in each repo, and its folder under `.orc`.

use std::iter::once;
use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, STATE, sanitize, slug};
use orc_model::records::{Flow, Part};
use orc_model::suggest;
use orc_store::{Db, Purpose};

use super::collision::{BranchState, Collision, Obstacle};
use super::survey::{Survey, SurveyedRepo, refuse_duplicate_flow};
use crate::workspace::Workspace;

const MAX_NAMES_TO_TRY: usize = 50;

/// Returns the first free branch name that is made from a flow's goal, such as `feat/add-sso-2`.
pub(crate) fn branch_for_goal(
    purpose: Purpose,
    goal: &str,
    is_free: impl Fn(&Branch) -> bool,
) -> Branch {
    let prefix = match purpose {
        Purpose::Debug => "fix",
        _ => "feat",
    };
    let plain = Branch::new(format!("{prefix}/{}", slug(goal)));
    let numbered = (2..).map(|number| plain.with_suffix(number));
    let free = once(plain.clone()).chain(numbered).find(is_free);
    free.unwrap_or(plain)
}

/// What to do when the branch name is taken in some repos.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnCollision {
    /// Adds a number to the name in every repo.
    SuffixAll,
    /// Adds the repo's name to the branch, only in the repos that collide.
    SuffixConflicting,
    /// Builds on the existing branch.
    Adopt,
    Abort,
}

/// The branches that a new flow will have.
pub(super) struct Branches {
    /// The flow's name, with any suffix.
    pub name: Branch,
    pub suffix: Option<String>,
    /// One part for each repo. Their worktree paths are still empty.
    pub parts: Vec<Part>,
}

/// Applies the user's `choice` to the collisions of the survey.
pub(super) fn choose_branches(
    ws: &Workspace,
    survey: &Survey,
    choice: Option<OnCollision>,
) -> Result<Branches> {
    let wanted = &survey.branch;
    let collisions = survey.collisions();
    refuse_unresolved(wanted, &collisions, choice)?;
    let choice = if collisions.is_empty() { None } else { choice };

    let mut name = wanted.clone();
    let mut suffix = None;
    if choice == Some(OnCollision::SuffixAll) {
        name = first_free_name(ws, &survey.repos, wanted, numbered(wanted))?;
        suffix = name
            .as_str()
            .strip_prefix(wanted.as_str())
            .map(str::to_owned);
    }
    let parts = survey
        .repos
        .iter()
        .map(|surveyed| part_in(ws, surveyed, &name, choice))
        .collect::<Result<_>>()?;
    Ok(Branches {
        name,
        suffix,
        parts,
    })
}

/// Fails unless `choice` resolves every collision.
fn refuse_unresolved(
    branch: &Branch,
    collisions: &[Collision],
    choice: Option<OnCollision>,
) -> Result<()> {
    if collisions.is_empty() {
        return Ok(());
    }
    let line = |collision: &Collision| format!("\n  {}", collision.describe(branch));
    let all: String = collisions.iter().map(line).collect();
    match choice {
        None => {
            let repos = suggest::quoted(collisions.iter().map(|collision| &collision.repo));
            let message = format!("branch collision in {repos}:{all}");
            Err(Error::needs_person(Code::Collision, message).hint(
                "choose another name, or pass --on-collision suffix-all, suffix-conflicting, adopt or abort",
            ))
        }
        Some(OnCollision::Abort) => {
            let message = format!("aborted, and nothing was written:{all}");
            Err(Error::needs_person(Code::Aborted, message))
        }
        Some(OnCollision::Adopt) if !collisions.iter().all(Collision::can_adopt) => {
            let blocked: String = collisions
                .iter()
                .filter(|collision| !collision.can_adopt())
                .map(line)
                .collect();
            Err(
                Error::needs_person(Code::Collision, format!("cannot adopt:{blocked}"))
                    .hint("free the branch there, or choose another name"),
            )
        }
        Some(_) => Ok(()),
    }
}

/// Returns the flow's part in one repo: its branch, and the commit that the branch starts from.
fn part_in(
    ws: &Workspace,
    surveyed: &SurveyedRepo,
    name: &Branch,
    choice: Option<OnCollision>,
) -> Result<Part> {
    let repo = &surveyed.base.repo.name;
    let mut part = Part {
        repo: repo.clone(),
        branch: name.clone(),
        base: surveyed.base.base.clone(),
        worktree: PathBuf::new(),
        start: surveyed.base.start.clone(),
        adopted: None,
        landed: None,
        reverted: false,
        cleaned: false,
    };
    if choice == Some(OnCollision::SuffixAll) {
        // The survey is about the name without the suffix. The suffixed name is free everywhere.
        return Ok(part);
    }
    match &surveyed.state {
        BranchState::Absent => {}
        BranchState::OnRemote(tip) => part.start = tip.clone(),
        BranchState::Empty { tip, start } => {
            part.start = start.clone();
            part.adopted = Some(tip.clone());
        }
        BranchState::Taken(Obstacle::Diverged(tip, _)) if choice == Some(OnCollision::Adopt) => {
            part.start = tip.clone();
            part.adopted = Some(tip.clone());
        }
        BranchState::Taken(_) => {
            let with_repo = name.with_suffix(sanitize(repo.as_str()).replace('.', "-"));
            let candidates = once(with_repo.clone()).chain(numbered(&with_repo));
            part.branch = first_free_name(ws, std::slice::from_ref(surveyed), name, candidates)?;
        }
    }
    Ok(part)
}

/// Returns `branch-2`, `branch-3` and so on, without end.
fn numbered(branch: &Branch) -> impl Iterator<Item = Branch> {
    (2..).map(move |number| branch.with_suffix(number))
}

/// Returns the first candidate that no flow uses and none of `repos` has, locally or on its remote.
fn first_free_name(
    ws: &Workspace,
    repos: &[SurveyedRepo],
    wanted: &Branch,
    candidates: impl Iterator<Item = Branch>,
) -> Result<Branch> {
    for name in candidates.take(MAX_NAMES_TO_TRY) {
        let states = repos
            .iter()
            .map(|surveyed| surveyed.base.branch_state(ws, &name))
            .collect::<Result<Vec<_>>>()?;
        let is_absent = states
            .iter()
            .all(|state| matches!(state, BranchState::Absent));
        if is_absent
            && ws
                .store
                .read(|db| Ok(refuse_duplicate_flow(db, &name).is_ok()))?
        {
            return Ok(name);
        }
    }
    let message = format!("no suffix makes `{wanted}` free");
    Err(Error::needs_person(Code::Collision, message).hint("choose another name"))
}

/// Returns a name for the flow's folder under `.orc` that nothing else uses.
///
/// Two branches can have the same sanitised name, and a folder under `.orc` may be someone else's.
pub(super) fn choose_folder(
    ws: &Workspace,
    db: &Db,
    branches: &Branches,
    plan_path: Option<&Path>,
) -> Result<String> {
    let flows = [db.flows()?, db.starting_flows()?].concat();
    let is_free = |folder: &String| {
        !is_reserved(folder)
            && !is_used_by_a_flow(&flows, folder)
            && !is_used_on_disk(ws, &branches.parts, folder, plan_path)
    };
    // No number would free a name that starts with `orc.`, which is reserved, so its dot is
    // replaced.
    let folder = once(branches.name.clone())
        .chain(numbered(&branches.name))
        .map(|branch| branch.sanitized().replace("orc.", "orc-"))
        .find(is_free);
    Ok(folder.unwrap_or_default())
}

/// Returns whether orc keeps files of its own under this name.
fn is_reserved(folder: &str) -> bool {
    ["drafts", "ignored", "logs", "running"].contains(&folder)
        || folder.starts_with("orc.")
        || folder.ends_with(".lock")
}

fn is_used_by_a_flow(flows: &[Flow], folder: &str) -> bool {
    flows
        .iter()
        .any(|flow| flow.folder.eq_ignore_ascii_case(folder) && flow.has_uncleaned_parts())
}

/// Returns whether `.orc` has a folder or a worktree of this name, at the root or in one of the
/// flow's repos. A folder that holds the flow's own plan does not count.
fn is_used_on_disk(ws: &Workspace, parts: &[Part], folder: &str, plan_path: Option<&Path>) -> bool {
    let repo_roots = parts
        .iter()
        .filter_map(|part| ws.repo(&part.repo).ok())
        .map(|repo| repo.root.as_path());
    for root in repo_roots.chain([ws.root()]) {
        let state_folder = root.join(STATE).join(folder);
        // The user may have written the plan where the flow will keep it.
        let holds_the_plan = plan_path.is_some_and(|plan| plan.starts_with(&state_folder));
        if state_folder.exists() && !holds_the_plan {
            return true;
        }
    }
    parts.iter().any(|part| {
        let worktree = ws.root().join(Workspace::worktree_path(&part.repo, folder));
        worktree.symlink_metadata().is_ok()
    })
}
