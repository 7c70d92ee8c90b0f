//! Makes the head of each pull request from the flow's commits.
//!
//! A head grows from what is on the remote wherever it can, so that people's commits and merges
//! stay as they are. A layer is made anew only when the user has rewritten its commits, or the
//! layer below it was replaced.

use std::path::Path;
use std::slice::from_ref;

use orc_git::withdrawn::RemoteBranch;
use orc_git::{Merge, Rebase, Repo, Signature};
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_store::LinkedPull;

use super::folded::{carrier, has_landed, is_folded};
use super::placement::{Placed, Placement, task_of};
use super::published::Published;
use crate::targets::{self, Joined};

/// Why the commits cannot be arranged as they are placed.
struct Misfit {
    /// The commit that does not apply. There is none where all apply, but the result is not the
    /// flow's tree.
    commit: Option<Oid>,
    files: Vec<String>,
}

/// Commits that were arranged as they are placed, or why they could not be.
enum Arranged<T> {
    Fits(T),
    Misfit(Misfit),
}

/// Which layers are made anew from the flow's commits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rebuild {
    /// Only those that cannot grow from their present head.
    WhereNeeded,
    /// Also those that are exactly as orc left them.
    AlsoUntouched,
}

/// Makes the heads for one repo.
pub struct Builder<'a> {
    pub repo: &'a Repo,
    /// The head of the flow's branch.
    pub source: &'a Oid,
    pub base: &'a RemoteBranch,
    pub pulls: &'a [LinkedPull],
    pub published: &'a [Published],
}

impl<'a> Builder<'a> {
    /// Returns where the flow's branch has left the base.
    pub fn fork(&self) -> Result<Oid> {
        Ok(self
            .repo
            .merge_base(&self.base.tip, self.source)?
            .unwrap_or_else(|| self.base.tip.clone()))
    }

    /// Returns the commit on which the lowest open layer is built.
    pub fn start(&self) -> Result<Oid> {
        let fork = self.fork()?;
        let Some(merged) = self.last_landed() else {
            return Ok(fork);
        };
        let head = merged.tip().unwrap_or(&merged.pull.head);
        // After a squash, the layers above have to move onto the commit that it made.
        for landing in [Some(head), merged.pull.merged_as.as_ref()]
            .into_iter()
            .flatten()
        {
            if self.repo.has_in_history(&self.base.tip, landing)? {
                return Ok(if self.repo.contains(&fork, landing)? {
                    fork
                } else {
                    landing.clone()
                });
            }
        }
        Ok(self.base.tip.clone())
    }

    fn last_landed(&self) -> Option<&'a Published> {
        self.published.iter().rfind(|layer| {
            has_landed(&layer.pull, self.pulls) && !is_folded(&layer.pull, self.pulls)
        })
    }

    pub fn layer(&self, key: &str) -> Option<&'a Published> {
        self.published
            .iter()
            .find(|layer| layer.pull.layer.as_deref() == Some(key))
    }

    /// Returns the layers that people have merged into `layer` since orc last recorded it.
    pub fn folded_into(&self, layer: &Published) -> Vec<&'a Published> {
        let is_carried = |other: &&Published| {
            is_folded(&other.pull, self.pulls)
                && carrier(&other.pull, self.pulls).branch == *layer.branch()
        };
        self.published.iter().filter(is_carried).collect()
    }

    /// Returns whether `layer` has a person's change that the flow lacks.
    pub fn is_ahead(&self, layer: &Published) -> Result<bool> {
        if let Some(tip) = layer.tip()
            && self.repo.contains(self.source, tip)?
        {
            return Ok(false);
        }
        for part in [layer].into_iter().chain(self.folded_into(layer)) {
            if part.is_ahead_of(self.repo, self.source, &self.base.tip)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether the next head of `layer` may have its present one as an ancestor.
    ///
    /// It may not if the user has rewritten or dropped one of its commits, or if the base has
    /// withdrawn one.
    pub fn can_grow(&self, layer: &Published) -> Result<bool> {
        let Some(remote) = &layer.remote else {
            return Ok(false);
        };
        let tip = &remote.tip;
        if self.is_ahead(layer)? || !self.repo.withdrawn(self.base, tip)?.is_empty() {
            return Ok(false);
        }
        let parts = [layer].into_iter().chain(self.folded_into(layer));
        let recorded: Vec<Oid> = parts.flat_map(|part| part.pull.commits.clone()).collect();
        // The user wants a withdrawn commit back, so the record lists more than the branch has.
        if !layer.is_untouched() && recorded.iter().any(|commit| remote.is_kept(commit)) {
            return Ok(false);
        }
        if self.repo.contains(self.source, tip)? {
            return Ok(true);
        }
        for commit in &recorded {
            if !self.repo.has_in_history(self.source, commit)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns the head of a single pull request: its present one, with the base and the commits
    /// that the flow has gained.
    pub fn grow_single(&self, layer: &Published, commits: &[Placed]) -> Result<Option<Oid>> {
        let Some(tip) = layer.tip() else {
            return Ok(None);
        };
        let Some(onto) = self.merge_parent(layer, tip, &self.fork()?)? else {
            return Ok(None);
        };
        let Arranged::Fits(head) =
            self.pick(commits.iter().filter(|placed| !placed.is_published), &onto)?
        else {
            return Ok(None);
        };
        Ok(if self.differences(&head, self.source)?.is_none() {
            Some(head)
        } else {
            None
        })
    }

    /// Returns the head of each layer of a stack, or `None` if the commits cannot be arranged. A
    /// new commit that does not fit its own layer is moved to the lowest one where it does.
    pub fn stack(&self, placement: &mut Placement) -> Result<Option<Vec<Oid>>> {
        let start = self.start()?;
        let wanted = self.wanted(placement, &start)?;
        // The second pass is for a layer that still has what was dropped from the one below it
        // before a crash.
        for rebuild in [Rebuild::WhereNeeded, Rebuild::AlsoUntouched] {
            let mut attempt = placement.clone();
            loop {
                match self.try_stack(&attempt, &start, wanted.as_ref(), rebuild)? {
                    Arranged::Fits(heads) => {
                        *placement = attempt;
                        return Ok(Some(heads));
                    }
                    Arranged::Misfit(misfit) if self.move_up(&mut attempt, &misfit)? => {}
                    Arranged::Misfit(_) => break,
                }
            }
        }
        Ok(None)
    }

    /// Returns a commit with the files that the top layer should have, if one can be made.
    fn wanted(&self, placement: &Placement, start: &Oid) -> Result<Option<Oid>> {
        // Once a layer is squashed, the flow's branch may conflict with the base. Its other commits
        // then represent it, unless one of its merges holds an edit.
        if self.last_landed().is_none()
            || !self
                .repo
                .merges_are_automatic(&self.base.tip, self.source)?
        {
            return Ok(Some(self.source.clone()));
        }
        Ok(match self.pick(placement.commits.iter(), start)? {
            Arranged::Fits(head) => Some(head),
            Arranged::Misfit(_) => None,
        })
    }

    /// Returns the head of each layer. The top one must have the files of `wanted`.
    fn try_stack(
        &self,
        placement: &Placement,
        start: &Oid,
        wanted: Option<&Oid>,
        rebuild: Rebuild,
    ) -> Result<Arranged<Vec<Oid>>> {
        let mut heads = Vec::new();
        let mut parent = start.clone();
        for (index, key) in placement.keys.iter().enumerate() {
            let commits: Vec<&Placed> = placement.in_layer(index).collect();
            if !commits.is_empty() {
                match self.head_of(self.layer(key), &commits, &parent, rebuild)? {
                    Arranged::Fits(head) => parent = head,
                    Arranged::Misfit(misfit) => return Ok(Arranged::Misfit(misfit)),
                }
            }
            heads.push(parent.clone());
        }
        if let Some(wanted) = wanted
            && let Some(files) = self.differences(&parent, wanted)?
        {
            return Ok(Arranged::Misfit(Misfit {
                commit: None,
                files,
            }));
        }
        Ok(Arranged::Fits(heads))
    }

    /// Returns the head of one layer, which holds `commits` on top of `parent`.
    fn head_of(
        &self,
        layer: Option<&Published>,
        commits: &[&Placed],
        parent: &Oid,
        rebuild: Rebuild,
    ) -> Result<Arranged<Oid>> {
        if let Some(layer) = layer
            && !(rebuild == Rebuild::AlsoUntouched && layer.is_untouched())
            && let Some(onto) = self.present_head_on(layer, parent)?
        {
            return self.pick(
                commits
                    .iter()
                    .copied()
                    .filter(|placed| !placed.is_published),
                &onto,
            );
        }
        let mut head = parent.clone();
        for placed in commits {
            head = match self.pick(std::iter::once(*placed), &head)? {
                Arranged::Fits(next) => next,
                misfit => return Ok(misfit),
            };
            // The same commits with new ids would cost the layer its approvals and its CI results.
            if let Some(tip) = layer.and_then(Published::tip)
                && self.repo.git.tree_of(tip)? == self.repo.git.tree_of(&head)?
                && self.repo.contains(tip, parent)?
                && self.messages(parent, tip)? == self.messages(parent, &head)?
            {
                head = tip.clone();
            }
        }
        Ok(Arranged::Fits(head))
    }

    fn messages(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        self.repo
            .own_commits(from, to)?
            .iter()
            .map(|(commit, _)| self.repo.message(commit))
            .collect()
    }

    /// Returns the present head of `layer`, brought up to date with `parent`. `None` if the layer
    /// has to be made anew.
    fn present_head_on(&self, layer: &Published, parent: &Oid) -> Result<Option<Oid>> {
        let Some(tip) = layer.tip() else {
            return Ok(None);
        };
        if !self.can_grow(layer)? {
            return Ok(None);
        }
        let is_up_to_date = self.repo.contains(tip, parent)?;
        let mut accounted_for = vec![parent.clone(), self.base.tip.clone()];
        if is_up_to_date {
            let landed = self
                .published
                .iter()
                .filter(|other| has_landed(&other.pull, self.pulls));
            accounted_for.extend(landed.filter_map(Published::tip).cloned());
        }
        // Any other commit was in a lower layer, which has since dropped or replaced it.
        if self
            .repo
            .commits_of(from_ref(tip), &accounted_for)?
            .iter()
            .any(|commit| !layer.own.contains(commit))
        {
            return Ok(None);
        }
        if is_up_to_date {
            return Ok(Some(tip.clone()));
        }
        // A layer that has only the work of tasks is rebased. People's commits keep their ids
        // through a merge.
        for commit in &layer.own {
            if layer.added.contains(commit) || task_of(self.repo, &commit.id)?.is_none() {
                return self.merge_parent(layer, tip, parent);
            }
        }
        Ok(None)
    }

    /// Merges `parent` into the head of `layer`. Returns `None` on a conflict.
    fn merge_parent(&self, layer: &Published, tip: &Oid, parent: &Oid) -> Result<Option<Oid>> {
        let message = format!("Merge {} into {}", layer.pull.base, layer.branch());
        match targets::join(self.repo, tip, parent, &message, Signature::User)? {
            Joined::Commit(commit) => Ok(Some(commit)),
            Joined::Conflict(_) => Ok(None),
        }
    }

    /// Cherry-picks `commits` onto `onto`.
    fn pick<'c>(
        &self,
        commits: impl Iterator<Item = &'c Placed>,
        onto: &Oid,
    ) -> Result<Arranged<Oid>> {
        let mut tip = onto.clone();
        for Placed {
            commit, version, ..
        } in commits
        {
            match self.repo.pick([version], &tip)? {
                Rebase::Clean(next) => tip = next,
                Rebase::Conflict(files) => {
                    return Ok(Arranged::Misfit(Misfit {
                        commit: Some(commit.id.clone()),
                        files,
                    }));
                }
            }
        }
        Ok(Arranged::Fits(tip))
    }

    /// Returns the files in which `head` and `wanted` differ, other than by having more or less of
    /// the base.
    fn differences(&self, head: &Oid, wanted: &Oid) -> Result<Option<Vec<String>>> {
        let repo = self.repo;
        let mut changes = repo.git.changes(head, wanted)?;
        let in_head = repo.merge_base(&self.base.tip, head)?;
        for base in in_head.iter().chain([&self.base.tip]) {
            if !changes.is_empty()
                && let (Merge::Clean(one), Merge::Clean(other)) =
                    (repo.merge(base, head)?, repo.merge(base, wanted)?)
            {
                changes = repo.git.changes(&one, &other)?;
            }
        }
        let files: Vec<_> = changes
            .iter()
            .map(|change| change.path.to_string_lossy().into_owned())
            .collect();
        Ok(if files.is_empty() { None } else { Some(files) })
    }

    /// Moves the commit that has caused `misfit` up by one layer. Returns whether there was one
    /// that may move.
    fn move_up(&self, placement: &mut Placement, misfit: &Misfit) -> Result<bool> {
        let top = placement.keys.len().saturating_sub(1);
        let failed = placement
            .commits
            .iter()
            .position(|placed| Some(&placed.commit.id) == misfit.commit.as_ref());
        let failed_layer = failed.map_or(top, |index| placement.commits[index].layer);
        // A later commit that went into a lower layer may have changed the lines that the failed
        // one expects.
        for placed in placement
            .commits
            .iter_mut()
            .skip(failed.map_or(0, |index| index + 1))
            .rev()
        {
            if !placed.is_published
                && placed.layer < failed_layer
                && self.touches(placed, &misfit.files)?
            {
                placed.layer += 1;
                return Ok(true);
            }
        }
        match failed.map(|index| &mut placement.commits[index]) {
            Some(placed) if !placed.is_published && placed.layer < top => {
                placed.layer += 1;
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    fn touches(&self, placed: &Placed, files: &[String]) -> Result<bool> {
        let Some(parent) = placed.commit.parents.first() else {
            return Ok(false);
        };
        let changes = self.repo.git.changes(parent, &placed.commit.id)?;
        Ok(changes
            .iter()
            .any(|change| files.iter().any(|file| change.path == Path::new(file))))
    }
}
