//! Reads the latest result of each commit status and CI job on a commit on GitHub.

use std::collections::BTreeMap;

use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::readiness::{Check, CheckState};
use serde::Deserialize;

use super::client::Client;
use super::failure_report::has_timed_out;
use crate::status::check_url;

/// The checks on a commit.
pub struct Reported {
    pub checks: Vec<Check>,
    /// This is `false` if the token can see only the jobs of Actions, and not those of other apps.
    pub is_complete: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatusPage {
    statuses: Vec<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    context: String,
    state: String,
    target_url: String,
    description: String,
}

/// A page of check runs, or of the jobs of a workflow run, which have much the same fields.
#[derive(Default, Deserialize)]
#[serde(default)]
struct JobPage {
    #[serde(alias = "check_runs")]
    jobs: Vec<Job>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    id: u64,
    name: String,
    app: Reference,
    check_suite: Reference,
    status: String,
    conclusion: String,
    html_url: String,
    details_url: String,
    output: JobOutput,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    id: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JobOutput {
    title: String,
    summary: String,
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WorkflowRunPage {
    workflow_runs: Vec<WorkflowRun>,
}

/// One run of a workflow of Actions. Each has a check suite of its own.
#[derive(Default, Deserialize)]
#[serde(default)]
struct WorkflowRun {
    id: u64,
    name: String,
    workflow_id: u64,
    event: String,
    check_suite_id: u64,
    status: String,
    conclusion: String,
    html_url: String,
}

/// What has started a job. A job replaces an earlier one only if this and its name are the same.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Origin<'a> {
    Workflow { id: u64, event: &'a str },
    Suite { app: Option<u64>, id: Option<u64> },
}

pub fn read(client: &Client, commit: &Oid) -> Result<Reported> {
    let path = format!("commits/{commit}/status");
    let statuses = client.list_with(&path, |page: StatusPage| page.statuses)?;
    let path = format!("commits/{commit}/check-runs");
    let check_runs = client.list_if_allowed(&path, |page: JobPage| page.jobs)?;
    let path = format!("actions/runs?head_sha={commit}");
    let runs = client.list_if_allowed(&path, |page: WorkflowRunPage| page.workflow_runs)?;

    let is_complete = check_runs.is_some();
    let jobs = match (check_runs, &runs) {
        (Some(check_runs), _) => check_runs,
        // A fine-grained token cannot read the check runs of a private repo.
        (None, Some(runs)) => jobs_of(client, runs)?,
        (None, None) => {
            let message = format!("the token may not read the CI results of {}", client.slug);
            return Err(Error::needs_person(Code::ForgeAuth, message)
                .hint("give the token read access to Actions or to Checks in that repo"));
        }
    };
    let runs = runs.unwrap_or_default();
    let mut checks: Vec<_> = statuses.into_iter().map(Status::into_check).collect();
    checks.extend(runs_that_no_job_shows(&runs, &jobs));
    for mut check in latest_jobs(jobs, &runs) {
        if check.state == CheckState::Cancelled && has_timed_out(client, &check)? {
            check.state = CheckState::Failed;
        }
        checks.push(check);
    }
    Ok(Reported {
        checks,
        is_complete,
    })
}

fn jobs_of(client: &Client, runs: &[WorkflowRun]) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for run in runs {
        let path = format!("actions/runs/{}/jobs", run.id);
        for mut job in client.list_with(&path, |page: JobPage| page.jobs)? {
            job.check_suite.id = Some(run.check_suite_id);
            jobs.push(job);
        }
    }
    Ok(jobs)
}

/// Returns the last result of each job. A workflow that is triggered again leaves its earlier jobs
/// on the commit. All workflows share one app, and two of them may give a job the same name.
fn latest_jobs(mut jobs: Vec<Job>, runs: &[WorkflowRun]) -> Vec<Check> {
    jobs.sort_by_key(|job| job.id);
    let mut latest = BTreeMap::new();
    for job in jobs {
        let origin = match runs.iter().find(|run| run.has(&job)) {
            Some(run) => run.origin(),
            None => Origin::Suite {
                app: job.app.id,
                id: job.check_suite.id,
            },
        };
        latest.insert((job.name.clone(), origin), job);
    }
    latest.into_values().map(Job::into_check).collect()
}

/// Returns a check for each workflow whose last run has no job to show that it has not passed: it
/// is queued, waits for a maintainer's approval, could not start, or is between two jobs.
fn runs_that_no_job_shows(runs: &[WorkflowRun], jobs: &[Job]) -> Vec<Check> {
    let mut checks = Vec::new();
    for run in runs {
        let is_replaced = runs
            .iter()
            .any(|other| other.id > run.id && other.origin() == run.origin());
        // A job that `needs` others is not listed until they have finished.
        let shows_run = |job: &Job| run.status == "completed" || job.status != "completed";
        if is_replaced || jobs.iter().any(|job| run.has(job) && shows_run(job)) {
            continue;
        }
        let state = match run.conclusion.as_str() {
            "action_required" => CheckState::Pending,
            conclusion => state_of(&run.status, conclusion),
        };
        if matches!(state, CheckState::Pending | CheckState::Failed) {
            checks.push(Check {
                url: check_url(run.html_url.clone()),
                details: "The workflow has jobs that have not started.".into(),
                ..Check::new(run.name.clone(), state)
            });
        }
    }
    checks
}

fn state_of(status: &str, conclusion: &str) -> CheckState {
    match (status, conclusion) {
        ("completed", "success" | "neutral" | "skipped") => CheckState::Passed,
        ("completed", "cancelled" | "stale") => CheckState::Cancelled,
        ("completed", _) => CheckState::Failed,
        _ => CheckState::Pending,
    }
}

impl WorkflowRun {
    fn has(&self, job: &Job) -> bool {
        job.check_suite.id == Some(self.check_suite_id)
    }

    fn origin(&self) -> Origin<'_> {
        Origin::Workflow {
            id: self.workflow_id,
            event: &self.event,
        }
    }
}

impl Status {
    fn into_check(self) -> Check {
        let state = match self.state.as_str() {
            "success" => CheckState::Passed,
            "pending" => CheckState::Pending,
            _ => CheckState::Failed,
        };
        Check {
            url: check_url(self.target_url),
            details: self.description,
            ..Check::new(self.context, state)
        }
    }
}

impl Job {
    fn into_check(self) -> Check {
        let state = state_of(&self.status, &self.conclusion);
        let mut paragraphs = vec![self.output.title, self.output.summary, self.output.text];
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        Check {
            url: check_url(self.html_url).or(check_url(self.details_url)),
            details: paragraphs.join("\n\n"),
            job_id: Some(self.id),
            ..Check::new(self.name, state)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workflow_is_pending_between_two_of_its_jobs() {
        let states = |run_status: &str, job_status: &str| -> Vec<CheckState> {
            let run = WorkflowRun {
                status: run_status.into(),
                ..WorkflowRun::default()
            };
            let job = Job {
                status: job_status.into(),
                check_suite: Reference { id: Some(0) },
                ..Job::default()
            };
            let checks = runs_that_no_job_shows(&[run], &[job]);
            checks.iter().map(|check| check.state).collect()
        };
        assert_eq!(states("in_progress", "completed"), [CheckState::Pending]);
        assert!(states("in_progress", "in_progress").is_empty());
        assert!(states("completed", "completed").is_empty());
    }
}
