//! Refuses a push that would publish what it should not, before any check runs.

use std::collections::HashSet;

use orc_model::error::Result;
use orc_model::landing::consent::{Consent, Permission};
use orc_model::names::Oid;
use orc_model::records::Flow;
use orc_sys::progress::Watch;

use super::candidate::{Candidate, Movement};
use super::local_commits::{describe_landed, describe_unrelated, local_commits, unrelated_error};
use super::readiness::LandOptions;
use crate::targets::REPLAY_HINT;
use crate::workspace::Workspace;

/// Checks the pushes of each round of one landing.
pub(super) struct PushGuard {
    consent: Consent,
}

struct Push<'a> {
    candidate: &'a Candidate<'a>,
    remote_tip: Option<&'a Oid>,
}

impl PushGuard {
    /// Returns a guard that lets the user's own local commits through only if
    /// `--with-local-commits` was given.
    pub fn new(options: LandOptions) -> Self {
        let consent = if options.with_local_commits {
            Consent::Given
        } else {
            Consent::NotGiven
        };
        Self { consent }
    }

    /// Fails if one of the candidates would push a commit that the remote has dropped, the user's
    /// own commits without consent, or a submodule's unpushed commit. Candidates that are not
    /// pushed are ignored.
    pub fn check(
        &mut self,
        ws: &Workspace,
        flow: &Flow,
        candidates: &[Candidate],
        watch: Watch,
    ) -> Result<()> {
        let mut pushes = Vec::new();
        for candidate in candidates {
            if let Movement::Push { remote_tip } = &candidate.movement {
                pushes.push(Push {
                    candidate,
                    remote_tip: remote_tip.as_ref(),
                });
            }
        }
        for push in &pushes {
            refuse_superseded(flow, push.candidate)?;
        }
        self.refuse_unrelated(ws, flow, &pushes, watch)?;
        for Push {
            candidate,
            remote_tip,
        } in pushes
        {
            let repo = candidate.target.repo;
            repo.refuse_unpushed_submodules(
                remote_tip,
                &[&candidate.commit],
                &flow.branch,
                watch.cancel,
            )?;
        }
        Ok(())
    }

    /// Refuses to push the user's own commits without consent, and names them once if it is given.
    fn refuse_unrelated(
        &mut self,
        ws: &Workspace,
        flow: &Flow,
        pushes: &[Push],
        watch: Watch,
    ) -> Result<()> {
        let mut unrelated = HashSet::new();
        let mut descriptions = Vec::new();
        let mut notices = Vec::new();
        for push in pushes {
            let Some(part) = flow.part(&push.candidate.target.repo.name) else {
                continue;
            };
            let local = local_commits(ws, part, push.remote_tip, &published_heads(push.candidate))?;
            if !local.landed.is_empty() {
                notices.push(describe_landed(part, &local.landed));
            }
            if !local.unrelated.is_empty() {
                descriptions.push(describe_unrelated(part, &local.unrelated));
                unrelated.extend(local.unrelated.into_iter().map(|commit| commit.id));
            }
        }
        match self.consent.request(unrelated) {
            Permission::Refused => return Err(unrelated_error("land", &descriptions)),
            Permission::Granted => {
                for notice in notices.iter().chain(&descriptions) {
                    watch.notice(notice);
                }
            }
            Permission::GrantedEarlier => {}
        }
        Ok(())
    }
}

/// Returns the commits whose changes a push of `candidate` publishes. A squash or a rebase has the
/// changes of the flow's head without its commits.
fn published_heads(candidate: &Candidate) -> Vec<Oid> {
    let mut heads = vec![candidate.from.commit.clone()];
    if candidate.commit != candidate.from.commit {
        heads.extend(
            candidate
                .patches
                .iter()
                .map(|(shipped, _)| shipped.patch_set().head.clone()),
        );
    }
    heads
}

/// Fails if the push would publish again a commit that the remote has dropped. One that the remote
/// has only rebased or reworded may be merged locally, but is never pushed again.
fn refuse_superseded(flow: &Flow, candidate: &Candidate) -> Result<()> {
    let Candidate {
        target,
        from,
        commit,
        ..
    } = candidate;
    let Some(remote) = target.repo.upstream_with_past(&target.branch)? else {
        return Ok(());
    };
    for (branch, head) in [(&target.branch, &from.commit), (&flow.branch, commit)] {
        let withdrawn = target.repo.withdrawn(&remote, head)?;
        if !withdrawn.is_empty() {
            return Err(withdrawn.error(target.repo, branch).hint(REPLAY_HINT));
        }
    }
    Ok(())
}
