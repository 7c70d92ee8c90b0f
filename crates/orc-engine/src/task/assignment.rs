//! Puts together what a worker is told: its prompt and its variables.

use orc_exec::agent::Assignment;
use orc_model::config::{Autonomy, TestGuard};
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::policy::Verdict;
use orc_model::prompt::{Brief, Earlier, Place, TestRule};
use orc_model::records::Attempt;
use orc_model::roles::{Inputs, Role};
use orc_model::{commit_prompt, task_message};

use super::context::{StartPoint, TaskRun};
use crate::agents::bd;

/// Older reasons and notes would only crowd the prompt.
const MAX_REASONS: usize = 3;
const MAX_NOTES: usize = 20;

/// What the prompt says about the worker's tree.
pub(super) struct TreeFacts<'a> {
    /// `None` for a task with no repo.
    pub start: Option<&'a StartPoint<'a>>,
    pub path: String,
    pub earlier: &'a Earlier,
    /// Whether an interrupted attempt left the tree as it is.
    pub was_interrupted: bool,
}

/// Returns the prompt and the variables of the task's worker. A shell command gets no prompt.
pub(super) fn for_worker(run: &TaskRun, attempt: &Attempt, tree: &TreeFacts) -> Result<Assignment> {
    let prompt = if run.is_shell_command() {
        String::new()
    } else {
        worker_prompt(run, tree)?
    };
    let mut assignment = with_prompt(run, run.task.kind.role(), attempt.number, prompt);
    assignment
        .variables
        .push(("ORC_AUTONOMY".into(), run.autonomy.to_string()));
    Ok(assignment)
}

/// Returns an assignment with the variables that every agent on this task gets.
pub(super) fn with_prompt(run: &TaskRun, role: Role, attempt: u32, prompt: String) -> Assignment {
    let siblings = run.sibling_repos();
    let variables = [
        ("ORC_TASK", run.task.id.to_string()),
        ("ORC_TASK_TITLE", run.task.title.clone()),
        ("ORC_ATTEMPT", attempt.to_string()),
        (
            "ORC_SIBLING_REPOS",
            siblings
                .iter()
                .map(RepoName::as_str)
                .collect::<Vec<_>>()
                .join("\n"),
        ),
        ("ORC_ROLE", role.to_string()),
    ];
    Assignment {
        prompt,
        variables: variables.map(|(name, value)| (name.into(), value)).into(),
        contract: run.contract().map(Into::into),
    }
}

/// Returns the instructions for an agent in `role` whose tree is at `tree`.
pub(super) fn instructions(run: &TaskRun, role: Role, tree: &str) -> Result<String> {
    let inputs = Inputs {
        repo: run.task.repo.as_ref().map_or("", RepoName::as_str),
        repo_path: tree,
        sibling_repos: &run.sibling_repos(),
        cross_repo_contract: run.contract().unwrap_or_default(),
    };
    run.ws.instructions(role, &inputs)
}

/// Gathers what the worker is told: the task, its plan, its latest notes, and why earlier work was
/// sent back. `Brief` puts that into words.
fn worker_prompt(run: &TaskRun, tree: &TreeFacts) -> Result<String> {
    let (ws, task) = (run.ws, run.task);
    let siblings = run.sibling_repos();
    let questions = ws.store.read(|db| db.questions(&task.id))?;
    let notes = task
        .notes
        .iter()
        .filter(|note| !questions.iter().any(|it| it.is_repeated_by(&note.text)))
        .map(|note| format!("{}: {}", note.author, note.text));
    let how_to_commit = how_to_commit(run, tree)?;
    let brief = Brief {
        instructions: &instructions(run, task.kind.role(), &tree.path)?,
        children: closed_children(run)?,
        questions: &questions,
        may_split: ws
            .store
            .read(|db| bd::limit_reached(db, &task.id, &ws.config.run))?
            .is_none(),
        test_rule: test_rule(run, tree),
        is_sandboxed: ws.config.sandbox.enabled,
        read_only: run.autonomy < Autonomy::L2,
        interrupted: tree.was_interrupted,
        id: &task.id,
        title: &task.title,
        description: &task.description,
        acceptance: &task.acceptance,
        touchpoints: &task.touchpoints,
        place: tree.start.map(|start| Place {
            repo: &start.repo().name,
            base: &start.target.base,
            siblings: &siblings,
            beside: start
                .needs
                .iter()
                .map(|(repo, _)| format!("../{}", repo.name))
                .collect(),
            checks: start
                .repo()
                .settings
                .checks
                .iter()
                .map(|check| format!("`{check}`"))
                .collect(),
            how_to_commit,
        }),
        plan_context: &plan_context(run),
        contract: run.contract(),
        notes: last(notes.collect(), MAX_NOTES),
        earlier: tree.earlier,
        reasons: last(reasons_for_sending_back(run)?, MAX_REASONS),
    };
    Ok(brief.render())
}

/// Returns what the prompt says about commit messages, which is nothing if the worker has no repo
/// or may not write.
fn how_to_commit(run: &TaskRun, tree: &TreeFacts) -> Result<String> {
    let Some(start) = tree.start else {
        return Ok(String::new());
    };
    if run.autonomy < Autonomy::L2 {
        return Ok(String::new());
    }
    let git = &start.repo().git;
    let recent = git.recent_subjects(&start.base, commit_prompt::MAX_SUBJECTS)?;
    let earlier = match &run.task.patch_set {
        Some(id) => run.ws.store.read(|db| db.patch_set(id))?.all_commits(),
        None => Vec::new(),
    };
    Ok(commit_prompt::section(
        &recent,
        &task_message::subjects(&earlier),
    ))
}

/// Returns what the prompt says about changing existing tests. No rule is enforced without checks,
/// or unless `gate.tests` is `guard`.
fn test_rule(run: &TaskRun, tree: &TreeFacts) -> TestRule {
    let has_checks = tree
        .start
        .is_some_and(|start| !start.repo().settings.checks.is_empty());
    if !has_checks || run.ws.config.gate.tests != TestGuard::Guard {
        TestRule::NotEnforced
    } else if run.task.changes_tests {
        TestRule::MayChange
    } else {
        TestRule::Guarded
    }
}

/// Returns the title and the context of the flow's plan. It is empty for a task outside a flow.
fn plan_context(run: &TaskRun) -> String {
    let Some(flow) = &run.flow else {
        return String::new();
    };
    match &flow.title {
        Some(title) => format!("{title}\n\n{}", flow.context),
        None => flow.context.clone(),
    }
}

/// Returns a line for each child of the task that has closed, which says how it did.
fn closed_children(run: &TaskRun) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for child in run.children()? {
        if let Some(resolution) = child.state.resolution {
            lines.push(format!("{} {}: {resolution}", child.id, child.title));
        }
    }
    Ok(lines)
}

fn reasons_for_sending_back(run: &TaskRun) -> Result<Vec<String>> {
    let mut decisions = run.ws.store.read(|db| db.decisions(&run.task.id))?;
    decisions.retain(|decision| decision.verdict != Verdict::Ship && !decision.why.is_empty());
    Ok(decisions.into_iter().map(|decision| decision.why).collect())
}

fn last(mut items: Vec<String>, count: usize) -> Vec<String> {
    items.split_off(items.len().saturating_sub(count))
}
