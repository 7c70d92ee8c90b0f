//! The reasons for which `orc ship` refuses before it runs any check.

use std::slice::from_ref;

use orc_model::config::Landing;
use orc_model::error::{Code, Error, Result};
use orc_model::records::Flow;
use orc_sys::process::Cancel;
use orc_sys::progress::Watch;

use crate::gate;
use crate::pulls::{Forges, IfClosed, Proposal};
use crate::workspace::Workspace;

/// Fails if the forge would not take `proposal`, or if pushing it would undo a person's work.
pub(super) fn refuse_unpublishable(
    forges: &Forges,
    flow: &Flow,
    proposal: &Proposal,
    if_closed: IfClosed,
    cancel: &Cancel,
) -> Result<()> {
    let repo = proposal.repo;
    let connection = forges.of(&repo.name)?;
    // This finds a bad token now, and not after the checks.
    connection.forge.user()?;
    let is_fork = connection.site.head_owner != connection.site.slug.owner;
    if is_fork && proposal.layers.len() > 1 {
        let message = format!(
            "repo `{}` is pushed to a fork, and a forge stacks only within one repo",
            repo.name
        );
        return Err(Error::usage(Code::Stack, message).hint(
            "ship it as one pull request, with --reason if it is large or planned as a stack",
        ));
    }
    forges.refuse_undoing(flow, proposal, if_closed)?;
    forges.refuse_unsafe_replacement(proposal)?;
    let heads: Vec<_> = proposal.layers.iter().map(|layer| &layer.head).collect();
    repo.refuse_unpushed_submodules(Some(&proposal.upstream), &heads, &flow.branch, cancel)
}

/// Fails with the code `local_commits` if a push would be the first to publish a commit of the
/// user's local base, unless the user `has_agreed`.
///
/// A flow that was cut from the local base has whatever the user had committed there.
pub(super) fn refuse_local_commits(
    ws: &Workspace,
    proposals: &[&Proposal],
    has_agreed: bool,
    watch: Watch,
) -> Result<()> {
    let mut descriptions = Vec::new();
    let mut notices = Vec::new();
    for proposal in proposals {
        let part = proposal.part;
        let mut local = gate::local_commits(
            ws,
            part,
            Some(&proposal.upstream),
            from_ref(&proposal.source),
        )?;
        // If the base takes only pull requests, nothing of the local one belongs in them, whoever
        // has landed it.
        if proposal.repo.settings.landing == Landing::Pr {
            local.unrelated.append(&mut local.landed);
        }
        local
            .landed
            .retain(|commit| !proposal.has_published(commit));
        local
            .unrelated
            .retain(|commit| !proposal.has_published(commit));
        if !local.landed.is_empty() {
            notices.push(gate::describe_landed(part, &local.landed));
        }
        if !local.unrelated.is_empty() {
            descriptions.push(gate::describe_unrelated(part, &local.unrelated));
        }
    }
    if !has_agreed && !descriptions.is_empty() {
        return Err(gate::unrelated_error("ship", &descriptions));
    }
    for notice in notices.iter().chain(&descriptions) {
        watch.notice(notice);
    }
    Ok(())
}

/// Fails if a new, single pull request is over the size budget.
///
/// One that is under review may grow by what reviewers ask for, and a layer of a stack is as small
/// as its slice allows.
pub(super) fn refuse_oversized(proposals: &[&Proposal], budget: u32) -> Result<()> {
    let mut oversized = Vec::new();
    for proposal in proposals {
        let layer = proposal.top();
        if layer.in_stack.is_none() && layer.open_pull.is_none() && layer.size > budget {
            oversized.push(format!("{} lines in `{}`", layer.size, proposal.repo.name));
        }
    }
    if oversized.is_empty() {
        return Ok(());
    }
    let message = format!(
        "the change is over the size budget of {budget} lines: {}",
        oversized.join(", ")
    );
    Err(Error::needs_person(Code::OverBudget, message)
        .hint("pass --stack to split it by slice, if it has several, or --reason TEXT to ship it as it is"))
}
