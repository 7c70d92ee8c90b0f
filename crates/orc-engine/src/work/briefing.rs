//! What a worker is told: its prompt and its variables.

use std::path::PathBuf;

use orc_model::names::RepoName;
use orc_model::policy::Verdict;
use orc_model::prompt::{Brief, Earlier, Place};

use super::outcome::Ending;
use super::{Ground, Leased};
use crate::agent::Session;
use crate::error::Result;
use crate::files;
use crate::process::Program;
use crate::progress::Stage;
use crate::records::Attempt;

/// Older reasons and notes would only crowd the prompt.
const REASONS: usize = 3;
const NOTES: usize = 20;

pub(super) struct Briefing<'a> {
    pub place: Option<&'a Ground<'a>>,
    pub earlier: Earlier,
    /// For the prompt and the contract, outside the tree.
    pub folder: PathBuf,
    pub busy: PathBuf,
}

impl Leased<'_> {
    pub(super) fn run_worker(&self, attempt: &Attempt, briefing: Briefing, mut program: Program) -> Result<Ending> {
        let (task, siblings) = (self.task(), self.siblings());
        program
            .set("ORC_TASK", &task.id)
            .set("ORC_TASK_TITLE", &task.title)
            .set("ORC_ATTEMPT", attempt.number.to_string());
        program.set("ORC_SIBLING_REPOS", siblings.iter().map(RepoName::as_str).collect::<Vec<_>>().join("\n"));

        files::reset_dir(&briefing.folder)?;
        program.env.remove(std::ffi::OsStr::new("ORC_CONTRACT"));
        if let Some(contract) = self.flow.as_ref().and_then(|flow| flow.contract.as_ref()) {
            let path = briefing.folder.join("contract.md");
            files::write(&path, format!("{}\n", contract.trim_end()))?;
            program.set("ORC_CONTRACT", path);
        }
        let prompt = briefing.folder.join("prompt.md");
        files::write(&prompt, self.prompt(&briefing, &siblings)?)?;

        self.watch.stage(Stage::Work);
        let session = Session { agent: self.agent, attempt, program, prompt, busy: briefing.busy };
        Ok(Ending::of(session.run(self.ws, self.watch)?, &self.ws.config))
    }

    /// The flow's other repos; outside a flow, the workspace's.
    fn siblings(&self) -> Vec<RepoName> {
        let mut all = match &self.flow {
            Some(flow) => flow.parts.iter().map(|part| part.repo.clone()).collect(),
            None => self.ws.place.repo_names(),
        };
        all.retain(|name| Some(name) != self.task().repo.as_ref());
        all
    }

    fn prompt(&self, briefing: &Briefing, siblings: &[RepoName]) -> Result<String> {
        let task = self.task();
        let decisions = self.ws.store.read(|db| db.decisions(&task.id))?;
        let reasons =
            decisions.into_iter().filter(|decision| decision.verdict != Verdict::Ship && !decision.why.is_empty());
        let notes = task.notes.iter().map(|note| format!("{}: {}", note.author, note.text));
        let plan = self.flow.iter().flat_map(|flow| flow.title.iter().chain([&flow.context])).cloned();
        let brief = Brief {
            id: &task.id,
            title: &task.title,
            description: &task.description,
            acceptance: &task.acceptance,
            touchpoints: &task.touchpoints,
            place: briefing.place.map(|ground| Place {
                repo: &ground.target.repo.name,
                base: &ground.target.base,
                siblings,
                beside: ground.needs.iter().map(|(repo, _)| format!("../{}", repo.name)).collect(),
                checks: ground.target.repo.settings.checks.iter().map(|check| format!("`{check}`")).collect(),
            }),
            plan_context: &plan.collect::<Vec<_>>().join("\n\n"),
            contract: self.flow.as_ref().and_then(|flow| flow.contract.as_deref()),
            notes: latest(notes, NOTES),
            earlier: &briefing.earlier,
            reasons: latest(reasons.map(|decision| decision.why), REASONS),
        };
        Ok(brief.render())
    }
}

fn latest(items: impl Iterator<Item = String>, count: usize) -> Vec<String> {
    let mut items: Vec<_> = items.collect();
    items.split_off(items.len().saturating_sub(count))
}
