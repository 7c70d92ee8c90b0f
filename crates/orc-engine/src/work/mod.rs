//! The path of one leased task, from its sync to its decision.

mod briefing;
mod judge;
mod outcome;
mod salvage;

use orc_model::names::{Branch, Oid};
use orc_model::prompt::{Earlier, PREVIOUS_BRANCH};
use orc_model::suggest;
use orc_model::task::{Change, Reason, Resolution};

use self::briefing::Briefing;
pub use self::judge::{hold_for_target, send_back};
use self::outcome::Ending;
use self::salvage::Work;
pub use self::salvage::salvage;
use crate::agent::Agent;
use crate::checks;
use crate::error::{Error, Result};
use crate::files;
use crate::git::{Merge, Repo, Signature};
use crate::process::Program;
use crate::progress::{Progress, Stage, Watch};
use crate::records::{Attempt, Flow, Outcome, PatchSet, Step, Task};
use crate::store::{Db, Lease, NewAttempt};
use crate::sync::{self, Target};
use crate::tree::{Layout, Purpose, Slot};
use crate::workspace::Workspace;

struct Leased<'a> {
    ws: &'a Workspace,
    lease: &'a Lease,
    agent: &'a Agent,
    flow: Option<Flow>,
    watch: Watch<'a>,
}

/// Where an attempt starts from.
struct Ground<'a> {
    target: Target<'a>,
    base: Oid,
    needs: Vec<(&'a Repo, Oid)>,
}

/// Takes the task as far as it can go without the gate. An error is one that should stop the whole run.
pub fn carry_out(ws: &Workspace, lease: &Lease, agent: &Agent, watch: Watch) -> Result<()> {
    let task = &lease.task;
    let attempt = task.attempts + u32::from(task.next_step != Step::Check);
    (watch.observer)(Progress::Started { id: &task.id, title: &task.title, repo: task.repo.as_ref(), attempt });
    let leased = Leased { ws, lease, agent, flow: sync::flow_of(ws, task)?, watch: watch.about(task.id.as_str()) };
    let done = match &task.repo {
        Some(name) => ws.enlist(name).and_then(|repo| leased.in_repo(repo)),
        None => leased.in_scratch_folder(),
    };
    match done {
        Ok(()) => Ok(()),
        Err(error) if error.stops_everything() => {
            leased.settle(|_| Ok(Change::Release), &error.message)?;
            if error.code == "interrupted" { Ok(()) } else { Err(error) }
        }
        Err(error) => leased.settle(|_| Ok(Change::Hold(reason_for(&error, Reason::Setup), error.in_full())), ""),
    }
}

/// The attention code for a task that `error` has stopped.
pub fn reason_for(error: &Error, otherwise: Reason) -> Reason {
    match error.code {
        "sync" | "no_commits" => Reason::Sync,
        "conflict" => Reason::Conflict,
        _ => otherwise,
    }
}

impl Leased<'_> {
    fn task(&self) -> &Task {
        &self.lease.task
    }

    /// Ends the lease with a change of state. Under a lease that has been lost, nothing changes.
    fn settle(&self, decide: impl FnOnce(&Db) -> Result<Change>, detail: &str) -> Result<()> {
        let id = &self.task().id;
        let task = self
            .ws
            .store
            .write(|db| if db.holds(self.lease)? { db.change(id, &decide(db)?, detail) } else { db.task(id) })?;
        self.watch.settled(&task, Some(detail).filter(|detail| !detail.is_empty()));
        Ok(())
    }

    fn in_repo(&self, repo: &Repo) -> Result<()> {
        let (ws, cancel) = (self.ws, self.watch.cancel);
        self.watch.stage(Stage::Sync);
        let unsaved = ws.store.read(|db| db.attempts(&self.task().id))?.into_iter().filter(|attempt| attempt.unsaved);
        unsaved.into_iter().try_for_each(|attempt| salvage(ws, &attempt))?;

        repo.fetch(cancel)?;
        let target = Target::of_task(ws, repo, self.task(), self.flow.as_ref(), cancel)?;
        let base = target.synced(Signature::Orc)?.commit;
        let ground = Ground { target, base, needs: sync::needs(ws, repo, self.flow.as_ref(), cancel)? };
        let previous =
            ws.store.read(|db| db.task(&self.task().id)?.patch_set.map(|id| db.patch_set(&id)).transpose())?;
        let patch_set = match previous {
            Some(finished) if self.task().next_step == Step::Check => Some(self.brought_up_to_date(finished, &ground)?),
            previous => self.attempt(&ground, previous.as_ref())?,
        };
        patch_set.map_or(Ok(()), |patch_set| self.judge(&patch_set, &ground))
    }

    /// Earlier work as a commit on the new base, or else the files in which it conflicts.
    fn rebase(&self, previous: &PatchSet, ground: &Ground) -> Result<Result<Oid, Vec<String>>> {
        let repo = ground.target.repo;
        if previous.base == ground.base {
            return Ok(Ok(previous.head.clone()));
        }
        match repo.transplant(&previous.base, &previous.head, &ground.base)? {
            Merge::Clean(tree) => Ok(Ok(repo.git.carrier(&tree, &[&ground.base], &self.task().title)?)),
            Merge::Conflict(files) => Ok(Err(files)),
        }
    }

    fn rebase_failed(&self, previous: &PatchSet, ground: &Ground, files: Vec<String>) -> Error {
        let (id, branch, files) = (&self.task().id, &ground.target.branch, suggest::quoted(files));
        Error::failed("sync", format!("its earlier work ({}) conflicts with `{branch}` in {files}", previous.id))
            .hint(format!("`orc task retry {id}` has a worker carry it over; `orc restore {id}` checks it out for you"))
    }

    fn brought_up_to_date(&self, finished: PatchSet, ground: &Ground) -> Result<PatchSet> {
        let head = self.rebase(&finished, ground)?.map_err(|files| self.rebase_failed(&finished, ground, files))?;
        if head == finished.head {
            return Ok(finished);
        }
        let work = Work::rebased(self.ws, ground.target.repo, &ground.base, head)?;
        self.ws.store.write(|db| {
            let made = work.record(db, self.task(), finished.attempt.as_ref(), &finished.summary, "rebased")?;
            let made = made.unwrap_or(finished);
            if db.holds(self.lease)? {
                db.set_work(&self.task().id, Some(&made.id))?;
            }
            Ok(made)
        })
    }

    /// Runs a worker. Gives its patch set when that is ready to be judged, and otherwise settles the task.
    fn attempt(&self, ground: &Ground, previous: Option<&PatchSet>) -> Result<Option<PatchSet>> {
        let (ws, task, repo) = (self.ws, self.task(), ground.target.repo);
        let (commit, earlier, extra) = match previous
            .map(|p| Ok::<_, Error>((p, self.rebase(p, ground)?)))
            .transpose()?
        {
            None => (ground.base.clone(), Earlier::None, None),
            Some((_, Ok(commit))) => (commit, Earlier::InTree, None),
            Some((previous, Err(files))) if task.next_step == Step::Rework => {
                (ground.base.clone(), Earlier::OnBranch(files), Some((Branch::new(PREVIOUS_BRANCH), &previous.head)))
            }
            Some((previous, Err(files))) => return Err(self.rebase_failed(previous, ground, files)),
        };
        let interrupted = ws.store.read(|db| db.interrupted_attempt(&task.id))?;
        let slot =
            Slot::take(ws, &repo.name, Purpose::Work, interrupted.as_ref().and_then(|last| last.slot.as_deref()))?;
        let branch = &Branch::new(format!("orc/{}", orc_model::names::sanitize(task.id.as_str())));
        let base = (&ground.target.base, &ground.base);
        let same_ground = interrupted.as_ref().filter(|last| last.base.as_ref() == Some(&ground.base));
        if same_ground.map(|last| slot.reopen(&last.id, repo, &ground.needs)).transpose()? != Some(true) {
            let listing = slot.lay(&Layout { repo, commit: &commit, branch, base, extra, needs: &ground.needs })?;
            self.watch.stage(Stage::Setup);
            if let Some(failed) = checks::set_up(ws, &slot, repo, &listing, self.watch)? {
                return Err(Error::failed("setup", failed.describe(" as the tree's setup")));
            }
        }

        let attempt = self.begin(Some((slot.path(), &ground.base)))?;
        slot.assign(&attempt.id)?;
        let briefing = Briefing { place: Some(ground), earlier, folder: slot.own("brief"), busy: slot.busy() };
        let ending = self.run_worker(&attempt, briefing, slot.program(ws, &repo.name, Vec::new()));
        let work = Work::snapshot(ws, &slot, repo, &attempt, &task.title);
        let (ready, held) = ws.store.write(|db| {
            let (outcome, summary) =
                ending.as_ref().map_or((Outcome::Interrupted, ""), |e| (e.outcome, e.summary.as_str()));
            db.end_attempt(&attempt, outcome, summary)?;
            let Ok(work) = &work else { return Ok((None, false)) };
            let reason = format!("attempt {} ended {outcome}", attempt.number);
            let patch_set = work.record(db, task, Some(&attempt.id), summary, &reason)?;
            db.mark_saved(&attempt.id)?;
            let held = db.holds(self.lease)?;
            if held && (patch_set.is_some() || outcome == Outcome::Ok) {
                db.set_work(&task.id, patch_set.as_ref().map(|patch_set| &patch_set.id))?;
            }
            if held && patch_set.is_some() && outcome == Outcome::Ok {
                db.set_next_step(&task.id, Step::Check)?;
            }
            Ok((patch_set.filter(|_| outcome == Outcome::Ok), held))
        })?;
        let (ending, _) = (ending?, work?);
        if ready.is_none() || !held {
            let nothing = || {
                Change::Hold(
                    Reason::NoChange,
                    format!("the worker reported success and changed nothing\n{}", ending.summary),
                )
            };
            self.conclude(&ending, nothing)?;
        }
        Ok(ready.filter(|_| held))
    }

    /// A task with no repo has nothing to land. Its folder is kept, as whatever is in it exists nowhere else.
    fn in_scratch_folder(&self) -> Result<()> {
        let own = self.ws.pool()?.join(".scratch").join(orc_model::names::sanitize(self.task().id.as_str()));
        let (folder, temp) = (own.join("work"), own.join("tmp"));
        files::create_dir(&folder)?;
        files::reset_dir(&temp)?;
        let mut program = Program::new(Vec::<String>::new(), &folder, &self.ws.host().env);
        program.set("ORC_REPO", "").set("ORC_REPO_PATH", "").set("PWD", &folder).set("TMPDIR", temp);
        program.set("GIT_CEILING_DIRECTORIES", &own);

        let attempt = self.begin(None)?;
        let briefing =
            Briefing { place: None, earlier: Earlier::None, folder: own.join("brief"), busy: own.join("busy") };
        let ending = self.run_worker(&attempt, briefing, program);
        self.ws.store.write(|db| {
            if !files::children(&folder).is_empty() {
                db.note(&attempt.task, "orc", &format!("the worker's files are in {}", folder.display()))?;
            }
            let (outcome, summary) =
                ending.as_ref().map_or((Outcome::Interrupted, ""), |e| (e.outcome, e.summary.as_str()));
            db.end_attempt(&attempt, outcome, summary)
        })?;
        self.conclude(&ending?, || Change::Close(Resolution::Done))
    }

    fn begin(&self, place: Option<(&std::path::Path, &Oid)>) -> Result<Attempt> {
        self.watch.cancel.check()?;
        let new = NewAttempt { task: self.task(), owner: self.ws.owner()?, agent: &self.agent.name, place };
        self.ws.store.write(|db| if db.holds(self.lease)? { db.begin_attempt(&new) } else { Err(Error::interrupted()) })
    }

    /// Settles the task after an attempt that leaves nothing to judge.
    fn conclude(&self, ending: &Ending, when_ok: impl FnOnce() -> Change) -> Result<()> {
        let detail = if ending.outcome == Outcome::Interrupted { "interrupted; its work is kept" } else { "" };
        self.settle(|_| Ok(ending.change.clone().unwrap_or_else(when_ok)), detail)
    }
}
