//! Builds the commit that lands a flow on one repo's base, or that takes it off again.

use std::path::Path;
use std::slice::from_ref;

use orc_git::{Merge, Repo, Signature};
use orc_model::commit_message::FLOW_TRAILER;
use orc_model::config::Strategy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::records::{Flow, Part, Scope};
use orc_model::{commit_message, suggest};
use orc_store::{Move, MoveState};

use crate::targets;
use crate::workspace::Workspace;

/// A flow's part, and what its base has had of it so far.
pub(super) struct Integration<'a> {
    ws: &'a Workspace,
    flow: &'a Flow,
    part: &'a Part,
    repo: &'a Repo,
    /// The base, brought up to date.
    onto: &'a Oid,
    /// The latest moves that are in its history, if only as rebased copies, and that all go one way, oldest first:
    /// landings, or reverts.
    latest: Vec<Move>,
}

impl<'a> Integration<'a> {
    pub fn new(ws: &'a Workspace, flow: &'a Flow, part: &'a Part, onto: &'a Oid) -> Result<Self> {
        let (repo, mut latest) = (ws.repo(&part.repo)?, Vec::<Move>::new());
        for step in ws.store.read(|db| db.moves_of_flow(&flow.id))? {
            let counts =
                step.repo == part.repo && matches!(step.state, MoveState::Made | MoveState::Unsure);
            if counts
                && repo.git.resolve(step.new.as_str())?.is_some()
                && (repo.contains(onto, &step.new)?
                    || !rewritten_commits(repo, &step, onto)?.is_empty())
            {
                latest.retain(|earlier| earlier.reverts == step.reverts);
                latest.push(step);
            }
        }
        Ok(Self {
            ws,
            flow,
            part,
            repo,
            onto,
            latest,
        })
    }

    pub fn is_landed(&self) -> bool {
        self.latest.last().is_some_and(|step| !step.reverts)
    }

    pub fn is_reverted(&self) -> bool {
        self.latest.last().is_some_and(|step| step.reverts)
    }

    pub fn was_pushed(&self) -> bool {
        self.latest.iter().any(|step| step.is_push)
    }

    /// The base with `head` on it; the base itself where that adds nothing.
    pub fn land(&self, head: &Oid) -> Result<Oid> {
        // Git takes what was merged and then reverted for merged, so the revert has to go first.
        let onto = &match self
            .is_reverted()
            .then(|| self.undo("Reapply"))
            .transpose()?
        {
            None => self.onto.clone(),
            Some(Ok(reapplied)) => reapplied,
            Some(Err((revert, files))) => return self.land_settled(head, revert, files),
        };
        let repo = self.repo;
        let done = self
            .part
            .landed
            .as_ref()
            .filter(|_| !self.latest.is_empty());
        let done = done.filter(|done| repo.contains(head, done).unwrap_or(false));
        let conflict = |files| self.branch_conflicts(files);
        if done == Some(head) {
            return Ok(onto.clone());
        }
        self.refuse_withdrawn(head)?;
        if let Some(landed) = self
            .part
            .landed
            .as_ref()
            .filter(|_| self.is_reverted() && done.is_none())
        {
            return self.land_rewritten(landed, head, onto);
        } else if repo.settings.strategy == Strategy::Merge {
            return targets::join(
                repo,
                onto,
                head,
                &self.message("Merge ", ""),
                Signature::User,
            )?
            .map_err(conflict);
        }
        // After a squash or a rebase, history does not show what has landed until the branch has merged its base.
        let last = self.latest.last().filter(|step| !step.reverts);
        let is_shown = last
            .map(|step| repo.contains(head, &step.new))
            .transpose()?
            == Some(true);
        let tree = match done.filter(|_| !is_shown).map_or_else(
            || repo.merge(onto, head),
            |done| repo.apply_change(done, head, onto),
        )? {
            Merge::Clean(tree) if tree == repo.git.tree_of(onto)? => return Ok(onto.clone()),
            Merge::Clean(tree) => tree,
            Merge::Conflict(files) => return Err(conflict(files)),
        };
        self.commit(&tree, head, done, onto)
    }

    /// Fails if `head` has a change that the remote's base has dropped. This is asked of the branch and not of the
    /// result, because a squash or a rebase would bring the change back without its commit.
    fn refuse_withdrawn(&self, head: &Oid) -> Result<()> {
        let (
            repo,
            Part {
                branch,
                base,
                landed,
                ..
            },
        ) = (self.repo, self.part);
        let Some(remote) = repo.upstream_with_past(base)? else {
            return Ok(());
        };
        targets::refuse_withdrawn(repo, &remote, branch, head)?;

        // Where it is the flow's own squash that was dropped, the branch has the change and no copy of that commit.
        let Some(landed) = landed else { return Ok(()) };
        if repo.git.resolve(landed.as_str())?.is_none() || !repo.contains(head, landed)? {
            return Ok(());
        }
        for squash in self
            .ws
            .store
            .read(|db| db.landings_of(&repo.name, landed))?
        {
            if repo
                .withdrawn(&remote, &squash)?
                .commits
                .iter()
                .any(|commit| commit.id == squash)
            {
                let message = format!(
                    "in `{}`, `{}` was force-pushed and has dropped {}, with which `{branch}` had landed",
                    repo.name,
                    remote.name,
                    squash.short()
                );
                return Err(Error::needs_person(Code::LandingWithdrawn, message)
                    .hint(format!("amend the commits of `{branch}` to take out what had to go, then land again")));
            }
        }
        Ok(())
    }

    /// For a branch that was amended or reset after its revert: what it has dropped must not come back with the rest.
    fn land_rewritten(&self, landed: &Oid, head: &Oid, reapplied: &Oid) -> Result<Oid> {
        let repo = self.repo;
        let rewrite = repo
            .git
            .scratch_commit(&repo.git.tree_of(head)?, &[landed], "rewrite")?;
        match repo.apply_change(landed, &rewrite, reapplied)? {
            Merge::Clean(tree) if tree == repo.git.tree_of(self.onto)? => Ok(self.onto.clone()),
            Merge::Clean(tree) => self.commit_or_squash(&tree, head),
            Merge::Conflict(files) => Err(self.branch_conflicts(files)),
        }
    }

    /// For a revert that later work keeps from being undone: the branch has to hold it, and its own version of `files`.
    fn land_settled(&self, head: &Oid, revert: &Move, files: Vec<String>) -> Result<Oid> {
        let repo = self.repo;
        self.refuse_withdrawn(head)?;
        if repo.contains(head, &revert.new)?
            && let Merge::Clean(tree) = repo.merge(self.onto, head)?
            && let changes = repo.git.changes(self.onto, &tree)?
            && changes
                .iter()
                .any(|change| files.iter().any(|file| change.path == Path::new(file)))
        {
            return self.commit_or_squash(&tree, head);
        }
        let (base, worktree) = (&self.part.base, self.ws.root().join(&self.part.worktree));
        Err(self.branch_conflicts(files).hint(format!(
            "merge `{base}` in {}; if that takes the flow's work away, `git revert {}` brings it back. Then land again",
            worktree.display(),
            revert.new.short()
        )))
    }

    /// Commits that have landed before may be in the base's history, where a rebase would pass them over.
    fn commit_or_squash(&self, tree: &Oid, head: &Oid) -> Result<Oid> {
        match self.commit(tree, head, None, self.onto) {
            Err(error) if error.code == Code::Conflict => self.squash(tree, self.onto),
            other => other,
        }
    }

    /// Takes `onto` to `tree` by the repo's strategy.
    fn commit(&self, tree: &Oid, head: &Oid, done: Option<&Oid>, onto: &Oid) -> Result<Oid> {
        let repo = self.repo;
        match repo.settings.strategy {
            Strategy::Merge => {
                return repo.commit(
                    tree,
                    &[onto, head],
                    &self.message("Merge ", ""),
                    Signature::User,
                );
            }
            Strategy::Squash => return self.squash(tree, onto),
            Strategy::Rebase => {}
        }
        match repo.replay(head, done, onto)? {
            Ok(tip) if repo.git.tree_of(&tip)? == *tree => Ok(tip),
            _ => Err(Error::needs_person(
                Code::Conflict,
                format!(
                    "in `{}`, the commits of `{}` do not apply one by one",
                    repo.name, self.part.branch
                ),
            )
            .hint(format!(
                "rebase it onto `{}` in its worktree, or choose another `strategy`",
                self.part.base
            ))),
        }
    }

    fn squash(&self, tree: &Oid, onto: &Oid) -> Result<Oid> {
        self.repo.commit(
            tree,
            &[onto],
            &self.message("", &self.tasks()?),
            Signature::User,
        )
    }

    /// The base without what the flow has landed; the base itself where that is nothing.
    pub fn revert(&self) -> Result<Oid> {
        if !self.is_landed() {
            return Ok(self.onto.clone());
        }
        self.undo("Revert")?
            .map_err(|(Move { base, new, .. }, files)| {
                self.conflict(
                    &format!("undoing {} conflicts with later work on", new.short()),
                    files,
                )
                .hint(format!(
                    "revert {}..{} by hand there",
                    base.short(),
                    new.short()
                ))
            })
    }

    /// One new commit that undoes the latest moves; or the move that conflicts, and in which files.
    fn undo(&self, verb: &str) -> Result<Result<Oid, (&Move, Vec<String>)>> {
        let (repo, mut tip) = (self.repo, self.onto.clone());
        let mut steps: Vec<_> = self
            .latest
            .iter()
            .rev()
            .filter(|step| step.base != step.new)
            .collect();
        steps.dedup_by(|one, other| one.new == other.new);
        for step in steps.iter().copied() {
            match repo.undo(&step.base, &step.new, &tip)? {
                Merge::Clean(tree) => tip = repo.git.scratch_commit(&tree, &[&tip], verb)?,
                Merge::Conflict(files) => return Ok(Err((step, files))),
            }
        }
        let tree = repo.git.tree_of(&tip)?;
        if tree == repo.git.tree_of(self.onto)? {
            return Ok(Ok(self.onto.clone()));
        }
        let message = self.message(&format!("{verb} "), &self.name_reverted(&steps)?);
        repo.commit(&tree, &[self.onto], &message, Signature::User)
            .map(Ok)
    }

    /// A line for each commit that undoing `steps` reverts, newest first, in the words of `git revert`.
    fn name_reverted(&self, steps: &[&Move]) -> Result<String> {
        let mut lines: Vec<String> = Vec::new();
        for step in steps {
            let mut ids = Vec::new();
            if self.repo.contains(self.onto, &step.new)? {
                for commit in self
                    .repo
                    .commits_of(from_ref(&step.new), from_ref(&step.base))?
                {
                    if commit.parents.len() == 1 {
                        ids.push(commit.id);
                    } else if commit.id == step.new && commit.parents.contains(&step.base) {
                        lines.push(format!(
                            "This reverts commit {}, reversing\nchanges made to {}.",
                            step.new, step.base
                        ));
                    }
                }
            } else {
                ids = rewritten_commits(self.repo, step, self.onto)?;
            }
            for line in ids.iter().map(|id| format!("This reverts commit {id}.")) {
                if !lines.contains(&line) {
                    lines.push(line);
                }
            }
        }
        Ok(lines.join("\n"))
    }

    fn message(&self, verb: &str, body: &str) -> String {
        let title = self
            .flow
            .title
            .as_deref()
            .unwrap_or(self.part.branch.as_str());
        commit_message::compose(
            &format!("{verb}{title}"),
            body,
            &[(FLOW_TRAILER, self.flow.id.as_str())],
        )
    }

    /// What a squash is made of, as a paragraph.
    fn tasks(&self) -> Result<String> {
        let scope = Scope {
            flow: Some(self.flow.id.clone()),
            repos: Some(vec![self.part.repo.clone()]),
            tasks: None,
        };
        let tasks = self.ws.store.read(|db| db.tasks(&scope, true))?;
        let landed = tasks.iter().filter(|task| task.state.has_landed());
        let lines: String = landed
            .map(|task| format!("- {} ({})\n", task.title, task.id))
            .collect();
        Ok(if lines.is_empty() {
            lines
        } else {
            lines + "\n"
        })
    }

    fn branch_conflicts(&self, files: Vec<String>) -> Error {
        self.conflict(&format!("`{}` conflicts with", self.part.branch), files)
    }

    fn conflict(&self, what: &str, files: Vec<String>) -> Error {
        let (base, worktree) = (&self.part.base, self.ws.root().join(&self.part.worktree));
        Error::needs_person(
            Code::Conflict,
            format!(
                "in `{}`, {what} `{base}` in {}",
                self.repo.name,
                suggest::quoted(files)
            ),
        )
        .hint(format!(
            "merge `{base}` in {}, then land again",
            worktree.display()
        ))
    }
}

/// The copies in `onto` of the commits that `step` brought, after the base was rebased or replayed. There are none
/// unless each of those commits has one.
fn rewritten_commits(repo: &Repo, step: &Move, onto: &Oid) -> Result<Vec<Oid>> {
    let mut brought = repo.commits_of(from_ref(&step.new), &[step.base.clone(), onto.clone()])?;
    brought.retain(|commit| commit.parents.len() == 1);
    let copies = repo.match_copies(
        &brought,
        &repo.commits_of(from_ref(onto), from_ref(&step.new))?,
    )?;
    Ok(brought
        .iter()
        .map(|commit| copies.get(&commit.id).cloned())
        .collect::<Option<_>>()
        .unwrap_or_default())
}
