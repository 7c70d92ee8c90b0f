//! One attempt on a node of a cluster. Its output is decoded, and its `bd` answered, here.

use std::ops::ControlFlow;

use orc_exec::agent::Agent;
use orc_exec::tree::{Access, Snapshot};
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::proposal::TooLong;
use orc_model::records::{Attempt, PatchSet};
use orc_model::task_kind::TaskKind;
use orc_sys::process::End;
use orc_sys::progress::{Stage, Watch};

use super::briefing::Briefing;
use super::outcome::Ending;
use super::salvage::Work;
use super::{StartPoint, TaskRun};
use crate::agents::Given;
use crate::agents::bd::BdHandler;
use crate::agents::budget::Budget;
use crate::runners::{AttemptOrder, Attempted, Nomad, Order, Outcome, RemoteRun, TREE};
use crate::workspace::Workspace;

impl TaskRun<'_> {
    /// Takes over the task's attempt if one is still under way there.
    pub(crate) fn attempt_on(
        &self,
        nomad: &Nomad,
        ground: &StartPoint,
        previous: Option<&PatchSet>,
    ) -> Result<Option<PatchSet>> {
        let (ws, task, repo) = (self.ws, self.task(), ground.target.repo);
        let (start, earlier, extra) = self.starting_point(ground, previous)?;
        let attempt = &ws
            .store
            .read(|db| db.remote_attempt(&task.id))?
            .map_or_else(|| self.begin(None), Ok)?;
        let (mut errand, mut attempted) = (
            RemoteRun::new(ws, nomad, attempt.id.as_str(), task.id.as_str())?,
            None,
        );
        let desk = BdHandler::new(ws, self.lease, Some(&ground.target.base));
        let briefing = Briefing {
            place: Some(ground),
            earlier,
            tree: TREE.into(),
            continued: None,
        };

        // An attempt that is taken over stays what it was, whatever this run's flags say.
        let agent =
            &Agent::named(&ws.config, &attempt.agent).unwrap_or_else(|_| self.agent.clone());

        self.watch.stage(Stage::Work);
        // A worker's prompt holds no marker but the examples, which never count.
        let given = Given {
            prompt: "",
            trees: &ground.trees(),
        };
        let finished = crate::agents::listen(
            ws,
            agent,
            attempt,
            Default::default(),
            given,
            self.watch,
            |ear| {
                let order = Order::Attempt(Box::new(AttemptOrder {
                    repo: repo.name.clone(),
                    start: start.clone(),
                    branch: self.branch(),
                    base: (ground.target.base.clone(), ground.base.clone()),
                    extra,
                    needs: ground
                        .needs
                        .iter()
                        .map(|(needed, commit)| (needed.name.clone(), commit.clone()))
                        .collect(),
                    agent: agent.name.clone(),
                    exec: if let TaskKind::Exec(command) = &task.kind {
                        Some(command.clone())
                    } else {
                        None
                    },
                    access: if attempt.autonomy >= Autonomy::L2 {
                        Access::Write
                    } else {
                        Access::Read
                    },
                    budget_usd: Budget::of(ws)?.usd_left(),
                    title: task.title.clone(),
                    assignment: self.assignment(attempt, &briefing)?,
                }));
                let mut stopped = false;
                let mut ear = |stream, bytes: &[u8]| {
                    stopped |= ear(stream, bytes).is_break();
                    if stopped {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    }
                };
                match errand.run(&order, &mut ear, &|args| desk.answer(args), self.watch)? {
                    Outcome::Attempt(made) => Ok(match attempted.insert(*made).end {
                        End::Cancelled if stopped => End::Stopped,
                        end => end,
                    }),
                    Outcome::Stopped => Ok(End::Cancelled),
                    Outcome::Checks(_) => Err(Error::failed(
                        Code::Node,
                        "the node has answered another question",
                    )),
                }
            },
        );

        let git_ref = ws.saved_ref(attempt.id.as_str())?;
        let nothing = || Attempted {
            end: End::Cancelled,
            base: ground.base.clone(),
            start: start.clone(),
            snapshot: Snapshot::default(),
            unfinished: None,
            proposal: None,
        };
        let Attempted {
            base,
            start,
            snapshot,
            unfinished,
            proposal,
            ..
        } = attempted.unwrap_or_else(nothing);
        let collected = snapshot.kept.iter().try_for_each(|kept| {
            repo.unpack_result(
                errand.collect(self.watch)?,
                [&base, kept],
                snapshot.head.as_ref(),
                &git_ref,
            )
        });
        let collected = collected.map_err(|error| errand.stranded(error));
        if let Some(error) = collected
            .as_ref()
            .err()
            .or(finished.as_ref().err())
            .filter(|error| errand.leave_for(error))
        {
            return Err(error
                .clone()
                .hint("its job goes on, and the next `orc run` takes it over; with `--runner local` it starts anew"));
        }
        let snapshot = if collected.is_ok() && snapshot.kept.is_some() {
            snapshot
        } else {
            Snapshot::default()
        };
        let ran = match collected
            .and(finished)
            .and_then(|finished| self.ending(attempt, finished, &desk, false))
        {
            Err(lost) if lost.code == Code::NodeLost => {
                Ok((Ending::interrupted(&lost.message), None))
            }
            ran => ran
                .map(|(ending, said)| (ending, proposal.map(|diff| diff.ok_or(TooLong)).or(said))),
        };
        let work =
            Work::new(repo, git_ref, base.clone(), snapshot).map(|work| work.left_with(unfinished));
        let ready = self.record(attempt, repo, [&base, &start], ran, work)?;
        errand.done();
        Ok(ready)
    }
}

/// Stops the job of an attempt that will not be finished, and lists what it has done as saved work.
pub fn recall(
    ws: &Workspace,
    errand: &mut RemoteRun,
    attempt: &Attempt,
    watch: Watch,
) -> Result<()> {
    let task = ws.store.read(|db| db.task(&attempt.task))?;
    let (Outcome::Attempt(attempted), Some(repo)) = (errand.recall(watch)?, &task.repo) else {
        return Ok(());
    };
    let Attempted { base, snapshot, .. } = *attempted;
    let (Some(kept), repo, git_ref) = (
        &snapshot.kept,
        ws.repo(repo)?,
        ws.saved_ref(attempt.id.as_str())?,
    ) else {
        return Ok(());
    };
    repo.unpack_result(
        errand.collect(watch)?,
        [&base, kept],
        snapshot.head.as_ref(),
        &git_ref,
    )?;
    let (work, reason) = (
        Work::new(repo, git_ref, base, snapshot)?,
        format!("attempt {} was cut short", attempt.number),
    );
    ws.store.write(|db| work.keep(db, &task, &reason, true))
}
