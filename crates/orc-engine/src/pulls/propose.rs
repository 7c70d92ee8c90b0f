//! Works out a [`Proposal`] from the flow's branch and from what is on the remote.

use std::slice::from_ref;

use orc_git::withdrawn::{Commit, RemoteBranch};
use orc_git::{Repo, Signature};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::readiness::PullState;
use orc_model::records::{Flow, Part, Scope, Task};
use orc_store::LinkedPull;
use orc_sys::process::Cancel;

use super::folded::has_landed;
use super::heads::Builder;
use super::placement::{Placement, Sorter};
use super::proposal::{Layer, Proposal, StackPlace};
use super::published::Published;
use super::records::pulls_in;
use super::withdrawn::{refuse_if_any, refuse_withdrawn};
use crate::targets::{self, Joined};
use crate::workspace::Workspace;

/// How a part is to be divided into pull requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// One pull request, unless the part is a stack already.
    Unchanged,
    /// A stack, if the part has more than one slice.
    Stack,
}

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
        let Some(source) = repo.tip(&part.branch)? else {
            return Err(Error::failed(
                Code::Sync,
                format!("repo `{}` has no branch `{}`", repo.name, part.branch),
            ));
        };
        let pulls = pulls_in(ws, flow, &part.repo)?;
        let is_untouched = source == part.start && part.adopted.is_none() && pulls.is_empty();
        if is_untouched && repo.upstream(&part.branch)?.is_none() {
            return Ok(None);
        }
        let base = remote_base(repo, part)?;
        let Some(commits) = commits_to_propose(repo, part, &source, &base.tip, &pulls)? else {
            return Ok(None);
        };
        let published = Published::read_all(repo, &pulls, &base, cancel)?;
        refuse_withdrawn(repo, part, &source, &base, &published, &pulls, cancel)?;

        let proposer = Proposer {
            ws,
            flow,
            part,
            commits: &commits,
            builder: Builder {
                repo,
                source: &source,
                base: &base,
                pulls: &pulls,
                published: &published,
            },
        };
        let layers = proposer.layers(shape)?;
        let Some(bottom) = layers.first() else {
            return Ok(None);
        };
        let replaced = if bottom.in_stack.is_some() {
            proposer.single().cloned()
        } else {
            None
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

fn remote_base(repo: &Repo, part: &Part) -> Result<RemoteBranch> {
    repo.upstream_with_past(&part.base)?.ok_or_else(|| {
        Error::usage(
            Code::NoForge,
            format!("repo `{}` has no `{}` on a remote", repo.name, part.base),
        )
        .hint(format!(
            "push `{}` first, or run `orc land` to land locally",
            part.base
        ))
    })
}

fn is_stack(pulls: &[LinkedPull]) -> bool {
    pulls.iter().any(|pull| pull.stack_position.is_some())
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

/// Divides the commits of one part into layers.
struct Proposer<'a> {
    ws: &'a Workspace,
    flow: &'a Flow,
    part: &'a Part,
    /// Oldest first, and without merges.
    commits: &'a [Commit],
    builder: Builder<'a>,
}

/// The next head of a pull request that is not a stack.
enum SingleHead {
    /// The head of the flow's branch.
    Source,
    /// A commit that builds on what people have pushed.
    Grown(Oid),
    /// The remote has a change that the flow lacks.
    RemoteIsAhead,
}

impl<'a> Proposer<'a> {
    fn layers(&self, shape: Shape) -> Result<Vec<Layer>> {
        let scope = Scope {
            flow: Some(self.flow.id.clone()),
            ..Scope::default()
        };
        let tasks = self.ws.store.read(|db| db.all_tasks(&scope))?;
        let is_stack = is_stack(self.builder.pulls);
        if is_stack || shape == Shape::Stack {
            let placement = self.sorter()?.by_slice(&tasks)?;
            if is_stack || placement.keys.len() > 1 {
                return self.stack_layers(placement);
            }
        }
        Ok(Vec::from_iter(self.single_layer(&tasks)?))
    }

    fn sorter(&self) -> Result<Sorter<'a>> {
        let Builder {
            repo,
            pulls,
            published,
            ..
        } = self.builder;
        Sorter::new(repo, pulls, published, self.commits)
    }

    /// Returns the part's pull request that is not in a stack.
    fn single(&self) -> Option<&'a Published> {
        self.builder
            .published
            .iter()
            .find(|published| published.pull.stack_position.is_none())
    }

    /// Returns the one layer of a part that is not a stack, unless it would open with no changes.
    fn single_layer(&self, tasks: &[Task]) -> Result<Option<Layer>> {
        let Builder { repo, source, .. } = self.builder;
        let fork = self.builder.fork()?;
        let published = self.single();
        let known = open_pull(published);
        if known.is_none() && repo.git.changes(&fork, source)?.is_empty() {
            return Ok(None);
        }
        let head = match published {
            Some(published) => self.single_head(published)?,
            None => SingleHead::Source,
        };
        let title = match &self.flow.title {
            Some(title) => title.clone(),
            None if self.commits.len() == 1 || tasks.len() == 1 => self.commits[0].subject.clone(),
            None => self.flow.branch.to_string(),
        };
        Ok(Some(Layer {
            in_stack: None,
            title,
            branch: self.part.branch.clone(),
            base: self.part.base.clone(),
            is_ahead: matches!(head, SingleHead::RemoteIsAhead),
            head: match head {
                SingleHead::Grown(head) => head,
                SingleHead::Source | SingleHead::RemoteIsAhead => source.clone(),
            },
            commits: self.commits.iter().map(with_subject).collect(),
            size: self.size(&fork, source)?,
            known,
            published: published.cloned(),
            folded: Vec::new(),
        }))
    }

    /// The head is the flow's own, unless people have changed the pull request in a way that the
    /// flow need not have: by merging the base into it, or by rebasing it.
    fn single_head(&self, published: &Published) -> Result<SingleHead> {
        let builder = &self.builder;
        let Builder { repo, source, .. } = self.builder;
        let Some(remote) = &published.remote else {
            return Ok(SingleHead::Source);
        };
        if builder.is_ahead(published)? {
            return Ok(SingleHead::RemoteIsAhead);
        }
        let was_rebased = self.was_rebased(published.branch(), remote)?;
        if !was_rebased && repo.contains(source, &remote.tip)? {
            return Ok(SingleHead::Source);
        }
        if builder.can_grow(published)? {
            if let Some(head) = builder.grow_single(published, &self.sorter()?.all_in_one()?)? {
                return Ok(SingleHead::Grown(head));
            }
            // Only another merge can bring over what a merge in the flow holds, such as a resolved
            // conflict.
            if !was_rebased && repo.has_in_history(source, &published.pull.source)? {
                let message = format!("Merge {} into {}", remote.name, self.part.branch);
                let merged = targets::join(repo, source, &remote.tip, &message, Signature::User)?;
                return Ok(match merged {
                    Joined::Commit(commit) => SingleHead::Grown(commit),
                    Joined::Conflict(_) => SingleHead::RemoteIsAhead,
                });
            }
        }
        refuse_if_any(repo, self.part, &repo.withdrawn(remote, source)?)?;
        Ok(SingleHead::Source)
    }

    /// Returns whether the remote's `branch` has ever replaced commits of the flow with copies.
    fn was_rebased(&self, branch: &Branch, remote: &RemoteBranch) -> Result<bool> {
        let Builder {
            repo, source, base, ..
        } = self.builder;
        let mut history = repo.published_with_past(branch, &remote.tip)?;
        history
            .former_tips
            .extend(remote.former_tips.iter().cloned());
        history.still_published.push(base.tip.clone());
        Ok(!repo.withdrawn(&history, source)?.superseded.is_empty())
    }

    /// Returns the layers of a stack, without those that would add nothing to the one below.
    fn stack_layers(&self, mut placement: Placement) -> Result<Vec<Layer>> {
        let builder = &self.builder;
        let Some(heads) = builder.stack(&mut placement)? else {
            return Err(cannot_stack(self.part));
        };
        let positions = builder.pulls.iter().filter_map(|pull| pull.stack_position);
        let mut last_position = positions.max().unwrap_or(0);
        let mut parent = builder.start()?;
        let mut base = self.part.base.clone();
        let mut layers = Vec::new();
        for (index, (key, head)) in placement.keys.iter().zip(heads).enumerate() {
            if head == parent {
                continue;
            }
            let commits: Vec<_> = placement
                .in_layer(index)
                .map(|placed| with_subject(&placed.commit))
                .collect();
            let title = commits[0].1.clone();
            let published = builder.layer(key);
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
                in_stack: Some(StackPlace {
                    key: key.clone(),
                    position,
                }),
                title,
                branch: branch.clone(),
                base,
                size: self.size(&parent, &head)?,
                head: head.clone(),
                commits,
                known: open_pull(published),
                published: published.cloned(),
                is_ahead: match published {
                    Some(layer) => builder.is_ahead(layer)?,
                    None => false,
                },
                folded: folded.into_iter().map(|layer| layer.pull.clone()).collect(),
            });
            parent = head;
            base = branch;
        }
        Ok(layers)
    }

    fn size(&self, from: &Oid, to: &Oid) -> Result<u32> {
        let counts = self.builder.repo.line_counts(from, to)?;
        Ok(orc_ecosystem::reviewable_lines(
            &counts,
            &self.ws.config.ship.not_counted,
        ))
    }
}

fn open_pull(published: Option<&Published>) -> Option<LinkedPull> {
    let pull = &published?.pull;
    (pull.state == PullState::Open).then(|| pull.clone())
}

fn with_subject(commit: &Commit) -> (Oid, String) {
    (commit.id.clone(), commit.subject.clone())
}

fn cannot_stack(part: &Part) -> Error {
    let Part {
        repo, branch, base, ..
    } = part;
    let message = format!("the commits of `{branch}` in repo `{repo}` do not apply one by one");
    Error::needs_person(Code::Conflict, message).hint(format!(
        "rebase it onto the remote's `{base}` in its worktree, making a commit of any edit that a merge holds"
    ))
}

/// Returns the name of a layer's branch, such as `feat/x-02-add-the-form`.
fn layer_branch(flow_branch: &Branch, position: u32, title: &str) -> Branch {
    let words: String = title
        .to_lowercase()
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(4)
        .map(|word| format!("-{word:.12}"))
        .collect();
    flow_branch.with_suffix(format!("{position:02}{words}"))
}
