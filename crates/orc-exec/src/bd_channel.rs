//! Carries a worker's `bd` calls to orc, over a socket and with a secret that exist for one attempt
//! only.

use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::io;
use std::io::{BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::host::{Env, Host};
use orc_sys::process::{Cancel, Program};
use rustix::event::{PollFd, PollFlags, poll};
use serde::{Deserialize, Serialize};

/// The first argument that makes the `orc` binary a worker's `bd`.
pub const COMMAND: &str = "__bd";

const SOCKET: &str = "bd.sock";
const IO_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REQUEST: u64 = orc_model::limits::WORKER_BD_CALL.max as u64;

#[derive(Serialize, Deserialize)]
struct Request {
    secret: String,
    args: Vec<String>,
}

/// What the worker's `bd` prints, and its exit code.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reply {
    pub code: u8,
    pub stdout: String,
    pub stderr: String,
}

impl Reply {
    pub fn success(stdout: String) -> Self {
        Self {
            code: 0,
            stdout,
            stderr: String::new(),
        }
    }

    pub fn failure(stderr: String) -> Self {
        Self {
            code: 1,
            stdout: String::new(),
            stderr,
        }
    }
}

/// Carries out a `bd` command, given its arguments.
pub type BdAnswerer<'a> = &'a (dyn Fn(Vec<String>) -> Reply + Sync);

/// orc's end of the channel.
pub struct Channel {
    listener: UnixListener,
    secret: String,
    socket: PathBuf,
}

/// Cancels when it is dropped, so that the server thread ends even if the work panics.
struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Channel {
    /// Opens the channel in `folder`, and puts its `bd` first on the program's `PATH`.
    pub fn open(folder: &Path, host: &Host, program: &mut Program) -> Result<Self> {
        let script = folder.join("bin/bd");
        let socket = folder.join(SOCKET);
        let secret = format!("{}{}", ulid::Ulid::generate(), ulid::Ulid::generate());
        files::write(&script, script_text(&host.exe, folder, &secret))?;
        std::fs::set_permissions(&script, Permissions::from_mode(0o700)).at("write", &script)?;
        let listener =
            files::with_socket_path(folder, SOCKET, UnixListener::bind).at("listen on", &socket)?;

        let mut path = folder.join("bin").into_os_string();
        path.push(":");
        match program.env.get(OsStr::new("PATH")) {
            Some(rest) => path.push(rest),
            None => path.push("/usr/bin:/bin"),
        }
        program.set("PATH", path).set("ORC_BD", script);
        // If a real `bd` is found first, as in a login shell, these make it fail and leave the
        // team's tracker alone.
        program.set("BEADS_DB", &socket).set("BEADS_DIR", folder);
        Ok(Self {
            listener,
            secret,
            socket,
        })
    }

    /// Answers calls for as long as `work` runs. It takes one at a time, so that none can overwrite
    /// another.
    pub fn serve_during<T>(
        self,
        answerer: BdAnswerer,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let stop = CancelOnDrop(Cancel::new()?);
        let stopped = stop.0.as_fd().try_clone_to_owned().at("open", "a pipe")?;
        let result = std::thread::scope(|scope| {
            scope.spawn(|| self.serve_until(&stopped, answerer));
            let _stop = stop;
            work()
        });
        files::remove(&self.socket)?;
        result
    }

    /// Answers calls until `stopped` becomes readable.
    fn serve_until(&self, stopped: &OwnedFd, answerer: BdAnswerer) {
        loop {
            let mut fds = [
                PollFd::new(stopped, PollFlags::IN),
                PollFd::new(&self.listener, PollFlags::IN),
            ];
            // An interrupted poll reports no events, and is repeated.
            let _ = poll(&mut fds, None);
            let [is_stopped, has_caller] = fds.map(|fd| !fd.revents().is_empty());
            if is_stopped {
                return;
            }
            if has_caller && let Ok((stream, _)) = self.listener.accept() {
                // A caller that hangs up or stalls affects only itself.
                let _ = self.answer(answerer, &stream);
            }
        }
    }

    /// Reads one `bd` call from `stream` and writes the reply. A call is carried out only if it has
    /// this attempt's secret and is not too long.
    fn answer(&self, answerer: BdAnswerer, mut stream: &UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(IO_TIMEOUT))?;
        stream.set_write_timeout(Some(IO_TIMEOUT))?;
        let reader = BufReader::new(stream.take(MAX_REQUEST));
        let reply = match serde_json::from_reader::<_, Request>(reader) {
            Ok(request) if request.secret == self.secret => answerer(request.args),
            Ok(_) => Reply::failure("Error: this bd belongs to another attempt\n".into()),
            Err(_) => Reply::failure(format!(
                "Error: a command may have at most {MAX_REQUEST} bytes\n"
            )),
        };
        stream.write_all(&serde_json::to_vec(&reply)?)
    }
}

/// Returns the script that serves as the worker's `bd`.
///
/// The secret is in the script because some agents strip whatever looks like a secret from the
/// environment.
fn script_text(orc: &Path, folder: &Path, secret: &str) -> String {
    let orc = shell_quote(orc);
    let folder = shell_quote(folder);
    format!(
        "#!/bin/sh\nexport ORC_BD_FOLDER={folder} ORC_BD_SECRET={secret}\nexec {orc} {COMMAND} \"$@\"\n"
    )
}

fn shell_quote(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy())
        .map(String::from)
        .unwrap_or_default()
}

/// Runs on the worker's side: sends a `bd` command to orc, and returns what to print.
pub fn client(env: impl IntoIterator<Item = (OsString, OsString)>, args: &[OsString]) -> Reply {
    let env: Env = env.into_iter().collect();
    let var = |name: &str| env.get(OsStr::new(name)).cloned().unwrap_or_default();
    let request = Request {
        secret: var("ORC_BD_SECRET").to_string_lossy().into_owned(),
        args: args
            .iter()
            .map(|arg| arg.to_string_lossy().into_owned())
            .collect(),
    };
    match call(Path::new(&var("ORC_BD_FOLDER")), &request) {
        Ok(reply) => reply,
        Err(error) => Reply::failure(format!(
            "Error: cannot reach orc; the attempt may be over: {error}\n"
        )),
    }
}

/// Sends `request` to the socket in `folder`, and waits for orc's reply.
fn call(folder: &Path, request: &Request) -> io::Result<Reply> {
    let mut stream = files::with_socket_path(folder, SOCKET, UnixStream::connect)?;
    // orc answers an oversized request before it has read all of it, so a reply may follow a failed
    // write.
    if stream.write_all(&serde_json::to_vec(request)?).is_ok() {
        let _ = stream.shutdown(Shutdown::Write);
    }
    let mut reader = serde_json::Deserializer::from_reader(BufReader::new(stream));
    Ok(Reply::deserialize(&mut reader)?)
}
