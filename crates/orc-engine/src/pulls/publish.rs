//! Makes the forges match the proposals. Every step looks before it acts, so it can be repeated after a crash.

use orc_forge::{Edit, Head, NewPull};
use orc_git::PRE_PUSH;
use orc_model::config::Style;
use orc_model::error::{Code, Error, Result};
use orc_model::pull_request::{Link, with_block};
use orc_model::readiness::{CheckState, PullState};
use orc_model::records::Flow;
use orc_model::{commit_message, pull_request};
use orc_store::LinkedPull;
use orc_sys::crash;
use orc_sys::progress::Watch;

use super::objections::refuse_retargeted;
use super::{Forges, Layer, Proposal, linked, text};
use crate::screening::hooks;
use crate::screening::hooks::Push;

/// The commit status that holds people to the merge order, where branch protection requires it.
pub const ORDER_STATUS: &str = "orc/merge-order";

#[derive(Clone, Debug, Default)]
pub struct Manner {
    pub draft: bool,
    /// By default as the bodies have it already, or else as configured.
    pub style: Option<Style>,
    /// Why a pull request may be over this size.
    pub size_reason: Option<(u32, String)>,
}

impl Forges<'_> {
    /// The first pass pushes and creates. The second, which needs every number, links.
    pub fn publish(
        &self,
        flow: &Flow,
        proposals: &[&Proposal],
        manner: &Manner,
        watch: Watch,
    ) -> Result<()> {
        for proposal in proposals {
            self.run_pre_push(flow, proposal, watch)?;
        }
        for proposal in proposals {
            self.safe_to_replace(proposal)?;
            for layer in &proposal.layers {
                self.cancel.check()?;
                self.publish_layer(flow, proposal, layer, manner)?;
            }
            if let Some(replaced) = proposal.replaced.as_ref().map(|published| &published.pull) {
                self.of(&replaced.repo)?.forge.edit(
                    replaced.number,
                    &Edit {
                        close: true,
                        ..Edit::default()
                    },
                )?;
                self.ws
                    .store
                    .write(|db| db.forget_pull(&flow.id, replaced))?;
            }
        }
        crash::point();
        self.link(flow, manner.style)?;
        self.post_order(flow)
    }

    /// Runs the repo's `pre-push` hook for each layer, so that a refusal comes before anything has been pushed.
    fn run_pre_push(&self, flow: &Flow, proposal: &Proposal, watch: Watch) -> Result<()> {
        let (repo, base) = (proposal.repo, &proposal.part.base);
        let Some(remote) = repo.push_remote()? else {
            return Ok(());
        };
        if !repo.may_have_hooks(PRE_PUSH)? {
            return Ok(());
        }
        for layer in &proposal.layers {
            let theirs = self.safe_to_push(proposal, layer)?;
            let push = Push {
                repo,
                remote,
                branch: &layer.branch,
                base,
                old: theirs.as_ref(),
                new: &layer.head,
            };
            hooks::pre_push(self.ws, flow, &push, watch)?;
        }
        Ok(())
    }

    fn publish_layer(
        &self,
        flow: &Flow,
        proposal: &Proposal,
        layer: &Layer,
        manner: &Manner,
    ) -> Result<()> {
        let (repo, connection) = (proposal.repo, self.of(&proposal.repo.name)?);
        let (forge, head) = (
            &connection.forge,
            Head {
                owner: &connection.site.head_owner,
                branch: &layer.branch,
            },
        );
        let given = manner
            .size_reason
            .as_ref()
            .filter(|(budget, _)| layer.size > *budget)
            .map(|(_, reason)| reason.clone());
        let size_reason = given.or_else(|| layer.known.as_ref()?.size_reason.clone());
        let summary = text::summary(layer, size_reason.as_deref());

        let found = layer.known.as_ref().map_or_else(
            || forge.find(head),
            |known| forge.pull(known.number).map(Some),
        )?;
        if let Some(pull) = found
            .as_ref()
            .filter(|pull| layer.known.is_some() && pull.state != PullState::Open)
        {
            let message = format!(
                "{}#{} has been {} in the meantime",
                repo.name, pull.number, pull.state
            );
            return Err(
                Error::needs_person(Code::PullChanged, message).hint("run the command again")
            );
        }
        let theirs = self.safe_to_push(proposal, layer)?;
        // Retargeted first: against its old base, a rebuilt layer would show its parent's change again.
        if let Some(pull) = found.as_ref().filter(|pull| pull.base != layer.base) {
            refuse_retargeted(flow, proposal, layer, pull.number, &pull.base)?;
            forge.edit(
                pull.number,
                &Edit {
                    base: Some(&layer.base),
                    ..Edit::default()
                },
            )?;
        }
        if theirs.as_ref() == Some(&layer.head) {
            repo.note_published(&layer.branch, &layer.head)?;
        } else {
            repo.publish(&layer.branch, theirs.as_ref(), Some(&layer.head))?;
        }
        // This adds the head to the branch's known tips, which a repo without reflogs would otherwise not have.
        repo.published_with_past(&layer.branch, &layer.head)?;
        crash::point();
        let pull = match found {
            Some(pull) => pull,
            None => {
                let body = &text::first_body(proposal, &summary)?;
                let title = &commit_message::subject(&layer.title);
                forge.create(&NewPull {
                    title,
                    body,
                    head,
                    base: &layer.base,
                    draft: manner.draft,
                })?
            }
        };
        let (layer_key, stack_position) = layer.place.clone().unzip();
        let readiness = layer
            .known
            .as_ref()
            .filter(|known| known.head == layer.head)
            .map(|known| known.readiness.clone());
        let record = LinkedPull {
            stack_position,
            layer: layer_key,
            commits: layer
                .commits
                .iter()
                .map(|(commit, _)| commit.clone())
                .collect(),
            base: layer.base.clone(),
            head: layer.head.clone(),
            source: proposal.source.clone(),
            size_reason,
            readiness: readiness.unwrap_or_default(),
            // If it has merged in the meantime, the next look takes note of all that follows from that.
            state: PullState::Open,
            ..linked(&repo.name, &pull)
        };
        self.ws.store.write(|db| {
            // This layer's record lists their commits from now on.
            for folded in &layer.folded {
                db.put_pull(
                    &flow.id,
                    &LinkedPull {
                        commits: Vec::new(),
                        ..folded.clone()
                    },
                )?;
            }
            db.put_pull(&flow.id, &record)
        })?;
        let body = with_block(&pull.body, "changes", Some(&summary));
        if body == pull.body {
            Ok(())
        } else {
            forge.edit(
                pull.number,
                &Edit {
                    body: Some(&body),
                    ..Edit::default()
                },
            )
        }
    }

    fn link(&self, flow: &Flow, style: Option<Style>) -> Result<()> {
        let (pulls, order) = (self.standing(flow)?, text::merge_order(self.ws, flow)?);
        let mut links = Vec::new();
        for pull in &pulls {
            let slug = self.of(&pull.repo)?.site.slug.to_string();
            links.push(Link {
                repo: &pull.repo,
                slug,
                number: pull.number,
                position: pull.stack_position,
            });
        }
        for (index, pull) in pulls
            .iter()
            .enumerate()
            .filter(|(_, pull)| pull.state == PullState::Open)
        {
            let forge = &self.of(&pull.repo)?.forge;
            // Read at the last moment, so that an edit made in the meantime is kept.
            let before = forge.pull(pull.number)?.body;
            let heading = before
                .split_once("<!-- orc:linked -->")
                .and_then(|(_, block)| block.trim_start().lines().next());
            let written = heading.map(|heading| {
                if heading.contains("PRs") {
                    Style::Verbose
                } else {
                    Style::Caveman
                }
            });
            let block = pull_request::linked(
                &links,
                index,
                order.as_deref(),
                style.or(written).unwrap_or(self.ws.config.ship.style),
            );
            let body = with_block(&before, "linked", block.as_deref());
            if body != before {
                forge.edit(
                    pull.number,
                    &Edit {
                        body: Some(&body),
                        ..Edit::default()
                    },
                )?;
            }
        }
        Ok(())
    }

    /// Sets each open pull request's status: pending while one before it has not merged.
    pub fn post_order(&self, flow: &Flow) -> Result<()> {
        // One that was closed has not merged either, and counts until its repo is given up.
        let mut pulls = self.ws.store.read(|db| db.pulls(&flow.id))?;
        pulls.retain(|pull| {
            pull.state != PullState::Closed || flow.standing().any(|part| part.repo == pull.repo)
        });
        for (index, pull) in pulls
            .iter()
            .enumerate()
            .filter(|(_, pull)| pull.state == PullState::Open)
        {
            let (state, description) = match pulls[..index]
                .iter()
                .find(|before| before.state != PullState::Merged)
            {
                Some(before) => (
                    CheckState::Pending,
                    format!("Merges after {}", before.label()),
                ),
                None => (
                    CheckState::Passed,
                    "Nothing has to merge before this".into(),
                ),
            };
            // A forge keeps only so many statuses for a commit.
            if !pull
                .readiness
                .checks
                .iter()
                .any(|check| check.name == ORDER_STATUS && check.state == state)
            {
                self.of(&pull.repo)?.forge.set_status(
                    &pull.head,
                    ORDER_STATUS,
                    state,
                    &description,
                )?;
            }
        }
        Ok(())
    }

    fn standing(&self, flow: &Flow) -> Result<Vec<LinkedPull>> {
        Ok(self
            .ws
            .store
            .read(|db| db.pulls(&flow.id))?
            .into_iter()
            .filter(|pull| pull.state != PullState::Closed)
            .collect())
    }
}
