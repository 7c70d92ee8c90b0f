//! Has a read-only agent decide on a patch set whose checks have passed.

use orc_exec::agent::Agent;
use orc_exec::tree::{Access, Purpose, Slot, TreeSpec};
use orc_model::agent::Failure;
use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::policy::Verdict;
use orc_model::records::{Outcome, PatchSet, Role};
use orc_model::review::Request;
use orc_model::task::{Change, Reason, Resolution};
use orc_model::text::{headline, plain};
use orc_model::{review, roles};
use orc_store::{Author, Db, NewAttempt};
use orc_sys::files;
use orc_sys::process::End;
use orc_sys::progress::Stage;

use super::{StartPoint, TaskRun, send_back};
use crate::agents::budget::Budget;
use crate::agents::{Finished, Session};

impl TaskRun<'_> {
    pub(super) fn review(&self, patch_set: &PatchSet, ground: &StartPoint) -> Result<()> {
        let ws = self.ws;
        let agent = &Agent::installed(&ws.config, ws.host(), ws.root(), ws.config.reviewer())?;
        let over_budget = || Budget::of(ws).map(|budget| budget.exhausted().is_some());
        if over_budget()? {
            return self.settle(|_| Ok(Change::Release), "the budget is used up");
        }
        let finished = self.ask(agent, patch_set, ground)?;
        ws.require_current_config()?;
        let (
            answer,
            Finished {
                end,
                report,
                last_output,
                ..
            },
        ) = (answer(&finished), finished);
        let name = &format!("reviewer {}", agent.name);
        match (answer, report.failure) {
            (_, Some(failure)) if !matches!(failure, Failure::Other(_)) => {
                let why = failure.to_string();
                self.setback.set(Some(failure));
                self.settle(|_| Ok(Change::Release), &why)
            }
            (Some((verdict, ref why)), None) => {
                let decide = |db: &Db| match verdict {
                    Verdict::Iterate => send_back(
                        ws,
                        db,
                        patch_set,
                        name,
                        Reason::Checks,
                        &format!("the reviewer sent it back: {why}"),
                    ),
                    Verdict::Ship => db
                        .decide(patch_set, verdict, Author::Program(name), why)
                        .map(|_| Change::Ship),
                    Verdict::Reject => db
                        .decide(patch_set, verdict, Author::Program(name), why)
                        .map(|_| Change::Close(Resolution::Rejected)),
                };
                self.settle(
                    decide,
                    if verdict == Verdict::Ship {
                        ""
                    } else {
                        headline(why)
                    },
                )
            }
            _ if end == End::Cancelled || over_budget()? => {
                self.settle(|_| Ok(Change::Release), "the review was interrupted")
            }
            _ => {
                let why = format!(
                    "{} waits for a decision, as the reviewer gave no clear answer\n{last_output}",
                    patch_set.id
                );
                self.settle(|_| Ok(Change::Hold(Reason::Decision, why)), "")
            }
        }
    }

    fn ask(&self, agent: &Agent, patch_set: &PatchSet, ground: &StartPoint) -> Result<Finished> {
        let (ws, task, repo) = (self.ws, self.task(), ground.target.repo);
        self.watch.stage(Stage::Review);
        let slot = &Slot::take(ws.machine()?, &repo.name, Purpose::Review, None)?;
        let (branch, base) = (
            &Branch::new("orc/candidate"),
            (&ground.target.base, &patch_set.base),
        );
        slot.check_out(&TreeSpec {
            repo,
            commit: &patch_set.head,
            branch,
            base,
            extra: None,
            needs: &ground.needs,
        })?;

        let diff = repo.diff(&patch_set.base, &patch_set.head)?;
        let contract = self.flow.as_ref().and_then(|flow| flow.contract.as_deref());
        let (title, description, acceptance) = (&task.title, &task.description, &task.acceptance);
        let (prompt, instructions) = (
            slot.own("review.md"),
            &self.instructions(
                roles::Role::Reviewer,
                &slot.tree(&repo.name).to_string_lossy(),
            )?,
        );
        files::write(
            &prompt,
            Request {
                instructions,
                title,
                description,
                acceptance,
                contract,
                diff: &String::from_utf8_lossy(&diff),
            }
            .render(),
        )?;
        let mut program = slot.program(repo, Vec::new(), Access::Read)?;
        program
            .set("ORC_TASK", &task.id)
            .set("ORC_TASK_TITLE", title)
            .set("ORC_ATTEMPT", task.attempts.to_string());
        program
            .set("ORC_ROLE", Role::Reviewer.to_string())
            .allow(|rules| rules.read([&prompt]));

        super::consult::set_surroundings(&mut program, slot, &self.siblings(), contract)?;
        let (owner, role) = (ws.owner()?, Role::Reviewer);
        let attempt = &ws.store.write(|db| {
            db.begin_attempt(&NewAttempt {
                task: &db.task(&task.id)?,
                owner,
                agent: &agent.name,
                role,
                autonomy: Autonomy::L1,
                place: None,
            })
        })?;
        let trees = &[(repo, patch_set.head.clone())];
        let finished = Session {
            agent,
            attempt,
            resume: None,
            continues: false,
            slot,
            program,
            prompt,
            trees,
        }
        .run(ws, self.watch);
        let outcome = match &finished {
            Ok(finished) if answer(finished).is_some() => Outcome::Ok,
            Ok(Finished {
                end: End::Exited(_),
                ..
            }) => Outcome::Malformed,
            _ => Outcome::Interrupted,
        };
        ws.store
            .write(|db| db.end_attempt(attempt, outcome, ""))
            .and(finished)
    }
}

fn answer(finished: &Finished) -> Option<(Verdict, String)> {
    review::verdict(&finished.report.marker).map(|(verdict, why)| (verdict, plain(why)))
}
