//! Turns candidates into the proof that they may land.
//!
//! Keep this module small: whatever is in it can build a [`Cleared`].

use orc_model::error::Result;
use orc_sys::progress::Watch;

use super::candidate::Candidate;
use super::checks::{Checked, Destination, Failure, check};
use super::lock::GateLock;
use super::test_changes::Work;
use crate::evidence::Gathered;
use crate::workspace::Workspace;

pub enum Evaluation<'a> {
    Cleared(Cleared<'a>),
    Failed(Failure),
}

/// Candidates whose exact trees have passed their checks together, with no finding that is not
/// accepted, under a lock that is still held.
pub struct Cleared<'a> {
    lock: &'a GateLock,
    candidates: Vec<Candidate<'a>>,
    checks: Vec<Gathered>,
}

impl<'a> Cleared<'a> {
    pub fn lock(&self) -> &'a GateLock {
        self.lock
    }

    pub fn candidates(&self) -> &[Candidate<'a>] {
        &self.candidates
    }

    /// Returns what the checks have shown. Those of the candidates' own repos come first, in the
    /// same order.
    pub fn checks(&self) -> &[Gathered] {
        &self.checks
    }
}

/// Checks `candidates` exactly as they would land. `lock` must hold each of their repos.
pub fn evaluate<'a>(
    ws: &'a Workspace,
    lock: &'a GateLock,
    candidates: Vec<Candidate<'a>>,
    destination: Destination,
    work: Work,
    watch: Watch,
) -> Result<Evaluation<'a>> {
    for candidate in &candidates {
        lock.of(&candidate.target.repo.name)?;
    }
    let tips: Vec<_> = candidates.iter().map(Candidate::proposed_tip).collect();
    Ok(match check(ws, &tips, destination, work, watch)? {
        Checked::Passed(checks) => Evaluation::Cleared(Cleared {
            lock,
            candidates,
            checks,
        }),
        Checked::Failed(failure) => Evaluation::Failed(failure),
    })
}
