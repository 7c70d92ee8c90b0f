//! Checks a flow at its present commits, keeps the evidence, and makes a task of each failure.

mod evidence;
mod fix_tasks;
mod objection;
mod walk;

use std::collections::BTreeMap;
use std::path::PathBuf;

use orc_exec::checks::{Subject, Suite, Trees};
use orc_exec::services;
use orc_git::Signature;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName};
use orc_model::records::{CheckResult, EventKind, Flow, Phase, Task};
use orc_sys::progress::{Stage, Watch};
use orc_sys::{files, parallel};
use serde::{Deserialize, Serialize};
use strum::Display;

use self::evidence::Evidence;
pub(super) use self::objection::objection;
use crate::targets::Target;
use crate::verify::Reuse;
use crate::workspace::{RepoChoice, Workspace};
use crate::{targets, verify};

#[derive(Debug, Default)]
pub struct Request {
    /// Narrows the repos whose own checks run. The verdict of a narrowed run does not move the flow on.
    pub repos: RepoChoice,
    /// Have an agent try the acceptance lines, whatever the configuration says.
    pub walk: bool,
    pub agent: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    /// There was nothing to run.
    Unchecked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Check,
    Service,
    Across,
    Acceptance,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub kind: Kind,
    pub repo: Option<RepoName>,
    /// The command, or the acceptance line.
    pub name: String,
    pub passed: bool,
    /// How it failed, or what the agent saw.
    pub detail: String,
    pub log: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub flow: Branch,
    pub verdict: Verdict,
    /// What was checked: each branch of the flow, merged with what has been fetched.
    pub commits: BTreeMap<RepoName, Oid>,
    pub steps: Vec<Step>,
    pub evidence: PathBuf,
    pub at: String,
    /// Those that are to mend its failures.
    #[serde(skip_deserializing)]
    pub tasks: Vec<Task>,
}

/// One run of QA.
struct Round<'a> {
    ws: &'a Workspace,
    flow: &'a Flow,
    /// Where the flow's own branches were as it began.
    heads: String,
    evidence: Evidence<'a>,
    steps: Vec<Step>,
    watch: Watch<'a>,
}

/// The last report, if it did not fail and neither a branch of the flow nor what QA runs has changed since.
pub(super) fn standing(ws: &Workspace, flow: &Flow) -> Result<Option<Report>> {
    let Some(kept) = ws.store.read(|db| db.meta(&format!("qa {}", flow.id)))? else {
        return Ok(None);
    };
    let (then, report) = serde_json::from_str::<(String, Report)>(&kept).ok().unzip();
    let is_current = then == Some(heads(ws, flow)? + &definition(ws));
    Ok(report.filter(|report| is_current && report.verdict != Verdict::Fail))
}

fn definition(ws: &Workspace) -> String {
    let own: Vec<_> = ws
        .repos()
        .iter()
        .map(|repo| (&repo.settings.setup, &repo.settings.checks))
        .collect();
    serde_json::json!([
        own,
        ws.config.gate.checks,
        ws.config.qa.walk,
        services::definition(&ws.config)
    ])
    .to_string()
}

fn heads(ws: &Workspace, flow: &Flow) -> Result<String> {
    let head = |part: &orc_model::records::Part| {
        Ok(format!("{:?} ", ws.repo(&part.repo)?.tip(&part.branch)?))
    };
    // A new merge order changes no commit.
    let mut parts: Vec<_> = flow.standing().collect();
    parts.sort_by_key(|part| &part.repo);
    parts.into_iter().map(head).collect()
}

pub fn qa(ws: &Workspace, flow: &Flow, request: &Request, watch: Watch) -> Result<Report> {
    ws.with_current_config(|ws| run_once(ws, flow, request, watch))
}

fn run_once(ws: &Workspace, flow: &Flow, request: &Request, watch: Watch) -> Result<Report> {
    super::resume::refuse_gone(flow)?;
    ws.require_config()?;
    let chosen = ws.choose_within(flow, &request.repos)?;
    let _alone = files::Lock::wait_or(
        &ws.store
            .dir()
            .join("drafts")
            .join(format!("{}.qa.lock", flow.id)),
        watch.cancel,
    )?;
    let (heads, trees) = (heads(ws, flow)?, trees(ws, flow, watch)?);
    let watch = watch.about(flow.branch.as_str());
    let mut round = Round {
        ws,
        flow,
        heads,
        evidence: Evidence::begin(ws, flow)?,
        steps: Vec::new(),
        watch,
    };
    let ran = round.run(&trees, &chosen, request);
    watch.over();
    ran?;

    let verdict = match (
        round.steps.is_empty(),
        round.steps.iter().all(|step| step.passed),
    ) {
        (true, _) => Verdict::Unchecked,
        (_, true) => Verdict::Pass,
        _ => Verdict::Fail,
    };
    let commits = trees
        .iter()
        .map(|(repo, commit)| (repo.name.clone(), commit.clone()));
    let mut report = Report {
        flow: flow.branch.clone(),
        verdict,
        commits: commits
            .filter(|(repo, _)| flow.part(repo).is_some() || round.went_across())
            .collect(),
        steps: round.steps.clone(),
        evidence: round.evidence.folder(None),
        at: orc_store::now(),
        tasks: Vec::new(),
    };
    round.evidence.conclude(&report)?;
    let (changed, is_whole) = (
        fix_tasks::changed(ws, flow)?,
        chosen.len() == flow.parts.len(),
    );
    report.tasks = ws.store.write(|db| {
        let named: Vec<_> = report
            .commits
            .iter()
            .map(|(repo, commit)| format!("{repo} {}", commit.short()))
            .collect();
        db.flow_event(
            &flow.id,
            EventKind::Qa,
            &format!("{verdict} at {}", named.join(", ")),
        )?;
        db.set_meta(&walk::key(flow), "")?;
        objection::record(db, flow, &round.heads, &report, is_whole)?;
        if is_whole {
            let kept = serde_json::json!([round.heads.clone() + &definition(ws), report]);
            db.set_meta(&format!("qa {}", flow.id), &kept.to_string())?;
        }
        if report
            .steps
            .iter()
            .any(|step| step.kind == Kind::Acceptance)
        {
            db.set_meta(
                &walk::owed_key(flow),
                if verdict == Verdict::Fail { "yes" } else { "" },
            )?;
        }
        if is_whole && verdict != Verdict::Fail && db.flow(&flow.id)?.phase == Phase::Qa {
            db.reach(&flow.id, Phase::Ship)?;
        }
        fix_tasks::file(db, flow, &report, &changed)
    })?;
    Ok(report)
}

/// Every repo at the flow's branch, or else at its base.
fn trees<'a>(ws: &'a Workspace, flow: &Flow, watch: Watch) -> Result<Trees<'a>> {
    let trees = parallel::map(ws.repos(), |repo| {
        match Target::of(ws, repo, Some(flow), watch.cancel)
            .and_then(|target| target.synced(Signature::Orc))
        {
            Err(Error {
                code: Code::NoCommits | Code::Sync,
                ..
            }) if flow.part(&repo.name).is_none() => Ok(None),
            synced => Ok(Some((repo, synced?.commit))),
        }
    });
    Ok(trees
        .into_iter()
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect())
}

impl Round<'_> {
    /// Each stage needs the one before it to have passed.
    fn run(&mut self, trees: &Trees, chosen: &[RepoName], request: &Request) -> Result<()> {
        let (ws, flow, watch) = (self.ws, self.flow, self.watch);
        watch.stage(Stage::Checks);
        for (repo, commit) in trees.iter().filter(|(repo, _)| chosen.contains(&repo.name)) {
            let Some(part) = flow.part(&repo.name).filter(|part| !part.cleaned) else {
                continue;
            };
            let needs = targets::needs(ws, repo, Some(flow), watch.cancel)?;
            let run = verify::verify(
                ws,
                &Subject::change(repo, &part.base, [&part.start, commit], &needs),
                Reuse::Passes,
                watch,
            )?;
            run.results
                .iter()
                .try_for_each(|result| self.note(Kind::Check, Some(&repo.name), result))?;
        }
        let is_owed = ws
            .store
            .read(|db| db.meta(&walk::owed_key(flow)))?
            .is_some_and(|owed| !owed.is_empty());
        let walks = is_owed || request.walk || request.agent.is_some() || ws.config.qa.walk;
        if !self.is_green()
            || ws.config.gate.checks.is_empty() && ws.config.services.is_empty() && !walks
        {
            return Ok(());
        }
        let running = match services::for_checks(ws.machine()?, Some(flow), trees, watch)? {
            Ok(running) => running,
            Err(down) => return self.note(Kind::Service, down.repo.as_ref(), &down.result),
        };
        let variables = running.variables();
        if !variables.is_empty() {
            let detail = variables
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .collect::<Vec<_>>()
                .join(" ");
            self.steps.push(Step {
                kind: Kind::Service,
                repo: None,
                name: "the services come up".into(),
                passed: true,
                detail,
                log: None,
            });
        }
        let subject = Subject {
            suite: Suite::Across,
            trees: trees.clone(),
            before: trees.clone(),
        };
        let run = verify::verify_against(ws, &subject, &variables, watch)?;
        run.results
            .iter()
            .try_for_each(|result| self.note(Kind::Across, None, result))?;
        if walks && self.is_green() {
            self.walk(trees, &variables, request.agent.as_deref())?;
        }
        Ok(())
    }

    fn is_green(&self) -> bool {
        self.steps.iter().all(|step| step.passed)
    }

    fn went_across(&self) -> bool {
        self.steps.iter().any(|step| step.kind != Kind::Check)
    }

    fn note(&mut self, kind: Kind, repo: Option<&RepoName>, result: &CheckResult) -> Result<()> {
        let name = format!("{}-{kind}.log", self.steps.len() + 1);
        let log = self
            .evidence
            .keep(repo.filter(|_| kind == Kind::Check), &name, &result.log)?;
        let detail = if result.passed {
            String::new()
        } else {
            result.describe("")
        };
        self.steps.push(Step {
            kind,
            repo: repo.cloned(),
            name: result.command.clone(),
            passed: result.passed,
            detail,
            log,
        });
        Ok(())
    }
}
