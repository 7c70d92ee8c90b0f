//! Finds out whether a change passes its checks only because it has changed the tests.
//!
//! The checks run on the change as it is. If it touches the suite, they also run on its code with
//! the target's suite. [`rules`] compares the two, and the target's own run where that is needed.

mod edits;
mod inventory;
mod mixed_trees;
mod report;
mod rules;
mod suite;
mod target_run;

use orc_exec::checks::Subject;
use orc_model::config::TestGuard;
use orc_model::error::Result;
use orc_model::evidence::Evidence;
use orc_model::names::Branch;
use orc_model::records::{CheckRun, PatchSet};
use orc_store::Db;
use orc_sys::progress::Watch;

use self::edits::SuiteEdits;
use self::mixed_trees::MixedTrees;
pub use self::mixed_trees::{
    touches_suite, verify_with_code_of_target, verify_with_suite_of_target,
};
use self::rules::Comparison;
use self::target_run::run_on_target;
use crate::verify::{self, Reuse};
use crate::workspace::Workspace;

pub struct Request<'a> {
    pub subject: &'a Subject<'a>,
    /// The branch that the change is for.
    pub target: &'a Branch,
    pub reuse: Reuse<'a>,
    pub new_tests: NewTestsRun,
}

/// Whether the change's new tests are also run without its code. That decides nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NewTestsRun {
    Wanted,
    NotWanted,
}

pub struct Gathered {
    /// The checks on the change as it is.
    pub run: CheckRun,
    /// It is `None` if there are no checks, and has no findings if they have failed.
    pub evidence: Option<Evidence>,
}

impl Gathered {
    /// Stores the run and the evidence as those of the patch set.
    pub fn attach_to(&self, db: &Db, patch_set: &PatchSet) -> Result<()> {
        db.attach_checks(patch_set, &self.run)?;
        match &self.evidence {
            Some(evidence) => db.attach_evidence(&patch_set.id, evidence),
            None => Ok(()),
        }
    }
}

/// Runs the checks on a change, and gathers the evidence about its tests.
pub fn gather(ws: &Workspace, request: &Request, watch: Watch) -> Result<Gathered> {
    let Request {
        subject,
        target,
        reuse,
        ..
    } = *request;
    let has_checks = !subject.commands(&ws.config).is_empty();
    if !has_checks || ws.config.gate.tests == TestGuard::Off {
        let run = verify::verify(ws, subject, reuse, watch)?;
        let evidence = has_checks.then(|| report::of_own_run(target, &run.results));
        return Ok(Gathered { run, evidence });
    }

    // Telling the suite from the code lists every file, so it happens while the checks start.
    let mut mixed = MixedTrees::of_unchanged_suite(ws, subject);
    let old_suite = || {
        mixed = MixedTrees::of(ws, subject)?;
        mixed.old_suite_on_new_code()
    };
    let (run, old_suite_run) = verify::verify_both(ws, subject, old_suite, reuse, watch)?;
    if run.failure().is_some() {
        let evidence = Some(report::of_own_run(target, &run.results));
        return Ok(Gathered { run, evidence });
    }

    let edits = SuiteEdits::read(&mixed)?;
    let without_target = Comparison {
        own: &run.results,
        old_suite: old_suite_run.as_ref().map(|run| &run.results[..]),
        target: None,
        edits: &edits,
    };
    let target_run = run_on_target(ws, subject, &without_target, watch)?;
    let comparison = Comparison {
        target: target_run.as_ref().map(|run| &run.results[..]),
        ..without_target
    };
    let mut evidence = report::of_comparison(target, &comparison);
    if report::has_finding_without_source(&evidence) {
        evidence.suite_diff = mixed.suite_diff()?;
    }
    if request.new_tests == NewTestsRun::Wanted {
        evidence.new_tests = mixed.try_new_tests(ws, &comparison.new_tests(), watch)?;
    }
    evidence.summarize();
    Ok(Gathered {
        run,
        evidence: Some(evidence),
    })
}
