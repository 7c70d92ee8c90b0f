//! Divides the commits that a flow brings to its bases into spans, by who answers for them.

use std::collections::HashSet;

use orc_exec::checks::Subject;
use orc_git::Repo;
use orc_model::commit_message::PATCH_SET_TRAILER;
use orc_model::error::Result;
use orc_model::names::{Oid, PatchSetId};
use orc_model::records::Flow;

use crate::workspace::Workspace;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Author {
    /// A person has written the commit, or has accepted it with `--changes-tests`.
    Person,
    /// A task has written it, and its changes to tests were reviewed or allowed.
    TaskWithAcceptedFindings,
    Task,
}

/// Commits of one kind of author, each of which is the parent of the next.
pub(super) struct Span {
    pub author: Author,
    pub commits: usize,
    /// The place of their repo among the subject's trees.
    tree: usize,
    from: Oid,
    to: Oid,
}

impl Span {
    /// Returns the checks of `whole` on this span's change alone.
    pub fn subject<'a>(&self, whole: &Subject<'a>) -> Subject<'a> {
        let mut subject = whole.clone();
        subject.before = whole.trees.clone();
        subject.before[self.tree].1 = self.from.clone();
        subject.trees[self.tree].1 = self.to.clone();
        subject
    }
}

/// Returns the spans of all the repos that change in `subject`, oldest first in each.
pub(super) fn of(
    ws: &Workspace,
    flow: &Flow,
    subject: &Subject,
    with_accepted_findings: &HashSet<PatchSetId>,
) -> Result<Vec<Span>> {
    let mut spans: Vec<Span> = Vec::new();
    for (tree, (repo, merged)) in subject.trees.iter().enumerate() {
        let (_, base) = &subject.before[tree];
        if base == merged {
            continue;
        }
        let authors = Authors::read(ws, flow, repo, with_accepted_findings)?;
        for (commit, _) in repo.own_commits(base, &head_with_commits(flow, repo, merged)?)? {
            let author = authors.of(&commit)?;
            let parent = repo.git.resolve(&format!("{commit}^"))?;
            let parent = parent.unwrap_or_else(|| base.clone());
            match spans.last_mut() {
                Some(span) if span.tree == tree && span.author == author && span.to == parent => {
                    span.to = commit;
                    span.commits += 1;
                }
                _ => spans.push(Span {
                    author,
                    commits: 1,
                    tree,
                    from: parent,
                    to: commit,
                }),
            }
        }
    }
    Ok(spans)
}

/// Returns `merged`, or the flow's branch if a squash or a rebase has left its commits out of that.
fn head_with_commits(flow: &Flow, repo: &Repo, merged: &Oid) -> Result<Oid> {
    if let Some(part) = flow.part(&repo.name)
        && let Some(tip) = repo.tip(&part.branch)?
        && !repo.contains(merged, &tip)?
    {
        return Ok(tip);
    }
    Ok(merged.clone())
}

/// Tells the authors of one repo's commits apart.
struct Authors<'a> {
    repo: &'a Repo,
    /// The commits that tasks have landed as. A hook may have taken their trailers off.
    of_tasks: HashSet<Oid>,
    accepted_up_to: Option<Oid>,
    with_accepted_findings: &'a HashSet<PatchSetId>,
}

impl<'a> Authors<'a> {
    fn read(
        ws: &Workspace,
        flow: &Flow,
        repo: &'a Repo,
        with_accepted_findings: &'a HashSet<PatchSetId>,
    ) -> Result<Self> {
        ws.store.read(|db| {
            let mut of_tasks: HashSet<Oid> = db.commits_of_tasks(&repo.name)?.into_iter().collect();
            // A person has asked for each revert, which takes tests away with their code.
            for revert in db.commits_of_task_reverts(&repo.name)? {
                of_tasks.remove(&revert);
            }
            Ok(Self {
                repo,
                of_tasks,
                accepted_up_to: db.test_changes_accepted_up_to(&flow.id, &repo.name)?,
                with_accepted_findings,
            })
        })
    }

    fn of(&self, commit: &Oid) -> Result<Author> {
        if let Some(accepted) = &self.accepted_up_to
            && self.repo.has_in_history(accepted, commit)?
        {
            return Ok(Author::Person);
        }
        let patch_set = self.repo.trailer(commit, PATCH_SET_TRAILER)?;
        Ok(match patch_set.map(PatchSetId::new) {
            Some(id) if self.with_accepted_findings.contains(&id) => {
                Author::TaskWithAcceptedFindings
            }
            None if !self.of_tasks.contains(commit) => Author::Person,
            _ => Author::Task,
        })
    }
}
