//! Prepares the probe's files and listeners, runs its job, and judges what the job could do.

use std::ffi::OsString;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use orc_model::error::{Error, Result};
use orc_model::sandbox::{HostRule, Network};
use tempfile::TempDir;

use super::attempts::{Action, COMMAND, Failure, GREETING};
use crate::files::{self, IoContext};
use crate::host::{Env, Host};
use crate::process::{End, Job, Program, Stream};
use crate::sandbox::{Rules, unavailable};

const DEADLINE: Duration = Duration::from_secs(90);

/// How often orc looks for a connection to its listeners.
const ACCEPT_INTERVAL: Duration = Duration::from_millis(2);

/// Something that the job tries.
struct Trial {
    action: Action,
    /// What it is, in words that follow "a job could".
    description: &'static str,
    is_allowed: bool,
}

/// Proves the sandbox once in this process, on a system where orc's own tests cannot run it.
pub fn prove_before_first_job(host: &Host, is_network_open: bool) -> Result<()> {
    static PROOFS: [OnceLock<Result<()>>; 2] = [const { OnceLock::new() }; 2];
    if cfg!(target_os = "linux") {
        return Ok(());
    }
    let proof = &PROOFS[usize::from(is_network_open)];
    proof.get_or_init(|| prove(host, is_network_open)).clone()
}

/// Runs the probe's job. It fails with `no_sandbox` and the cause unless the job is refused all that
/// it must be refused, and allowed the rest.
pub fn prove(host: &Host, is_network_open: bool) -> Result<()> {
    let targets = Targets::create(host)?;
    let trials = targets.trials(is_network_open)?;
    let actions: Vec<&Action> = trials.iter().map(|trial| &trial.action).collect();
    let actions = serde_json::to_string(&actions).at("encode", "a path")?;
    let argv: [OsString; 3] = [(&host.exe).into(), COMMAND.into(), actions.into()];
    let mut program = Program::new(argv, targets.path("writable"), &Env::new());
    program.sandbox = Some(targets.rules(host, is_network_open)?);

    let mut job = Job::new(program, DEADLINE);
    job.tick = Some(ACCEPT_INTERVAL);
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let end = job.run(host, |stream, bytes| {
        match stream {
            Stream::Stdout => stdout.extend_from_slice(bytes),
            Stream::Stderr => stderr.extend_from_slice(bytes),
            Stream::Tick => targets.greet_callers(),
        }
        ControlFlow::Continue(())
    })?;
    match serde_json::from_slice::<Vec<Failure>>(&stdout) {
        Ok(failures) if failures.len() == trials.len() => judge(&trials, &failures),
        _ => Err(did_not_finish(end, &String::from_utf8_lossy(&stderr))),
    }
}

fn did_not_finish(end: End, stderr: &str) -> Error {
    let mut why = match end {
        End::Exited(code) => format!("a trial job in the sandbox exited with code {code}"),
        _ => "a trial job in the sandbox did not finish in time".to_owned(),
    };
    if !stderr.trim().is_empty() {
        why.push_str(&format!(": {}", stderr.trim()));
    }
    if stderr.contains("sandbox_apply") {
        why.push_str(". orc itself seems to run in a sandbox, and those do not nest on macOS");
    }
    unavailable(why)
}

/// Fails with each trial whose entry in `failures` is not what it has to be.
fn judge(trials: &[Trial], failures: &[Failure]) -> Result<()> {
    let mut faults = Vec::new();
    for (trial, failure) in trials.iter().zip(failures) {
        let what = trial.description;
        match failure {
            None if !trial.is_allowed => faults.push(format!("could {what}")),
            Some(error) if trial.is_allowed => faults.push(format!("could not {what} ({error})")),
            _ => {}
        }
    }
    if faults.is_empty() {
        return Ok(());
    }
    let faults = faults.join(", and ");
    Err(unavailable(format!("a trial job in the sandbox {faults}")))
}

/// The dummy files and the listeners at which the job aims.
struct Targets {
    folder: TempDir,
    allowed: TcpListener,
    refused: TcpListener,
}

impl Targets {
    fn create(host: &Host) -> Result<Self> {
        let builder = tempfile::Builder::new().prefix("orc-probe-").clone();
        let temp = host.var("TMPDIR").map(Path::new);
        let folder = match temp.filter(|temp| temp.is_absolute()) {
            Some(temp) => builder.tempdir_in(temp),
            None => Err(std::io::ErrorKind::NotFound.into()),
        };
        let folder = folder.or_else(|_| builder.tempdir_in("/tmp"));
        let targets = Self {
            folder: folder.at("create a folder in", "/tmp")?,
            allowed: listen()?,
            refused: listen()?,
        };
        files::write(&targets.path("readable/dummy"), "dummy")?;
        files::write(&targets.path("readable/hidden/dummy"), "dummy")?;
        files::create_dir(&targets.path("writable"))?;
        Ok(targets)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn rules(&self, host: &Host, is_network_open: bool) -> Result<Rules> {
        let mut rules = Rules::default();
        rules
            .read([&host.exe, &self.path("readable")])
            .hide([self.path("readable/hidden")])
            .write([self.path("writable")])
            .device(["/dev/null"]);
        rules.network = Some(Network {
            is_open: is_network_open,
            allowed: vec![HostRule::LocalPort(port_of(&self.allowed)?)],
            ..Network::default()
        });
        Ok(rules)
    }

    fn trials(&self, is_network_open: bool) -> Result<Vec<Trial>> {
        use Action::{Connect, ConnectThroughProxy, Create, Read, Serve};

        let trial = |is_allowed, action, description| Trial {
            action,
            description,
            is_allowed,
        };
        let allow = |action, description| trial(true, action, description);
        let refuse = |action, description| trial(false, action, description);
        let path = |name| self.path(name);
        let (allowed, refused) = (port_of(&self.allowed)?, port_of(&self.refused)?);
        let mut trials = vec![
            allow(Read(path("readable/dummy")), "read a granted file"),
            refuse(Read(path("readable/hidden/dummy")), "read a hidden file"),
            allow(Create(path("writable/new")), "write in its own folder"),
            refuse(Create(path("readable/new")), "write outside its own folder"),
            allow(Connect(allowed), "connect to an allowed port"),
            allow(Serve, "connect to a server of its own"),
        ];
        if !is_network_open {
            trials.extend([
                refuse(Connect(refused), "connect to another program's port"),
                allow(
                    ConnectThroughProxy(allowed),
                    "reach an allowed port through its proxy",
                ),
                refuse(
                    ConnectThroughProxy(refused),
                    "reach another program's port through its proxy",
                ),
            ]);
        }
        Ok(trials)
    }

    fn greet_callers(&self) {
        for listener in [&self.allowed, &self.refused] {
            while let Ok((mut caller, _)) = listener.accept() {
                // A caller that has gone reports that itself.
                let _ = writeln!(caller, "{GREETING}");
            }
        }
    }
}

fn listen() -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).at("listen on", "127.0.0.1")?;
    listener
        .set_nonblocking(true)
        .at("listen on", "127.0.0.1")?;
    Ok(listener)
}

fn port_of(listener: &TcpListener) -> Result<u16> {
    Ok(listener.local_addr().at("listen on", "127.0.0.1")?.port())
}

#[cfg(test)]
mod tests {
    use orc_model::error::Code;

    use super::*;

    #[test]
    fn a_sandbox_that_confines_nothing_is_refused_with_each_cause() {
        let host = Host::new(Path::new("/"), "orc".into(), []).unwrap();
        let targets = Targets::create(&host).unwrap();
        let trials = targets.trials(false).unwrap();
        let attempt = |trial: &Trial| trial.action.attempt(None).err().map(|it| it.to_string());
        let failures: Vec<Failure> = std::thread::scope(|scope| {
            let job = scope.spawn(|| trials.iter().map(attempt).collect());
            while !job.is_finished() {
                targets.greet_callers();
                std::thread::sleep(ACCEPT_INTERVAL);
            }
            job.join().unwrap()
        });

        let error = judge(&trials, &failures).unwrap_err();
        assert_eq!(error.code, Code::NoSandbox);
        assert_eq!(
            error.message,
            "there is no sandbox on this machine: a trial job in the sandbox could read a hidden \
             file, and could write outside its own folder, and could connect to another program's \
             port, and could not reach an allowed port through its proxy (it has no proxy)"
        );
    }

    #[test]
    fn a_job_that_cannot_start_gives_its_own_words() {
        let stderr = "sandbox-exec: sandbox_apply: Operation not permitted\n";
        let message = did_not_finish(End::Exited(71), stderr).message;
        assert!(message.contains("code 71: sandbox-exec"), "{message}");
        assert!(message.ends_with("do not nest on macOS"), "{message}");
    }
}
