//! One attempt: a tree made ready, a worker run in it, and what it left recorded.

use std::path::Path;

use orc_exec::agent::written_proposal;
use orc_exec::tree::{Access, Purpose, Slot, TreeSpec};
use orc_git::{Repo, Signature};
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, sanitize};
use orc_model::prompt::{Earlier, PREVIOUS_BRANCH};
use orc_model::proposal::Proposed;
use orc_model::records::{Attempt, Outcome, PatchSet, Step};
use orc_model::task::{Change, Reason, Resolution};
use orc_model::text::plain;
use orc_model::unfinished::UNFINISHED_BRANCH;
use orc_store::{Db, NewAttempt};
use orc_sys::files;
use orc_sys::progress::Stage;

use super::briefing::Briefing;
use super::outcome::Ending;
use super::salvage::Work;
use super::{StartPoint, TaskRun};
use crate::runners;
use crate::targets::Target;

const MAX_QUOTED: usize = 64 << 10;

impl TaskRun<'_> {
    /// Runs a worker. Gives its patch set when that is ready to be judged, and otherwise settles the task.
    pub(crate) fn attempt_here(
        &self,
        ground: &StartPoint,
        previous: Option<&PatchSet>,
    ) -> Result<Option<PatchSet>> {
        let (ws, task, repo) = (self.ws, self.task(), ground.target.repo);
        let interrupted = ws
            .store
            .read(|db| db.interrupted_attempt(&task.id))?
            .filter(|_| !self.is_exec());
        let (ahead, laid) = self.laid_ahead.take().unzip();
        let slot = match (
            ahead,
            interrupted.as_ref().and_then(|last| last.slot.as_deref()),
        ) {
            (Some(slot), _) => slot,
            (None, None) => Slot::take_near(ws.machine()?, repo, Purpose::Work, &ground.base)?,
            (None, own) => Slot::take(ws.machine()?, &repo.name, Purpose::Work, own)?,
        };
        let (start, earlier) = self.prepare(&slot, laid, ground, previous, interrupted.as_ref())?;
        let continued = interrupted.filter(|last| last.slot.as_deref() == Some(slot.path()));

        let attempt = self.begin(Some((slot.path(), &ground.base)))?;
        slot.assign(&attempt.id)?;
        let briefing = Briefing {
            place: Some(ground),
            earlier,
            tree: slot.tree(&repo.name).display().to_string(),
            continued,
        };
        let ran = slot
            .program(repo, Vec::new(), self.access())
            .and_then(|program| self.run_worker(&attempt, &briefing, &slot, program));
        let work = Work::snapshot(ws, &slot, repo, &attempt, &task.title);
        let ran = ran.map(|(ending, said)| (ending, written_proposal(&slot).or(said)));
        self.record(&attempt, repo, [&ground.base, &start], ran, work)
    }

    /// Stores what came of an attempt whose tree showed `start`, which is `base` with any earlier work.
    pub(super) fn record<'r>(
        &self,
        attempt: &Attempt,
        repo: &'r Repo,
        [base, start]: [&Oid; 2],
        ran: Result<(Ending, Proposed)>,
        mut work: Result<Work<'r>>,
    ) -> Result<Option<PatchSet>> {
        let (ws, task) = (self.ws, self.task());
        let ending = ran.and_then(|(ending, said)| {
            let proposes =
                attempt.autonomy == Autonomy::L1 && ending.outcome == Outcome::Ok && work.is_ok();
            let diff = match said.filter(|_| proposes) {
                None => return Ok(ending),
                Some(Err(error)) => return Ok(unusable(error.to_string())),
                Some(Ok(diff)) => diff,
            };
            match repo.apply(start, &diff) {
                Ok(tree) if tree == repo.git.tree_of(base)? => {}
                Ok(tree) => {
                    work = Work::rebased(
                        ws,
                        repo,
                        base,
                        repo.git.scratch_commit(&tree, &[base], &task.title)?,
                    )
                }
                Err(error) if error.stops_everything() => return Err(error),
                Err(error) => {
                    let quoted = String::from_utf8_lossy(&diff[..diff.len().min(MAX_QUOTED)]);
                    return Ok(unusable(format!(
                        "the proposed diff does not apply: {error}\n{quoted}"
                    )));
                }
            }
            Ok(ending)
        });
        if ending
            .as_ref()
            .is_ok_and(|ending| ending.outcome == Outcome::Ok)
        {
            work = work.and_then(|work| work.with_patch_set_if_unfinished(ws, task));
        }

        let ready = ws.store.write(|db| {
            let (outcome, summary) = self.end(db, attempt, &ending)?;
            let Ok(work) = &work else { return Ok(None) };
            let reason = format!("attempt {} ended {outcome}", attempt.number);
            let patch_set = work.record(
                db,
                task,
                Some(&attempt.id),
                if outcome == Outcome::Ok { summary } else { "" },
                &reason,
            )?;
            db.mark_saved(&attempt.id)?;
            if !db.holds(self.lease)? {
                return Ok(None);
            }
            work.record_unfinished(db, task, outcome == Outcome::Ok)?;
            if patch_set.is_some() || outcome == Outcome::Ok {
                db.set_work(&task.id, patch_set.as_ref().map(|patch_set| &patch_set.id))?;
            }
            let ready = patch_set.filter(|_| outcome == Outcome::Ok);
            ready
                .iter()
                .try_for_each(|_| db.set_next_step(&task.id, Step::Check))
                .map(|()| ready)
        })?;
        let (ending, work) = (ending?, work?);
        if let Some(ignored) = work.ignored_files() {
            self.watch.notice(&ignored);
        }
        if ready.is_none() {
            self.conclude(ending, |db, summary| {
                let why = format!("the worker reported success and changed nothing\n{summary}")
                    .trim_end()
                    .to_owned();
                let was_split = db
                    .children_of(&task.id)?
                    .iter()
                    .any(|child| task.depends_on.contains(child));
                Ok(if !was_split && !task.kind.may_change_nothing() {
                    Change::Hold(Reason::NoChange, why)
                } else {
                    Change::Close(Resolution::Done)
                })
            })?;
        }
        Ok(ready)
    }

    /// Lays a first attempt's tree at the target as it was last fetched. Most fetches leave that as it is.
    pub(super) fn lay_ahead(&self, repo: &Repo) -> Result<Option<(Slot, Oid)>> {
        let (ws, task) = (self.ws, self.task());
        let is_first = ws.store.read(|db| {
            Ok(db.attempts(&task.id)?.is_empty() && runners::runs_here(ws, db, task)?)
        })?;
        // Finding the base for the first time takes what the fetch brings.
        let knows_base =
            repo.settings.base.is_some() || ws.store.read(|db| db.base(&repo.name))?.is_some();
        if !is_first || !knows_base || task.patch_set.is_some() || !repo.settings.needs.is_empty() {
            return Ok(None);
        }
        let target = Target::of_task(ws, repo, task, self.flow.as_ref(), self.watch.cancel)?;
        let commit = &target.synced(Signature::Orc)?.commit;
        let (slot, branch) = (
            Slot::take_near(ws.machine()?, repo, Purpose::Work, commit)?,
            &self.branch(),
        );
        slot.check_out(&TreeSpec {
            repo,
            commit,
            branch,
            base: (&target.base, commit),
            extra: None,
            needs: &[],
        })?;
        Ok(Some((slot, commit.clone())))
    }

    /// Makes the tree ready, and gives the commit that it shows and what has become of the earlier work. `laid` is
    /// what it has just been laid with.
    fn prepare(
        &self,
        slot: &Slot,
        laid: Option<Oid>,
        ground: &StartPoint,
        previous: Option<&PatchSet>,
        interrupted: Option<&Attempt>,
    ) -> Result<(Oid, Earlier)> {
        let repo = ground.target.repo;
        let (commit, earlier, extra) = self.starting_point(ground, previous)?;
        let same_ground = interrupted.filter(|last| last.base.as_ref() == Some(&ground.base));
        if same_ground
            .map(|last| slot.reopen(&last.id, repo, &ground.needs))
            .transpose()?
            != Some(true)
        {
            let branch = &self.branch();
            let base = (&ground.target.base, &ground.base);
            if laid.is_none_or(|laid| laid != ground.base) || previous.is_some() || extra.is_some()
            {
                let extra = extra.as_ref().map(|(name, commit)| (name.clone(), commit));
                slot.check_out(&TreeSpec {
                    repo,
                    commit: &commit,
                    branch,
                    base,
                    extra,
                    needs: &ground.needs,
                })?;
            }
            self.watch.stage(Stage::Setup);
            if let Some(failed) =
                orc_exec::checks::set_up(self.ws.machine()?, slot, repo, self.watch)?
            {
                return Err(Error::failed(
                    Code::Setup,
                    failed.describe(" as the tree's setup"),
                ));
            }
        }
        Ok((commit, earlier))
    }

    /// The commit to check out, what has become of the earlier work, and a branch for what is not in the tree.
    #[expect(
        clippy::type_complexity,
        reason = "each part has its name where it is used"
    )]
    pub(super) fn starting_point(
        &self,
        ground: &StartPoint,
        previous: Option<&PatchSet>,
    ) -> Result<(Oid, Earlier, Option<(Branch, Oid)>)> {
        let task = self.task();
        Ok(match previous {
            None => (
                ground.base.clone(),
                Earlier::None,
                self.unfinished_branch(ground.target.repo)?,
            ),
            Some(previous) => match self.rebase(previous, ground)? {
                Ok(commit) => (
                    commit,
                    Earlier::InTree,
                    self.unfinished_branch(ground.target.repo)?,
                ),
                Err(files) if task.next_step == Step::Rework => (
                    ground.base.clone(),
                    Earlier::OnBranch(files),
                    Some((Branch::new(PREVIOUS_BRANCH), previous.head.clone())),
                ),
                Err(files) => return Err(self.rebase_failed(previous, ground, files)),
            },
        })
    }

    /// A branch whose history has the commits and stashes that an earlier worker left on their way into its files.
    fn unfinished_branch(&self, repo: &Repo) -> Result<Option<(Branch, Oid)>> {
        let unfinished = self
            .ws
            .store
            .read(|db| db.findings(&self.task().id))?
            .unfinished;
        let Some(saved) = unfinished.and_then(|unfinished| unfinished.saved) else {
            return Ok(None);
        };
        // A person may have dropped it since.
        Ok(repo
            .git
            .resolve(saved.as_str())?
            .map(|saved| (Branch::new(UNFINISHED_BRANCH), saved)))
    }

    pub(super) fn branch(&self) -> Branch {
        Branch::new(format!(
            "orc/{}",
            sanitize(self.task().id.as_str()).replace("..", "-")
        ))
    }

    /// A task with no repo has nothing to land. Its folder is kept, as whatever is in it exists nowhere else.
    pub(super) fn in_scratch_folder(&self) -> Result<()> {
        let (slot, program) = Slot::scratch(self.ws.machine()?, &self.task().id, self.access())?;
        let continued = self
            .ws
            .store
            .read(|db| db.interrupted_attempt(&self.task().id))?;
        let (folder, attempt) = (program.cwd.clone(), self.begin(None)?);
        let briefing = Briefing {
            place: None,
            earlier: Earlier::None,
            tree: folder.display().to_string(),
            continued,
        };
        let ending = self
            .run_worker(&attempt, &briefing, &slot, program)
            .map(|(ending, _)| ending);
        self.ws.store.write(|db| {
            if !files::children(&folder).is_empty() {
                db.note(
                    &attempt.task,
                    "orc",
                    &format!("the worker's files are in {}", folder.display()),
                )?;
            }
            self.end(db, &attempt, &ending).map(drop)
        })?;
        self.conclude(ending?, |_, _| Ok(Change::Close(Resolution::Done)))
    }

    fn access(&self) -> Access {
        if self.autonomy >= Autonomy::L2 {
            Access::Write
        } else {
            Access::Read
        }
    }

    pub(super) fn begin(&self, place: Option<(&Path, &Oid)>) -> Result<Attempt> {
        self.watch.cancel.check()?;
        let new = NewAttempt {
            task: self.task(),
            owner: self.ws.owner()?,
            agent: &self.agent.name,
            role: orc_model::records::Role::Worker,
            autonomy: self.autonomy,
            place,
        };
        self.ws.store.write(|db| {
            if db.holds(self.lease)? {
                db.begin_attempt(&new)
            } else {
                Err(Error::interrupted())
            }
        })
    }

    /// Records how the attempt ended. One that orc itself could not carry through costs the task nothing.
    fn end<'e>(
        &self,
        db: &Db,
        attempt: &Attempt,
        ending: &'e Result<Ending>,
    ) -> Result<(Outcome, &'e str)> {
        let (outcome, summary) = ending
            .as_ref()
            .map_or((Outcome::Interrupted, ""), |ending| {
                (ending.outcome, &ending.summary)
            });
        db.end_attempt(attempt, outcome, summary)?;
        if outcome == Outcome::Decomposed {
            db.renew_attempts(&attempt.task)?;
            // The children are likely to have changed the same files.
            db.set_next_step(&attempt.task, Step::Rework)?;
        }
        if ending.as_ref().is_ok_and(|ending| ending.lost_session) {
            db.set_session(&attempt.id, None)?;
        }
        Ok((outcome, summary))
    }

    /// Settles the task after an attempt that leaves nothing to judge.
    fn conclude(
        &self,
        ending: Ending,
        when_ok: impl FnOnce(&Db, &str) -> Result<Change>,
    ) -> Result<()> {
        let Ending {
            summary,
            change,
            setback,
            ..
        } = ending;
        self.setback.set(setback);
        let is_skipped = change.is_none() && self.task().kind.may_change_nothing();
        let detail = if change == Some(Change::Release) {
            summary.as_str()
        } else if is_skipped {
            "nothing to change"
        } else {
            ""
        };
        self.settle(
            |db| change.map_or_else(|| when_ok(db, &summary), Ok),
            detail,
        )
    }
}

fn unusable(why: String) -> Ending {
    Ending::hold(Outcome::Malformed, Reason::Malformed, plain(&why))
}
