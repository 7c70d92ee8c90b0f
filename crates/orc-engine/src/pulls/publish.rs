//! Makes the forges match the proposals. Every step looks before it acts, so it can be repeated
//! after a crash.

use std::sync::atomic::Ordering;

use orc_forge::{Edit, NewPull, Pull};
use orc_git::PRE_PUSH;
use orc_model::commit_message;
use orc_model::config::Style;
use orc_model::error::{Code, Error, Result};
use orc_model::pull_request::with_block;
use orc_model::readiness::{PullState, Readiness};
use orc_model::records::Flow;
use orc_store::LinkedPull;
use orc_sys::crash;
use orc_sys::progress::Watch;

use super::forges::Forges;
use super::order_status::ORDER_STATUS;
use super::proposal::{Layer, Proposal};
use super::records::new_record;
use super::safety_checks::refuse_retargeted;
use super::text;
use crate::screening::hooks::{self, Push};

/// The user's choices for the pull requests that are published.
#[derive(Clone, Debug, Default)]
pub struct PublishOptions {
    /// Whether new pull requests are opened as drafts.
    pub draft: bool,
    /// The default is the style that a body has already, or else the configured one.
    pub style: Option<Style>,
    pub size_override: Option<SizeOverride>,
}

/// The user's reason for pull requests that are larger than `budget`.
#[derive(Clone, Debug)]
pub struct SizeOverride {
    pub budget: u32,
    pub reason: String,
}

impl Forges<'_> {
    /// Pushes the layers and opens their pull requests. It links them afterwards, because that
    /// needs all their numbers.
    pub fn publish(
        &self,
        flow: &Flow,
        proposals: &[&Proposal],
        options: &PublishOptions,
        watch: Watch,
    ) -> Result<()> {
        for proposal in proposals {
            self.run_pre_push(flow, proposal, watch)?;
        }
        for proposal in proposals {
            self.refuse_unsafe_replacement(proposal)?;
            for layer in &proposal.layers {
                self.cancel.check()?;
                self.publish_layer(flow, proposal, layer, options)?;
            }
            if let Some(replaced) = &proposal.replaced {
                self.close_replaced(flow, &replaced.pull)?;
            }
        }
        crash::point();
        self.update_links(flow, options.style)?;
        self.post_order_statuses(flow)?;
        for proposal in proposals {
            let repo = &proposal.repo.name;
            if self.of(repo)?.refuses_statuses.load(Ordering::Relaxed) {
                watch.notice(&format!(
                    "the token may not set commit statuses in repo `{repo}`, so `{ORDER_STATUS}` is left out there"
                ));
            }
        }
        Ok(())
    }

    /// Runs the repo's `pre-push` hook for each layer, so that a refusal comes before any push.
    fn run_pre_push(&self, flow: &Flow, proposal: &Proposal, watch: Watch) -> Result<()> {
        let repo = proposal.repo;
        let Some(remote) = repo.push_remote()? else {
            return Ok(());
        };
        if !repo.may_have_hooks(PRE_PUSH)? {
            return Ok(());
        }
        for layer in &proposal.layers {
            let remote_tip = self.tip_to_overwrite(proposal, layer)?;
            let push = Push {
                repo,
                remote,
                branch: &layer.branch,
                base: &proposal.part.base,
                old: remote_tip.as_ref(),
                new: &layer.head,
            };
            hooks::pre_push(self.ws, flow, &push, watch)?;
        }
        Ok(())
    }

    /// Pushes one layer, opens or updates its pull request, and records it.
    fn publish_layer(
        &self,
        flow: &Flow,
        proposal: &Proposal,
        layer: &Layer,
        options: &PublishOptions,
    ) -> Result<()> {
        let connection = self.of(&proposal.repo.name)?;
        let size_reason = size_reason(layer, options);
        let repo = &proposal.repo.name;
        let evidence = self.ws.store.read(|db| db.flow_evidence(&flow.id, repo))?;
        let messages = text::messages(proposal, layer)?;
        let summary = text::summary(layer, &messages, evidence.as_ref(), size_reason.as_deref());

        let existing = self.existing_pull(proposal, layer)?;
        self.push_layer(flow, proposal, layer, existing.as_ref())?;
        crash::point();
        let pull = match existing {
            Some(pull) => pull,
            None => connection.forge.create(&NewPull {
                title: &commit_message::subject(&layer.title),
                body: &text::first_body(proposal, &summary)?,
                head: connection.head(&layer.branch),
                base: &layer.base,
                draft: options.draft,
            })?,
        };
        let record = layer_record(proposal, layer, &pull, size_reason);
        self.store_layer(flow, layer, &record)?;

        let body = with_block(&pull.body, "changes", Some(&summary));
        if body != pull.body {
            connection.set_body(pull.number, &body)?;
        }
        Ok(())
    }

    /// Returns the layer's open pull request. Fails if the recorded one is no longer open.
    fn existing_pull(&self, proposal: &Proposal, layer: &Layer) -> Result<Option<Pull>> {
        let connection = self.of(&proposal.repo.name)?;
        let Some(record) = &layer.open_pull else {
            return connection.find_open(&layer.branch);
        };
        let pull = connection.forge.pull(record.number)?;
        if pull.state != PullState::Open {
            let message = format!(
                "pull request {}#{} has been {} in the meantime",
                proposal.repo.name, pull.number, pull.state
            );
            return Err(
                Error::needs_person(Code::PullChanged, message).hint("run the command again")
            );
        }
        Ok(Some(pull))
    }

    /// Gives the `existing` pull request the layer's base, and pushes the layer's head.
    fn push_layer(
        &self,
        flow: &Flow,
        proposal: &Proposal,
        layer: &Layer,
        existing: Option<&Pull>,
    ) -> Result<()> {
        let repo = proposal.repo;
        let remote_tip = self.tip_to_overwrite(proposal, layer)?;
        // The base changes first. Against its old base, a rebuilt layer would show its parent's
        // change again.
        if let Some(pull) = existing
            && pull.base != layer.base
        {
            refuse_retargeted(flow, proposal, layer, pull.number, &pull.base)?;
            let edit = Edit {
                base: Some(&layer.base),
                ..Edit::default()
            };
            self.of(&repo.name)?.forge.edit(pull.number, &edit)?;
        }
        if remote_tip.as_ref() == Some(&layer.head) {
            repo.note_published(&layer.branch, &layer.head)?;
        } else {
            #[expect(
                clippy::disallowed_methods,
                reason = "this moves the head branch of a pull request"
            )]
            repo.publish(&layer.branch, remote_tip.as_ref(), Some(&layer.head))?;
        }
        // This adds the head to the branch's known tips, which a repo without reflogs would lack.
        repo.published_with_past(&layer.branch, &layer.head)?;
        Ok(())
    }

    /// Stores the `record` of a layer that has just been published.
    fn store_layer(&self, flow: &Flow, layer: &Layer, record: &LinkedPull) -> Result<()> {
        self.ws.store.write(|db| {
            // From now on, this layer's record lists the commits of those folded into it.
            for folded in &layer.folded {
                let absorbed = LinkedPull {
                    commits: Vec::new(),
                    ..folded.clone()
                };
                db.put_pull(&flow.id, &absorbed)?;
            }
            db.put_pull(&flow.id, record)
        })
    }

    /// Closes and forgets the single pull request that a stack has replaced.
    fn close_replaced(&self, flow: &Flow, pull: &LinkedPull) -> Result<()> {
        let close = Edit {
            close: true,
            ..Edit::default()
        };
        self.of(&pull.repo)?.forge.edit(pull.number, &close)?;
        self.ws.store.write(|db| db.forget_pull(&flow.id, pull))
    }
}

/// Returns the reason for the layer's size: the one given now, or else the one that it has.
fn size_reason(layer: &Layer, options: &PublishOptions) -> Option<String> {
    match &options.size_override {
        Some(given) if layer.size > given.budget => Some(given.reason.clone()),
        _ => layer.open_pull.as_ref()?.size_reason.clone(),
    }
}

/// Returns the record for `layer`, whose pull request is `pull`.
fn layer_record(
    proposal: &Proposal,
    layer: &Layer,
    pull: &Pull,
    size_reason: Option<String>,
) -> LinkedPull {
    let readiness = match &layer.open_pull {
        Some(record) if record.head == layer.head => record.readiness.clone(),
        _ => Readiness::default(),
    };
    LinkedPull {
        stack_position: layer.in_stack.as_ref().map(|place| place.position),
        layer: layer.in_stack.as_ref().map(|place| place.key.clone()),
        commits: layer
            .commits
            .iter()
            .map(|commit| commit.id.clone())
            .collect(),
        base: layer.base.clone(),
        head: layer.head.clone(),
        source: proposal.source.clone(),
        size_reason,
        readiness,
        // If it has merged in the meantime, the next refresh records all that follows from that.
        state: PullState::Open,
        ..new_record(&proposal.repo.name, pull)
    }
}
