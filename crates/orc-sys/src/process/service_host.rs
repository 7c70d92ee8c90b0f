//! The process that runs services, and holds their slot and their ports for as long as it lives.
//!
//! It stops them when its stdin closes, unless it was told to detach, and when its keep-alive file
//! is removed. So nobody has to signal it by its process id, which may have been reused by then.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use orc_model::error::Result;
use orc_model::sandbox::{Denial, JobDenials};

use super::service_ports::{Audience, Importer, SocketFolder};
use super::service_protocol::{Reply, Request, Service, refusals_file};
use super::{Cancel, End, Job, Program, Stream, ports};
use crate::files::{self, IoContext, Lock};
use crate::host::Host;
use crate::log::Log;
use crate::progress::Watch;
use crate::proxy::ConnectionLog;

/// The first argument that makes the `orc` binary a service host. The second is its keep-alive
/// file.
pub const COMMAND: &str = "__keep";

/// How often the keep-alive file is looked for.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Every job has a deadline, so a service gets one that never comes.
const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// How often the hosts that a service was refused are added to its log.
const DENIALS_INTERVAL: Duration = Duration::from_secs(1);

const CLEANUP_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Default)]
struct State {
    locks: Vec<Lock>,
    services: Vec<RunningService>,
    /// Keeps the services' ports open on the machine's loopback.
    importer: Option<Arc<Importer>>,
    cleanup: Option<Cleanup>,
    is_detached: bool,
}

struct RunningService {
    cancel: Cancel,
    thread: JoinHandle<()>,
}

/// A program to run at the very end, and the file to remove if it succeeds.
struct Cleanup {
    program: Program,
    marker: PathBuf,
}

/// Runs the service host: it answers each request on stdin with a line on stdout. It stops the
/// services and returns when `keep_alive` is removed, on a signal, or when stdin closes unless it
/// has been detached.
pub fn main(host: &Host, keep_alive: &Path) -> Result<()> {
    #[cfg(target_os = "macos")]
    super::macos::close_inherited_files();
    // The terminal that it was started from may close.
    rustix::process::setsid().at("leave", "the terminal")?;
    let signals = Cancel::on_signals()?;
    let requests = read_stdin_lines();
    let mut state = State::default();
    while keep_alive.exists() && !signals.is_cancelled() {
        match requests.recv_timeout(POLL_INTERVAL) {
            Ok(line) => {
                let reply: Reply = state.handle(host, &line).map_err(|error| error.message);
                let _ = writeln!(io::stdout(), "{}", serde_json::json!(reply));
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) if state.is_detached => {
                std::thread::sleep(POLL_INTERVAL);
            }
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    state.shut_down(host)
}

/// Reads stdin on a thread of its own. The channel disconnects when stdin closes.
fn read_stdin_lines() -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            if sender.send(line).is_err() {
                break;
            }
        }
    });
    receiver
}

impl State {
    /// Carries out the request in `line`. Returns a port if it asked for one.
    fn handle(&mut self, host: &Host, line: &str) -> Result<Option<u16>> {
        match serde_json::from_str::<Request>(line).at("read", "a request")? {
            Request::HoldLock(path) => self.locks.push(Lock::wait(&path)?),
            Request::LeasePort(folder) => {
                let (port, lock) = ports::lease(&folder)?;
                self.locks.push(lock);
                return Ok(Some(port));
            }
            Request::LeaseExactPort(folder, port) => {
                if let Some(lock) = ports::lease_exactly(&folder, port)? {
                    self.locks.push(lock);
                    return Ok(Some(port));
                }
            }
            Request::Start(service) => self.services.push(start(host.clone(), service)?),
            Request::PublishPorts(folder) => self.publish_ports(&folder)?,
            Request::RunAtEnd { program, marker } => {
                let program = program.into();
                self.cleanup = Some(Cleanup { program, marker });
            }
            Request::Detach => self.is_detached = true,
        }
        Ok(None)
    }

    fn publish_ports(&mut self, socket_folder: &Path) -> Result<()> {
        if let Some(importer) = &self.importer {
            importer.refresh();
            return Ok(());
        }
        let folder = SocketFolder::open(socket_folder).at("open", socket_folder)?;
        let importer = Importer::start(folder, Audience::Machine);
        self.importer = Some(importer.at("publish", "the ports of the services")?);
        Ok(())
    }

    /// Stops the services, runs the program that was registered for the end, and releases the
    /// locks.
    fn shut_down(self, host: &Host) -> Result<()> {
        // The last service to start stops first, while those that it depends on are still there.
        for service in self.services.into_iter().rev() {
            service.cancel.cancel();
            let _ = service.thread.join();
        }
        if let Some(importer) = self.importer {
            // No service answers any more, so this closes all ports.
            importer.refresh();
        }
        if let Some(cleanup) = self.cleanup {
            let job = Job::new(cleanup.program, CLEANUP_TIMEOUT);
            if job.run(host, |_, _| ControlFlow::Continue(()))? == End::Exited(0) {
                files::remove(&cleanup.marker)?;
            }
        }
        // The first lock says that this process lives. It is released last, so that whoever waits
        // for it finds the others free.
        for lock in self.locks.into_iter().rev() {
            drop(lock);
        }
        Ok(())
    }
}

/// Starts a service on a thread of its own.
fn start(host: Host, service: Service) -> Result<RunningService> {
    let cancel = Cancel::new()?;
    let cancel_in_thread = cancel.try_clone()?;
    let thread = std::thread::spawn(move || {
        let end_file = service.end_file.clone();
        let how_it_ended = match run(&host, service, &cancel_in_thread) {
            Ok(End::Exited(code)) => format!("exit code {code}"),
            // It has been told to stop.
            Ok(_) => return,
            Err(error) => error.message,
        };
        let _ = files::replace(&end_file, how_it_ended);
    });
    Ok(RunningService { cancel, thread })
}

/// Runs a service until it exits or `cancel` stops it, and writes its output to its log.
fn run(host: &Host, service: Service, cancel: &Cancel) -> Result<End> {
    let mut log = Log::create(&service.log, Watch::new(cancel, &|_| {}))?;
    let connections = ConnectionLog::with_refusals_file(refusals_file(&service.log));
    let mut logged_count = 0;
    let mut log_new_denials = |log: &mut Log| {
        let all = connections.all();
        let new = all[logged_count..].iter().filter_map(Denial::of_connection);
        log.push_remark(&JobDenials::new("a service", true, new.collect()).log_lines());
        logged_count = all.len();
    };
    let job = Job {
        connections: Some(&connections),
        tick: Some(DENIALS_INTERVAL),
        cancel: Some(cancel),
        busy: Some(service.busy),
        ..Job::new(service.program.into(), FOREVER)
    };
    let end = job.run(host, |stream, bytes| {
        if stream == Stream::Tick {
            log_new_denials(&mut log);
        } else {
            log.push(bytes);
        }
        ControlFlow::Continue(())
    })?;
    log_new_denials(&mut log);
    log.finish()?;
    Ok(end)
}
