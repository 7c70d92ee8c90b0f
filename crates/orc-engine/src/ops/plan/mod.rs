//! Reads a plan, and turns its slices into tasks.

mod reconcile;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use orc_exec::agent::Agent;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::plan::{Plan, Problem};
use orc_model::records::Flow;
use orc_model::text::count;
use orc_model::{plan, suggest};
use orc_sys::progress::Watch;
use serde::Serialize;

pub use self::reconcile::Reconciled;
pub(super) use self::reconcile::{apply, reconcile};
use crate::workspace::{RepoChoice, Workspace, read_text};

pub struct PlanFile {
    pub path: PathBuf,
    pub text: String,
    pub plan: Plan,
}

impl PlanFile {
    /// Reads a plan whose slices must all be in `repos`.
    pub fn load(ws: &Workspace, path: &Path, repos: &[RepoName]) -> Result<Self> {
        let full = ws.host().cwd.join(path);
        let text = read_text(&full)?;
        let plan = parse(ws, &text, repos).map_err(|problems| refusal(path, &problems))?;
        Ok(Self {
            path: full.canonicalize().unwrap_or(full),
            text,
            plan,
        })
    }
}

pub(super) fn parse(ws: &Workspace, text: &str, chosen: &[RepoName]) -> Result<Plan, Vec<Problem>> {
    let outside = |name: &RepoName| {
        format!(
            "`{name}` is not among the chosen repos, {}",
            suggest::quoted(chosen)
        )
    };
    let plan = plan::parse(text, chosen).map_err(|mut problems| {
        // A repo of the workspace that was not chosen is no slip of the pen.
        for name in ws
            .place
            .repo_names()
            .iter()
            .filter(|name| !chosen.contains(name))
        {
            let about_it = |problem: &&mut Problem| {
                problem
                    .message
                    .starts_with(&format!("there is no repo `{name}`"))
            };
            problems
                .iter_mut()
                .filter(about_it)
                .for_each(|problem| problem.message = outside(name));
        }
        problems
    })?;
    let unknown_agent = |slice: &plan::Slice| {
        let error = Agent::named(&ws.config, slice.agent.as_ref()?).err()?;
        Some(Problem {
            line: slice.line,
            message: format!("{error}; {}", error.hint.as_deref().unwrap_or_default()),
        })
    };
    let bad_title = |slice: &plan::Slice| {
        Some(Problem {
            line: slice.line,
            message: orc_model::task::valid_title(&slice.title).err()?.message,
        })
    };
    let problems: Vec<_> = plan
        .slices
        .iter()
        .flat_map(|slice| [unknown_agent(slice), bad_title(slice)])
        .flatten()
        .collect();
    if problems.is_empty() {
        Ok(plan)
    } else {
        Err(problems)
    }
}

#[derive(Debug, Serialize)]
pub struct Checked {
    pub problems: Vec<Problem>,
    pub plan: Option<Plan>,
    /// For each slice, those that it waits for.
    pub after: BTreeMap<u32, Vec<u32>>,
}

/// Finds every problem of a plan. It reads no repo, so it needs no choice of them.
pub fn check(ws: &Workspace, path: &Path, repos: &RepoChoice) -> Result<Checked> {
    let is_open = *repos == RepoChoice::Unsaid && ws.place.here.is_none();
    let chosen = ws.choose(if is_open { &RepoChoice::All } else { repos })?;
    Ok(
        match parse(ws, &read_text(&ws.host().cwd.join(path))?, &chosen) {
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
        },
    )
}

pub fn refusal(path: &Path, problems: &[Problem]) -> Error {
    let lines: String = problems
        .iter()
        .map(|problem| format!("\n  {problem}"))
        .collect();
    Error::usage(
        Code::Plan,
        format!(
            "{} has {}:{lines}",
            path.display(),
            count(problems.len(), "problem")
        ),
    )
}

/// Tells the user of an edit to the plan that a command is about to pass over.
pub(super) fn mention_edits(ws: &Workspace, flow: &Flow, watch: Watch) -> Result<()> {
    for path in reconcile::edited_copies(ws, flow, watch)? {
        watch.notice(&format!(
            "{} has been edited; `orc resume {}` takes that in",
            path.display(),
            flow.branch
        ));
    }
    Ok(())
}
