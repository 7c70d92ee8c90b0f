//! The process that keeps services running, and holds their slot and their ports for as long as it lives.
//!
//! It ends them when its stdin closes, unless it was told to stay, and when its lifeline, a file, is removed. So
//! nobody has to signal it by an id that may be another's by then.

use std::ffi::OsString;
use std::io;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::sync::mpsc::RecvTimeoutError;
use std::thread::JoinHandle;
use std::time::Duration;

use orc_model::error::Result;
use serde::{Deserialize, Serialize};

use super::{Cancel, End, Job, Program, ports};
use crate::files;
use crate::files::{IoContext, Lock};
use crate::host::Host;
use crate::log::Log;
use crate::progress::Watch;
use crate::sandbox::Rules;

/// The first argument that makes the `orc` binary a keeper. The second is its lifeline.
pub const COMMAND: &str = "__keep";

const PULSE: Duration = Duration::from_millis(100);
const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
const LAST_JOB: Duration = Duration::from_secs(120);

/// A line on the keeper's stdin.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Hold(PathBuf),
    Lease(PathBuf),
    Start {
        program: Packed,
        log: PathBuf,
        busy: PathBuf,
        end: PathBuf,
    },
    Finally {
        program: Packed,
        owed: PathBuf,
    },
    Stay,
}

/// The answer to each order: a port if it asked for one, or what went wrong.
pub(super) type Reply = Result<Option<u16>, String>;

/// A program in a form that JSON can carry, whose keys must be text.
#[derive(Serialize, Deserialize)]
pub(super) struct Packed(
    Vec<OsString>,
    OsString,
    Vec<(OsString, OsString)>,
    Option<Rules>,
);

impl From<Program> for Packed {
    fn from(
        Program {
            argv,
            cwd,
            env,
            sandbox,
        }: Program,
    ) -> Self {
        Self(argv, cwd.into(), env.into_iter().collect(), sandbox)
    }
}

impl From<Packed> for Program {
    fn from(Packed(argv, cwd, env, sandbox): Packed) -> Self {
        Self {
            argv,
            cwd: cwd.into(),
            env: env.into_iter().collect(),
            sandbox,
        }
    }
}

#[derive(Default)]
struct Kept {
    locks: Vec<Lock>,
    services: Vec<(Cancel, JoinHandle<()>)>,
    finally: Option<(Program, PathBuf)>,
    stays: bool,
}

pub fn main(host: &Host, lifeline: &Path) -> Result<()> {
    // The terminal that it was started from may close.
    rustix::process::setsid().at("leave", "the terminal")?;
    let signals = Cancel::on_signals()?;
    let (sender, orders) = mpsc::channel();
    std::thread::spawn(move || {
        io::stdin()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });

    let mut kept = Kept::default();
    while lifeline.exists() && !signals.is_cancelled() {
        match orders.recv_timeout(PULSE) {
            Ok(line) => {
                let reply = serde_json::from_str(&line)
                    .at("read", "an order")
                    .and_then(|order| kept.obey(host, order));
                let reply: Reply = reply.map_err(|error| error.message);
                let _ = writeln!(io::stdout(), "{}", serde_json::json!(reply));
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) if kept.stays => std::thread::sleep(PULSE),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    kept.end(host)
}

impl Kept {
    fn obey(&mut self, host: &Host, order: Order) -> Result<Option<u16>> {
        match order {
            Order::Hold(path) => self.locks.push(Lock::wait(&path)?),
            Order::Lease(folder) => {
                let (port, lock) = ports::lease(&folder)?;
                self.locks.push(lock);
                return Ok(Some(port));
            }
            Order::Start {
                program,
                log,
                busy,
                end,
            } => {
                let (host, stop) = (host.clone(), Cancel::new()?);
                let cancel = stop.try_clone()?;
                let thread = std::thread::spawn(move || {
                    let job = Job {
                        cancel: Some(&cancel),
                        busy: Some(busy),
                        ..Job::new(program.into(), FOREVER)
                    };
                    let how = match serve(&host, job, &log, &cancel) {
                        Ok(End::Exited(code)) => format!("exit code {code}"),
                        Ok(_) => return,
                        Err(error) => error.message,
                    };
                    let _ = files::replace(&end, how);
                });
                self.services.push((stop, thread));
            }
            Order::Finally { program, owed } => self.finally = Some((program.into(), owed)),
            Order::Stay => self.stays = true,
        }
        Ok(None)
    }

    fn end(mut self, host: &Host) -> Result<()> {
        // The last to start goes first, while what it depends on is still there.
        for (stop, thread) in self.services.drain(..).rev() {
            stop.cancel();
            let _ = thread.join();
        }
        if let Some((program, owed)) = self.finally.take()
            && Job::new(program, LAST_JOB).run(host, |_, _| ControlFlow::Continue(()))?
                == End::Exited(0)
        {
            files::remove(&owed)?;
        }
        // The first lock says that the keeper lives, so whoever waits for that finds the others free.
        while self.locks.pop().is_some() {}
        Ok(())
    }
}

fn serve(host: &Host, job: Job, log: &Path, cancel: &Cancel) -> Result<End> {
    let mut log = Log::create(log, Watch::new(cancel, &|_| {}))?;
    let end = job.run(host, |_, bytes| {
        log.push(bytes);
        ControlFlow::Continue(())
    })?;
    log.finish().map(|()| end)
}
