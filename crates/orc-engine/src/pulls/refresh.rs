//! Asks the forges what has become of a flow's pull requests, and updates the records.

use orc_forge::Pull;
use orc_git::Repo;
use orc_model::error::{Error, Result};
use orc_model::readiness::PullState;
use orc_model::records::{Flow, FlowStatus, Part, Scope};
use orc_store::{Db, LinkedPull, MoveState};
use orc_sys::parallel;

use super::folded::{has_landed, have_landed, is_absorbed, layer_below};
use super::forges::Forges;
use super::merges::unchecked_merges;
use super::records::{has_pulls, new_record, number_in};

impl Forges<'_> {
    /// Updates every pull request that has not landed, and the flow's status, whoever has merged.
    ///
    /// Returns each record, with the forge's answer unless the pull request can no longer change.
    pub fn refresh(&self, flow: &Flow) -> Result<Vec<(LinkedPull, Option<Pull>)>> {
        self.adopt_listed(flow)?;
        let before = self.ws.store.read(|db| db.pulls(&flow.id))?;
        let mut after = Vec::new();
        let mut answers = Vec::new();
        for result in parallel::map(&before, |record| self.ask_forge(record, &before)) {
            let (mut record, answer) = result?;
            if let Some(pull) = &answer
                && pull.state == PullState::Merged
            {
                self.limit_to_what_merged(flow, &mut record, pull, &after)?;
            }
            after.push(record);
            answers.push(answer);
        }
        self.ws
            .store
            .write(|db| store_updates(db, flow, &before, &after))?;
        self.update_status(flow)?;
        Ok(after.into_iter().zip(answers).collect())
    }

    /// Refreshes `flows` for a command that can do with the stored state. Returns what went wrong.
    pub fn refresh_if_possible(&self, flows: &[Flow]) -> Result<Vec<Error>> {
        let mut errors = Vec::new();
        for flow in flows.iter().filter(|flow| flow.is_live()) {
            if has_pulls(self.ws, flow)?
                && let Err(error) = self.refresh(flow)
            {
                errors.push(error);
                // An unreachable forge would be waited for once for every flow.
                break;
            }
        }
        self.cancel.check()?;
        Ok(errors)
    }

    /// Returns `record` as the forge has it now, with the forge's answer. `all` are the flow's
    /// records.
    fn ask_forge(
        &self,
        record: &LinkedPull,
        all: &[LinkedPull],
    ) -> Result<(LinkedPull, Option<Pull>)> {
        let mut updated = record.clone();
        if has_landed(record, all) || is_absorbed(record, all) {
            return Ok((updated, None));
        }
        let forge = &self.of(&record.repo)?.forge;
        let pull = forge.pull(record.number)?;
        if pull.state == PullState::Open {
            updated.readiness = forge.readiness(&pull)?;
        }
        updated.state = pull.state;
        updated.draft = pull.draft;
        updated.base = pull.base.clone();
        updated.merged_as = pull.merged_as.clone();
        Ok((updated, Some(pull)))
    }

    /// A flow is complete once all of it has landed, and every merge that orc asked for has a tree
    /// that was checked.
    fn update_status(&self, flow: &Flow) -> Result<()> {
        let pulls = self.ws.store.read(|db| db.pulls(&flow.id))?;
        if pulls.is_empty() {
            return Ok(());
        }
        let any_landed = pulls.iter().any(|pull| has_landed(pull, &pulls));
        let mut all_landed = any_landed;
        for part in flow.remaining_parts() {
            all_landed = all_landed && is_merged(self.ws.repo(&part.repo)?, part, &pulls)?;
        }
        let is_verified = all_landed && unchecked_merges(self.ws, flow, self.cancel)?.is_empty();
        let scope = Scope {
            flow: Some(flow.id.clone()),
            ..Scope::default()
        };
        self.ws.store.write(|db| {
            if !db.flow(&flow.id)?.is_live() {
                return Ok(());
            }
            let status = if is_verified && db.unfinished_tasks(&scope)?.is_empty() {
                FlowStatus::Completed
            } else if any_landed {
                FlowStatus::PartlyLanded
            } else {
                FlowStatus::InProgress
            };
            db.set_flow_status(&flow.id, status)
        })
    }

    /// Makes `record` claim no more than its merge brought to the base, because cleanup deletes
    /// what a record says has landed. `lower` are the pull requests that come before it.
    fn limit_to_what_merged(
        &self,
        flow: &Flow,
        record: &mut LinkedPull,
        pull: &Pull,
        lower: &[LinkedPull],
    ) -> Result<()> {
        let repo = self.ws.repo(&record.repo)?;
        if let Some(below) = layer_below(record, lower) {
            // This runs again when that layer merges.
            if below.state != PullState::Merged {
                return Ok(());
            }
            if !self.was_merged_with(repo, below, record, pull)? {
                record.state = PullState::Closed;
                return Ok(());
            }
            if !has_landed(below, lower) {
                return Ok(());
            }
            record.merged_as.clone_from(&below.merged_as);
        } else if flow
            .part(&record.repo)
            .is_some_and(|part| part.base != pull.base)
        {
            record.state = PullState::Closed;
            return Ok(());
        }
        if pull.head != record.head {
            self.forget_unmerged_commits(repo, record, pull)?;
        }
        Ok(())
    }

    /// Returns whether the layer `below` had `pull` in it when it merged, perhaps after a rebase.
    fn was_merged_with(
        &self,
        repo: &Repo,
        below: &LinkedPull,
        record: &LinkedPull,
        pull: &Pull,
    ) -> Result<bool> {
        let Some(head) = repo.pull_head(below.number, self.cancel)? else {
            return Ok(false);
        };
        let merge = pull.merged_as.as_ref().unwrap_or(&pull.head);
        Ok(repo.has_in_history(&head, merge)? || repo.unlanded(&record.head, &head)?.is_empty())
    }

    /// Removes from `record` the commits that were no longer in the pull request when it merged.
    fn forget_unmerged_commits(
        &self,
        repo: &Repo,
        record: &mut LinkedPull,
        pull: &Pull,
    ) -> Result<()> {
        let merged_head = repo
            .pull_head(record.number, self.cancel)?
            .unwrap_or_else(|| pull.head.clone());
        let missing = repo.unlanded(&record.head, &merged_head)?;
        if missing.is_empty() {
            return Ok(());
        }
        // A layer's commits are copies of the flow's with other ids, so they are matched by
        // subject.
        let is_missing = |message: &str| {
            missing
                .iter()
                .any(|(_, subject)| message.lines().next() == Some(subject))
        };
        record.commits.retain(|commit| {
            repo.message(commit)
                .is_ok_and(|message| !is_missing(&message))
        });
        record.source = merged_head;
        Ok(())
    }

    /// Records the pull requests that another tool has listed for the flow in the registry.
    fn adopt_listed(&self, flow: &Flow) -> Result<()> {
        let known = self.ws.store.read(|db| db.pulls(&flow.id))?;
        for listed in crate::views::listed_pulls(self.ws, flow)? {
            let Some(part) = flow
                .remaining_parts()
                .find(|part| part.repo.as_str() == listed.repo)
            else {
                continue;
            };
            if known.iter().any(|pull| pull.repo == part.repo) {
                continue;
            }
            let Some(number) = number_in(&listed.url) else {
                continue;
            };
            let pull = self.of(&part.repo)?.forge.pull(number)?;
            if pull.head_branch != part.branch || pull.state == PullState::Closed {
                continue;
            }
            self.ws.repo(&part.repo)?.pull_head(number, self.cancel)?;
            // It is recorded as open, so that the refresh which follows notices if it has merged.
            let record = LinkedPull {
                state: PullState::Open,
                ..new_record(&part.repo, &pull)
            };
            self.ws.store.write(|db| db.put_pull(&flow.id, &record))?;
        }
        Ok(())
    }
}

/// Returns whether all that the part's branch holds has merged. `pulls` are those of the flow.
fn is_merged(repo: &Repo, part: &Part, pulls: &[LinkedPull]) -> Result<bool> {
    let mut own = pulls.to_vec();
    own.retain(|pull| pull.repo == part.repo);
    let Some(tip) = repo.tip(&part.branch)? else {
        return Ok(own.iter().all(|pull| pull.state == PullState::Merged));
    };
    if !own.is_empty() {
        return have_landed(repo, &own, &tip);
    }
    match repo.upstream(&part.base)? {
        Some((_, base)) if tip != part.start => repo.contains(&base, &tip),
        _ => Ok(tip == part.start),
    }
}

/// Stores the records `after`, which were made from `before`.
fn store_updates(db: &Db, flow: &Flow, before: &[LinkedPull], after: &[LinkedPull]) -> Result<()> {
    let stored = db.pulls(&flow.id)?;
    for (old, new) in before.iter().zip(after) {
        // If another orc has pushed or merged since `before` was read, its record is the newer one.
        if stored.iter().any(|stored| is_unchanged(old, stored)) {
            db.put_pull(&flow.id, new)?;
        }
        if has_landed(new, after) && !has_landed(old, before) && !is_absorbed(new, after) {
            record_landing(db, flow, new)?;
        }
    }
    Ok(())
}

fn is_unchanged(old: &LinkedPull, stored: &LinkedPull) -> bool {
    let has_merged_since = stored.state == PullState::Merged && old.state != PullState::Merged;
    stored.url == old.url
        && stored.head == old.head
        && stored.commits == old.commits
        && !has_merged_since
}

/// Records that `pull` has reached the base. If orc asked for the merge, it also completes the
/// journal's entry.
fn record_landing(db: &Db, flow: &Flow, pull: &LinkedPull) -> Result<()> {
    db.part_landed(&flow.id, &pull.repo, &pull.source)?;
    let moves = db.moves_of_flow(&flow.id)?;
    let requested = moves
        .iter()
        .rfind(|step| step.repo == pull.repo && step.pull == Some(pull.number));
    if let Some(step) = requested
        && matches!(step.state, MoveState::Pending | MoveState::Unsure)
    {
        db.record_merge(step, pull.merged_as.as_ref().unwrap_or(&pull.head))?;
    }
    Ok(())
}
