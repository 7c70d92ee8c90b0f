//! Finds the commits and pull requests that make up the change to review.

use orc_forge::Pull;
use orc_git::{Repo, Signature};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName};
use orc_model::readiness::PullState;
use orc_model::records::Flow;
use orc_store::Store;
use orc_sys::progress::Watch;

use crate::pulls::{Forges, number_in, site_of};
use crate::targets::Target;
use crate::workspace::{RepoChoice, Workspace};

pub struct Change<'a> {
    /// The flow that the change belongs to, if orc knows of one.
    pub flow: Option<Flow>,
    pub repos: Vec<RepoChange<'a>>,
}

/// One repo's share of the change.
pub struct RepoChange<'a> {
    pub repo: &'a Repo,
    base: Oid,
    pub head: Oid,
    /// The repo's stack of pull requests, from the bottom up.
    pub pulls: Vec<PullDiff>,
}

pub struct PullDiff {
    pub pull: Pull,
    pub diff: String,
}

impl RepoChange<'_> {
    pub fn diff(&self) -> Result<String> {
        diff_text(self.repo, &self.base, &self.head)
    }
}

/// Returns the change that `names` names. `repos` narrows a flow to some of its repos.
pub fn resolve<'a>(
    ws: &'a Workspace,
    names: &[String],
    repos: &RepoChoice,
    watch: Watch,
) -> Result<Change<'a>> {
    let forges = Forges::new(ws, watch.cancel);
    if names.len() > 1 || names.iter().any(|name| looks_like_pull(name)) {
        return from_pulls(ws, &forges, names, watch);
    }
    let flow = ws.flow(names.first().map(String::as_str))?;
    let chosen = ws.choose_within(&flow, repos)?;
    from_flow(ws, &forges, flow, &chosen, watch)
}

fn looks_like_pull(name: &str) -> bool {
    name.contains('#') || name.contains("://") || name.parse::<u32>().is_ok()
}

/// Returns the flow's change in each of the `chosen` repos: its open pull requests, or else its
/// local branch. It refreshes the records of the pull requests first.
fn from_flow<'a>(
    ws: &'a Workspace,
    forges: &Forges,
    flow: Flow,
    chosen: &[RepoName],
    watch: Watch,
) -> Result<Change<'a>> {
    let known_pulls = forges.refresh(&flow)?;
    let mut repos = Vec::new();
    for part in flow
        .remaining_parts()
        .filter(|part| chosen.contains(&part.repo))
    {
        let repo = ws.repo(&part.repo)?;
        let open_pulls = known_pulls
            .iter()
            .filter(|(record, _)| record.repo == part.repo && record.state == PullState::Open)
            .filter_map(|(_, pull)| pull.clone())
            .collect();
        // Pull requests come first, because other reviewers see only what was pushed.
        if let Some(pushed) = from_stack(repo, open_pulls, watch)? {
            repos.push(pushed);
        } else if let Some(local) = from_branch(repo, &part.branch, &part.base)? {
            repos.push(local);
        }
    }
    Ok(Change {
        flow: Some(flow),
        repos,
    })
}

/// Returns what a local branch adds to `base`, or `None` if it is missing or adds nothing.
fn from_branch<'a>(
    repo: &'a Repo,
    branch: &Branch,
    base: &Branch,
) -> Result<Option<RepoChange<'a>>> {
    let Some(head) = repo.tip(branch)? else {
        return Ok(None);
    };
    let base_tip = Target::on_base(repo, base).synced(Signature::Orc)?.commit;
    let base = repo.merge_base(&base_tip, &head)?.unwrap_or(base_tip);
    if base == head {
        return Ok(None);
    }
    Ok(Some(RepoChange {
        repo,
        base,
        head,
        pulls: Vec::new(),
    }))
}

/// Returns the change that the named pull requests make up. Those of one repo must form a stack,
/// from the bottom up.
fn from_pulls<'a>(
    ws: &'a Workspace,
    forges: &Forges,
    names: &[String],
    watch: Watch,
) -> Result<Change<'a>> {
    let named = fetch_open_pulls(ws, forges, names)?;
    let mut repos = Vec::new();
    for repo in ws.repos() {
        let stack: Vec<_> = named
            .iter()
            .filter(|(name, _)| *name == repo.name)
            .map(|(_, pull)| pull.clone())
            .collect();
        if stack
            .windows(2)
            .any(|pair| pair[1].base != pair[0].head_branch)
        {
            let message = format!(
                "the pull requests of repo `{}` do not form a stack",
                repo.name
            );
            return Err(Error::usage(Code::UnrelatedPulls, message)
                .hint("name one pull request for each repo, or a stack from the bottom up"));
        }
        if let Some(change) = from_stack(repo, stack, watch)? {
            repos.push(change);
        }
    }
    Ok(Change {
        flow: newest_flow_with(&ws.store, &named)?,
        repos,
    })
}

/// Fetches each named pull request from its forge, and drops repeats.
fn fetch_open_pulls(
    ws: &Workspace,
    forges: &Forges,
    names: &[String],
) -> Result<Vec<(RepoName, Pull)>> {
    let mut pulls: Vec<(RepoName, Pull)> = Vec::new();
    for name in names {
        let (repo, number) = parse_pull_name(ws, name)?;
        let pull = forges.of(&repo)?.forge.pull(number)?;
        if pull.state != PullState::Open {
            let message = format!("pull request {} is {}", pull.url, pull.state);
            return Err(Error::usage(Code::NoChange, message).hint("name only open pull requests"));
        }
        if pulls.iter().all(|(_, known)| known.url != pull.url) {
            pulls.push((repo, pull));
        }
    }
    Ok(pulls)
}

/// Returns the repo and number of a pull request written as a URL, `repo#12`, `#12` or `12`.
fn parse_pull_name(ws: &Workspace, name: &str) -> Result<(RepoName, u32)> {
    let unknown = || {
        Error::usage(
            Code::UnknownPull,
            format!("`{name}` is not a pull request of this workspace"),
        )
        .hint("give its URL, or write it as repo#12")
    };
    if name.contains("://") {
        let repo = ws
            .repos()
            .iter()
            .find(|repo| is_pull_url_of(repo, name))
            .ok_or_else(unknown)?;
        return Ok((repo.name.clone(), number_in(name).ok_or_else(unknown)?));
    }
    let (repo, number) = name.rsplit_once('#').unwrap_or(("", name));
    let choice = if repo.is_empty() {
        RepoChoice::This
    } else {
        RepoChoice::Named(vec![RepoName::new(repo)])
    };
    let repo = ws.choose(&choice)?.remove(0);
    Ok((repo, number.parse().map_err(|_| unknown())?))
}

fn is_pull_url_of(repo: &Repo, url: &str) -> bool {
    let Ok(site) = site_of(repo) else {
        return false;
    };
    let prefix = format!("{}/{}/pull", site.root, site.slug);
    url.to_lowercase().starts_with(&prefix.to_lowercase())
}

/// Returns the newest flow that has opened any of `pulls`.
fn newest_flow_with(store: &Store, pulls: &[(RepoName, Pull)]) -> Result<Option<Flow>> {
    let is_named = |url: &str| pulls.iter().any(|(_, pull)| pull.url == url);
    for flow in store.read(|db| db.flows())?.into_iter().rev() {
        let records = store.read(|db| db.pulls(&flow.id)).unwrap_or_default();
        if records.iter().any(|record| is_named(&record.url)) {
            return Ok(Some(flow));
        }
    }
    Ok(None)
}

/// Returns the change from the base of the first pull request to the head of the last, or `None`
/// if the stack is empty.
fn from_stack<'a>(
    repo: &'a Repo,
    stack: Vec<Pull>,
    watch: Watch,
) -> Result<Option<RepoChange<'a>>> {
    let mut change = None;
    for pull in stack {
        let (base, head) = fetch_range(repo, &pull, watch)?;
        let diff = diff_text(repo, &base, &head)?;
        let change = change.get_or_insert(RepoChange {
            repo,
            base,
            head: head.clone(),
            pulls: Vec::new(),
        });
        change.head = head;
        change.pulls.push(PullDiff { pull, diff });
    }
    Ok(change)
}

/// Fetches a pull request's commits, and returns its merge base and its head.
fn fetch_range(repo: &Repo, pull: &Pull, watch: Watch) -> Result<(Oid, Oid)> {
    repo.fetch(watch.cancel)?;
    repo.pull_head(pull.number, watch.cancel)?;
    let missing = || {
        Error::failed(
            Code::Sync,
            format!("cannot fetch {} and its base", pull.url),
        )
        .hint("check that both branches still exist")
    };
    let head = repo.git.resolve(pull.head.as_str())?.ok_or_else(missing)?;
    let (_, base_tip) = repo.upstream(&pull.base)?.ok_or_else(missing)?;
    let base = repo.merge_base(&base_tip, &head)?.ok_or_else(missing)?;
    Ok((base, head))
}

fn diff_text(repo: &Repo, base: &Oid, head: &Oid) -> Result<String> {
    Ok(String::from_utf8_lossy(&repo.diff(base, head)?).into_owned())
}
