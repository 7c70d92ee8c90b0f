//! Reads the variables through which a job's specification configures the job.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_model::error::{Code, Error, Result};
use orc_sys::host::Host;
use rustls::ServerConfig;

use super::secrets;
use crate::runner::tls;
use crate::runner::wire::{self, variable};

pub struct JobEnvironment {
    /// The address to listen on.
    pub address: String,
    /// The hash of the secret that orc must show.
    pub secret_digest: String,
    /// The folder that holds this node's mirrors.
    pub mirrors_dir: PathBuf,
    /// The node's keys and other secrets, which no worker or check may read.
    pub secret_paths: Vec<PathBuf>,
    pub tls: Option<Arc<ServerConfig>>,
}

impl JobEnvironment {
    /// Reads the job's variables, and removes them from `host` so that no worker inherits them.
    pub fn take(host: &mut Host) -> Result<Self> {
        let wanted = required(host, variable::VERSION)?;
        if wanted != wire::VERSION {
            let message = format!(
                "this node has orc {}, and the run has orc {wanted}",
                wire::VERSION
            );
            return Err(Error::failed(Code::Version, message));
        }
        let environment = Self {
            address: required(host, variable::ADDRESS)?,
            secret_digest: required(host, variable::DIGEST)?,
            mirrors_dir: mirrors_dir(host)?,
            secret_paths: secrets::paths(host),
            tls: server_tls(host)?,
        };
        host.env
            .retain(|name, _| !name.as_encoded_bytes().starts_with(b"ORC_NODE_"));
        Ok(environment)
    }
}

fn required(host: &Host, name: &str) -> Result<String> {
    let Some(value) = host.var(name) else {
        let message = format!("{name} is not set; this command is only for orc's Nomad jobs");
        return Err(Error::usage(Code::Usage, message));
    };
    Ok(value.to_string_lossy().into_owned())
}

/// Returns the folder in which this node keeps its mirrors, which is `nomad.dir` with `~` expanded.
/// It has to be absolute.
fn mirrors_dir(host: &Host) -> Result<PathBuf> {
    let configured = required(host, variable::DIR)?;
    let dir = match (configured.strip_prefix("~/"), host.home()) {
        (Some(below_home), Some(home)) => home.join(below_home),
        _ => PathBuf::from(&configured),
    };
    if !dir.is_absolute() {
        let message = format!(
            "{} is not an absolute path; set HOME for Nomad, or set `nomad.dir`",
            dir.display()
        );
        return Err(Error::usage(Code::Config, message));
    }
    Ok(dir)
}

/// Loads the certificate and the key that the job's variables name. Returns `None` unless both are
/// set.
fn server_tls(host: &Host) -> Result<Option<Arc<ServerConfig>>> {
    let (Some(certificate), Some(key)) = (host.var(variable::CERT), host.var(variable::KEY)) else {
        return Ok(None);
    };
    Ok(Some(tls::server(Path::new(certificate), Path::new(key))?))
}
