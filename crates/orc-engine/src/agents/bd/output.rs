//! Shows tasks in the shape that the real `bd` prints, where empty fields are left out.

use orc_model::beads::{BASE_BRANCH, BASE_REPO};
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::Task;
use orc_model::task::Status;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::scope::{Claim, Scope};

/// The result of a command, in both of the forms that the worker may have asked for.
pub struct Output {
    pub json: Value,
    pub text: String,
}

impl Output {
    pub fn new(json: impl Serialize, text: String) -> Self {
        Self {
            json: json!(json),
            text,
        }
    }
}

#[derive(Default, Serialize)]
pub struct BeadView {
    id: String,
    title: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    acceptance_criteria: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    notes: String,
    status: &'static str,
    priority: u8,
    #[serde(skip_serializing_if = "str::is_empty")]
    issue_type: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    created_at: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    updated_at: String,
    #[serde(skip_serializing_if = "Map::is_empty")]
    metadata: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<TaskId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dependencies: Vec<BeadView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dependents: Vec<BeadView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dependency_type: Option<&'static str>,
}

impl BeadView {
    /// Loads a task in scope, with the tasks that it waits for and those that wait for it.
    pub fn load(scope: &Scope, id: &TaskId) -> Result<Self> {
        let task = scope.task(id)?;
        let mut dependents = scope.db.dependents(id)?;
        dependents.retain(|other| {
            scope
                .db
                .prerequisites(other)
                .is_ok_and(|waits_for| waits_for.contains(id))
        });
        Ok(Self {
            dependencies: Self::load_linked(scope, &task.depends_on)?,
            dependents: Self::load_linked(scope, &dependents)?,
            ..Self::full(scope, &task)
        })
    }

    /// Loads the tasks at the other end of dependencies. One out of scope shows only its summary.
    fn load_linked(scope: &Scope, ids: &[TaskId]) -> Result<Vec<Self>> {
        let mut views = Vec::new();
        for id in ids {
            let Some(task) = scope.db.find_task(id)? else {
                continue;
            };
            let mut view = if scope.contains(&task) {
                Self::full(scope, &task)
            } else {
                Self::summary(scope, &task)
            };
            view.dependency_type = Some("blocks");
            views.push(view);
        }
        Ok(views)
    }

    /// Returns the id, the title, the status and the priority, which is all that a worker sees of a
    /// task outside its scope.
    fn summary(scope: &Scope, task: &Task) -> Self {
        Self {
            id: task.id.to_string(),
            title: task.title.clone(),
            status: status(scope, task),
            priority: task.priority,
            ..Self::default()
        }
    }

    /// Returns all that a worker sees of a task in its scope, apart from its dependencies. The repo
    /// and the base branch are shown as metadata.
    fn full(scope: &Scope, task: &Task) -> Self {
        let mut metadata = task.metadata.clone();
        if let Some(repo) = &task.repo {
            metadata.insert(BASE_REPO.into(), repo.as_str().into());
        }
        if let Some(base) = scope.base {
            metadata.insert(BASE_BRANCH.into(), base.as_str().into());
        }
        let notes: Vec<_> = task.notes.iter().map(|note| note.text.as_str()).collect();
        Self {
            description: task.description.clone(),
            acceptance_criteria: task.acceptance.join("\n"),
            notes: notes.join("\n"),
            issue_type: "task",
            created_at: task.created_at.clone(),
            updated_at: task.updated_at.clone(),
            metadata,
            parent: task.parent.clone(),
            ..Self::summary(scope, task)
        }
    }

    /// Returns what `bd show` prints without `--json`. Its first line is what `bd list` prints.
    pub fn to_text(&self) -> String {
        let Self {
            id,
            title,
            priority,
            status,
            ..
        } = self;
        let mut text = format!("{id} · {title}  [P{priority} · {status}]\n");
        let sections = [
            ("Description", &self.description),
            ("Acceptance", &self.acceptance_criteria),
            ("Notes", &self.notes),
        ];
        for (heading, body) in sections {
            if !body.is_empty() {
                text += &format!("\n{heading}\n{body}\n");
            }
        }
        for other in &self.dependencies {
            text += &format!("Depends on {} ({})\n", other.id, other.status);
        }
        text
    }
}

/// Returns beads' word for a task's status. The worker's own task shows what the worker has
/// claimed.
fn status(scope: &Scope, task: &Task) -> &'static str {
    if scope.is_own(&task.id) {
        return match scope.claim.get() {
            Claim::InProgress => "in_progress",
            Claim::Blocked => "blocked",
        };
    }
    match task.state.status {
        Status::Open => "open",
        Status::InProgress | Status::Review | Status::Queued => "in_progress",
        Status::Blocked => "blocked",
        Status::Closed => "closed",
    }
}
