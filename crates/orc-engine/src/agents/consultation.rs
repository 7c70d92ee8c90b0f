//! Asks a read-only agent, such as a planner, about several repos at once.
//!
//! An agent that has to run the code may write in its trees, but nothing is taken from them.
//!
//! Its run is kept as a closed task, so that its output and its cost can be found like a worker's.

use std::io::Read;
use std::path::{Path, PathBuf};

use orc_exec::agent::Assignment;
use orc_exec::services::ServiceAccess;
use orc_exec::tree::{Access, Purpose, Slot};
use orc_git::Repo;
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::limits;
use orc_model::marker::Marker;
use orc_model::names::{Oid, RepoName, TaskId};
use orc_model::records::{self, Flow, Task};
use orc_model::roles::{Inputs, Role};
use orc_model::sandbox::Denial;
use orc_model::suggest;
use orc_model::task::{Change, DEFAULT_PRIORITY, Resolution, valid_title};
use orc_model::text::plain;
use orc_store::{Db, NewTask, Store};
use orc_sys::files;
use orc_sys::process::Program;
use orc_sys::progress::{Progress, Stage, Watch};

use super::availability::{Availability, Wanted};
use super::budget::{self, Budget};
use super::end::AgentEnd;
use super::experiment::Experiment;
use super::read_only::{ReadOnlyAttempt, ReadOnlyEnd};
use super::run::{Finished, LocalJob};
use crate::workspace::Workspace;

/// In the agent's temporary folder, the file `$ORC_OUTPUT` and the folder `$ORC_EVIDENCE`.
const OUTPUT: &str = "output.md";
const EVIDENCE: &str = "evidence";

pub struct Consultation<'a> {
    pub role: Role,
    /// The agent to ask in place of the role's own.
    pub agent: Option<&'a str>,
    pub title: &'a str,
    pub flow: Option<&'a Flow>,
    pub trees: &'a [(&'a Repo, Oid)],
    /// Makes the prompt from the role's instructions and the repos' names.
    pub prompt: &'a dyn Fn(&str, &[RepoName]) -> String,
    /// The running services that the agent may use. Without them, an investigator gets its own.
    pub services: Option<&'a ServiceAccess>,
    /// Where the files go that the agent leaves as evidence.
    pub evidence: Option<&'a Path>,
}

/// What an agent that ended with `ok` has said.
pub struct Answer {
    pub artifact: String,
    pub notes: String,
    /// The file `$ORC_OUTPUT`, or else the notes.
    pub document: String,
    /// What the sandbox has refused the agent.
    pub denials: Vec<Denial>,
}

/// Refuses the autonomy level at which no agent runs.
pub fn require_autonomy(autonomy: Autonomy) -> Result<()> {
    if autonomy == Autonomy::L0 {
        return Err(Error::needs_person(
            Code::Autonomy,
            "the autonomy level is L0, at which nothing runs",
        )
        .hint("raise `autonomy` in orc.toml, or pass --autonomy"));
    }
    Ok(())
}

/// Refuses where the settings or the budget let no agent run.
pub fn refuse_idle(ws: &Workspace, autonomy: Autonomy) -> Result<()> {
    ws.require_config()?;
    require_autonomy(autonomy)?;
    match Budget::of(ws)?.exhausted() {
        Some(exhausted) => Err(exhausted),
        None => Ok(()),
    }
}

impl Consultation<'_> {
    /// Asks the agent, and returns its answer as `read` makes it out. An error of `read` says what
    /// is wrong with it.
    ///
    /// `keep` stores the answer in the transaction that ends the run, so that no crash makes it be
    /// paid for twice.
    pub fn run<T>(
        &self,
        ws: &Workspace,
        watch: Watch,
        read: impl Fn(Answer) -> Result<T, String>,
        keep: impl Fn(&Db, &TaskId, &T) -> Result<()>,
    ) -> Result<T> {
        refuse_idle(ws, Autonomy::L1)?;
        let name = self.agent.unwrap_or(ws.config.agent_for(self.role));
        budget::require_prices(ws, [name])?;
        let (availability, wanted) = (Availability::default(), Wanted::local(name));
        let mut agent = availability.wait_for(ws, &wanted, watch)?;
        let purpose = if self.runs_code() {
            Purpose::Experiment
        } else {
            Purpose::Check
        };
        let slot = Slot::side_by_side_for(ws.machine()?, purpose, self.trees)?;
        let experiment = self.prepare_experiment(ws, &slot, watch.about("env"));
        watch.about("env").over();
        let experiment = experiment?;
        let services = self.services.unwrap_or(experiment.services.access());
        let task = self.add_task(&ws.store)?;
        (watch.observer)(Progress::Started {
            id: &task.id,
            title: &task.title,
            repo: None,
            attempt: 1,
        });
        let watch = watch.about(task.id.as_str());
        watch.stage(if self.role == Role::Reviewer {
            Stage::Review
        } else {
            Stage::Work
        });
        let read_run = |finished: &Finished| {
            if let Some(folder) = self.evidence {
                copy_evidence(&slot, folder)?;
            }
            self.read_answer(&ws.store, &task.id, &slot, finished, &read)
        };
        let answer = self.assignment(ws, &task, &slot, &experiment.briefing);
        let answer = answer.and_then(|assignment| {
            // It goes on through a limit or an outage, as a run does for its workers.
            loop {
                let attempt = ReadOnlyAttempt {
                    agent: &agent,
                    task: &task.id,
                    role: self.recorded_role(),
                    assignment: &assignment,
                    trees: self.trees,
                };
                files::remove(&slot.temp().join(OUTPUT))?;
                files::reset_dir(&slot.temp().join(EVIDENCE))?;
                let job = LocalJob::read_only(&slot, self.program(&slot, services)?);
                let keep = |db: &Db, answer: &T| keep(db, &task.id, answer);
                match attempt.run(ws, job, watch, read_run, keep)? {
                    ReadOnlyEnd::Answered(answer) => return Ok(answer),
                    ReadOnlyEnd::Unanswered { error, .. } => {
                        return Err(Budget::of(ws)?.exhausted().unwrap_or(error));
                    }
                    ReadOnlyEnd::ProviderFailed(failure) => {
                        availability.record_failure(ws, &agent.name, &failure, watch);
                    }
                }
                refuse_idle(ws, Autonomy::L1)?;
                agent = availability.wait_for(ws, &wanted, watch)?;
            }
        });
        watch.over();
        watch.cancel.check()?;
        answer
    }

    /// Tells whether the agent has to run the code, and not only read it.
    fn runs_code(&self) -> bool {
        matches!(self.role, Role::Investigator | Role::Qa)
    }

    /// Gives an agent that runs the code its `setup`, and services unless the caller has some.
    fn prepare_experiment(&self, ws: &Workspace, slot: &Slot, watch: Watch) -> Result<Experiment> {
        let mut experiment = Experiment::default();
        if self.runs_code() {
            watch.stage(Stage::Setup);
            experiment.set_up(ws, slot, self.trees, watch)?;
            if self.services.is_none() {
                experiment.start_services(ws, self.trees, watch)?;
            }
        }
        Ok(experiment)
    }

    /// Returns the sandboxed program that the agent runs as, in the folder above its trees.
    fn program(&self, slot: &Slot, services: &ServiceAccess) -> Result<Program> {
        let mut program = slot.program(self.trees[0].0, Vec::new(), Access::Read)?;
        let writable = if self.runs_code() { self.trees } else { &[] };
        slot.run_above_trees(&mut program, writable);
        services.grant(&mut program);
        program.allow(|rules| rules.read(&services.logs));
        Ok(program)
    }

    /// Fails if the QA agent has changed the code, since its findings are then not about the flow.
    fn refuse_changed_code(&self, slot: &Slot) -> Result<(), String> {
        if self.role != Role::Qa {
            return Ok(());
        }
        for (repo, _) in self.trees {
            let mut modified = slot.modified(repo).map_err(|error| error.message)?;
            modified.retain(|path| !repo.settings.volatile.matches(path));
            if !modified.is_empty() {
                let names = suggest::quoted(modified.iter().map(|path| path.display()));
                return Err(format!(
                    "the QA agent changed {names} in repo `{}`, so its findings do not count",
                    repo.name
                ));
            }
        }
        Ok(())
    }

    /// Adds the task under which the agent's attempts, output and cost are recorded. It is closed
    /// at once, so that no worker picks it up.
    fn add_task(&self, store: &Store) -> Result<Task> {
        let new = NewTask {
            title: valid_title(&format!("{:.200}", self.title))?,
            priority: DEFAULT_PRIORITY,
            flow: self.flow.map(|flow| flow.id.clone()),
            ..NewTask::default()
        };
        store.write(|db| {
            db.change(
                &db.add_task(&new)?,
                &Change::Close(Resolution::Done),
                "it only records the run of a read-only agent",
            )
        })
    }

    /// Returns the agent's prompt and variables. With several repos, `ORC_REPO` is empty and
    /// `ORC_REPO_PATH` is the folder above their trees.
    fn assignment(
        &self,
        ws: &Workspace,
        task: &Task,
        slot: &Slot,
        briefing: &str,
    ) -> Result<Assignment> {
        let names: Vec<_> = self
            .trees
            .iter()
            .map(|(repo, _)| repo.name.clone())
            .collect();
        let contract = self.flow.and_then(|flow| flow.contract.clone());
        let inputs = Inputs {
            repo: if let [only] = names.as_slice() {
                only.as_str()
            } else {
                ""
            },
            repo_path: &match names.as_slice() {
                [only] => slot.tree(only).display().to_string(),
                _ => slot.path().display().to_string(),
            },
            sibling_repos: if names.len() == 1 { &[] } else { &names },
            cross_repo_contract: contract.as_deref().unwrap_or_default(),
        };
        let siblings: Vec<_> = inputs.sibling_repos.iter().map(RepoName::as_str).collect();
        let own_variables = [
            ("ORC_TASK", task.id.to_string()),
            ("ORC_TASK_TITLE", task.title.clone()),
            ("ORC_ATTEMPT", "1".into()),
            ("ORC_ROLE", self.role.to_string()),
            ("ORC_REPO", inputs.repo.into()),
            ("ORC_REPO_PATH", inputs.repo_path.into()),
            ("ORC_SIBLING_REPOS", siblings.join("\n")),
            ("ORC_OUTPUT", slot.temp().join(OUTPUT).display().to_string()),
            (
                "ORC_EVIDENCE",
                slot.temp().join(EVIDENCE).display().to_string(),
            ),
        ];
        let variables = own_variables
            .map(|(name, value)| (name.to_owned(), value))
            .into();
        let instructions = ws.instructions(self.role, &inputs)?;
        let prompt = (self.prompt)(&format!("{}{briefing}", instructions.trim_end()), &names);
        Ok(Assignment {
            prompt,
            variables,
            contract,
        })
    }

    /// Returns the role under which its attempts are stored.
    fn recorded_role(&self) -> records::Role {
        match self.role {
            Role::Planner => records::Role::Planner,
            Role::Investigator => records::Role::Investigator,
            Role::Qa => records::Role::Qa,
            _ => records::Role::Reviewer,
        }
    }

    /// Returns the agent's answer as `read` makes it out, or an error that says where the agent's
    /// output is.
    fn read_answer<T>(
        &self,
        store: &Store,
        task: &TaskId,
        slot: &Slot,
        finished: &Finished,
        read: impl FnOnce(Answer) -> Result<T, String>,
    ) -> Result<T> {
        let written = written_output(slot);
        let answer = self.answer(finished, &written).and_then(|answer| {
            self.refuse_changed_code(slot)?;
            read(answer)
        });
        let why = match answer {
            Ok(answer) => return Ok(answer),
            Err(why) => why,
        };
        let mut hint = format!("`orc log {}` shows its output", task.unambiguous());
        if let Some(path) = keep_unusable_output(store.dir(), task, &written) {
            hint += &format!("; what it wrote is in {}", path.display());
        }
        Err(Error::failed(Code::Malformed, why).hint(hint))
    }

    /// Returns the answer of an agent that ended with `ok`, or else the reason why there is none.
    fn answer(&self, finished: &Finished, written: &[u8]) -> Result<Answer, String> {
        let who = if self.role == Role::Qa {
            "QA agent".into()
        } else {
            self.role.to_string()
        };
        let (artifact, notes) = match finished.end.clone() {
            AgentEnd::Finished(Marker::Ok {
                artifact, notes, ..
            }) => (artifact, notes),
            AgentEnd::Finished(Marker::Error { notes }) => {
                return Err(format!("the {who} gave up: {}", plain(&notes)));
            }
            AgentEnd::Finished(Marker::Question { notes }) => {
                return Err(format!(
                    "the {who} asked a question, but only a task's worker can wait for an answer: {notes}"
                ));
            }
            AgentEnd::Failed(failure) | AgentEnd::Provider(failure) => {
                return Err(failure.to_string());
            }
            AgentEnd::OutOfTime | AgentEnd::Silent => {
                return Err(format!("the {who} ran out of time"));
            }
            _ => return Err(format!("the {who} gave no clear answer")),
        };
        limits::AGENT_DOCUMENT.check(&format!("the file that the {who} wrote"), written.len())?;
        let document = if written.is_empty() {
            plain(&notes)
        } else {
            plain(&String::from_utf8_lossy(written))
        };
        Ok(Answer {
            artifact: plain(artifact.trim()),
            notes,
            document,
            denials: finished.refused.denials.clone(),
        })
    }
}

/// Returns what is in `$ORC_OUTPUT`, up to one byte past its limit.
fn written_output(slot: &Slot) -> Vec<u8> {
    let mut written = Vec::new();
    if let Ok(file) = files::open_plain(slot.path(), &slot.temp().join(OUTPUT)) {
        let _ = file
            .take(limits::AGENT_DOCUMENT.max as u64 + 1)
            .read_to_end(&mut written);
    }
    written
}

/// Copies the files that the agent has left in `$ORC_EVIDENCE` into `to`. Only plain files are
/// copied, since a symlink could name anything that the user may read.
fn copy_evidence(slot: &Slot, to: &Path) -> Result<()> {
    let folder = slot.temp().join(EVIDENCE);
    if !files::is_plain_folder(slot.path(), &folder) {
        return Ok(());
    }
    for path in files::children(&folder) {
        if files::is_real_file(&path) {
            files::copy(&path, &to.join(path.file_name().unwrap_or_default()))?;
        }
    }
    Ok(())
}

/// Saves a document that orc cannot use, and returns its path. It has been paid for, and its slot
/// goes back to the pool.
fn keep_unusable_output(store_dir: &Path, task: &TaskId, written: &[u8]) -> Option<PathBuf> {
    if written.is_empty() {
        return None;
    }
    let path = store_dir.join("logs").join(format!("{task}-output.md"));
    files::replace(&path, written).ok()?;
    Some(path)
}
