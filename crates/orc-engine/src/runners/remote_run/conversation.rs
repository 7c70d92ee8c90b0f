//! Speaks orc's side of the protocol in [`orc_exec::runner::wire`], over a session's connection.

use std::fs::File;
use std::io;
use std::time::Duration;

use orc_exec::agent::OutputSink;
use orc_exec::bd_channel::{BdAnswerer, Reply};
use orc_exec::runner::order::{Order, Outcome};
use orc_exec::runner::wire::{Fault, MirrorSpec, MirrorTips, Request, Setup, Update};
use orc_model::error::Result;
use orc_model::names::{RepoName, TaskId};
use orc_model::records::EventKind;
use orc_sys::process::{Cancel, Stream};
use orc_sys::progress::Watch;

use super::connection::{ExchangeError, interruptible};
use super::session::Session;
use crate::workspace::Workspace;

/// How long the node may take over a pack, since it may be indexing the whole of a large repo.
const UNPACK_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// Sends the commits that the node lacks, and then the order.
///
/// The node may take long over a pack, so `cancel` closes the connection.
pub fn begin(session: &mut Session, order: &Order, cancel: &Cancel) -> Result<(), ExchangeError> {
    let socket = session.connection()?.clone_socket()?;
    interruptible(&socket, cancel, || {
        send_order(session, order)?;
        session.has_begun = true;
        let timeout = session.timeout();
        session.connection()?.set_timeout(timeout)?;
        if matches!(order, Order::Attempt(_)) {
            record_placement(session)?;
        }
        Ok(())
    })
}

/// Sends the configuration, learns which commits the node's mirror has, and sends a pack of the
/// rest for each repo and then the order. It returns once the node has accepted that.
fn send_order(session: &mut Session, order: &Order) -> Result<(), ExchangeError> {
    let ws = session.ws;
    let commits = order.commits();
    let mut repos = Vec::new();
    for (name, _wanted) in &commits {
        repos.push(mirror_spec(ws, name)?);
    }
    let setup = Setup {
        store: ws.store_id()?,
        config: ws.config.effective.clone(),
        repos,
    };

    session.connection()?.set_timeout(UNPACK_TIMEOUT)?;
    session.link()?.send(&Request::Begin(setup))?;
    let tips: MirrorTips = session.link()?.receive()?;
    let tips = tips.map_err(|fault| session.node_error(&fault))?;
    for ((name, wanted), known) in commits.iter().zip(tips) {
        let pack = ws.repo(name)?.pack(wanted, &known)?;
        session.link()?.send_file(pack)?;
    }

    session.link()?.send(order)?;
    let accepted: Result<(), Fault> = session.link()?.receive()?;
    accepted.map_err(|fault| session.node_error(&fault).into())
}

/// Returns what a node needs in order to mirror the repo `name`: its object format, and its own
/// configuration if it has one.
fn mirror_spec(ws: &Workspace, name: &RepoName) -> Result<MirrorSpec> {
    let own_config = ws.config.members.get(name);
    Ok(MirrorSpec {
        name: name.clone(),
        object_format: ws.repo(name)?.object_format()?.into(),
        config: own_config.map(|config| config.effective.clone()),
        hosts: ws.repo(name)?.hosts(),
    })
}

/// Adds to the task's history on which node, and as which job, its attempt runs.
fn record_placement(session: &Session) -> Result<()> {
    let task = TaskId::new(session.subject);
    let detail = format!(
        "runs on {} as the job {}",
        session.describe_node(),
        session.job.id
    );
    session
        .ws
        .store
        .write(|db| db.event(&task, EventKind::Placed, &detail))
}

/// The progress of polling a job. It outlives a connection, so that a new one repeats nothing.
#[derive(Default)]
pub struct Poller {
    /// The index of the first piece of output that has not been received.
    next_output: usize,
    /// The reply to the worker's last `bd` call, with that call's number.
    last_reply: Option<(u64, Reply)>,
    wants_stop: bool,
}

impl Poller {
    /// Returns whether the job has been told to stop, or is about to be.
    pub fn wants_stop(&self) -> bool {
        self.wants_stop
    }

    /// Passes on the job's output and answers its `bd` calls, until it reports an outcome.
    pub fn poll_to_end(
        &mut self,
        session: &mut Session,
        output: OutputSink,
        bd: BdAnswerer,
        watch: Watch,
    ) -> Result<Outcome, ExchangeError> {
        loop {
            if watch.cancel.is_cancelled() || output(Stream::Tick, &[]).is_break() {
                self.wants_stop = true;
            }
            let link = session.link()?;
            link.send(&Request::Poll {
                from: self.next_output,
                reply: self.last_reply.clone(),
                stop: self.wants_stop,
            })?;
            let update: Update = link.receive()?;
            let bytes = link.receive_bytes(MAX_OUTPUT_BYTES)?;
            self.forward_output(&update, &bytes, output)?;
            session.mark_responsive();

            if let Some((number, args)) = update.call
                && !self.has_answered(number)
            {
                self.last_reply = Some((number, bd(args)));
            }
            for job in &update.denials {
                let store = &session.ws.store;
                store.write(|db| db.record_denials(watch.subject(), job))?;
            }
            if let Some(outcome) = update.outcome {
                return outcome.map_err(|fault| session.node_error(&fault).into());
            }
        }
    }

    /// Cuts `bytes` into the pieces that `update` lists, and passes each to `output`.
    fn forward_output(
        &mut self,
        update: &Update,
        mut bytes: &[u8],
        output: OutputSink,
    ) -> io::Result<()> {
        for &(stream, length) in &update.output {
            let piece = bytes
                .split_off(..length)
                .ok_or(io::ErrorKind::InvalidData)?;
            if output(stream, piece).is_break() {
                self.wants_stop = true;
            }
        }
        self.next_output = update.next;
        Ok(())
    }

    fn has_answered(&self, call: u64) -> bool {
        matches!(self.last_reply, Some((answered, _)) if answered == call)
    }
}

/// Receives the pack of an attempt's work.
pub fn collect(session: &mut Session) -> Result<File, ExchangeError> {
    let folder = session.ws.store.dir();
    let link = session.link()?;
    link.send(&Request::Collect)?;
    let Some(pack) = link.receive_file(folder)? else {
        let fault = Fault {
            message: "the attempt's work could not be packed".into(),
            denials: None,
            is_agent_missing: false,
        };
        return Err(session.node_error(&fault).into());
    };
    Ok(pack)
}

/// Tells the node that the result is stored, and waits for it to acknowledge that.
pub fn confirm_stored(session: &mut Session) -> io::Result<()> {
    let link = session.link()?;
    link.send(&Request::Done)?;
    link.receive()
}
