//! Reads a plan, and checks it against the workspace.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use orc_exec::agent::Agent;
use orc_model::config::Config;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::plan::{Plan, Problem, ProblemKind, Slice};
use orc_model::task::valid_title;
use orc_model::text::count;
use orc_model::{plan, suggest};
use serde::Serialize;

use crate::workspace::{RepoChoice, Workspace, read_text};

/// A plan that has no problems, with the file that it was read from.
pub(in crate::ops) struct PlanFile {
    pub path: PathBuf,
    pub text: String,
    pub plan: Plan,
}

impl PlanFile {
    /// Reads a plan whose slices must all be in `repos`.
    pub fn load(ws: &Workspace, path: &Path, repos: &[RepoName]) -> Result<Self> {
        let absolute = ws.host().cwd.join(path);
        let text = read_text(&absolute)?;
        let plan = parse(ws, &text, repos).map_err(|problems| refusal(path, &problems))?;
        Ok(Self {
            path: absolute.canonicalize().unwrap_or(absolute),
            text,
            plan,
        })
    }

    /// Like [`load`](Self::load), for a new flow, which needs a slice that is not done.
    pub fn load_with_work(ws: &Workspace, path: &Path, repos: &[RepoName]) -> Result<Self> {
        let file = Self::load(ws, path, repos)?;
        if file.plan.slices.is_empty() {
            let message = format!("every slice of {} is ticked off as done", path.display());
            return Err(Error::usage(Code::Plan, message).hint("untick those that orc should do"));
        }
        Ok(file)
    }
}

/// Parses a plan for the `chosen` repos, or returns all of its problems.
pub(in crate::ops) fn parse(
    ws: &Workspace,
    text: &str,
    chosen: &[RepoName],
) -> Result<Plan, Vec<Problem>> {
    let plan = match plan::parse(text, chosen) {
        Ok(plan) => plan,
        Err(mut problems) => {
            explain_unchosen_repos(&mut problems, &ws.place.repo_names(), chosen);
            return Err(problems);
        }
    };
    let problems: Vec<Problem> = plan
        .slices
        .iter()
        .flat_map(|slice| slice_problems(&ws.config, slice))
        .collect();
    if !problems.is_empty() {
        return Err(problems);
    }
    Ok(plan)
}

/// Rewords the problems about repos that exist but were not chosen, which the parser takes for
/// typos.
fn explain_unchosen_repos(problems: &mut [Problem], all: &[RepoName], chosen: &[RepoName]) {
    for problem in problems {
        if let ProblemKind::UnknownRepo(name) = &problem.kind
            && all.iter().any(|repo| repo.as_str() == name)
        {
            problem.message = format!(
                "`{name}` is not among the chosen repos, {}",
                suggest::quoted(chosen)
            );
        }
    }
}

/// Returns the reasons why a task could not be made from the slice.
fn slice_problems(config: &Config, slice: &Slice) -> Vec<Problem> {
    let mut problems = Vec::new();
    if let Some(agent) = &slice.agent
        && let Err(error) = Agent::named(config, agent)
    {
        let hint = error.hint.as_deref().unwrap_or_default();
        problems.push(Problem::new(slice.line, format!("{error}; {hint}")));
    }
    if let Err(error) = valid_title(&slice.title) {
        problems.push(Problem::new(slice.line, error.message));
    }
    problems
}

/// The result of checking a plan.
#[derive(Debug, Serialize)]
pub struct Checked {
    pub problems: Vec<Problem>,
    pub plan: Option<Plan>,
    /// For each slice, the slices that it waits for.
    pub after: BTreeMap<u32, Vec<u32>>,
}

/// Finds every problem of a plan. It reads no repo, so the user need not choose any.
pub fn check(ws: &Workspace, path: &Path, repos: &RepoChoice) -> Result<Checked> {
    let chosen = match repos {
        RepoChoice::Unspecified if ws.place.here.is_none() => ws.choose(&RepoChoice::All)?,
        _ => ws.choose(repos)?,
    };
    let text = read_text(&ws.host().cwd.join(path))?;
    Ok(match parse(ws, &text, &chosen) {
        Ok(plan) => Checked {
            problems: Vec::new(),
            after: plan.prerequisites(),
            plan: Some(plan),
        },
        Err(problems) => Checked {
            problems,
            plan: None,
            after: BTreeMap::new(),
        },
    })
}

/// Returns the error that lists the problems of the plan at `path`.
pub fn refusal(path: &Path, problems: &[Problem]) -> Error {
    let mut message = format!(
        "{} has {}:",
        path.display(),
        count(problems.len(), "problem")
    );
    for problem in problems {
        message.push_str(&format!("\n  {problem}"));
    }
    let error = Error::usage(Code::Plan, message);
    if lists_no_work(problems) {
        let path = path.to_string_lossy();
        let quoted = shlex::try_quote(&path).unwrap_or_default();
        return error.hint(format!(
            "to have the planner divide it into slices, run `orc plan \"$(cat {quoted})\"`"
        ));
    }
    error
}

/// Returns the number of the plan's warnings and a line for each, if it has any.
pub fn list_warnings(plan: &Plan) -> Option<String> {
    if plan.warnings.is_empty() {
        return None;
    }
    let mut text = format!("{} of the plan:", count(plan.warnings.len(), "line"));
    for warning in &plan.warnings {
        text.push_str(&format!("\n  {warning}"));
    }
    Some(text)
}

/// Returns the text of the file at `path` if it lists no slices, so that it can serve as a goal.
pub fn text_without_slices(ws: &Workspace, path: &Path) -> Result<Option<String>> {
    let text = read_text(&ws.host().cwd.join(path))?;
    match plan::parse(&text, &ws.place.repo_names()) {
        Err(problems) if lists_no_work(&problems) => Ok(Some(text)),
        _ => Ok(None),
    }
}

fn lists_no_work(problems: &[Problem]) -> bool {
    problems
        .iter()
        .any(|problem| problem.kind == ProblemKind::NoSlices)
}
