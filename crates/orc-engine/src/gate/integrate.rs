//! Builds the commit that lands a flow on one repo's base, or that reverts it there.

use std::path::{Path, PathBuf};

use orc_git::{Merge, Rebase, Repo, Signature};
use orc_model::commit_message::{self, FLOW_TRAILER};
use orc_model::config::Strategy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::records::{Flow, Part, Scope};
use orc_model::suggest;
use orc_store::{Move, MoveState};

use super::past_moves::{describe_reverted, is_in_history};
use crate::targets::{self, Joined};
use crate::workspace::Workspace;

/// A flow's part, and what its base has had of it so far.
pub(super) struct Integration<'a> {
    ws: &'a Workspace,
    flow: &'a Flow,
    part: &'a Part,
    repo: &'a Repo,
    /// The tip of the base, brought up to date with its remote.
    base_tip: &'a Oid,
    /// The latest moves in the base's history, if only as rebased copies, oldest first. Either all
    /// are landings, or all are reverts.
    latest: Vec<Move>,
}

/// The result of undoing the latest moves.
enum Undo<'a> {
    /// A commit that undoes them all, or the base's tip if that changes nothing.
    Commit(Oid),
    Conflict {
        step: &'a Move,
        files: Vec<String>,
    },
}

impl<'a> Integration<'a> {
    /// Reads what the flow has last done to this base: its landings since the last revert, or its
    /// reverts since the last landing. Moves that `base_tip` no longer has are left out.
    pub fn new(
        ws: &'a Workspace,
        flow: &'a Flow,
        part: &'a Part,
        base_tip: &'a Oid,
    ) -> Result<Self> {
        let repo = ws.repo(&part.repo)?;
        let mut latest: Vec<Move> = Vec::new();
        for step in ws.store.read(|db| db.moves_of_flow(&flow.id))? {
            let may_be_made = matches!(step.state, MoveState::Made | MoveState::Unsure);
            if step.repo == part.repo && may_be_made && is_in_history(repo, &step, base_tip)? {
                latest.retain(|earlier| earlier.reverts == step.reverts);
                latest.push(step);
            }
        }
        Ok(Self {
            ws,
            flow,
            part,
            repo,
            base_tip,
            latest,
        })
    }

    /// Returns whether the latest move in this repo was a landing.
    pub fn is_landed(&self) -> bool {
        self.latest.last().is_some_and(|step| !step.reverts)
    }

    /// Returns whether the latest move in this repo was a revert.
    pub fn is_reverted(&self) -> bool {
        self.latest.last().is_some_and(|step| step.reverts)
    }

    pub fn was_pushed(&self) -> bool {
        self.latest.iter().any(|step| step.is_push)
    }

    /// Returns the base with `head` on it, or the base's tip if that adds nothing.
    pub fn land(&self, head: &Oid) -> Result<Oid> {
        let mut onto = self.base_tip.clone();
        // Git counts what was merged and then reverted as merged, so the revert is undone first.
        if self.is_reverted() {
            match self.undo("Reapply")? {
                Undo::Commit(reapplied) => onto = reapplied,
                Undo::Conflict { step, files } => return self.land_resolved(head, step, files),
            }
        }
        let landed = self.landed_ancestor(head);
        if landed == Some(head) {
            return Ok(onto);
        }
        self.refuse_withdrawn(head)?;
        if self.is_reverted()
            && landed.is_none()
            && let Some(old_head) = &self.part.landed
        {
            return self.land_rewritten(old_head, head, &onto);
        }
        if self.repo.settings.strategy == Strategy::Merge {
            let message = self.message("Merge ", "");
            let merged = targets::join(self.repo, &onto, head, &message, Signature::User)?;
            return match merged {
                Joined::Commit(commit) => Ok(commit),
                Joined::Conflict(files) => Err(self.branch_conflict(files)),
            };
        }
        self.squash_or_rebase(head, landed, &onto)
    }

    /// Returns the head with which the flow last landed, if `head` still builds on it.
    fn landed_ancestor(&self, head: &Oid) -> Option<&'a Oid> {
        let landed = self.part.landed.as_ref()?;
        let is_ancestor =
            !self.latest.is_empty() && self.repo.contains(head, landed).unwrap_or(false);
        is_ancestor.then_some(landed)
    }

    /// Returns `onto` with the changes of `head`, as one commit or as copies of its commits, or
    /// `onto` itself if they add nothing. `landed` is the head with which the flow last landed,
    /// whose changes are not applied again.
    fn squash_or_rebase(&self, head: &Oid, landed: Option<&Oid>, onto: &Oid) -> Result<Oid> {
        let repo = self.repo;
        // After a squash or a rebase, git cannot tell what has landed until the branch has merged
        // its base.
        let has_merged_base = match self.latest.last() {
            Some(step) if !step.reverts => repo.contains(head, &step.new)?,
            _ => false,
        };
        let merge = match landed {
            Some(landed) if !has_merged_base => repo.apply_change(landed, head, onto)?,
            _ => repo.merge(onto, head)?,
        };
        match merge {
            Merge::Clean(tree) if tree == repo.git.tree_of(onto)? => Ok(onto.clone()),
            Merge::Clean(tree) => self.commit(&tree, head, landed, onto),
            Merge::Conflict(files) => Err(self.branch_conflict(files)),
        }
    }

    /// Fails if `head` has a change that the remote's base has dropped.
    ///
    /// This looks at the branch and not at the result, because a squash or a rebase would bring the
    /// change back without its commit.
    fn refuse_withdrawn(&self, head: &Oid) -> Result<()> {
        let repo = self.repo;
        let Part {
            branch,
            base,
            landed,
            ..
        } = self.part;
        let Some(remote) = repo.upstream_with_past(base)? else {
            return Ok(());
        };
        targets::refuse_withdrawn(repo, &remote, branch, head)?;

        // If the flow's own squash was dropped, the branch has the change but no copy of that
        // commit.
        let Some(landed) = landed else { return Ok(()) };
        if repo.git.resolve(landed.as_str())?.is_none() || !repo.contains(head, landed)? {
            return Ok(());
        }
        for squash in self
            .ws
            .store
            .read(|db| db.landings_of(&repo.name, landed))?
        {
            let withdrawn = repo.withdrawn(&remote, &squash)?;
            if withdrawn.commits.iter().any(|commit| commit.id == squash) {
                let message = format!(
                    "in repo `{}`, `{}` was force-pushed and has dropped {}, with which `{branch}` had landed",
                    repo.name,
                    remote.name,
                    squash.short()
                );
                return Err(Error::needs_person(Code::LandingWithdrawn, message).hint(format!(
                    "amend the commits of `{branch}` to take out what had to go, then run `orc land` again"
                )));
            }
        }
        Ok(())
    }

    /// Lands a branch that was amended or reset after its revert. What it has dropped since
    /// `old_head` must not come back with the rest.
    fn land_rewritten(&self, old_head: &Oid, head: &Oid, reapplied: &Oid) -> Result<Oid> {
        let repo = self.repo;
        let rewrite = repo
            .git
            .scratch_commit(&repo.git.tree_of(head)?, &[old_head], "rewrite")?;
        match repo.apply_change(old_head, &rewrite, reapplied)? {
            Merge::Clean(tree) if tree == repo.git.tree_of(self.base_tip)? => {
                Ok(self.base_tip.clone())
            }
            Merge::Clean(tree) => self.commit_or_squash(&tree, head),
            Merge::Conflict(files) => Err(self.branch_conflict(files)),
        }
    }

    /// Lands a flow whose `revert` cannot be undone, because later work conflicts in `files`. The
    /// user must have resolved that: the branch has to hold the revert, and its own version of
    /// them.
    fn land_resolved(&self, head: &Oid, revert: &Move, files: Vec<String>) -> Result<Oid> {
        let repo = self.repo;
        self.refuse_withdrawn(head)?;
        if repo.contains(head, &revert.new)?
            && let Merge::Clean(tree) = repo.merge(self.base_tip, head)?
        {
            let is_conflicted = |path: &Path| files.iter().any(|file| path == Path::new(file));
            let changes = repo.git.changes(self.base_tip, &tree)?;
            if changes.iter().any(|change| is_conflicted(&change.path)) {
                return self.commit_or_squash(&tree, head);
            }
        }
        Err(self.branch_conflict(files).hint(format!(
            "merge `{}` in {}; if that takes the flow's work away, `git revert {}` brings it back. Then run `orc land` again",
            self.part.base,
            self.worktree().display(),
            revert.new.short()
        )))
    }

    /// Takes the base to `tree` by the repo's strategy. It falls back on a squash if a rebase
    /// cannot give that tree, because a rebase skips commits that have landed before.
    fn commit_or_squash(&self, tree: &Oid, head: &Oid) -> Result<Oid> {
        match self.commit(tree, head, None, self.base_tip) {
            Err(error) if error.code == Code::Conflict => {
                self.squash(tree, head, None, self.base_tip)
            }
            other => other,
        }
    }

    /// Takes `onto` to `tree` by the repo's strategy. A rebase skips the commits up to `landed`.
    fn commit(&self, tree: &Oid, head: &Oid, landed: Option<&Oid>, onto: &Oid) -> Result<Oid> {
        let repo = self.repo;
        match repo.settings.strategy {
            Strategy::Merge => repo.commit(
                tree,
                &[onto, head],
                &self.message("Merge ", ""),
                Signature::User,
            ),
            Strategy::Squash => self.squash(tree, head, landed, onto),
            Strategy::Rebase => match repo.replay(head, landed, onto)? {
                Rebase::Clean(tip) if repo.git.tree_of(&tip)? == *tree => Ok(tip),
                _ => Err(self.cannot_rebase()),
            },
        }
    }

    /// Takes `onto` to `tree` in one commit. That closes the issues which the flow's commits after
    /// `landed` close, because those commits never reach the base.
    fn squash(&self, tree: &Oid, head: &Oid, landed: Option<&Oid>, onto: &Oid) -> Result<Oid> {
        let mut on_base = vec![onto];
        on_base.extend(landed);
        let commits = self.repo.git.logged_commits(head, &on_base)?;
        let messages: Vec<_> = commits.into_iter().map(|commit| commit.message).collect();
        let tasks = self.list_landed_tasks()?;
        let body = commit_message::with_closing_references(&tasks, &messages.join("\n"));
        let message = self.message("", &body);
        self.repo.commit(tree, &[onto], &message, Signature::User)
    }

    /// Returns the base without what the flow has landed, or the base's tip if that is nothing.
    pub fn revert(&self) -> Result<Oid> {
        if !self.is_landed() {
            return Ok(self.base_tip.clone());
        }
        match self.undo("Revert")? {
            Undo::Commit(commit) => Ok(commit),
            Undo::Conflict { step, files } => {
                let message = format!(
                    "in repo `{}`, undoing {} conflicts with later work on `{}` in {}",
                    self.repo.name,
                    step.new.short(),
                    self.part.base,
                    suggest::quoted(files)
                );
                Err(Error::needs_person(Code::Conflict, message).hint(format!(
                    "revert {}..{} by hand in that repo",
                    step.base.short(),
                    step.new.short()
                )))
            }
        }
    }

    /// Undoes the latest moves in one new commit, whose subject starts with `verb`.
    fn undo(&self, verb: &str) -> Result<Undo<'_>> {
        let repo = self.repo;
        let mut steps: Vec<&Move> = self
            .latest
            .iter()
            .rev()
            .filter(|step| step.base != step.new)
            .collect();
        // A push and the local move after it bring the same commit.
        steps.dedup_by(|one, other| one.new == other.new);
        let mut tip = self.base_tip.clone();
        for &step in &steps {
            match repo.undo(&step.base, &step.new, &tip)? {
                Merge::Clean(tree) => tip = repo.git.scratch_commit(&tree, &[&tip], verb)?,
                Merge::Conflict(files) => return Ok(Undo::Conflict { step, files }),
            }
        }
        let tree = repo.git.tree_of(&tip)?;
        if tree == repo.git.tree_of(self.base_tip)? {
            return Ok(Undo::Commit(self.base_tip.clone()));
        }
        let message = self.message(
            &format!("{verb} "),
            &describe_reverted(repo, &steps, self.base_tip)?,
        );
        let commit = repo.commit(&tree, &[self.base_tip], &message, Signature::User)?;
        Ok(Undo::Commit(commit))
    }

    /// Returns a commit message whose subject is `prefix` and the flow's title.
    fn message(&self, prefix: &str, body: &str) -> String {
        let title = self
            .flow
            .title
            .as_deref()
            .unwrap_or(self.part.branch.as_str());
        commit_message::compose(
            &format!("{prefix}{title}"),
            body,
            &[(FLOW_TRAILER, self.flow.id.as_str())],
        )
    }

    /// Returns the paragraph that says what a squash is made of.
    fn list_landed_tasks(&self) -> Result<String> {
        let scope = Scope {
            flow: Some(self.flow.id.clone()),
            repos: Some(vec![self.part.repo.clone()]),
            tasks: None,
        };
        let mut list = String::new();
        for task in self.ws.store.read(|db| db.all_tasks(&scope))? {
            if task.state.has_landed() {
                list.push_str(&format!("- {} ({})\n", task.title, task.id));
            }
        }
        if !list.is_empty() {
            list.push('\n');
        }
        Ok(list)
    }

    fn worktree(&self) -> PathBuf {
        self.ws.root().join(&self.part.worktree)
    }

    /// Returns the error for a flow's branch that conflicts with its base in `files`.
    fn branch_conflict(&self, files: Vec<String>) -> Error {
        let Part {
            repo, branch, base, ..
        } = self.part;
        let files = suggest::quoted(files);
        Error::needs_person(
            Code::Conflict,
            format!("in repo `{repo}`, `{branch}` conflicts with `{base}` in {files}"),
        )
        .hint(format!(
            "merge `{base}` in {}, then run `orc land` again",
            self.worktree().display()
        ))
    }

    /// Returns the error for a branch that merges cleanly as a whole, but whose commits cannot be
    /// rebased.
    fn cannot_rebase(&self) -> Error {
        let Part {
            repo, branch, base, ..
        } = self.part;
        let message =
            format!("in repo `{repo}`, the commits of `{branch}` do not apply one by one");
        Error::needs_person(Code::Conflict, message).hint(format!(
            "rebase it onto `{base}` in its worktree, or choose another `strategy`"
        ))
    }
}
