//! Keeps and serves the workflow runs of GitHub Actions, with their jobs, annotations and logs.

use serde_json::{Value, json};

use super::message::Reply;
use super::rest_reply::Call;

/// A finished job, in a workflow run of its own.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub workflow: u64,
    pub event: &'a str,
    /// With no name, the run has not started any job.
    pub name: &'a str,
    pub conclusion: &'a str,
    pub annotation: &'a str,
    pub log: &'a str,
}

impl<'a> Job<'a> {
    pub fn new(name: &'a str, conclusion: &'a str) -> Self {
        Self {
            workflow: 1,
            event: "pull_request",
            name,
            conclusion,
            annotation: "",
            log: "",
        }
    }
}

/// A workflow run. It shares its id with its check suite, and its job has the next id.
pub struct Run {
    id: u64,
    commit: String,
    workflow: u64,
    event: String,
    job_name: String,
    conclusion: String,
    annotation: String,
    pub log: String,
}

impl Run {
    pub fn new(id: u64, commit: &str, job: Job) -> Self {
        Self {
            id: id * 2,
            commit: commit.into(),
            workflow: job.workflow,
            event: job.event.into(),
            job_name: job.name.into(),
            conclusion: job.conclusion.into(),
            annotation: job.annotation.into(),
            log: job.log.into(),
        }
    }

    pub fn has_job(&self, id: &str) -> bool {
        (self.id + 1).to_string() == id
    }

    fn job_json(&self) -> Option<Value> {
        if self.job_name.is_empty() {
            return None;
        }
        Some(json!({
            "id": self.id + 1,
            "head_sha": self.commit,
            "name": self.job_name,
            "status": "completed",
            "conclusion": self.conclusion,
        }))
    }

    /// Returns the check run of the job. Actions leaves its `output` empty.
    pub fn check_run_json(&self) -> Option<Value> {
        let mut json = self.job_json()?;
        json["check_suite"] = json!({"id": self.id});
        json["output"] = json!({"title": null, "summary": null, "text": null});
        Some(json)
    }

    fn run_json(&self) -> Value {
        json!({
            "id": self.id,
            "name": format!("Workflow {}", self.workflow),
            "workflow_id": self.workflow,
            "check_suite_id": self.id,
            "head_sha": self.commit,
            "event": self.event,
            "status": "completed",
            "conclusion": self.conclusion,
        })
    }
}

/// Serves a `GET` of a path below `/actions`. Returns `None` for an unknown operation.
pub fn route(call: &Call, runs: &[Run], path: &[&str]) -> Option<Reply> {
    let reply = match path {
        ["runs"] => {
            let commit = call.request.query.get("head_sha");
            let found = runs.iter().filter(|run| Some(&run.commit) == commit);
            call.counted_page("workflow_runs", found.map(Run::run_json).collect())
        }
        ["runs", id, "jobs"] => {
            let found = runs.iter().filter(|run| run.id.to_string() == *id);
            call.counted_page("jobs", found.filter_map(Run::job_json).collect())
        }
        ["jobs", id, "logs"] if runs.iter().any(|run| run.has_job(id)) => {
            Reply::new(302, Value::Null).with_header("location", format!("{}/logs/{id}", call.root))
        }
        ["jobs", _, "logs"] => Reply::not_found(),
        _ => return None,
    };
    Some(reply)
}

pub fn annotations(call: &Call, runs: &[Run], job_id: &str) -> Reply {
    let mut annotations = Vec::new();
    for run in runs {
        if run.has_job(job_id) && !run.annotation.is_empty() {
            annotations.push(json!({
                "path": "src/main.c",
                "start_line": 3,
                "annotation_level": "failure",
                "message": run.annotation,
            }));
        }
    }
    call.page(annotations)
}
