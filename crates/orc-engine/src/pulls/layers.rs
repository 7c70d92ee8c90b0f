//! Works out the pull requests that a flow's part should have: one, or a stack with a layer for each slice.

use std::slice::from_ref;

use orc_git::withdrawn::Commit;
use orc_git::{Repo, Signature};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::readiness::PullState;
use orc_model::records::{Flow, Part, Scope};
use orc_store::LinkedPull;
use orc_sys::process::Cancel;

use super::folded::has_landed;
use super::heads::Builder;
use super::placement::{Placement, Sorter};
use super::published::Published;
use super::withdrawn;
use super::withdrawn::refuse_withdrawn;
use crate::targets;
use crate::workspace::Workspace;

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
    /// Its pull request, if that is open.
    pub known: Option<LinkedPull>,
    /// Its pull request, open or closed, as the remote had it when `head` was made.
    pub(super) published: Option<Published>,
    /// Whether a person has added a change there that the flow lacks. Nothing may be pushed over it then.
    pub(super) is_ahead: bool,
    /// The layers that people have merged into this one since it was last recorded.
    pub(super) folded: Vec<LinkedPull>,
}

impl Layer {
    /// Whether the remote's branch is at `head` already.
    pub fn is_pushed(&self) -> bool {
        self.published.as_ref().and_then(Published::tip) == Some(&self.head)
    }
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
    pub(super) replaced: Option<Published>,
    /// Every pull request that the flow has had in this repo, bottom first.
    pub(super) pulls: Vec<LinkedPull>,
}

impl<'a> Proposal<'a> {
    /// `None` where the part has nothing that is still to merge. What is a stack already stays one.
    pub fn of(
        ws: &'a Workspace,
        flow: &Flow,
        part: &'a Part,
        wants_stack: bool,
        cancel: &Cancel,
    ) -> Result<Option<Self>> {
        let repo = ws.repo(&part.repo)?;
        let source = repo.tip(&part.branch)?.ok_or_else(|| {
            Error::failed(
                Code::Sync,
                format!("`{}` has no branch `{}`", repo.name, part.branch),
            )
        })?;
        let mut pulls = ws.store.read(|db| db.pulls(&flow.id))?;
        pulls.retain(|pull| pull.repo == part.repo);
        if source == part.start
            && part.adopted.is_none()
            && pulls.is_empty()
            && repo.upstream(&part.branch)?.is_none()
        {
            return Ok(None);
        }
        let base = repo.upstream_with_past(&part.base)?.ok_or_else(|| {
            Error::usage(
                Code::NoForge,
                format!("`{}` has no `{}` on a remote", repo.name, part.base),
            )
            .hint("push it first, or use `orc land`")
        })?;
        let is_stack = pulls.iter().any(|pull| pull.stack_position.is_some());
        if let Some(done) = pulls
            .first()
            .filter(|pull| !is_stack && pull.state == PullState::Merged)
        {
            let late = format!(
                "`{}` of `{}` has commits from after {} was merged",
                part.branch,
                repo.name,
                done.label()
            );
            let late = Error::needs_person(Code::Merged, late).hint("take them to a new flow");
            return if repo.contains(&done.source, &source)? {
                Ok(None)
            } else {
                Err(late)
            };
        }
        let mut commits = repo.commits_of(from_ref(&source), from_ref(&base.tip))?;
        commits.retain(|commit| commit.parents.len() < 2);
        commits.reverse();
        let is_landed = |commit: &Commit| {
            pulls
                .iter()
                .any(|pull| pull.commits.contains(&commit.id) && has_landed(pull, &pulls))
        };
        if commits.iter().all(is_landed) {
            return Ok(None);
        }
        let published = Published::read_all(repo, &pulls, &base, cancel)?;
        refuse_withdrawn(repo, part, &source, &base, &published, &pulls, cancel)?;

        let builder = Builder {
            repo,
            source: &source,
            base: &base,
            pulls: &pulls,
            published: &published,
        };
        let mut proposal = Self {
            repo,
            part,
            source: source.clone(),
            upstream: base.tip.clone(),
            layers: Vec::new(),
            replaced: None,
            pulls: pulls.clone(),
        };
        let listed: Vec<_> = commits
            .iter()
            .map(|commit| (commit.id.clone(), commit.subject.clone()))
            .collect();
        let tasks = ws.store.read(|db| {
            db.tasks(
                &Scope {
                    flow: Some(flow.id.clone()),
                    ..Scope::default()
                },
                true,
            )
        })?;
        let single = published
            .iter()
            .find(|layer| layer.pull.stack_position.is_none());
        if is_stack || wants_stack {
            let placement = Sorter::new(repo, &pulls, &published, &commits)?.by_slice(&tasks)?;
            if is_stack || placement.keys.len() > 1 {
                proposal.layers = proposal.stack(ws, &builder, placement)?;
                proposal.replaced = single.cloned();
                return Ok(if proposal.layers.is_empty() {
                    None
                } else {
                    Some(proposal)
                });
            }
        }

        let fork = builder.fork()?;
        let known = single
            .map(|layer| layer.pull.clone())
            .filter(|pull| pull.state == PullState::Open);
        if known.is_none() && repo.git.changes(&fork, &source)?.is_empty() {
            return Ok(None);
        }
        let (head, is_ahead) = match single {
            Some(layer) => proposal.single_head(&builder, layer, &commits)?,
            None => (source.clone(), false),
        };
        let title = match &flow.title {
            Some(title) => title.clone(),
            None if commits.len() == 1 || tasks.len() == 1 => commits[0].subject.clone(),
            None => flow.branch.to_string(),
        };
        proposal.layers.push(Layer {
            place: None,
            title,
            branch: part.branch.clone(),
            base: part.base.clone(),
            head,
            commits: listed,
            size: size(ws, repo, &fork, &source)?,
            known,
            published: single.cloned(),
            is_ahead,
            folded: Vec::new(),
        });
        Ok(Some(proposal))
    }

    /// The next head of a pull request that is no stack, and whether the remote is ahead of the flow.
    ///
    /// That head is the flow's own, unless people have changed the pull request in a way that the flow need not have:
    /// by merging the base into it, or by rebasing it.
    fn single_head(
        &self,
        builder: &Builder,
        layer: &Published,
        commits: &[Commit],
    ) -> Result<(Oid, bool)> {
        let Self { repo, source, .. } = self;
        let Some(remote) = &layer.remote else {
            return Ok((source.clone(), false));
        };
        if builder.is_ahead(layer)? {
            return Ok((source.clone(), true));
        }
        let mut whole_past = repo.published_with_past(layer.branch(), &remote.tip)?;
        whole_past
            .former_tips
            .extend(remote.former_tips.iter().cloned());
        whole_past.still_published.push(self.upstream.clone());
        let was_rebased = !repo.withdrawn(&whole_past, source)?.superseded.is_empty();
        if !was_rebased && repo.contains(source, &remote.tip)? {
            return Ok((source.clone(), false));
        }
        if builder.can_grow(layer)? {
            let placed =
                Sorter::new(repo, builder.pulls, builder.published, commits)?.all_in_one()?;
            if let Some(head) = builder.grow_single(layer, &placed)? {
                return Ok((head, false));
            }
            // What a merge in the flow holds, such as a resolved conflict, can be brought over only by another merge.
            if !was_rebased && repo.has_in_history(source, &layer.pull.source)? {
                let message = format!("Merge {} into {}", remote.name, self.part.branch);
                return Ok(
                    match targets::join(repo, source, &remote.tip, &message, Signature::User)? {
                        Ok(head) => (head, false),
                        Err(_) => (source.clone(), true),
                    },
                );
            }
        }
        withdrawn::refuse(repo, self.part, &repo.withdrawn(remote, source)?)?;
        Ok((source.clone(), false))
    }

    pub fn top(&self) -> &Layer {
        &self.layers[self.layers.len() - 1]
    }

    /// Whether a pull request has `commit` already, or the commit that it was rebased from.
    pub fn has_published(&self, commit: &Commit) -> bool {
        let is_version =
            |own: &Commit| own.authorship == commit.authorship && own.subject == commit.subject;
        let mut published = self
            .layers
            .iter()
            .filter_map(|layer| layer.published.as_ref())
            .chain(&self.replaced);
        self.pulls
            .iter()
            .any(|pull| pull.commits.contains(&commit.id))
            || published.any(|layer| layer.own.iter().any(is_version))
    }

    /// A layer that would add nothing to the one below it is left out.
    fn stack(
        &self,
        ws: &Workspace,
        builder: &Builder,
        mut placement: Placement,
    ) -> Result<Vec<Layer>> {
        let heads = builder
            .stack(&mut placement)?
            .ok_or_else(|| self.cannot_stack())?;
        let mut last_position = self
            .pulls
            .iter()
            .filter_map(|pull| pull.stack_position)
            .max()
            .unwrap_or(0);
        let mut parent = builder.start()?;
        let mut layers: Vec<Layer> = Vec::new();
        for (index, (key, head)) in placement.keys.into_iter().zip(heads).enumerate() {
            if head == parent {
                continue;
            }
            let own = placement
                .commits
                .iter()
                .filter(|placed| placed.layer == index);
            let commits: Vec<_> = own
                .map(|placed| (placed.commit.id.clone(), placed.commit.subject.clone()))
                .collect();
            let title = commits[0].1.clone();
            let published = builder.layer(&key);
            let (position, branch) = match published {
                Some(layer) => (
                    layer.pull.stack_position.unwrap_or_default(),
                    layer.branch().clone(),
                ),
                None => {
                    last_position += 1;
                    (
                        last_position,
                        layer_branch(&self.part.branch, last_position, &title),
                    )
                }
            };
            let folded = published
                .map(|layer| builder.folded_into(layer))
                .unwrap_or_default();
            layers.push(Layer {
                place: Some((key, position)),
                title,
                branch,
                base: layers
                    .last()
                    .map_or(&self.part.base, |below| &below.branch)
                    .clone(),
                size: size(ws, self.repo, &parent, &head)?,
                head: head.clone(),
                commits,
                known: published
                    .map(|layer| layer.pull.clone())
                    .filter(|pull| pull.state == PullState::Open),
                published: published.cloned(),
                is_ahead: published.map_or(Ok(false), |layer| builder.is_ahead(layer))?,
                folded: folded.into_iter().map(|layer| layer.pull.clone()).collect(),
            });
            parent = head;
        }
        Ok(layers)
    }

    fn cannot_stack(&self) -> Error {
        let Part {
            repo, branch, base, ..
        } = self.part;
        Error::needs_person(Code::Conflict, format!("the commits of `{branch}` in `{repo}` do not apply one by one"))
            .hint(format!(
                "rebase it onto the remote's `{base}` in its worktree, making a commit of any edit that a merge holds"
            ))
    }
}

/// The name of a layer's branch, such as `feat/x-02-add-the-form`.
fn layer_branch(flow_branch: &Branch, position: u32, title: &str) -> Branch {
    let title = title.to_lowercase();
    let words = title
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let words: String = words.take(4).map(|word| format!("-{word:.12}")).collect();
    flow_branch.with_suffix(format!("{position:02}{words}"))
}

fn size(ws: &Workspace, repo: &Repo, from: &Oid, to: &Oid) -> Result<u32> {
    Ok(orc_ecosystem::reviewable_lines(
        &repo.line_counts(from, to)?,
        &ws.config.ship.not_counted,
    ))
}
