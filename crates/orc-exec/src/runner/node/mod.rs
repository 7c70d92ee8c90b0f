//! orc as a job on a node: it waits for its order, carries it out, and holds the result until that is fetched.

mod execute;
mod mirror;
mod outbox;
mod pruning;

use std::fs::File;
use std::io;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_sys::files::IoContext;
use orc_sys::host::Host;
use orc_sys::process::Cancel;

use self::outbox::Outbox;
use super::order::{Order, Outcome};
use super::wire;
use super::wire::{Fault, Link, Request, Setting, Tips, variable};

/// The first argument that makes the `orc` binary a job.
pub const COMMAND: &str = "__node";

/// How long a job waits for an orc that has died: before it has an order, and after.
const UNORDERED: Duration = Duration::from_secs(10 * 60);
const ABANDONED: Duration = Duration::from_secs(24 * 3600);
/// How long one that Nomad has stopped waits for its work to be fetched.
const LAST_CALL: Duration = Duration::from_secs(3);
const GREETING: Duration = Duration::from_secs(10);

struct Node {
    host: Host,
    dir: PathBuf,
    digest: String,
    cancel: Cancel,
    outbox: Outbox,
    /// Its mirror, until the job ends.
    held: OnceLock<File>,
}

pub fn main(mut host: Host) -> Result<()> {
    let var = |name| {
        host.var(name)
            .map(|value| value.to_string_lossy().into_owned())
    };
    let needed = |name| {
        var(name).ok_or_else(|| {
            Error::usage(
                Code::Usage,
                format!("{name} is not set; only a job of orc's runs this"),
            )
        })
    };
    let (wanted, own) = (needed(variable::VERSION)?, wire::VERSION);
    if wanted != own {
        return Err(Error::failed(
            Code::Version,
            format!("this node has orc {own}, and the run has orc {wanted}"),
        ));
    }
    let (address, digest, dir) = (
        needed(variable::ADDRESS)?,
        needed(variable::DIGEST)?,
        needed(variable::DIR)?,
    );
    let dir = dir
        .strip_prefix("~/")
        .zip(host.home())
        .map_or_else(|| PathBuf::from(&dir), |(below, home)| home.join(below));
    if !dir.is_absolute() {
        return Err(Error::usage(
            Code::Config,
            format!(
                "{} is no full path; set HOME for Nomad, or `nomad.dir`",
                dir.display()
            ),
        ));
    }
    let tls = var(variable::CERT).zip(var(variable::KEY));
    let tls = tls
        .map(|(certificate, key)| wire::server_tls(Path::new(&certificate), Path::new(&key)))
        .transpose()?;
    host.env
        .retain(|name, _| !name.as_encoded_bytes().starts_with(b"ORC_NODE_"));
    let listener = TcpListener::bind(&address).at("listen on", &address)?;

    let (signals, cancel) = (Cancel::on_signals()?, Cancel::new()?);
    let node = Arc::new(Node {
        host,
        dir,
        digest,
        cancel,
        outbox: Outbox::new(),
        held: OnceLock::new(),
    });
    let shared = Arc::clone(&node);
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (node, tls) = (Arc::clone(&shared), tls.clone());
            // A broken line is for orc to mend, with a new one.
            std::thread::spawn(move || node.serve(socket, tls));
        }
    });
    loop {
        let state = node.outbox.wait_for_end(Duration::from_millis(200));
        if signals.is_cancelled() {
            node.cancel.cancel();
        }
        let patience = if signals.is_cancelled() {
            LAST_CALL * u32::from(state.has_begun)
        } else if state.has_begun {
            ABANDONED
        } else {
            UNORDERED
        };
        if state.is_done || !state.is_working && state.idle_for >= patience {
            return Ok(());
        }
    }
}

impl Node {
    fn serve(
        self: Arc<Self>,
        socket: TcpStream,
        tls: Option<Arc<rustls::ServerConfig>>,
    ) -> io::Result<()> {
        socket.set_read_timeout(Some(GREETING))?;
        let mut link = Link::from_orc(socket.try_clone()?, tls)?;
        // Digests are compared, so the time that this takes says nothing of the secret.
        if wire::digest(&String::from_utf8_lossy(
            &link.receive_bytes(wire::GREETING)?,
        )) != self.digest
        {
            return Ok(());
        }
        socket.set_read_timeout(None)?;
        link.send(&self.outbox.has_begun())?;
        loop {
            match link.receive()? {
                Request::Begin(setting) => self.begin(&mut link, &setting)?,
                Request::Poll { from, reply, stop } => {
                    if stop {
                        self.cancel.cancel();
                    }
                    let (news, output) = self.outbox.news(from, reply);
                    link.send(&news).and_then(|()| link.send_bytes(&output))?;
                }
                Request::Collect => link.send_file(
                    self.outbox
                        .kept()
                        .and_then(|kept| kept.pack().ok().flatten()),
                )?,
                Request::Done => {
                    let _ = self.outbox.kept().map(|kept| kept.forget());
                    let answered = link.send(&());
                    self.outbox.done();
                    return answered;
                }
            }
        }
    }

    fn begin(self: &Arc<Self>, link: &mut Link, setting: &Setting) -> io::Result<()> {
        let opened = mirror::open(&self.host, &self.dir, setting).and_then(|(machine, held)| {
            let _ = self.held.set(held);
            Ok((mirror::tips(&machine, setting)?, machine))
        });
        let (tips, machine) = match opened {
            Ok(opened) => opened,
            Err(error) => return link.send(&Tips::Err(error.into())),
        };
        link.send(&Tips::Ok(tips))?;
        let packs = setting
            .repos
            .iter()
            .map(|_| link.receive_file(machine.root()))
            .collect::<io::Result<Vec<_>>>()?;
        let order: Order = link.receive()?;
        let received = mirror::receive(&machine, &order, packs).map_err(Fault::from);
        if received.is_ok() && self.outbox.begin() {
            let (node, machine) = (Arc::clone(self), Arc::new(machine));
            std::thread::spawn(move || {
                let carry_out = std::panic::AssertUnwindSafe(|| {
                    execute::carry_out(&machine, order, &node.outbox, &node.cancel)
                });
                let outcome = std::panic::catch_unwind(carry_out).unwrap_or_else(|_| {
                    Err(Error::failed(
                        Code::Internal,
                        "orc has hit a bug of its own",
                    ))
                });
                let outcome = outcome.or_else(|error| {
                    if error.code == Code::Interrupted {
                        Ok(Outcome::Stopped)
                    } else {
                        Err(error)
                    }
                });
                node.outbox.finish(outcome.map_err(Fault::from));
            });
        }
        link.send(&received)
    }
}
