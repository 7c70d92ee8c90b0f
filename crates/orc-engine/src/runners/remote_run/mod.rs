//! Follows one job on a Nomad cluster, from its record in the store until it is purged.

mod connection;
mod conversation;
mod session;

use std::fs::File;
use std::ops::ControlFlow;
use std::time::Duration;

use orc_exec::agent::OutputSink;
use orc_exec::bd_channel::{BdAnswerer, Reply};
use orc_exec::runner::nomad::{JobStatus, Nomad};
use orc_exec::runner::order::{Order, Outcome};
use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::records::RemoteJob;
use orc_sys::clock::Instant;
use orc_sys::progress::Watch;
use orc_sys::retry::Backoff;

use self::conversation::Poller;
use self::session::Session;
use crate::workspace::Workspace;

const SUBMIT_PAUSE: Duration = Duration::from_secs(2);

/// One job on the cluster.
///
/// Dropping it purges the job, and forgets the secret without which no result can be fetched.
pub struct RemoteRun<'a> {
    session: Session<'a>,
    /// Whether the job was recorded by an orc process that has since died.
    is_taken_over: bool,
    /// Whether the job stays on the cluster, for a later orc process to take over.
    is_left_running: bool,
}

impl<'a> RemoteRun<'a> {
    /// Takes over the job for `purpose` that a dead orc process left, or records the intent to
    /// submit a new one.
    ///
    /// `subject` names the task or the checks, for which lost nodes are counted.
    pub fn new(
        ws: &'a Workspace,
        nomad: &'a Nomad,
        purpose: &str,
        subject: &'a str,
    ) -> Result<Self> {
        let owner = ws.owner()?;
        let new_secret = random_secret()?;
        let (job, is_taken_over) = ws.store.write(|db| {
            let orphan = db
                .jobs()?
                .into_iter()
                .find(|job| job.purpose == purpose && !ws.is_alive(&job.owner));
            let is_taken_over = orphan.is_some();
            let job = match orphan {
                Some(orphan) => RemoteJob {
                    owner: owner.clone(),
                    ..orphan
                },
                None => RemoteJob {
                    id: format!("orc-{}", ulid::Ulid::generate()).to_lowercase(),
                    purpose: purpose.into(),
                    owner: owner.clone(),
                    secret: new_secret.clone(),
                },
            };
            db.put_job(&job)?;
            Ok((job, is_taken_over))
        })?;
        Ok(Self {
            session: Session::new(ws, nomad, job, subject),
            is_taken_over,
            is_left_running: false,
        })
    }

    /// Submits the job, sends it `order`, and follows it to its end.
    ///
    /// A job that has already begun keeps the order that it has, and its output is replayed from
    /// the start. If the node is lost and the work should run again, the error is `node_lost`.
    pub fn run(
        &mut self,
        order: &Order,
        output: OutputSink,
        bd: BdAnswerer,
        watch: Watch,
    ) -> Result<Outcome> {
        let mut repos = Vec::new();
        for (name, _commits) in order.commits() {
            repos.push(self.session.ws.repo(&name)?);
        }
        // Only checks across repos are sized for all of them. Other jobs are for the first repo.
        if !matches!(order, Order::Checks { base: None, .. }) {
            repos.truncate(1);
        }
        self.submit(&repos, watch)?;
        self.follow(Some(order), output, bd, watch)
    }

    /// Stops a job that nobody wants finished, and returns what it has produced so far.
    pub fn recall(&mut self, watch: Watch) -> Result<Outcome> {
        // A job that has no node has done nothing, and may never get one.
        let status = self.session.nomad.job_status(&self.session.job.id);
        if matches!(status, Ok(JobStatus::Pending(_))) {
            return Ok(Outcome::Stopped);
        }
        self.follow(
            None,
            &mut |_, _| ControlFlow::Break(()),
            &|_| Reply::failure("Error: the attempt is over\n".into()),
            watch,
        )
    }

    /// Fetches the pack that holds an attempt's work.
    pub fn collect(&mut self, watch: Watch) -> Result<File> {
        self.session.with_connection(watch, conversation::collect)
    }

    /// Tells the node that the result is stored, and purges the job.
    pub fn done(mut self) {
        // A node that misses this message only keeps a ref that it no longer needs.
        let _ = conversation::confirm_stored(&mut self.session);
    }

    /// Leaves the job running if it may hold work and `error` stops the whole run, since such an
    /// error is temporary or is about this machine. Returns whether the job is left running.
    pub fn leave_running_after(&mut self, error: &Error) -> bool {
        let may_hold_work = self.session.has_begun || self.is_taken_over;
        self.is_left_running = error.stops_everything() && may_hold_work;
        self.is_left_running
    }

    /// Adds to `error` where to find the work that could not be fetched.
    pub fn with_recovery_hint(&self, error: Error) -> Error {
        if error.stops_everything() {
            return error;
        }
        let node = self.session.describe_node();
        let message = format!("{error}; its work is under refs/orc/saved in the mirror on {node}");
        Error { message, ..error }
    }

    /// Submits the job, and retries through an outage of Nomad for as long as `nomad.wait` allows.
    fn submit(&self, repos: &[&Repo], watch: Watch) -> Result<()> {
        let Session {
            ws,
            nomad,
            job,
            subject,
            ..
        } = &self.session;
        let started = Instant::now();
        let mut backoff = Backoff::constant(SUBMIT_PAUSE);
        let mut has_notified = false;
        while let Err(error) = nomad.submit(job, subject, repos) {
            if !nomad.is_outage(&error) || started.elapsed() >= ws.config.nomad.wait.0 {
                return Err(error);
            }
            if !has_notified {
                watch.notice(&format!("{error}; trying again"));
                has_notified = true;
            }
            backoff.sleep(watch.cancel)?;
        }
        Ok(())
    }

    /// Polls the job until it has an outcome. A job that has not begun is first sent `order`.
    fn follow(
        &mut self,
        order: Option<&Order>,
        output: OutputSink,
        bd: BdAnswerer,
        watch: Watch,
    ) -> Result<Outcome> {
        let mut poller = Poller::default();
        let outcome = self.session.with_connection(watch, |session| {
            if !session.has_begun {
                match order {
                    Some(order) if !watch.cancel.is_cancelled() => {
                        conversation::begin(session, order, watch.cancel)?
                    }
                    _ => return Ok(Outcome::Stopped),
                }
            }
            poller.poll_to_end(session, output, bd, watch)
        })?;
        let orc_wanted_stop = order.is_none() || poller.wants_stop() || watch.cancel.is_cancelled();
        if matches!(outcome, Outcome::Stopped) && !orc_wanted_stop {
            return Err(self.session.record_loss("Nomad has stopped the job"));
        }
        self.session.nomad.clear_losses(self.session.subject);
        Ok(outcome)
    }
}

impl Drop for RemoteRun<'_> {
    /// Purges the job from Nomad and deletes its record, unless it is to be left running for a
    /// later orc.
    fn drop(&mut self) {
        if self.is_left_running {
            return;
        }
        // A job that could not be purged keeps its record, so that a later run purges it.
        for id in self.session.nomad.purge(&self.session.job.id) {
            let _ = self.session.ws.store.write(|db| db.forget_job(&id));
        }
    }
}

/// Returns a new secret, with which orc proves to a job that it is the one that submitted it.
fn random_secret() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| {
        Error::failed(
            Code::Io,
            format!("cannot generate a secret for a Nomad job: {error}"),
        )
    })?;
    Ok(hex::encode(bytes))
}
