//! What a confined process may reach.

use std::path::{Path, PathBuf};

use orc_model::sandbox::Network;
use serde::{Deserialize, Serialize};

/// Everything except `hidden` is readable, and nothing else is allowed unless it is listed. A rule
/// on a folder covers its content.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    pub(super) hidden: Vec<PathBuf>,
    /// The exceptions to `hidden`. A hidden path below one of these stays hidden.
    pub(super) readable: Vec<PathBuf>,
    pub(super) writable: Vec<PathBuf>,
    /// The exceptions to `writable`. Only namespaces enforce these.
    pub(super) read_only: Vec<PathBuf>,
    pub(super) devices: Vec<PathBuf>,
    pub(super) sockets: Vec<PathBuf>,
    /// What the job may reach over the network. With `None` it has no network, not even a loopback,
    /// and starts faster. That is for orc's own git commands where they run no filter.
    pub network: Option<Network>,
    /// The services of the job's flow, if they run as jobs too.
    pub services: Option<Services>,
    /// A short symlink to the job's writable folder for temporary files. With namespaces, the job
    /// finds the folder itself there.
    pub temp_alias: Option<PathBuf>,
}

/// How a job with a network of its own reaches services that have theirs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Services {
    /// The folder in which the supervisor of each service has a socket.
    pub socket_folder: PathBuf,
    /// The ports that are reserved for the services on the machine's loopback.
    pub leased_ports: Vec<u16>,
    /// Whether the job is one of the services.
    pub is_service: bool,
}

fn add(list: &mut Vec<PathBuf>, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
    list.extend(paths.into_iter().map(|path| path.as_ref().to_owned()));
}

impl Rules {
    /// Forbids reading `paths`.
    pub fn hide(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.hidden, paths);
        self
    }

    /// Allows reading `paths`, even inside a hidden folder.
    pub fn read(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.readable, paths);
        self
    }

    /// Allows reading and writing `paths`.
    pub fn write(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.writable, paths);
        self
    }

    /// Forbids changing `paths` inside a writable folder, where the machine has namespaces.
    pub fn keep_read_only(
        &mut self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> &mut Self {
        add(&mut self.read_only, paths);
        self
    }

    /// Allows using the devices at `paths`.
    pub fn device(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.devices, paths);
        self
    }

    /// Allows connecting to the unix sockets at `paths`.
    pub fn connect(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Self {
        add(&mut self.sockets, paths);
        self
    }
}
