//! Answers orc's requests on a node, and starts the work when the order arrives.

use std::fs::File;
use std::io;
use std::net::{TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_sys::host::Host;
use orc_sys::process::Cancel;

use super::environment::JobEnvironment;
use super::outbox::Outbox;
use super::{execute, mirror};
use crate::machine::{DenialSink, Machine};
use crate::runner::order::{Order, Outcome};
use crate::runner::wire::{self, Fault, Link, MirrorTips, Request, Setup};

/// How long a peer has to show the secret.
const SECRET_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Server {
    host: Host,
    environment: JobEnvironment,
    /// Stops the work.
    pub cancel: Cancel,
    pub outbox: Outbox,
    /// Keeps the job's mirror from being pruned until the job ends.
    mirror_lock: OnceLock<File>,
}

impl Server {
    /// Returns the server of a job that has no order yet.
    pub fn new(host: Host, environment: JobEnvironment) -> Result<Self> {
        Ok(Self {
            host,
            environment,
            cancel: Cancel::new()?,
            outbox: Outbox::new(),
            mirror_lock: OnceLock::new(),
        })
    }

    /// Serves each connection on a thread of its own, and never returns.
    pub fn accept_all(self: Arc<Self>, listener: &TcpListener) {
        for socket in listener.incoming().flatten() {
            let server = Arc::clone(&self);
            // An error ends only this connection, and orc opens a new one.
            std::thread::spawn(move || server.serve(socket));
        }
    }

    /// Answers the requests of one connection, until it breaks or orc says that the job is done.
    /// The work runs on another thread, so it goes on when a connection is lost.
    fn serve(self: Arc<Self>, socket: TcpStream) -> io::Result<()> {
        let Some(mut link) = self.authenticate(&socket)? else {
            return Ok(());
        };
        link.send(&self.outbox.has_begun())?;
        loop {
            match link.receive()? {
                Request::Begin(setup) => self.begin(&mut link, &setup)?,
                Request::Poll { from, reply, stop } => {
                    if stop {
                        self.cancel.cancel();
                    }
                    let (update, output) = self.outbox.poll(from, reply);
                    link.send(&update)?;
                    link.send_bytes(&output)?;
                }
                Request::Collect => link.send_file(self.pack_saved_work())?,
                Request::Done => return self.finish(&mut link),
            }
        }
    }

    /// Returns the link if the peer shows the job's secret. Any other peer is told nothing.
    fn authenticate(&self, socket: &TcpStream) -> io::Result<Option<Link>> {
        socket.set_read_timeout(Some(SECRET_TIMEOUT))?;
        let mut link = Link::from_orc(socket.try_clone()?, self.environment.tls.clone())?;
        let secret = link.receive_bytes(wire::MAX_SECRET_BYTES)?;
        // Digests are compared, so the time that this takes reveals nothing about the secret.
        if wire::digest(&String::from_utf8_lossy(&secret)) != self.environment.secret_digest {
            return Ok(None);
        }
        socket.set_read_timeout(None)?;
        Ok(Some(link))
    }

    /// Receives the commits and the order, and starts the work unless it has begun already.
    fn begin(self: &Arc<Self>, link: &mut Link, setup: &Setup) -> io::Result<()> {
        let (machine, tips) = match self.open_mirror(setup) {
            Ok(opened) => opened,
            Err(error) => return link.send(&MirrorTips::Err(error.into())),
        };
        link.send(&MirrorTips::Ok(tips))?;
        let mut packs = Vec::new();
        for _ in &setup.repos {
            packs.push(link.receive_file(machine.root())?);
        }
        let order: Order = link.receive()?;
        let unpacked = mirror::unpack(&machine, &order, packs).map_err(Fault::from);
        if unpacked.is_ok() && self.outbox.try_begin() {
            let server = Arc::clone(self);
            std::thread::spawn(move || server.work(&Arc::new(machine), order));
        }
        link.send(&unpacked)
    }

    /// Opens the mirror, and returns it with the commits that each of its repos has already.
    fn open_mirror(self: &Arc<Self>, setup: &Setup) -> Result<(Machine, Vec<Vec<Oid>>)> {
        // The outbox may come to hold the machine, which therefore must not keep the server alive.
        let server = Arc::downgrade(self);
        let denial_sink: DenialSink = Box::new(move |_, job| {
            if let Some(server) = server.upgrade() {
                server.outbox.add_denials(job.clone());
            }
            Ok(())
        });
        let (machine, lock) = mirror::open(
            &self.host,
            &self.environment.mirrors_dir,
            &self.environment.secret_paths,
            setup,
            denial_sink,
        )?;
        // After a reconnect the first lock is still held, and is enough.
        let _ = self.mirror_lock.set(lock);
        let tips = mirror::tips(&machine, setup)?;
        Ok((machine, tips))
    }

    /// Carries out the order, and leaves an outcome in the outbox even after a panic.
    fn work(&self, machine: &Arc<Machine>, order: Order) {
        let carry_out = || execute::carry_out(machine, order, &self.outbox, &self.cancel);
        let outcome = match catch_unwind(AssertUnwindSafe(carry_out)) {
            Ok(Err(error)) if error.code == Code::Interrupted => Ok(Outcome::Stopped),
            Ok(outcome) => outcome,
            Err(_panic) => Err(Error::failed(
                Code::Internal,
                "orc has hit a bug of its own",
            )),
        };
        self.outbox.finish(outcome.map_err(Fault::from));
    }

    /// Returns `None` if there is no work or it cannot be packed, which orc reports as an error.
    fn pack_saved_work(&self) -> Option<File> {
        self.outbox.saved_work()?.pack().ok()?
    }

    /// Forgets the work that orc has stored, and lets the job exit.
    fn finish(&self, link: &mut Link) -> io::Result<()> {
        if let Some(work) = self.outbox.saved_work() {
            let _ = work.forget();
        }
        let acknowledged = link.send(&());
        self.outbox.mark_done();
        acknowledged
    }
}
