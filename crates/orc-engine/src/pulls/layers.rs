//! Works out the pull requests that a flow's part should have: one, or a stack with a layer for each slice.

use orc_model::commit_message::TASK_TRAILER;
use orc_model::config::Landing;
use orc_model::names::{Branch, Oid};
use orc_model::pull_request;
use orc_model::suggest;

use crate::error::{Error, Result};
use crate::forge::PullState;
use crate::git::{Merge, Repo};
use crate::records::{Flow, Part, Scope, Task};
use crate::store::LinkedPull;
use crate::workspace::Workspace;

/// The key in a task's metadata that names the layer which it mends.
pub const LAYER: &str = "orc_layer";

/// One pull request that is still to merge.
#[derive(Clone, Debug)]
pub struct Layer {
    /// In a stack: what it is for, and its place from 1.
    pub place: Option<(String, u32)>,
    pub title: String,
    pub branch: Branch,
    pub base: Branch,
    pub head: Oid,
    /// The flow's commits that it holds, oldest first, with their subjects.
    pub commits: Vec<(Oid, String)>,
    pub size: u32,
    pub known: Option<LinkedPull>,
}

pub struct Proposal<'a> {
    pub repo: &'a Repo,
    pub part: &'a Part,
    /// The head of the flow's branch.
    pub source: Oid,
    /// The base as the remote has it.
    pub upstream: Oid,
    /// Bottom first, and never none.
    pub layers: Vec<Layer>,
    /// A single pull request that a stack takes the place of.
    pub replaced: Option<LinkedPull>,
}

type Group = (String, Vec<(Oid, String)>);

impl<'a> Proposal<'a> {
    /// `None` where the part has nothing that is still to merge. What is a stack already stays one.
    pub fn of(ws: &'a Workspace, flow: &Flow, part: &'a Part, wants_stack: bool) -> Result<Option<Self>> {
        let repo = ws.repo(&part.repo)?;
        let source = repo
            .tip(&part.branch)?
            .ok_or_else(|| Error::failed("sync", format!("`{}` has no branch `{}`", repo.name, part.branch)))?;
        let mut pulls = ws.store.read(|db| db.pulls(&flow.id))?;
        pulls.retain(|pull| pull.repo == part.repo);
        if source == part.start && part.adopted.is_none() && pulls.is_empty() && repo.upstream(&part.branch)?.is_none()
        {
            return Ok(None);
        }
        let (_, upstream) = repo.upstream(&part.base)?.ok_or_else(|| {
            Error::usage("no_forge", format!("`{}` has no `{}` on a remote", repo.name, part.base))
                .hint("push it first, or use `orc land`")
        })?;
        let mut proposal = Self { repo, part, source, upstream, layers: Vec::new(), replaced: None };
        let is_stack = pulls.iter().any(|pull| pull.stack_position.is_some());
        if let Some(done) = pulls.first().filter(|pull| !is_stack && pull.state == PullState::Merged) {
            let late =
                format!("`{}` of `{}` has commits from after {} was merged", part.branch, repo.name, done.label());
            let late = Error::needs_person("merged", late).hint("take them to a new flow");
            return if repo.contains(&done.source, &proposal.source)? { Ok(None) } else { Err(late) };
        }
        let mut commits = repo.own_commits(&proposal.upstream, &proposal.source)?;
        commits.retain(|(commit, _)| {
            pulls.iter().all(|pull| pull.state != PullState::Merged || !pull.commits.contains(commit))
        });
        if commits.is_empty() {
            return Ok(None);
        }
        proposal.refuse_local_commits(&commits)?;

        let tasks = ws.store.read(|db| db.tasks(&Scope { flow: Some(flow.id.clone()), ..Scope::default() }, true))?;
        let groups = if is_stack || wants_stack { proposal.by_slice(&commits, &tasks, &pulls)? } else { Vec::new() };
        if is_stack || groups.len() > 1 {
            proposal.layers = proposal.stack(ws, groups, &commits, &pulls)?;
            proposal.replaced = pulls.into_iter().find(|pull| pull.stack_position.is_none());
            return Ok(Some(proposal));
        }
        let fork = proposal.fork()?;
        let title =
            flow.title.clone().or_else(|| (commits.len() == 1 || tasks.len() == 1).then(|| commits[0].1.clone()));
        let known = pulls.pop().filter(|pull| pull.state == PullState::Open);
        if known.is_none() && repo.git.changes(&fork, &proposal.source)?.is_empty() {
            return Ok(None);
        }
        let (head, size) = (proposal.source.clone(), size(ws, repo, &fork, &proposal.source)?);
        let (title, branch) = (title.unwrap_or_else(|| flow.branch.to_string()), part.branch.clone());
        proposal.layers.push(Layer { place: None, title, branch, base: part.base.clone(), head, commits, size, known });
        Ok(Some(proposal))
    }

    pub fn top(&self) -> &Layer {
        &self.layers[self.layers.len() - 1]
    }

    fn fork(&self) -> Result<Oid> {
        Ok(self.repo.merge_base(&self.upstream, &self.source)?.unwrap_or_else(|| self.upstream.clone()))
    }

    /// The commits of the user's local base that the remote lacks, and that the flow's branch would bring there.
    pub fn local_commits(&self) -> Result<Vec<(Oid, String)>> {
        let shared = self
            .repo
            .tip(&self.part.base)?
            .map(|local| self.repo.merge_base(&local, &self.source))
            .transpose()?
            .flatten();
        shared.map_or(Ok(Vec::new()), |shared| self.repo.own_commits(&self.upstream, &shared))
    }

    fn refuse_local_commits(&self, commits: &[(Oid, String)]) -> Result<()> {
        let mut local = if self.repo.settings.landing == Landing::Pr { self.local_commits()? } else { Vec::new() };
        local.retain(|commit| commits.contains(commit));
        if local.is_empty() {
            return Ok(());
        }
        let (Part { repo, branch, base, .. }, names) =
            (self.part, suggest::quoted(local.iter().take(5).map(|(_, subject)| subject)));
        Err(Error::needs_person(
            "local_commits",
            format!("`{branch}` of `{repo}` holds commits of your local `{base}`: {names}"),
        )
        .hint("rebase it onto the remote's base in its worktree"))
    }

    /// The commits by the slice that they are for. One that names no task goes with the one before it.
    fn by_slice(&self, commits: &[(Oid, String)], tasks: &[Task], pulls: &[LinkedPull]) -> Result<Vec<Group>> {
        let open = pulls.iter().filter(|pull| pull.state != PullState::Merged).filter_map(|pull| pull.layer.clone());
        let mut groups: Vec<Group> = open.map(|key| (key, Vec::new())).collect();
        let is_merged =
            |key: &String| pulls.iter().any(|pull| pull.state == PullState::Merged && pull.layer.as_ref() == Some(key));
        let mut last: Option<String> = None;
        for commit in commits {
            let task = self.repo.trailer(&commit.0, TASK_TRAILER)?.and_then(|id| key_of(&id, tasks));
            let recorded =
                pulls.iter().find(|pull| pull.commits.contains(&commit.0)).and_then(|pull| pull.layer.clone());
            let key =
                recorded.or(task).or(last).filter(|key| !is_merged(key)).or_else(|| Some(groups.first()?.0.clone()));
            let key = key.unwrap_or_else(|| commit.0.short().into());
            match groups.iter_mut().find(|(known, _)| *known == key) {
                Some((_, own)) => own.push(commit.clone()),
                None => groups.push((key.clone(), vec![commit.clone()])),
            }
            last = Some(key);
        }
        groups.retain(|(_, commits)| !commits.is_empty());
        Ok(groups)
    }

    fn stack(
        &self,
        ws: &Workspace,
        mut groups: Vec<Group>,
        all: &[(Oid, String)],
        pulls: &[LinkedPull],
    ) -> Result<Vec<Layer>> {
        if let Some(layers) = self.build(ws, &groups, pulls)? {
            return Ok(layers);
        }
        // A late fix that does not apply to its own layer goes on the one that was on top when it was made.
        let mut top = 0;
        let homes: Vec<_> =
            all.iter().map(|commit| groups.iter().position(|(_, own)| own.contains(commit)).unwrap_or(0)).collect();
        groups.iter_mut().for_each(|(_, own)| own.clear());
        for (commit, home) in all.iter().zip(homes) {
            top = home.max(top);
            groups[top].1.push(commit.clone());
        }
        groups.retain(|(_, commits)| !commits.is_empty());
        self.build(ws, &groups, pulls)?.ok_or_else(|| {
            Error::needs_person(
                "conflict",
                format!("the commits of `{}` in `{}` do not apply one by one", self.part.branch, self.repo.name),
            )
            .hint(format!(
                "rebase it onto the remote's `{}` in its worktree, making a commit of any edit that a merge holds",
                self.part.base
            ))
        })
    }

    /// `None` if the commits do not apply in this order, or do not add up to the flow's branch.
    fn build(&self, ws: &Workspace, groups: &[Group], pulls: &[LinkedPull]) -> Result<Option<Vec<Layer>>> {
        let (repo, merged) = (self.repo, pulls.iter().rfind(|pull| pull.state == PullState::Merged));
        // After a squash, the layers above have to move onto the commit that it made.
        let mut tip = match merged {
            Some(merged) if repo.contains(&self.upstream, &merged.head)? => merged.head.clone(),
            Some(merged) => merged.merged_as.clone().unwrap_or_else(|| self.upstream.clone()),
            None => self.fork()?,
        };
        let mut next = pulls.iter().filter_map(|pull| pull.stack_position).max().unwrap_or(0) + 1..;
        let mut layers: Vec<Layer> = Vec::new();
        for (key, commits) in groups {
            let Ok(built) = repo.pick(commits.iter().map(|(commit, _)| commit), &tip)? else { return Ok(None) };
            let earlier = pulls.iter().find(|pull| pull.layer.as_ref() == Some(key));
            // Made again, the same commits would have new ids, and cost their approvals and CI results.
            let is_same = |old: &&Oid| {
                repo.contains(old, &tip).unwrap_or(false) && repo.git.tree_of(old).ok() == repo.git.tree_of(&built).ok()
            };
            let head = earlier.map(|pull| &pull.head).filter(is_same).cloned().unwrap_or_else(|| built.clone());
            let position = earlier.and_then(|pull| pull.stack_position).or_else(|| next.next()).unwrap_or_default();
            let title = commits[0].1.clone();
            let words = title
                .to_lowercase()
                .split(|c: char| !c.is_ascii_alphanumeric())
                .filter(|w| !w.is_empty())
                .take(4)
                .map(|word| format!("-{word:.12}"))
                .collect::<String>();
            let branch = earlier.map_or_else(
                || self.part.branch.with_suffix(format!("{position:02}{words}")),
                |pull| pull.branch.clone(),
            );
            let base = layers.last().map_or(&self.part.base, |below| &below.branch).clone();
            let (known, size) =
                (earlier.filter(|pull| pull.state == PullState::Open).cloned(), size(ws, repo, &tip, &head)?);
            tip = head.clone();
            layers.push(Layer {
                place: Some((key.clone(), position)),
                title,
                branch,
                base,
                head,
                commits: commits.clone(),
                size,
                known,
            });
        }
        let adds_up = match merged {
            None => repo.git.tree_of(&tip)? == repo.git.tree_of(&self.source)?,
            // The base has moved on, so the trees differ. Only what a merge commit holds can be missing.
            Some(_) if repo.merges_are_automatic(&self.upstream, &self.source)? => true,
            Some(_) => matches!(
                (repo.merge(&self.upstream, &tip)?, repo.merge(&self.upstream, &self.source)?),
                (Merge::Clean(built), Merge::Clean(wanted)) if built == wanted
            ),
        };
        Ok(adds_up.then_some(layers))
    }
}

/// The layer of the task with this id: the one that it mends, or else that of the task which it was split from.
fn key_of(id: &str, tasks: &[Task]) -> Option<String> {
    let task = tasks.iter().find(|task| task.id.as_str() == id)?;
    let mends = task.metadata.get(LAYER).and_then(|layer| layer.as_str()).map(str::to_owned);
    mends.or_else(|| key_of(task.parent.as_ref()?.as_str(), tasks)).or(Some(id.into()))
}

fn size(ws: &Workspace, repo: &Repo, from: &Oid, to: &Oid) -> Result<u32> {
    Ok(pull_request::size(&repo.line_counts(from, to)?, &ws.config.ship.not_counted))
}
