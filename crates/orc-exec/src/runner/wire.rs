//! Defines the protocol between orc and one of its jobs.
//!
//! orc connects and asks, and the job answers. So orc needs no address of its own, and a job that
//! orc has given up has no way to deliver a result.
//!
//! A connection opens with the job's secret, to which the job answers whether it has begun. Any
//! number of [`Request`]s follow.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, RepoName};
use orc_model::proof::LearnedHost;
use orc_model::sandbox::JobDenials;
use orc_sys::process::Stream;
use rustls::{ClientConnection, ServerConfig, ServerConnection, StreamOwned};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::order::Outcome;
use super::tls::ClientTls;
use crate::bd_channel::Reply;

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The environment variables of a job. None is secret, since whoever can list jobs can read them.
pub(super) mod variable {
    pub const VERSION: &str = "ORC_NODE_VERSION";
    pub const DIGEST: &str = "ORC_NODE_DIGEST";
    pub const ADDRESS: &str = "ORC_NODE_ADDRESS";
    pub const DIR: &str = "ORC_NODE_DIR";
    pub const CERT: &str = "ORC_NODE_CERT";
    pub const KEY: &str = "ORC_NODE_KEY";
}

/// The most that a job reads from a peer that has not yet shown the secret.
pub(super) const MAX_SECRET_BYTES: u64 = 1 << 10;
const MAX_MESSAGE_BYTES: u64 = 256 << 20;

/// Returns the hash by which a job recognizes its secret.
pub(super) fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The job answers with [`MirrorTips`]. orc then sends a pack for each repo, and the order.
    Begin(Setup),
    /// The job answers within a second, with an [`Update`] and then the output that it lists.
    Poll {
        /// The index of the first piece of output that orc wants.
        from: usize,
        /// The reply to the `bd` call with this number.
        reply: Option<(u64, Reply)>,
        stop: bool,
    },
    /// The job answers with a pack of the attempt's work.
    Collect,
    /// The result is stored, so the node need not keep it.
    Done,
}

/// What a node needs in order to mirror the workspace.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    /// The id of the workspace's store, which names its mirror.
    pub store: String,
    pub config: String,
    pub repos: Vec<MirrorSpec>,
}

#[derive(Serialize, Deserialize)]
pub struct MirrorSpec {
    pub name: RepoName,
    pub object_format: String,
    /// The repo's own `orc.toml`, if it has one.
    pub config: Option<String>,
    /// The hosts that orc has learned for the repo.
    pub hosts: Vec<LearnedHost>,
}

/// The commits that the node has already, for each repo of the [`Setup`].
pub type MirrorTips = Result<Vec<Vec<Oid>>, Fault>;

/// A job's answer to a poll.
#[derive(Serialize, Deserialize)]
pub struct Update {
    /// The stream and length of each piece of output.
    pub output: Vec<(Stream, usize)>,
    /// The index of the piece to ask for next.
    pub next: usize,
    /// The number and arguments of a `bd` call that waits for its reply.
    pub call: Option<(u64, Vec<String>)>,
    /// The outcome, which is sent only with or after the last of the output.
    pub outcome: Option<Result<Outcome, Fault>>,
    /// What the sandbox has refused `setup`, the checks and the services. It comes with the outcome.
    pub denials: Vec<JobDenials>,
}

/// The text of an error on a node. It has no code, because even a full disk there is no reason to
/// stop the run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fault {
    pub message: String,
    /// The denials that may be its cause.
    pub denials: Option<Box<JobDenials>>,
    /// Whether the node lacks the agent, which is no fault of the task.
    #[serde(default)]
    pub is_agent_missing: bool,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self {
            message: error.in_full(),
            is_agent_missing: error.code == Code::AgentMissing,
            denials: error.denials,
        }
    }
}

trait Duplex: Read + Write + Send {}
impl<T: Read + Write + Send> Duplex for T {}

/// A connection that carries messages. Each is a 64-bit length, followed by JSON or raw bytes.
pub struct Link {
    stream: Box<dyn Duplex>,
}

impl Link {
    /// Wraps orc's end of a connection.
    pub fn to_node(socket: TcpStream, tls: Option<ClientTls>) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let Some(tls) = tls else {
            return Ok(Self::over(socket));
        };
        let session =
            ClientConnection::new(tls.config, tls.server_name).map_err(io::Error::other)?;
        Ok(Self::over(StreamOwned::new(session, socket)))
    }

    /// Wraps the job's end of a connection.
    pub(super) fn from_orc(socket: TcpStream, tls: Option<Arc<ServerConfig>>) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let Some(config) = tls else {
            return Ok(Self::over(socket));
        };
        let session = ServerConnection::new(config).map_err(io::Error::other)?;
        Ok(Self::over(StreamOwned::new(session, socket)))
    }

    fn over(stream: impl Duplex + 'static) -> Self {
        Self {
            stream: Box::new(stream),
        }
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.send_bytes(&serde_json::to_vec(message)?)
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        let length = (bytes.len() as u64).to_be_bytes();
        self.stream.write_all(&[&length, bytes].concat())?;
        self.stream.flush()
    }

    /// Sends the content of a file, or an empty message if there is none.
    pub fn send_file(&mut self, file: Option<File>) -> io::Result<()> {
        let Some(mut file) = file else {
            return self.send_bytes(&[]);
        };
        self.stream
            .write_all(&file.metadata()?.len().to_be_bytes())?;
        io::copy(&mut file, &mut self.stream)?;
        self.stream.flush()
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let bytes = self.receive_bytes(MAX_MESSAGE_BYTES)?;
        Ok(serde_json::from_slice(&bytes)?)
    }

    pub fn receive_bytes(&mut self, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.receive_into(&mut bytes, limit)?;
        Ok(bytes)
    }

    /// Receives a message into an unnamed file in `folder`. Returns `None` if the message is empty.
    pub fn receive_file(&mut self, folder: &Path) -> io::Result<Option<File>> {
        let mut file = tempfile::tempfile_in(folder)?;
        if self.receive_into(&mut file, u64::MAX)? == 0 {
            return Ok(None);
        }
        file.rewind()?;
        Ok(Some(file))
    }

    /// Copies the next message to `sink`, and returns its length.
    fn receive_into(&mut self, sink: &mut impl Write, limit: u64) -> io::Result<u64> {
        let mut header = [0; 8];
        self.stream.read_exact(&mut header)?;
        let length = u64::from_be_bytes(header);
        if length > limit {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let copied = io::copy(&mut (&mut self.stream).take(length), sink)?;
        if copied != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(length)
    }
}
