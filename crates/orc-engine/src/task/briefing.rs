//! What a worker is told: its prompt, its variables and its `bd`.

use orc_exec::agent::Assignment;
use orc_exec::tree::Slot;
use orc_git::Repo;
use orc_model::config::Autonomy;
use orc_model::error::{Error, Result};
use orc_model::marker::Marker;
use orc_model::names::{Oid, RepoName};
use orc_model::policy::Verdict;
use orc_model::prompt::{Brief, Earlier, Place};
use orc_model::proposal;
use orc_model::proposal::Proposed;
use orc_model::records::{Attempt, Task};
use orc_model::roles::{Inputs, Role};
use orc_model::task::{Change, Status};
use orc_sys::files;
use orc_sys::process::{End, Program};
use orc_sys::progress::Stage;

use super::outcome::{Circumstances, Ending};
use super::{StartPoint, TaskRun};
use crate::agents::bd::BdHandler;
use crate::agents::budget::Budget;
use crate::agents::{Finished, Session, bd};

/// Older reasons and notes would only crowd the prompt.
const REASONS: usize = 3;
const NOTES: usize = 20;

pub(super) struct Briefing<'a> {
    pub place: Option<&'a StartPoint<'a>>,
    pub earlier: Earlier,
    /// Where its tree is, for the prompt.
    pub tree: String,
    /// The interrupted attempt that ran in the same slot.
    pub continued: Option<Attempt>,
}

impl<'a> StartPoint<'a> {
    /// The commits that an agent's tree, and the trees beside it, are made from.
    pub(super) fn trees(&self) -> Vec<(&'a Repo, Oid)> {
        let mut trees = vec![(self.target.repo, self.base.clone())];
        trees.extend(self.needs.iter().cloned());
        trees
    }
}

impl TaskRun<'_> {
    pub(super) fn assignment(&self, attempt: &Attempt, briefing: &Briefing) -> Result<Assignment> {
        let (task, siblings) = (self.task(), self.siblings());
        let variables = [
            ("ORC_TASK", task.id.to_string()),
            ("ORC_TASK_TITLE", task.title.clone()),
            ("ORC_ATTEMPT", attempt.number.to_string()),
            (
                "ORC_SIBLING_REPOS",
                siblings
                    .iter()
                    .map(RepoName::as_str)
                    .collect::<Vec<_>>()
                    .join("\n"),
            ),
            ("ORC_ROLE", task.kind.role().to_string()),
            ("ORC_AUTONOMY", self.autonomy.to_string()),
        ];
        Ok(Assignment {
            prompt: if self.is_exec() {
                String::new()
            } else {
                self.prompt(briefing, &siblings)?
            },
            variables: variables.map(|(name, value)| (name.into(), value)).into(),
            contract: self.flow.as_ref().and_then(|flow| flow.contract.clone()),
        })
    }

    /// Gives how the worker ended, and the diff in its words if it has proposed one there.
    pub(super) fn run_worker(
        &self,
        attempt: &Attempt,
        briefing: &Briefing,
        slot: &Slot,
        mut program: Program,
    ) -> Result<(Ending, Proposed)> {
        let (ws, task) = (self.ws, self.task());
        let (prompt, channel) = self.assignment(attempt, briefing)?.install(
            ws.host(),
            self.agent,
            slot,
            &mut program,
        )?;
        let continued = briefing
            .continued
            .as_ref()
            .filter(|last| last.agent == attempt.agent);
        let resume = continued.and_then(|last| last.session.clone()).map(|id| {
            ws.store.write(|db| {
                let used = db.usage_of_session(&task.id, &id)?;
                db.set_session(&attempt.id, Some(&id)).map(|()| (id, used))
            })
        });
        let (resumed, resume) = (resume.is_some(), resume.transpose()?);
        let desk = BdHandler::new(
            ws,
            self.lease,
            briefing.place.map(|ground| &ground.target.base),
        );

        self.watch.stage(Stage::Work);
        let trees = &briefing.place.map(StartPoint::trees).unwrap_or_default();
        let session = Session {
            agent: self.agent,
            attempt,
            continues: continued.is_some(),
            resume,
            slot,
            program,
            prompt,
            trees,
        };
        let finished =
            channel.serve_during(&|args| desk.answer(args), || session.run(ws, self.watch))?;
        let (ending, said) = self.ending(attempt, finished, &desk, resumed)?;
        // That is no fault of the task, and the next worker would fare no better.
        if matches!(ending.change, Some(Change::Hold(..))) && files::is_full(slot.path()) {
            return Err(Error::disk_full(format!(
                "the worker of {} ran out of space",
                task.id
            )));
        }
        Ok((ending, said))
    }

    pub(super) fn ending(
        &self,
        attempt: &Attempt,
        finished: Finished,
        desk: &BdHandler,
        resumed: bool,
    ) -> Result<(Ending, Proposed)> {
        let ws = self.ws;
        let children = self.children()?;
        let budget = Budget::of(ws)?;
        if matches!(finished.end, End::Exited(_)) && budget.is_blind_to(&finished.report.usage) {
            let agent = &attempt.agent;
            self.watch.notice(&format!(
                "`{agent}` reports no cost, so `budget_usd` cannot stop it; `budget_tokens` can"
            ));
        }
        let known = Circumstances {
            says_blocked: desk.says_blocked(),
            resumed,
            over_budget: budget.exhausted().is_some(),
            has_open_children: children
                .iter()
                .any(|child| child.state.status != Status::Closed && self.is_split_off(child)),
            children: children.into_iter().map(|child| child.id).collect(),
        };
        let ending = match finished.end {
            End::Exited(code) if self.is_exec() => Ending::of_command(code, &finished.last_output),
            _ => Ending::of(&finished, &known, &ws.config.run),
        };
        let said = match finished.report.marker {
            Ok(Marker::Ok { artifact, notes }) => vec![artifact, notes],
            _ => Vec::new(),
        };
        let in_marker = said.iter().find_map(|text| proposal::extract(text, false));
        Ok((
            ending,
            in_marker.or_else(|| proposal::extract(&finished.tail, finished.tail_is_cut)),
        ))
    }

    fn children(&self) -> Result<Vec<Task>> {
        self.ws.store.read(|db| {
            db.children_of(&self.task().id)?
                .iter()
                .map(|id| db.task(id))
                .collect()
        })
    }

    /// Whether the task waits for `child`. An imported epic has children that it does not wait for.
    fn is_split_off(&self, child: &Task) -> bool {
        self.ws
            .store
            .read(|db| db.prerequisites(&self.task().id))
            .is_ok_and(|waits_for| waits_for.contains(&child.id))
    }

    /// The flow's other repos; outside a flow, the workspace's.
    pub(super) fn siblings(&self) -> Vec<RepoName> {
        let mut all = match &self.flow {
            Some(flow) => flow.parts.iter().map(|part| part.repo.clone()).collect(),
            None => self.ws.place.repo_names(),
        };
        all.retain(|name| Some(name) != self.task().repo.as_ref());
        all
    }

    pub(super) fn instructions(&self, role: Role, tree: &str) -> Result<String> {
        let repo = self.task().repo.as_ref();
        let inputs = Inputs {
            repo: repo.map_or("", RepoName::as_str),
            repo_path: tree,
            sibling_repos: &self.siblings(),
            cross_repo_contract: self
                .flow
                .as_ref()
                .and_then(|flow| flow.contract.as_deref())
                .unwrap_or_default(),
        };
        self.ws.instructions(role, &inputs)
    }

    fn prompt(&self, briefing: &Briefing, siblings: &[RepoName]) -> Result<String> {
        let task = self.task();
        let decisions = self.ws.store.read(|db| db.decisions(&task.id))?;
        let reasons = decisions
            .into_iter()
            .filter(|decision| decision.verdict != Verdict::Ship && !decision.why.is_empty());
        let notes = task
            .notes
            .iter()
            .map(|note| format!("{}: {}", note.author, note.text));
        let plan = self
            .flow
            .iter()
            .flat_map(|flow| flow.title.iter().chain([&flow.context]))
            .cloned();
        let closed = self.children()?.into_iter().filter_map(|child| {
            Some(format!(
                "{} {}: {}",
                child.id, child.title, child.state.resolution?
            ))
        });
        let brief = Brief {
            instructions: &self.instructions(task.kind.role(), &briefing.tree)?,
            children: closed.collect(),
            may_split: self
                .ws
                .store
                .read(|db| bd::limit_reached(db, &task.id, &self.ws.config.run))?
                .is_none(),
            read_only: self.autonomy < Autonomy::L2,
            interrupted: briefing.continued.is_some(),
            id: &task.id,
            title: &task.title,
            description: &task.description,
            acceptance: &task.acceptance,
            touchpoints: &task.touchpoints,
            place: briefing.place.map(|ground| Place {
                repo: &ground.target.repo.name,
                base: &ground.target.base,
                siblings,
                beside: ground
                    .needs
                    .iter()
                    .map(|(repo, _)| format!("../{}", repo.name))
                    .collect(),
                checks: ground
                    .target
                    .repo
                    .settings
                    .checks
                    .iter()
                    .map(|check| format!("`{check}`"))
                    .collect(),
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
