//! One job on a cluster, from its record to its purge.

use std::fs::File;
use std::io;
use std::net::{Shutdown, TcpStream};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use orc_exec::agent::OutputSink;
use orc_exec::bd_channel::{BdAnswerer, Reply};
use orc_exec::runner::nomad::{Nomad, Place, Standing};
use orc_exec::runner::order::{Order, Outcome};
use orc_exec::runner::wire::{Fault, Link, Mirrored, News, Request, Setting, Tips};
use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::records::{EventKind, RemoteJob};
use orc_model::text::plain;
use orc_sys::process::{Cancel, Stream};
use orc_sys::progress::Watch;
use rustix::event::{PollFd, PollFlags, poll};

use crate::workspace::Workspace;

const FIRST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A node may be indexing the first pack of a large repo.
const UNPACKING: Duration = Duration::from_secs(30 * 60);
/// Work that loses this many nodes in a row is what ends them.
const LOSSES: u32 = 3;
const BREAKS: u32 = 5;
const MAX_OUTPUT: u64 = 64 << 20;

/// Dropping it purges the job, and forgets the secret without which no result can be fetched.
pub struct RemoteRun<'a> {
    ws: &'a Workspace,
    nomad: &'a Nomad,
    job: RemoteJob,
    /// The task or the checks, whose losses are counted.
    subject: &'a str,
    place: Option<Place>,
    link: Option<(Link, TcpStream)>,
    has_begun: bool,
    is_taken_over: bool,
    /// For a later orc to take over.
    is_left: bool,
    /// How often the line has broken since the node last answered.
    breaks: u32,
}

/// Why an exchange with the node has ended.
enum Break {
    /// It may work on a new connection.
    Line(io::Error),
    Fatal(Error),
}

impl From<io::Error> for Break {
    fn from(error: io::Error) -> Self {
        Self::Line(error)
    }
}

impl From<Error> for Break {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl<'a> RemoteRun<'a> {
    /// Takes over the job for `purpose` that a dead orc has left, or else records the intent to submit one.
    pub fn new(
        ws: &'a Workspace,
        nomad: &'a Nomad,
        purpose: &str,
        subject: &'a str,
    ) -> Result<Self> {
        let (owner, mut secret) = (ws.owner()?, [0; 32]);
        getrandom::fill(&mut secret)
            .map_err(|error| Error::failed(Code::Io, format!("cannot make a secret: {error}")))?;
        let (job, is_taken_over) = ws.store.write(|db| {
            let left = db
                .jobs()?
                .into_iter()
                .find(|job| job.purpose == purpose && !ws.is_alive(&job.owner));
            let fresh = || {
                (
                    format!("orc-{}", ulid::Ulid::generate()).to_lowercase(),
                    hex::encode(secret),
                )
            };
            let is_taken_over = left.is_some();
            let (id, secret) = left.map_or_else(fresh, |job| (job.id, job.secret));
            let job = RemoteJob {
                id,
                purpose: purpose.into(),
                owner: owner.clone(),
                secret,
            };
            db.put_job(&job).map(|()| (job, is_taken_over))
        })?;
        Ok(Self {
            ws,
            nomad,
            job,
            subject,
            place: None,
            link: None,
            has_begun: false,
            is_taken_over,
            is_left: false,
            breaks: 0,
        })
    }

    /// A job that has begun keeps the order that it has, and its output is heard from the start. Where the node is
    /// lost and the work should run again, the error's code is `node_lost`.
    pub fn run(
        &mut self,
        order: &Order,
        ear: OutputSink,
        bd: BdAnswerer,
        watch: Watch,
    ) -> Result<Outcome> {
        let repos = order
            .commits()
            .into_iter()
            .map(|(name, _)| self.ws.repo(&name))
            .collect::<Result<Vec<_>>>()?;
        let sized = if matches!(order, Order::Checks { base: None, .. }) {
            &repos[..]
        } else {
            &repos[..1]
        };
        self.submit(sized, watch)?;
        self.follow(Some(order), ear, bd, watch)
    }

    fn submit(&self, repos: &[&Repo], watch: Watch) -> Result<()> {
        let (began, mut told) = (Instant::now(), false);
        loop {
            match self.nomad.submit(&self.job, self.subject, repos) {
                Err(error)
                    if self.nomad.is_outage(&error)
                        && began.elapsed() < self.ws.config.nomad.wait.0 =>
                {
                    if !std::mem::replace(&mut told, true) {
                        watch.notice(&format!("{error}; trying again"));
                    }
                    watch.cancel.sleep(LONGEST_PAUSE)?;
                }
                other => return other,
            }
        }
    }

    /// Stops a job that nobody wants finished, and gives what it has.
    pub fn recall(&mut self, watch: Watch) -> Result<Outcome> {
        self.follow(
            None,
            &mut |_, _| ControlFlow::Break(()),
            &|_| Reply::failure("Error: the attempt is over\n".into()),
            watch,
        )
    }

    /// Leaves the job running if it may hold work, and `error` is this machine's or passes. Says whether it has.
    pub fn leave_for(&mut self, error: &Error) -> bool {
        self.is_left = error.stops_everything() && (self.has_begun || self.is_taken_over);
        self.is_left
    }

    /// For work that could not be fetched.
    pub fn stranded(&self, error: Error) -> Error {
        if error.stops_everything() {
            return error;
        }
        let message = format!(
            "{error}; its work is under refs/orc/saved in the mirror on {}",
            self.node()
        );
        Error { message, ..error }
    }

    fn follow(
        &mut self,
        order: Option<&Order>,
        ear: OutputSink,
        bd: BdAnswerer,
        watch: Watch,
    ) -> Result<Outcome> {
        let (mut from, mut reply, mut stop) = (0, None::<(u64, Reply)>, false);
        let outcome = self.converse(watch, |errand| {
            if !errand.has_begun {
                let Some(order) = order.filter(|_| !watch.cancel.is_cancelled()) else {
                    return Ok(Outcome::Stopped);
                };
                errand.begin_unless_cancelled(order, watch)?;
            }
            loop {
                stop |= watch.cancel.is_cancelled() || ear(Stream::Tick, &[]).is_break();
                let link = errand.link()?;
                link.send(&Request::Poll {
                    from,
                    reply: reply.clone(),
                    stop,
                })?;
                let (news, bytes): (News, _) = (link.receive()?, link.receive_bytes(MAX_OUTPUT)?);
                let mut rest = bytes.as_slice();
                for (stream, length) in news.output {
                    stop |= ear(
                        stream,
                        rest.split_off(..length)
                            .ok_or(io::Error::from(io::ErrorKind::InvalidData))?,
                    )
                    .is_break();
                }
                (from, errand.breaks) = (news.next, 0);
                if let Some((number, args)) = news
                    .call
                    .filter(|(number, _)| reply.as_ref().is_none_or(|(last, _)| last != number))
                {
                    reply = Some((number, bd(args)));
                }
                if let Some(outcome) = news.outcome {
                    return outcome.map_err(|fault| errand.on_node(&fault).into());
                }
            }
        })?;
        if matches!(outcome, Outcome::Stopped)
            && order.is_some()
            && !stop
            && !watch.cancel.is_cancelled()
        {
            return Err(self.lost("Nomad has stopped the job"));
        }
        self.nomad.forgive(self.subject);
        Ok(outcome)
    }

    /// The pack of an attempt's work.
    pub fn collect(&mut self, watch: Watch) -> Result<File> {
        self.converse(watch, |errand| {
            let (folder, link) = (errand.ws.store.dir(), errand.link()?);
            link.send(&Request::Collect)?;
            link.receive_file(folder)?.ok_or_else(|| {
                errand
                    .on_node(&Fault("its work could not be packed".into()))
                    .into()
            })
        })
    }

    /// Tells the node that the result is stored. One that does not hear it keeps a ref too many.
    pub fn done(mut self) {
        let _ = self.link().and_then(|link| {
            link.send(&Request::Done)
                .and_then(|()| link.receive::<()>())
        });
    }

    fn link(&mut self) -> io::Result<&mut Link> {
        self.link
            .as_mut()
            .map(|(link, _)| link)
            .ok_or(io::ErrorKind::NotConnected.into())
    }

    fn on_node(&self, Fault(message): &Fault) -> Error {
        Error::failed(Code::Node, plain(&format!("on {}: {message}", self.node())))
    }

    fn node(&self) -> String {
        self.place.as_ref().map_or("its node".into(), |place| {
            format!("the node `{}`", place.node)
        })
    }

    fn wait_at_most(&self, patience: Duration) -> io::Result<()> {
        let mut sockets = self.link.iter().map(|(_, socket)| socket);
        sockets.try_for_each(|socket| {
            socket
                .set_read_timeout(Some(patience))
                .and(socket.set_write_timeout(Some(patience)))
        })
    }

    /// More than the second for which a node holds a poll.
    fn patience(&self) -> Duration {
        self.ws
            .config
            .nomad
            .lost_after
            .0
            .max(Duration::from_secs(3))
    }

    /// The node may take long over a pack, so Ctrl-C cuts the line.
    fn begin_unless_cancelled(&mut self, order: &Order, watch: Watch) -> Result<(), Break> {
        let (over, socket) = (
            Cancel::new()?,
            self.link
                .as_ref()
                .map(|(_, socket)| socket.try_clone())
                .transpose()?,
        );
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !over.is_cancelled() && !watch.cancel.is_cancelled() {
                    let _ = poll(
                        &mut [
                            PollFd::new(&over, PollFlags::IN),
                            PollFd::new(watch.cancel, PollFlags::IN),
                        ],
                        None,
                    );
                }
                let _ = socket
                    .as_ref()
                    .filter(|_| !over.is_cancelled())
                    .map(|socket| socket.shutdown(Shutdown::Both));
            });
            let begun = self.begin(order);
            over.cancel();
            begun
        })
    }

    /// Sends the commits that the node lacks, and the order.
    fn begin(&mut self, order: &Order) -> Result<(), Break> {
        let (ws, commits) = (self.ws, order.commits());
        let mirrored = |(name, _): &(orc_model::names::RepoName, _)| {
            let config = ws.config.members.get(name).map(|own| own.effective.clone());
            Ok(Mirrored {
                name: name.clone(),
                object_format: ws.repo(name)?.object_format()?.into(),
                config,
            })
        };
        let repos = commits.iter().map(mirrored).collect::<Result<_>>()?;
        self.wait_at_most(UNPACKING)?;
        self.link()?.send(&Request::Begin(Setting {
            store: ws.store_id()?,
            config: ws.config.effective.clone(),
            repos,
        }))?;
        let tips = self
            .link()?
            .receive::<Tips>()?
            .map_err(|fault| self.on_node(&fault))?;
        for ((name, wanted), theirs) in commits.iter().zip(tips) {
            self.link()?
                .send_file(ws.repo(name)?.pack(wanted, &theirs)?)?;
        }
        self.link()?.send(order)?;
        self.link()?
            .receive::<Result<(), Fault>>()?
            .map_err(|fault| self.on_node(&fault))?;
        self.has_begun = true;
        self.wait_at_most(self.patience())?;
        if matches!(order, Order::Attempt(_)) {
            let said = format!("runs on {} as the job {}", self.node(), self.job.id);
            ws.store.write(|db| {
                db.event(
                    &orc_model::names::TaskId::new(self.subject),
                    EventKind::Placed,
                    &said,
                )
            })?;
        }
        Ok(())
    }

    fn connect(&mut self, place: Place) -> io::Result<()> {
        let address = self.place.insert(place).address;
        let socket =
            TcpStream::connect_timeout(&address, self.patience().min(Duration::from_secs(10)))?;
        self.link = Some((
            Link::to_node(socket.try_clone()?, self.nomad.tls.clone())?,
            socket,
        ));
        self.wait_at_most(self.patience())?;
        let secret = self.job.secret.clone();
        self.link()?.send_bytes(secret.as_bytes())?;
        let has_begun: bool = self.link()?.receive()?;
        // It is another process than the one that had the order, and what has been heard is not its output.
        if self.has_begun && !has_begun {
            return Err(io::Error::other("the job was started anew"));
        }
        self.has_begun = has_begun;
        Ok(())
    }

    /// Runs `talk` on a connection, and again on a new one while the node may still be there.
    fn converse<T>(
        &mut self,
        watch: Watch,
        mut talk: impl FnMut(&mut Self) -> Result<T, Break>,
    ) -> Result<T> {
        let settings = &self.ws.config.nomad;
        let (began, mut pause, mut told) = (Instant::now(), FIRST_PAUSE, false);
        let (mut silent_since, mut away_since, mut trouble) =
            (None::<Instant>, None::<Instant>, String::new());
        loop {
            if self.link.is_some() {
                match talk(self) {
                    Ok(value) => return Ok(value),
                    Err(Break::Fatal(error)) => return Err(error),
                    Err(Break::Line(error)) if error.kind() == io::ErrorKind::StorageFull => {
                        return Err(Error::disk_full(error));
                    }
                    Err(Break::Line(error)) if self.breaks == BREAKS => {
                        return Err(self.lost(&error.to_string()));
                    }
                    Err(Break::Line(error)) => {
                        (self.link, self.breaks, trouble) =
                            (None, self.breaks + 1, error.to_string())
                    }
                }
            }
            let standing = self.nomad.standing(&self.job.id);
            away_since = away_since.filter(|_| standing.is_err());
            match standing {
                Ok(Standing::Waits(why)) if self.place.is_none() => {
                    let because = why
                        .as_ref()
                        .map(|why| format!(": {why}"))
                        .unwrap_or_default();
                    if began.elapsed() > settings.wait.0 {
                        let message = format!(
                            "Nomad has not placed the job within {}{because}",
                            settings.wait
                        );
                        return Err(Error::failed(Code::Unplaced, message)
                            .hint("lower `cpu` or `memory`, or add a node"));
                    } else if why.is_some() && !std::mem::replace(&mut told, true) {
                        watch.notice(&format!("a job waits for room on Nomad{because}"));
                    }
                    silent_since = None;
                }
                Ok(Standing::Unplaceable(why)) => {
                    return Err(Error::failed(Code::Unplaced, format!("Nomad cannot place the job: {why}")).hint(
                        "mend the repo's `constraints` or [nomad] in orc.toml; a node needs the driver raw_exec",
                    ));
                }
                Ok(Standing::Failed(why)) if !self.has_begun => {
                    return Err(Error::failed(Code::Node, plain(&why))
                        .hint("each node needs this version of orc, as `nomad.command`"));
                }
                Ok(Standing::Failed(why) | Standing::Gone(why)) => return Err(self.lost(&why)),
                Ok(Standing::Runs(place)) => match self.connect(place) {
                    Ok(()) => {
                        silent_since = None;
                        continue;
                    }
                    Err(error) => {
                        self.link = None;
                        trouble = if error.kind() == io::ErrorKind::ConnectionRefused
                            && !self.has_begun
                        {
                            String::new()
                        } else {
                            error.to_string()
                        };
                        silent_since.get_or_insert_with(Instant::now);
                    }
                },
                Ok(Standing::Waits(_)) => _ = silent_since.get_or_insert_with(Instant::now),
                // It may be this machine that is off the network, and then no node is to blame.
                Err(error) => {
                    if away_since.get_or_insert_with(Instant::now).elapsed() > settings.wait.0 {
                        return Err(error);
                    } else if !std::mem::replace(&mut told, true) {
                        watch.notice(&format!("{error}; trying again"));
                    }
                    silent_since = None;
                }
            }
            if silent_since.is_some_and(|since| since.elapsed() > settings.lost_after.0) {
                let address = self
                    .place
                    .as_ref()
                    .map(|place| format!(" at {}", place.address))
                    .unwrap_or_default();
                return Err(self.lost(
                    format!("the job does not answer{address}: {trouble}").trim_end_matches(": "),
                ));
            }
            watch.cancel.sleep(pause)?;
            pause = pause.mul_f32(1.2).min(LONGEST_PAUSE);
        }
    }

    fn lost(&self, why: &str) -> Error {
        let message = plain(&format!("{} was lost ({why})", self.node()));
        match self.nomad.blame(self.subject, self.place.as_ref()) {
            ..LOSSES => Error::failed(Code::NodeLost, message),
            _ => Error::failed(Code::Node, format!("for the third time in a row, {message}")).hint(
                "see that this machine can reach the nodes' dynamic ports, and that the repo's `memory` is enough",
            ),
        }
    }
}

impl Drop for RemoteRun<'_> {
    fn drop(&mut self) {
        // The record of any other stays, and a later run purges the job.
        for id in if self.is_left {
            Vec::new()
        } else {
            self.nomad.purge(&self.job.id)
        } {
            let _ = self.ws.store.write(|db| db.forget_job(&id));
        }
    }
}
