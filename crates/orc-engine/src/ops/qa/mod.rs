//! Checks a flow at its present commits, keeps the evidence, and adds a task for each failure.

mod acceptance;
mod evidence;
mod fix_tasks;
mod history;
mod report;
mod stages;

use orc_exec::checks::Trees;
use orc_git::Signature;
use orc_model::error::{Code, Result};
use orc_model::records::{EventKind, Flow, Phase};
use orc_store::Db;
use orc_sys::files::Lock;
use orc_sys::parallel;
use orc_sys::progress::Watch;

use self::evidence::Evidence;
use self::history::Coverage;
pub(super) use self::history::{current_pass, objection};
pub use self::report::{Kind, Report, Request, Step, Verdict};
use self::stages::QaRun;
use super::resume;
use crate::targets::Target;
use crate::workspace::Workspace;

/// Runs QA on the flow. It starts again if the configuration changes meanwhile.
pub fn qa(ws: &Workspace, flow: &Flow, request: &Request, watch: Watch) -> Result<Report> {
    ws.with_current_config(|ws| run_once(ws, flow, request, watch))
}

/// Runs QA at the flow's present commits, under a lock, and writes its evidence and its verdict. It
/// adds a task for each failure, and a pass in all repos moves the flow on to shipping.
fn run_once(ws: &Workspace, flow: &Flow, request: &Request, watch: Watch) -> Result<Report> {
    resume::refuse_gone(flow)?;
    ws.require_config()?;
    let chosen = ws.choose_within(flow, &request.repos)?;
    let lock_file = ws
        .store
        .dir()
        .join("drafts")
        .join(format!("{}.qa.lock", flow.id));
    let _lock = Lock::wait_unless_cancelled(&lock_file, watch.cancel)?;

    let heads = history::heads_fingerprint(ws, flow)?;
    let trees = trees_to_check(ws, flow, watch)?;
    let watch = watch.about(flow.branch.as_str());
    let evidence = Evidence::clear(ws, flow)?;
    let steps = QaRun::new(ws, flow, &trees, &evidence, watch).run(&chosen, request, &heads);
    watch.over();
    let mut report = build_report(flow, &trees, steps?, &evidence);
    evidence::write_verdict(&report)?;

    let suspects = fix_tasks::suspect_repos(ws, flow)?;
    let coverage = if chosen.len() == flow.parts.len() {
        Coverage::AllRepos
    } else {
        Coverage::SomeRepos
    };
    report.tasks = ws.store.write(|db| {
        record_event(db, flow, &report)?;
        history::record(ws, db, flow, &heads, &report, coverage)?;
        let has_passed = coverage == Coverage::AllRepos && report.verdict != Verdict::Fail;
        if has_passed && db.flow(&flow.id)?.phase == Phase::Qa {
            db.advance_to_phase(&flow.id, Phase::Ship)?;
        }
        fix_tasks::add_for_failures(db, flow, &report, &suspects)
    })?;
    Ok(report)
}

/// Returns every repo of the workspace at the flow's branch, or at its base if it is not part of
/// the flow.
fn trees_to_check<'a>(ws: &'a Workspace, flow: &Flow, watch: Watch) -> Result<Trees<'a>> {
    let targets = parallel::map(ws.repos(), |repo| {
        Target::of(ws, repo, Some(flow), watch.cancel)?.synced(Signature::Orc)
    });
    let mut trees = Vec::new();
    for (repo, target) in ws.repos().iter().zip(targets) {
        let is_outside_flow = flow.part(&repo.name).is_none();
        match target {
            Ok(target) => trees.push((repo, target.commit)),
            // An empty or diverged repo that the flow does not touch must not block it.
            Err(error) if is_outside_flow && matches!(error.code, Code::NoCommits | Code::Sync) => {
            }
            Err(error) => return Err(error),
        }
    }
    Ok(trees)
}

/// Returns the report of `steps`, still without its tasks. It names the commits of repos outside
/// the flow only if a step may have used them.
fn build_report(flow: &Flow, trees: &Trees, steps: Vec<Step>, evidence: &Evidence) -> Report {
    let used_all_repos = steps.iter().any(|step| step.kind != Kind::Check);
    let commits = trees
        .iter()
        .filter(|(repo, _)| used_all_repos || flow.part(&repo.name).is_some())
        .map(|(repo, commit)| (repo.name.clone(), commit.clone()))
        .collect();
    Report {
        flow: flow.branch.clone(),
        verdict: Verdict::of(&steps),
        commits,
        steps,
        evidence: evidence.folder(None),
        at: orc_store::now(),
        tasks: Vec::new(),
    }
}

/// Adds the verdict, with the commits that it is about, to the flow's history.
fn record_event(db: &Db, flow: &Flow, report: &Report) -> Result<()> {
    let commits: Vec<String> = report
        .commits
        .iter()
        .map(|(repo, commit)| format!("{repo} {}", commit.short()))
        .collect();
    let detail = format!("{} at {}", report.verdict, commits.join(", "));
    db.flow_event(&flow.id, EventKind::Qa, &detail)
}
