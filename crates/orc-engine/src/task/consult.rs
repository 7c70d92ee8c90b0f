//! Asks a read-only agent about several repos at once. Its run is kept as a closed task, with its output and its cost.

use std::io::Read;
use std::path::Path;

use orc_exec::agent::Agent;
use orc_exec::tree::{Access, Slot};
use orc_git::Repo;
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::marker::Marker;
use orc_model::names::{Oid, RepoName, TaskId};
use orc_model::records::{Flow, Outcome};
use orc_model::roles::{Inputs, Role};
use orc_model::task::{Change, DEFAULT_PRIORITY, Resolution, valid_title};
use orc_model::text::plain;
use orc_model::{limits, records};
use orc_store::{Db, NewAttempt, NewTask};
use orc_sys::files;
use orc_sys::process::{End, Program};
use orc_sys::progress::{Progress, Stage, Watch};

use crate::agents::budget::Budget;
use crate::agents::{Finished, Session};
use crate::workspace::Workspace;

pub struct Consultation<'a> {
    pub role: Role,
    /// Instead of the role's own.
    pub agent: Option<&'a str>,
    pub title: &'a str,
    pub flow: Option<&'a Flow>,
    pub trees: &'a [(&'a Repo, Oid)],
    /// Makes the prompt from the role's instructions and the repos' names.
    pub prompt: &'a dyn Fn(&str, &[RepoName]) -> String,
    pub variables: &'a [(String, String)],
    /// Where the files go that the agent leaves as evidence.
    pub evidence: Option<&'a Path>,
}

/// What an agent that ended with `ok` has said.
pub struct Answer {
    pub artifact: String,
    pub notes: String,
    /// The file `$ORC_OUTPUT`, or else the notes.
    pub document: String,
}

/// Refuses where the settings let no agent run.
pub fn refuse_idle(ws: &Workspace, autonomy: Autonomy) -> Result<()> {
    ws.require_config()?;
    if autonomy == Autonomy::L0 {
        return Err(Error::needs_person(
            Code::Autonomy,
            "the autonomy level is L0, at which nothing runs",
        )
        .hint("raise `autonomy` in orc.toml"));
    }
    Budget::of(ws)?.exhausted().map_or(Ok(()), Err)
}

impl Consultation<'_> {
    /// `read` says what is wrong with an answer, if anything. `keep` stores the answer in the transaction that ends
    /// the run, so that no crash makes it be paid for twice.
    pub fn run<T>(
        &self,
        ws: &Workspace,
        watch: Watch,
        read: impl FnOnce(Answer) -> Result<T, String>,
        keep: impl FnOnce(&Db, &TaskId, &T) -> Result<()>,
    ) -> Result<T> {
        refuse_idle(ws, Autonomy::L1)?;
        let name = self.agent.unwrap_or(ws.config.agent_for(self.role));
        let agent = &Agent::installed(&ws.config, ws.host(), ws.root(), name)?;
        let slot = &Slot::side_by_side(ws.machine()?, self.trees)?;
        let (mut program, prompt) = (self.program(ws, slot, agent)?, slot.own("question.md"));
        let attempt = &self.begin(ws, agent)?;
        let task = &attempt.task;
        program
            .set("ORC_TASK", task)
            .set("ORC_TASK_TITLE", self.title()?)
            .set("ORC_ATTEMPT", "1");
        (watch.observer)(Progress::Started {
            id: task,
            title: &self.title()?,
            repo: None,
            attempt: 1,
        });
        let watch = watch.about(task.as_str());
        watch.stage(if self.role == Role::Reviewer {
            Stage::Review
        } else {
            Stage::Work
        });
        let finished = Session {
            agent,
            attempt,
            resume: None,
            continues: false,
            slot,
            program,
            prompt,
            trees: self.trees,
        }
        .run(ws, watch);
        watch.over();
        let answer = finished.and_then(|finished| {
            self.evidence
                .iter()
                .try_for_each(|to| keep_evidence(slot, to))?;
            let read = self.answer(slot, finished).and_then(read);
            read.map_err(|why| {
                // The slot goes back to the pool, and the document has been paid for.
                let (written, path) = (
                    written(slot),
                    ws.store
                        .dir()
                        .join("logs")
                        .join(format!("{task}-output.md")),
                );
                let is_kept = !written.is_empty() && files::replace(&path, written).is_ok();
                let kept = if is_kept {
                    format!("; what it wrote is in {}", path.display())
                } else {
                    String::new()
                };
                Error::failed(Code::Malformed, why)
                    .hint(format!("`orc log {task}` shows its output{kept}"))
            })
        });
        ws.store.write(|db| match &answer {
            Ok(answer) => {
                keep(db, task, answer).and_then(|()| db.end_attempt(attempt, Outcome::Ok, ""))
            }
            Err(_) if watch.cancel.is_cancelled() => {
                db.end_attempt(attempt, Outcome::Interrupted, "")
            }
            Err(error) => db.end_attempt(attempt, Outcome::Malformed, &error.message),
        })?;
        watch.cancel.check()?;
        answer.or_else(|error| Err(Budget::of(ws)?.exhausted().unwrap_or(error)))
    }

    fn title(&self) -> Result<String> {
        valid_title(&format!("{:.200}", self.title))
    }

    fn program(&self, ws: &Workspace, slot: &Slot, agent: &Agent) -> Result<Program> {
        let names: Vec<_> = self
            .trees
            .iter()
            .map(|(repo, _)| repo.name.clone())
            .collect();
        let contract = self.flow.and_then(|flow| flow.contract.as_deref());
        let (repo, path, siblings) = match names.as_slice() {
            [only] => (only.as_str(), slot.tree(only), &[][..]),
            all => ("", slot.path().into(), all),
        };
        let inputs = Inputs {
            repo,
            repo_path: &path.display().to_string(),
            sibling_repos: siblings,
            cross_repo_contract: contract.unwrap_or_default(),
        };
        let prompt = slot.own("question.md");
        files::write(
            &prompt,
            (self.prompt)(&ws.instructions(self.role, &inputs)?, &names),
        )?;
        files::create_dir(&slot.temp().join("evidence"))?;

        let mut program = slot.program(self.trees[0].0, Vec::new(), Access::Read)?;
        slot.widen(&mut program, &[]);
        program.env.extend(agent.variables());
        program.env.extend(
            self.variables
                .iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        program
            .set("ORC_ROLE", self.role.to_string())
            .set("ORC_REPO", repo)
            .set("ORC_REPO_PATH", &path);
        program
            .set("ORC_OUTPUT", slot.temp().join("output.md"))
            .set("ORC_EVIDENCE", slot.temp().join("evidence"));
        program.allow(|rules| rules.read([&prompt]));
        set_surroundings(&mut program, slot, siblings, contract).map(|()| program)
    }

    fn begin(&self, ws: &Workspace, agent: &Agent) -> Result<records::Attempt> {
        let flow = self.flow.map(|flow| flow.id.clone());
        let (new, owner) = (
            NewTask {
                title: self.title()?,
                priority: DEFAULT_PRIORITY,
                flow,
                ..NewTask::default()
            },
            ws.owner()?,
        );
        let role = match self.role {
            Role::Planner => records::Role::Planner,
            Role::Investigator => records::Role::Investigator,
            Role::Qa => records::Role::Qa,
            _ => records::Role::Reviewer,
        };
        ws.store.write(|db| {
            let task = &db.change(
                &db.add_task(&new)?,
                &Change::Close(Resolution::Done),
                "it lands nothing",
            )?;
            db.begin_attempt(&NewAttempt {
                task,
                owner,
                agent: &agent.name,
                role,
                autonomy: Autonomy::L1,
                place: None,
            })
        })
    }

    fn answer(
        &self,
        slot: &Slot,
        Finished { end, report, .. }: Finished,
    ) -> Result<Answer, String> {
        let who = if self.role == Role::Qa {
            "QA agent".into()
        } else {
            self.role.to_string()
        };
        let (artifact, notes) = match (report.marker, report.failure) {
            (Ok(Marker::Ok { artifact, notes }), _) => (artifact, notes),
            (_, Some(failure)) => return Err(failure.to_string()),
            (Ok(Marker::Error { notes }), _) => {
                return Err(format!("the {who} gave up: {}", plain(&notes)));
            }
            _ if matches!(end, End::Deadline | End::Silent) => {
                return Err(format!("the {who} ran out of time"));
            }
            _ => return Err(format!("the {who} gave no clear answer")),
        };
        let written = written(slot);
        limits::AGENT_DOCUMENT.check(&format!("the file that the {who} wrote"), written.len())?;
        let document = plain(&if written.is_empty() {
            notes.as_str().into()
        } else {
            String::from_utf8_lossy(&written)
        });
        Ok(Answer {
            artifact: plain(artifact.trim()),
            notes,
            document,
        })
    }
}

/// What is in `$ORC_OUTPUT`, up to one byte past its limit.
fn written(slot: &Slot) -> Vec<u8> {
    let mut written = Vec::new();
    let file = files::open_plain(slot.path(), &slot.temp().join("output.md"));
    let _ = file.and_then(|file| {
        file.take(limits::AGENT_DOCUMENT.max as u64 + 1)
            .read_to_end(&mut written)
    });
    written
}

/// Gives a read-only agent the variables for the other repos and the contract, as a worker has them.
pub(super) fn set_surroundings(
    program: &mut Program,
    slot: &Slot,
    siblings: &[RepoName],
    contract: Option<&str>,
) -> Result<()> {
    program.set(
        "ORC_SIBLING_REPOS",
        siblings
            .iter()
            .map(RepoName::as_str)
            .collect::<Vec<_>>()
            .join("\n"),
    );
    program.env.remove(std::ffi::OsStr::new("ORC_CONTRACT"));
    let (Some(contract), path) = (contract, slot.own("contract.md")) else {
        return Ok(());
    };
    program
        .set("ORC_CONTRACT", &path)
        .allow(|rules| rules.read([&path]));
    files::write(&path, format!("{}\n", contract.trim_end()))
}

/// Only plain files, as a symlink could name anything that the user may read.
fn keep_evidence(slot: &Slot, to: &Path) -> Result<()> {
    let folder = slot.temp().join("evidence");
    let left = if files::is_plain_folder(slot.path(), &folder) {
        files::children(&folder)
    } else {
        Vec::new()
    };
    let mut plain_files = left.iter().filter(|path| files::is_real_file(path));
    plain_files
        .try_for_each(|path| files::copy(path, &to.join(path.file_name().unwrap_or_default())))
}
