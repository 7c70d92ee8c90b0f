//! The channel between orc and one of its jobs. orc connects and asks, and the job answers, so that orc needs no
//! address of its own, and a job that orc has given up has no way to be heard.

use std::fs::File;
use std::io;
use std::io::{Read, Seek, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, RepoName};
use orc_sys::process::Stream;
use orc_sys::tls::crypto;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::order::Outcome;
use crate::bd_channel::Reply;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The variables of a job. None is secret, since whoever can list jobs can read them.
pub mod variable {
    pub const VERSION: &str = "ORC_NODE_VERSION";
    pub const DIGEST: &str = "ORC_NODE_DIGEST";
    pub const ADDRESS: &str = "ORC_NODE_ADDRESS";
    pub const DIR: &str = "ORC_NODE_DIR";
    pub const CERT: &str = "ORC_NODE_CERT";
    pub const KEY: &str = "ORC_NODE_KEY";
}

/// The most that is read of a message before its sender has shown the secret, and after.
pub const GREETING: u64 = 1 << 10;
const MESSAGE: u64 = 256 << 20;

pub fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

/// After the secret, to which the job answers whether it has begun.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Answered with the commits that each mirror has. A pack for each follows, and then the order.
    Begin(Setting),
    /// Answered with [`News`] and the output that it lists, within a second.
    Poll {
        from: usize,
        reply: Option<(u64, Reply)>,
        stop: bool,
    },
    /// Answered with a pack of the attempt's work.
    Collect,
    /// The result is stored, so the node need keep nothing of it.
    Done,
}

#[derive(Serialize, Deserialize)]
pub struct Setting {
    pub store: String,
    pub config: String,
    pub repos: Vec<Mirrored>,
}

#[derive(Serialize, Deserialize)]
pub struct Mirrored {
    pub name: RepoName,
    pub object_format: String,
    /// Its own `orc.toml`.
    pub config: Option<String>,
}

pub type Tips = Result<Vec<Vec<Oid>>, Fault>;

#[derive(Serialize, Deserialize)]
pub struct News {
    /// The length of each piece.
    pub output: Vec<(Stream, usize)>,
    pub next: usize,
    /// A call of `bd` that waits for its reply.
    pub call: Option<(u64, Vec<String>)>,
    /// Only after the last of the output.
    pub outcome: Option<Result<Outcome, Fault>>,
}

/// An error of a node's. Even its full disk is no reason to stop the run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fault(pub String);

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(error.in_full())
    }
}

trait Duplex: Read + Write + Send {}
impl<T: Read + Write + Send> Duplex for T {}

/// Each message is its length and then JSON, or bytes.
pub struct Link(Box<dyn Duplex>);

fn bad_pem(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::usage(Code::Tls, format!("cannot use {}: {error}", path.display()))
        .hint("name a file in PEM")
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| bad_pem(path, error))
}

#[derive(Clone)]
pub struct ClientTls(Arc<ClientConfig>, ServerName<'static>);

pub fn client_tls(authority: &Path, name: &str) -> Result<ClientTls> {
    let mut roots = RootCertStore::empty();
    certificates(authority)?
        .into_iter()
        .try_for_each(|root| roots.add(root))
        .map_err(|error| bad_pem(authority, error))?;
    let config =
        ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions();
    let config = config
        .map_err(|error| bad_pem(authority, error))?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let name = name
        .to_owned()
        .try_into()
        .map_err(|_| Error::usage(Code::Config, format!("`{name}` cannot be a `tls_name`")))?;
    Ok(ClientTls(Arc::new(config), name))
}

pub fn server_tls(certificate: &Path, key: &Path) -> Result<Arc<ServerConfig>> {
    let (chain, private) = (
        certificates(certificate)?,
        PrivateKeyDer::from_pem_file(key).map_err(|error| bad_pem(key, error))?,
    );
    let config =
        ServerConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions();
    let config = config.and_then(|config| {
        config
            .with_no_client_auth()
            .with_single_cert(chain, private)
    });
    config
        .map(Arc::new)
        .map_err(|error| bad_pem(certificate, error))
}

impl Link {
    pub fn to_node(socket: TcpStream, tls: Option<ClientTls>) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let Some(ClientTls(config, name)) = tls else {
            return Ok(Self(Box::new(socket)));
        };
        Ok(Self(Box::new(StreamOwned::new(
            ClientConnection::new(config, name).map_err(io::Error::other)?,
            socket,
        ))))
    }

    pub fn from_orc(socket: TcpStream, tls: Option<Arc<ServerConfig>>) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let Some(config) = tls else {
            return Ok(Self(Box::new(socket)));
        };
        Ok(Self(Box::new(StreamOwned::new(
            ServerConnection::new(config).map_err(io::Error::other)?,
            socket,
        ))))
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.send_bytes(&serde_json::to_vec(message)?)
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0
            .write_all(&[&(bytes.len() as u64).to_be_bytes(), bytes].concat())?;
        self.0.flush()
    }

    pub fn send_file(&mut self, file: Option<File>) -> io::Result<()> {
        let Some(mut file) = file else {
            return self.send_bytes(&[]);
        };
        self.0.write_all(&file.metadata()?.len().to_be_bytes())?;
        io::copy(&mut file, &mut self.0).and_then(|_| self.0.flush())
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.receive_bytes(MESSAGE)?)?)
    }

    pub fn receive_bytes(&mut self, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.receive_into(&mut bytes, limit).map(|_| bytes)
    }

    /// Into a file with no name in `folder`. `None` if it is empty.
    pub fn receive_file(&mut self, folder: &Path) -> io::Result<Option<File>> {
        let mut file = tempfile::tempfile_in(folder)?;
        let length = self.receive_into(&mut file, u64::MAX)?;
        file.rewind().map(|()| (length > 0).then_some(file))
    }

    fn receive_into(&mut self, sink: &mut impl Write, limit: u64) -> io::Result<u64> {
        let mut length = [0; 8];
        self.0.read_exact(&mut length)?;
        let length = Some(u64::from_be_bytes(length))
            .filter(|length| *length <= limit)
            .ok_or(io::ErrorKind::InvalidData)?;
        let whole = io::copy(&mut (&mut self.0).take(length), sink)? == length;
        whole
            .then_some(length)
            .ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}
