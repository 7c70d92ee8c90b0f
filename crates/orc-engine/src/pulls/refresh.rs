//! Asks the forges what has become of a flow's pull requests, and brings the records in line with the answer.

use orc_forge::Pull;
use orc_model::error::{Error, Result};
use orc_model::readiness::PullState;
use orc_model::records::{Flow, FlowStatus, Part, Scope};
use orc_store::{Db, LinkedPull, MoveState};

use super::folded::{has_landed, have_landed, is_absorbed, layer_below};
use super::{Forges, has_pulls, linked, number_in, unchecked_merges};

impl Forges<'_> {
    /// Asks after every pull request that has not landed, and has the flow's status follow, whoever did the merging.
    /// Gives each as it is recorded, and as the forge has it unless nothing more can become of it.
    pub fn refresh(&self, flow: &Flow) -> Result<Vec<(LinkedPull, Option<Pull>)>> {
        self.adopt_listed(flow)?;
        let before = self.ws.store.read(|db| db.pulls(&flow.id))?;
        let answers = orc_sys::parallel::map(&before, |known| {
            if has_landed(known, &before) || is_absorbed(known, &before) {
                return Ok((known.clone(), None));
            }
            let forge = &self.of(&known.repo)?.forge;
            let pull = forge.pull(known.number)?;
            let readiness = if pull.state == PullState::Open {
                forge.readiness(&pull)?
            } else {
                known.readiness.clone()
            };
            let (state, draft, base, merged_as) = (
                pull.state,
                pull.draft,
                pull.base.clone(),
                pull.merged_as.clone(),
            );
            Ok::<_, Error>((
                LinkedPull {
                    state,
                    draft,
                    base,
                    merged_as,
                    readiness,
                    ..known.clone()
                },
                Some(pull),
            ))
        });
        let (mut pulls, mut on_forge) = (Vec::new(), Vec::new());
        for answer in answers {
            let (mut known, fresh) = answer?;
            if let Some(pull) = fresh
                .as_ref()
                .filter(|pull| pull.state == PullState::Merged)
            {
                self.weigh_merge(flow, &mut known, pull, &pulls)?;
            }
            pulls.push(known);
            on_forge.push(fresh);
        }
        self.ws.store.write(|db| {
            let now = db.pulls(&flow.id)?;
            for (old, pull) in before.iter().zip(&pulls) {
                // Another orc may have pushed or merged since the reading; what it recorded is the newer.
                let is_current = now.iter().any(|stored| {
                    (&stored.url, &stored.head, &stored.commits)
                        == (&old.url, &old.head, &old.commits)
                        && (stored.state == old.state || stored.state != PullState::Merged)
                });
                if is_current {
                    db.put_pull(&flow.id, pull)?;
                }
                if has_landed(pull, &pulls)
                    && !has_landed(old, &before)
                    && !is_absorbed(pull, &pulls)
                {
                    record_landing(db, flow, pull)?;
                }
            }
            Ok(())
        })?;
        self.update_status(flow)?;
        Ok(pulls.into_iter().zip(on_forge).collect())
    }

    /// A flow is complete once all of it has landed, and every merge that orc asked for has a tree that was checked.
    fn update_status(&self, flow: &Flow) -> Result<()> {
        let pulls = self.ws.store.read(|db| db.pulls(&flow.id))?;
        if pulls.is_empty() {
            return Ok(());
        }
        let any_landed = pulls.iter().any(|pull| has_landed(pull, &pulls));
        let mut all_landed = any_landed;
        for part in flow.standing() {
            all_landed = all_landed && self.is_merged(part, &pulls)?;
        }
        let is_verified = all_landed && unchecked_merges(self.ws, flow, self.cancel)?.is_empty();
        self.ws.store.write(|db| {
            if !db.flow(&flow.id)?.is_live() {
                return Ok(());
            }
            let unfinished = db.tasks(
                &Scope {
                    flow: Some(flow.id.clone()),
                    ..Scope::default()
                },
                false,
            )?;
            let status = if is_verified && unfinished.is_empty() {
                FlowStatus::Completed
            } else if any_landed {
                FlowStatus::PartlyLanded
            } else {
                FlowStatus::InProgress
            };
            db.set_flow_status(&flow.id, status)
        })
    }

    /// Has the record claim no more than the merge brought to the base, since cleanup deletes on its word. `lower` are
    /// the pull requests that come before it.
    fn weigh_merge(
        &self,
        flow: &Flow,
        known: &mut LinkedPull,
        pull: &Pull,
        lower: &[LinkedPull],
    ) -> Result<()> {
        let repo = self.ws.repo(&known.repo)?;
        if let Some(below) = layer_below(known, lower) {
            // It is weighed again when that layer merges.
            if below.state != PullState::Merged {
                return Ok(());
            }
            // It reaches the base only if that layer has taken it along, perhaps after a rebase.
            let is_taken_along = match repo.pull_head(below.number, self.cancel)? {
                Some(head) => {
                    repo.has_in_history(&head, pull.merged_as.as_ref().unwrap_or(&pull.head))?
                        || repo.unlanded(&known.head, &head)?.is_empty()
                }
                None => false,
            };
            if !is_taken_along {
                known.state = PullState::Closed;
                return Ok(());
            }
            if !has_landed(below, lower) {
                return Ok(());
            }
            known.merged_as.clone_from(&below.merged_as);
        } else if flow
            .part(&known.repo)
            .is_some_and(|part| part.base != pull.base)
        {
            known.state = PullState::Closed;
            return Ok(());
        }
        if pull.head != known.head {
            let merged = repo
                .pull_head(known.number, self.cancel)?
                .unwrap_or_else(|| pull.head.clone());
            let missing = repo.unlanded(&known.head, &merged)?;
            if !missing.is_empty() {
                // A layer's commits are copies of the flow's, with other ids.
                let is_missing = |message: String| {
                    missing
                        .iter()
                        .any(|(_, subject)| message.lines().next() == Some(subject))
                };
                known.commits.retain(|commit| {
                    repo.message(commit)
                        .is_ok_and(|message| !is_missing(message))
                });
                known.source = merged;
            }
        }
        Ok(())
    }

    /// Whether all that the part's branch holds has merged.
    fn is_merged(&self, part: &Part, pulls: &[LinkedPull]) -> Result<bool> {
        let repo = self.ws.repo(&part.repo)?;
        let own: Vec<_> = pulls
            .iter()
            .filter(|pull| pull.repo == part.repo)
            .cloned()
            .collect();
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

    /// Takes in the pull requests that someone else has listed for the flow in the registry, as `{repo, url}`.
    fn adopt_listed(&self, flow: &Flow) -> Result<()> {
        let known = self.ws.store.read(|db| db.pulls(&flow.id))?;
        for listed in crate::views::listed_pulls(self.ws, flow)? {
            let part = flow.standing().find(|part| {
                part.repo.as_str() == listed.repo && known.iter().all(|pull| pull.repo != part.repo)
            });
            let (Some(part), Some(number)) = (part, number_in(&listed.url)) else {
                continue;
            };
            let pull = self.of(&part.repo)?.forge.pull(number)?;
            if pull.head_branch == part.branch && pull.state != PullState::Closed {
                self.ws.repo(&part.repo)?.pull_head(number, self.cancel)?;
                // As open, so that the look which follows notices if it has merged.
                let linked = LinkedPull {
                    state: PullState::Open,
                    ..linked(&part.repo, &pull)
                };
                self.ws.store.write(|db| db.put_pull(&flow.id, &linked))?;
            }
        }
        Ok(())
    }

    /// Like [`refresh`](Self::refresh), for a command that can do with what was last seen. Gives what went wrong.
    pub fn refresh_if_possible(&self, flows: &[Flow]) -> Result<Vec<Error>> {
        let mut faults: Vec<Error> = Vec::new();
        for flow in flows.iter().filter(|flow| flow.is_live()) {
            // One forge that is away would be waited for again and again.
            if faults.is_empty() && has_pulls(self.ws, flow)? {
                faults.extend(self.refresh(flow).err());
            }
        }
        self.cancel.check().map(|()| faults)
    }
}

/// Notes that `pull` has reached the base, and completes the journal's entry if it was orc that asked for the merge.
fn record_landing(db: &Db, flow: &Flow, pull: &LinkedPull) -> Result<()> {
    db.part_landed(&flow.id, &pull.repo, &pull.source)?;
    let moves = db.moves_of_flow(&flow.id)?;
    match moves
        .iter()
        .rfind(|step| step.repo == pull.repo && step.pull == Some(pull.number))
    {
        Some(step) if matches!(step.state, MoveState::Pending | MoveState::Unsure) => {
            db.merge_made(step, pull.merged_as.as_ref().unwrap_or(&pull.head))
        }
        _ => Ok(()),
    }
}
