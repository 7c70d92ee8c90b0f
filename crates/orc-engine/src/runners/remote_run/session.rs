//! Keeps a connection to one job: waits until Nomad places it, reconnects after a failure, and
//! decides when its node is lost.

use std::io;
use std::time::Duration;

use orc_exec::runner::nomad::{JobStatus, Nomad, Placement};
use orc_exec::runner::wire::{Fault, Link};
use orc_model::error::{Code, Error, Result};
use orc_model::records::RemoteJob;
use orc_model::text::{headline, plain};
use orc_sys::clock::Instant;
use orc_sys::progress::Watch;
use orc_sys::retry::Backoff;

use super::connection::{Connection, ExchangeError};
use crate::workspace::Workspace;

const FIRST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A node holds a poll for up to a second, so a timeout must be well above that.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(3);
/// Work that loses this many nodes in a row is assumed to be the cause, and is not run again.
const MAX_LOSSES: u32 = 3;
const MAX_RECONNECTS: u32 = 5;

pub struct Session<'a> {
    pub ws: &'a Workspace,
    pub nomad: &'a Nomad,
    pub job: RemoteJob,
    /// The task or the checks that the job is for, for which lost nodes are counted.
    pub subject: &'a str,
    /// Whether the job has accepted an order.
    pub has_begun: bool,
    placement: Option<Placement>,
    connection: Option<Connection>,
    /// How often the connection has failed since the job last answered a poll.
    reconnects: u32,
}

/// The timers of a wait for a connection. They run across all reconnects of one exchange.
struct Wait {
    started: Instant,
    backoff: Backoff,
    has_notified: bool,
    /// Since when the job has been unreachable although it is placed and Nomad answers.
    job_silent_since: Option<Instant>,
    /// Since when the job has had a node that has not started it.
    starting_since: Option<Instant>,
    nomad_down_since: Option<Instant>,
    /// Why the last connection failed, if that is worth reporting.
    last_failure: Option<String>,
}

impl Wait {
    /// Begins a wait for a connection, in which nothing has failed yet.
    fn start() -> Self {
        Self {
            started: Instant::now(),
            backoff: Backoff::new(FIRST_PAUSE, 1.2, LONGEST_PAUSE),
            has_notified: false,
            job_silent_since: None,
            starting_since: None,
            nomad_down_since: None,
            last_failure: None,
        }
    }

    fn notify_once(&mut self, watch: Watch, message: &str) {
        if !self.has_notified {
            watch.notice(message);
            self.has_notified = true;
        }
    }

    fn note_job_silent(&mut self) {
        self.job_silent_since.get_or_insert_with(Instant::now);
    }
}

impl<'a> Session<'a> {
    pub fn new(ws: &'a Workspace, nomad: &'a Nomad, job: RemoteJob, subject: &'a str) -> Self {
        Self {
            ws,
            nomad,
            job,
            subject,
            has_begun: false,
            placement: None,
            connection: None,
            reconnects: 0,
        }
    }

    /// Runs `exchange` on a connection to the job, and again on a new one if that connection fails.
    pub fn with_connection<T>(
        &mut self,
        watch: Watch,
        mut exchange: impl FnMut(&mut Self) -> Result<T, ExchangeError>,
    ) -> Result<T> {
        let mut wait = Wait::start();
        loop {
            self.ensure_connected(&mut wait, watch)?;
            let failure = match exchange(self) {
                Ok(value) => return Ok(value),
                Err(ExchangeError::Fatal(error)) => return Err(error),
                Err(ExchangeError::Connection(failure)) => failure,
            };
            if failure.kind() == io::ErrorKind::StorageFull {
                return Err(Error::disk_full(failure));
            }
            if self.reconnects == MAX_RECONNECTS {
                return Err(self.record_loss(&failure.to_string()));
            }
            self.connection = None;
            self.reconnects += 1;
            wait.last_failure = Some(failure.to_string());
        }
    }

    /// Asks Nomad about the job until a connection to it is open, or there is no hope of one.
    fn ensure_connected(&mut self, wait: &mut Wait, watch: Watch) -> Result<()> {
        while self.connection.is_none() {
            match self.nomad.job_status(&self.job.id) {
                Ok(status) => {
                    wait.nomad_down_since = None;
                    self.handle_status(status, wait, watch)?;
                }
                Err(error) => self.handle_nomad_error(error, wait, watch)?,
            }
            if self.connection.is_none() {
                self.check_silence(wait)?;
                wait.backoff.sleep(watch.cancel)?;
            }
        }
        Ok(())
    }

    /// Connects if the job runs. Returns an error if it never will.
    fn handle_status(&mut self, status: JobStatus, wait: &mut Wait, watch: Watch) -> Result<()> {
        match status {
            JobStatus::Running(placement) => self.try_connect(placement, wait),
            JobStatus::Starting(placement, event) => {
                self.try_connect(placement, wait);
                if !self.has_begun && self.connection.is_none() {
                    self.handle_starting(event.as_deref(), wait, watch)?;
                }
            }
            JobStatus::Pending(_) if self.placement.is_some() => wait.note_job_silent(),
            JobStatus::Pending(reason) => self.handle_unplaced(reason, wait, watch)?,
            JobStatus::Failed(reason) if !self.has_begun => {
                let hint = "install this version of orc on each node, or set `nomad.command` to it";
                return Err(Error::failed(Code::Node, plain(&reason)).hint(hint));
            }
            JobStatus::Failed(reason) | JobStatus::Gone(reason) => {
                return Err(self.record_loss(&reason));
            }
        }
        Ok(())
    }

    /// Lets a job wait for a node for as long as `nomad.wait` allows.
    fn handle_unplaced(&self, reason: Option<String>, wait: &mut Wait, watch: Watch) -> Result<()> {
        let limit = &self.ws.config.nomad.wait;
        if wait.started.elapsed() > limit.0 {
            let summary = format!("Nomad has not placed the job within {limit}");
            return Err(
                Error::failed(Code::Unplaced, with_reason(summary, reason.as_deref()))
                    .hint("check the repo's `cpu`, `memory` and `constraints` in orc.toml, or add a node with the driver raw_exec"),
            );
        }
        if let Some(reason) = reason {
            wait.notify_once(watch, &format!("a job waits for a node on Nomad: {reason}"));
        }
        wait.job_silent_since = None;
        Ok(())
    }

    /// Lets a node take as long as `nomad.wait` allows to start the job, which cannot answer until
    /// then. If the node dies meanwhile, Nomad reports the job as lost.
    fn handle_starting(&self, event: Option<&str>, wait: &mut Wait, watch: Watch) -> Result<()> {
        wait.job_silent_since = None;
        let settings = &self.ws.config.nomad;
        if wait.starting_since.is_none() {
            // This is a new reason to wait, whatever the user has been told before.
            wait.has_notified = false;
        }
        let since = wait.starting_since.get_or_insert_with(Instant::now);
        let waited = since.elapsed();
        if waited <= settings.lost_after.0 {
            return Ok(());
        }
        let node = self.describe_node();
        if waited > settings.wait.0 {
            let summary = format!("{node} has not started the job within {}", settings.wait);
            let hint = "check that the variable in `nomad.variables` exists and that jobs may read it, and read the node's log";
            return Err(
                Error::failed(Code::Unplaced, plain(&with_reason(summary, event))).hint(hint),
            );
        }
        let summary = format!("a job waits for {node} to start it");
        wait.notify_once(watch, &plain(&with_reason(summary, event)));
        Ok(())
    }

    /// Lets Nomad be unreachable for as long as `nomad.wait` allows.
    fn handle_nomad_error(&self, error: Error, wait: &mut Wait, watch: Watch) -> Result<()> {
        let down_since = wait.nomad_down_since.get_or_insert_with(Instant::now);
        if down_since.elapsed() > self.ws.config.nomad.wait.0 {
            return Err(error);
        }
        wait.notify_once(watch, &format!("{error}; trying again"));
        // It may be this machine that is off the network, and then no node is to blame.
        wait.job_silent_since = None;
        Ok(())
    }

    /// Gives the node up if the job has been unreachable for longer than `nomad.lost_after`.
    fn check_silence(&self, wait: &Wait) -> Result<()> {
        let limit = self.ws.config.nomad.lost_after.0;
        if wait
            .job_silent_since
            .is_none_or(|since| since.elapsed() <= limit)
        {
            return Ok(());
        }
        let summary = match &self.placement {
            Some(placement) => format!("cannot reach the job at {}", placement.address),
            None => "cannot reach the job".to_owned(),
        };
        Err(self.record_loss(&with_reason(summary, wait.last_failure.as_deref())))
    }

    /// Tries once to connect to the running job. A failure is only noted in `wait`, where it counts
    /// towards `nomad.lost_after`.
    fn try_connect(&mut self, placement: Placement, wait: &mut Wait) {
        match self.connect(placement) {
            Ok(()) => wait.job_silent_since = None,
            Err(error) => {
                // A job that is still starting does not listen yet, which is not a failure.
                let is_starting =
                    error.kind() == io::ErrorKind::ConnectionRefused && !self.has_begun;
                wait.last_failure = if is_starting {
                    None
                } else {
                    Some(error.to_string())
                };
                wait.note_job_silent();
            }
        }
    }

    /// Opens a connection, proves that orc knows the job's secret, and learns whether it has begun.
    fn connect(&mut self, placement: Placement) -> io::Result<()> {
        let address = placement.address;
        self.placement = Some(placement);
        let mut connection = Connection::open(address, self.nomad.tls.clone(), self.timeout())?;
        connection.link.send_bytes(self.job.secret.as_bytes())?;
        let has_begun: bool = connection.link.receive()?;
        // This is not the process that had the order, so the output so far is not its own.
        if self.has_begun && !has_begun {
            return Err(io::Error::other("the job was restarted"));
        }
        self.has_begun = has_begun;
        self.connection = Some(connection);
        Ok(())
    }

    pub fn connection(&mut self) -> io::Result<&mut Connection> {
        self.connection
            .as_mut()
            .ok_or(io::ErrorKind::NotConnected.into())
    }

    pub fn link(&mut self) -> io::Result<&mut Link> {
        Ok(&mut self.connection()?.link)
    }

    /// Returns how long one read or write may normally take.
    pub fn timeout(&self) -> Duration {
        self.ws.config.nomad.lost_after.0.max(SHORTEST_TIMEOUT)
    }

    /// Records that the job has answered a poll, so earlier failures no longer count against it.
    pub fn mark_responsive(&mut self) {
        self.reconnects = 0;
    }

    pub fn describe_node(&self) -> String {
        match &self.placement {
            Some(placement) => format!("the node `{}`", placement.node),
            None => "the job's node".to_owned(),
        }
    }

    /// Returns the error for a failure that the node reported.
    pub fn node_error(&self, fault: &Fault) -> Error {
        let message = format!("on {}: {}", self.describe_node(), fault.message);
        if fault.is_agent_missing {
            return Error::needs_person(Code::AgentMissing, plain(headline(&message)))
                .hint("install it on each node that takes orc's jobs, or choose another agent");
        }
        let error = Error {
            denials: fault.denials.clone(),
            ..Error::failed(Code::Node, plain(&message))
        };
        crate::denials::explain(&self.ws.store, error)
    }

    /// Counts the node as lost, and returns the error to report. Its code is `node_lost` if the
    /// work should run again.
    pub fn record_loss(&self, reason: &str) -> Error {
        let message = plain(&format!("{} was lost ({reason})", self.describe_node()));
        let losses = self
            .nomad
            .record_loss(self.subject, self.placement.as_ref());
        if losses < MAX_LOSSES {
            return Error::failed(Code::NodeLost, message);
        }
        let hint = "check that this machine can reach the nodes' dynamic ports, and that the repo's `memory` is enough";
        Error::failed(
            Code::Node,
            format!("for the third time in a row, {message}"),
        )
        .hint(hint)
    }
}

fn with_reason(summary: String, reason: Option<&str>) -> String {
    match reason {
        Some(reason) => format!("{summary}: {reason}"),
        None => summary,
    }
}
