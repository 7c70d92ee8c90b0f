//! Reads a plan, and turns its slices into tasks.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use orc_model::names::{FlowId, RepoName, TaskId};
use orc_model::plan::{self, Plan, Problem};
use orc_model::suggest;
use orc_model::text::count;

use super::task::DEFAULT_PRIORITY;
use crate::agent::Agent;
use crate::error::{Error, Result};
use crate::store::{Db, NewTask};
use crate::workspace::{Workspace, read_text};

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
        let plan = parse(ws, &text, repos).map_err(|problems| {
            let lines: String = problems.iter().map(|problem| format!("\n  {problem}")).collect();
            Error::usage("plan", format!("{} has {}:{lines}", path.display(), count(problems.len(), "problem")))
        })?;
        let missing: Vec<_> = plan.repos().into_iter().filter(|name| !repos.contains(name)).collect();
        if !missing.is_empty() {
            let message = format!(
                "{} also names {}, which is not among the chosen repos",
                path.display(),
                suggest::quoted(missing)
            );
            return Err(Error::usage("plan", message).hint("choose every repo of the plan, as with --all-repos"));
        }
        Ok(Self { path: full.canonicalize().unwrap_or(full), text, plan })
    }
}

fn parse(ws: &Workspace, text: &str, chosen: &[RepoName]) -> Result<Plan, Vec<Problem>> {
    // With one repo chosen, slices need not name it. Otherwise any repo of the workspace is a known name.
    let plan = plan::parse(text, chosen).or_else(|_| plan::parse(text, &ws.place.repo_names()))?;
    let unknown_agent = |slice: &plan::Slice| {
        let error = Agent::named(&ws.config, slice.agent.as_ref()?).err()?;
        Some(Problem { line: slice.line, message: format!("{error}; {}", error.hint.as_deref().unwrap_or_default()) })
    };
    let problems: Vec<_> = plan.slices.iter().filter_map(unknown_agent).collect();
    if problems.is_empty() { Ok(plan) } else { Err(problems) }
}

pub(super) fn add_tasks(db: &Db, flow: &FlowId, file: &PlanFile) -> Result<()> {
    db.set_plan(flow, &file.text, &file.plan)?;
    db.set_plan_source(flow, &file.path.to_string_lossy(), &file.text)?;
    let mut ids: HashMap<u32, TaskId> = HashMap::new();
    for slice in &file.plan.slices {
        let new = NewTask {
            title: slice.title.clone(),
            description: slice.description.clone(),
            acceptance: slice.acceptance.clone(),
            touchpoints: slice.touchpoints.clone(),
            priority: DEFAULT_PRIORITY,
            repo: Some(slice.repo.clone()),
            flow: Some(flow.clone()),
            slice: Some(slice.number),
            agent: slice.agent.clone(),
        };
        ids.insert(slice.number, db.add_task(&new)?);
    }
    for (number, earlier) in file.plan.prerequisites() {
        earlier.iter().try_for_each(|earlier| db.add_edge(&ids[&number], &ids[earlier]))?;
    }
    Ok(())
}
