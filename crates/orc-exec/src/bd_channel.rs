//! How a worker's `bd` reaches orc: a socket and a secret that belong to one attempt and end with it.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::host::Host;
use orc_sys::process::{Cancel, Program};
use rustix::event::{PollFd, PollFlags, poll};
use serde::{Deserialize, Serialize};

/// The first argument that makes the `orc` binary a worker's `bd`.
pub const COMMAND: &str = "__bd";

const SOCKET: &str = "bd.sock";
const MAX_REQUEST: u64 = orc_model::limits::WORKER_BD_CALL.max as u64;

#[derive(Serialize, Deserialize)]
struct Request {
    secret: String,
    args: Vec<String>,
}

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

/// Carries out a command line.
pub type BdAnswerer<'a> = &'a (dyn Fn(Vec<String>) -> Reply + Sync);

pub struct Channel {
    listener: UnixListener,
    secret: String,
    socket: PathBuf,
}

/// A socket's path may have about a hundred bytes; on Linux an open folder gives it a short one wherever it is.
fn at_socket<T>(folder: &Path, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let handle = File::open(folder)?;
    let folder = if cfg!(target_os = "linux") {
        format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
    } else {
        folder.to_owned()
    };
    open(folder.join(SOCKET))
}

impl Channel {
    /// Opens the channel in `folder`, and puts its `bd` first on the program's `PATH`.
    pub fn open(folder: &Path, host: &Host, program: &mut Program) -> Result<Self> {
        let (script, socket) = (folder.join("bin/bd"), folder.join(SOCKET));
        let secret = format!("{}{}", ulid::Ulid::generate(), ulid::Ulid::generate());
        let quoted = |path: &Path| {
            shlex::try_quote(&path.to_string_lossy())
                .map(String::from)
                .unwrap_or_default()
        };
        // In the script and not the environment, from which some agents strip whatever looks like a secret.
        let (exe, place) = (quoted(&host.exe), quoted(folder));
        files::write(
            &script,
            format!(
                "#!/bin/sh\nexport ORC_BD_FOLDER={place} ORC_BD_SECRET={secret}\nexec {exe} {COMMAND} \"$@\"\n"
            ),
        )?;
        std::fs::set_permissions(&script, Permissions::from_mode(0o700)).at("write", &script)?;
        let listener = at_socket(folder, UnixListener::bind).at("listen on", &socket)?;

        let path = program
            .env
            .get(std::ffi::OsStr::new("PATH"))
            .cloned()
            .unwrap_or_else(|| "/usr/bin:/bin".into());
        program.set(
            "PATH",
            [folder.join("bin").into_os_string(), path].join(OsString::from(":").as_os_str()),
        );
        // A real `bd` that is found first, as in a login shell, then fails and leaves the team's tracker alone.
        program
            .set("BEADS_DB", &socket)
            .set("BEADS_DIR", folder)
            .set("ORC_BD", script);
        Ok(Self {
            listener,
            secret,
            socket,
        })
    }

    /// Answers for as long as `work` runs. One request at a time, so none can overwrite another.
    pub fn serve_during<T>(self, desk: BdAnswerer, work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Over(Cancel);
        impl Drop for Over {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }
        let over = Over(Cancel::new()?);
        let ended = std::os::fd::AsFd::as_fd(&over.0)
            .try_clone_to_owned()
            .at("open", "a pipe")?;
        let result = std::thread::scope(|scope| {
            scope.spawn(|| {
                loop {
                    let mut fds = [
                        PollFd::new(&ended, PollFlags::IN),
                        PollFd::new(&self.listener, PollFlags::IN),
                    ];
                    let _ = poll(&mut fds, None);
                    match fds.map(|fd| !fd.revents().is_empty()) {
                        [true, _] => break,
                        [_, true] => drop(
                            self.listener
                                .accept()
                                .and_then(|(stream, _)| self.answer(desk, &stream)),
                        ),
                        _ => {}
                    }
                }
            });
            let _over = over;
            work()
        });
        files::remove(&self.socket).and(result)
    }

    fn answer(&self, desk: BdAnswerer, mut stream: &UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(Duration::from_secs(10)))?;
        stream.set_write_timeout(Some(Duration::from_secs(10)))?;
        let reply = match serde_json::from_reader::<_, Request>(io::BufReader::new(
            stream.take(MAX_REQUEST),
        )) {
            Ok(request) if request.secret == self.secret => desk(request.args),
            Ok(_) => Reply::failure("Error: this bd belongs to another attempt\n".into()),
            Err(_) => Reply::failure(format!(
                "Error: a command may have at most {MAX_REQUEST} bytes\n"
            )),
        };
        stream.write_all(&serde_json::to_vec(&reply)?)
    }
}

/// The worker's side: sends a command line, and gives what to print.
pub fn client(env: impl IntoIterator<Item = (OsString, OsString)>, args: &[OsString]) -> Reply {
    let env: orc_sys::host::Env = env.into_iter().collect();
    let var = |name: &str| {
        env.get(std::ffi::OsStr::new(name))
            .cloned()
            .unwrap_or_default()
    };
    let args = args
        .iter()
        .map(|arg| arg.to_string_lossy().into_owned())
        .collect();
    let request = Request {
        secret: var("ORC_BD_SECRET").to_string_lossy().into_owned(),
        args,
    };
    let exchange = || -> io::Result<Reply> {
        let mut stream = at_socket(Path::new(&var("ORC_BD_FOLDER")), UnixStream::connect)?;
        // An oversized request is answered before it has been read to its end.
        let _ = stream
            .write_all(&serde_json::to_vec(&request)?)
            .and_then(|()| stream.shutdown(std::net::Shutdown::Write));
        Ok(Reply::deserialize(
            &mut serde_json::Deserializer::from_reader(io::BufReader::new(stream)),
        )?)
    };
    exchange().unwrap_or_else(|error| {
        Reply::failure(format!(
            "Error: cannot reach orc; the attempt may be over: {error}\n"
        ))
    })
}
