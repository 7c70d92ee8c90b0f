//! Asks the forges what has become of a flow's pull requests, and updates the records.

use orc_forge::Pull;
use orc_model::error::{Error, Result};
use orc_model::readiness::PullState;
use orc_model::records::Flow;
use orc_store::{Db, LinkedPull, MoveState};
use orc_sys::parallel;

use super::flow_status::update_flow_status;
use super::folded::{has_landed, is_absorbed};
use super::forges::Forges;
use super::merged_record::limit_to_what_merged;
use super::records::{has_pulls, new_record, number_in};

impl Forges<'_> {
    /// Updates every pull request that has not landed, and the flow's status, whoever has merged.
    ///
    /// Returns each record, with the forge's answer unless the pull request can no longer change.
    pub fn refresh(&self, flow: &Flow) -> Result<Vec<(LinkedPull, Option<Pull>)>> {
        self.record_listed_pulls(flow)?;
        let before = self.ws.store.read(|db| db.pulls(&flow.id))?;
        let mut after = Vec::new();
        let mut answers = Vec::new();
        for result in parallel::map(&before, |record| self.ask_forge(record, &before)) {
            let (mut record, answer) = result?;
            if let Some(pull) = &answer
                && pull.state == PullState::Merged
            {
                let repo = self.ws.repo(&record.repo)?;
                limit_to_what_merged(repo, flow, &mut record, pull, &after, self.cancel)?;
            }
            after.push(record);
            answers.push(answer);
        }
        self.ws
            .store
            .write(|db| store_updates(db, flow, &before, &after))?;
        update_flow_status(self.ws, flow, self.cancel)?;
        Ok(after.into_iter().zip(answers).collect())
    }

    /// Refreshes `flows` for a command that can fall back on the stored state. It stops at the
    /// first refresh that fails, and returns that error for the caller to show as a warning.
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

    /// Records the pull requests that another tool has listed for the flow in the registry.
    fn record_listed_pulls(&self, flow: &Flow) -> Result<()> {
        let recorded = self.ws.store.read(|db| db.pulls(&flow.id))?;
        for listed in crate::views::listed_pulls(self.ws, flow)? {
            let Some(part) = flow
                .remaining_parts()
                .find(|part| part.repo.as_str() == listed.repo)
            else {
                continue;
            };
            if recorded.iter().any(|pull| pull.repo == part.repo) {
                continue;
            }
            let Some(number) = number_in(&listed.url) else {
                continue;
            };
            let pull = self.of(&part.repo)?.forge.pull(number)?;
            if pull.head_branch != part.branch || pull.state == PullState::Closed {
                continue;
            }
            // This fetches the head, to which the record is about to refer.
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

/// Stores the records `after`, which were made from `before`, and records each new landing.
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

/// Returns whether `stored` is still the record that was read as `old`.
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
