//! Submits, finds and purges jobs. Nomad does all the scheduling.

mod api;
mod job;
mod status;

use std::collections::HashMap;
use std::path::PathBuf;

use orc_git::Repo;
use orc_model::config::CommandLine;
use orc_model::config::nomad::Nomad as Settings;
use orc_model::error::{Code, Error, Result};
use orc_model::records::RemoteJob;
use orc_sys::host::Host;
use parking_lot::Mutex;

use self::api::Api;
pub use self::status::{JobStatus, Placement};
use super::node;
use super::tls::{self, ClientTls};
use crate::machine::Machine;

/// A cheap request that needs a valid token.
const PROBE: &str = "jobs?per_page=1";

pub struct Nomad {
    api: Api,
    settings: Settings,
    /// The command line that starts orc on a node.
    command: Vec<String>,
    pub tls: Option<ClientTls>,
    /// The losses of each task or set of checks. Nomad takes a while to notice a lost node, so orc
    /// steers the next job away from it.
    losses: Mutex<HashMap<String, Losses>>,
    /// The ids of jobs that could not be purged yet.
    unpurged: Mutex<Vec<String>>,
}

/// The jobs that one subject has lost in a row.
#[derive(Default)]
struct Losses {
    count: u32,
    /// The nodes of those jobs that had been placed.
    node_ids: Vec<String>,
}

impl Nomad {
    /// Prepares to use the cluster that `[nomad]` and Nomad's variables describe. It sends no
    /// request.
    pub fn new(machine: &Machine) -> Result<Self> {
        let settings = machine.config.nomad.clone();
        let api = Api::new(machine.host())?;
        Ok(Self {
            command: node_command(&settings, machine.host(), &api),
            tls: node_tls(&settings, machine)?,
            api,
            settings,
            losses: Mutex::default(),
            unpurged: Mutex::default(),
        })
    }

    /// Returns an error unless Nomad answers and accepts the token.
    pub fn check_connection(&self) -> Result<()> {
        self.api.get_text(PROBE)?;
        Ok(())
    }

    /// Works like [`Self::check_connection`], but needs no workspace.
    pub fn check_host_connection(host: &Host) -> Result<()> {
        Api::new(host)?.get_text(PROBE)?;
        Ok(())
    }

    /// Registers the job, unless Nomad has it already.
    ///
    /// The job avoids the nodes on which `subject` has lost a job before.
    pub fn submit(&self, job: &RemoteJob, subject: &str, repos: &[&Repo]) -> Result<()> {
        let lost_nodes = match self.losses.lock().get(subject) {
            Some(losses) => losses.node_ids.clone(),
            None => Vec::new(),
        };
        let request = job::registration(&self.settings, &self.command, job, repos, &lost_nodes);
        match self.api.post("jobs", &request) {
            Err(error) if error.message.contains("job already exists") => Ok(()),
            other => other,
        }
    }

    /// Returns whether `error` may be temporary. If Nomad has never answered, a wrong address is
    /// the likelier cause.
    pub fn is_outage(&self, error: &Error) -> bool {
        error.code == Code::Nomad && self.api.has_answered()
    }

    /// Purges the job, and then those that could not be purged before, up to the first failure.
    /// Returns the ids of the jobs that are gone.
    pub fn purge(&self, id: &str) -> Vec<String> {
        let mut ids = vec![id.to_owned()];
        ids.append(&mut self.unpurged.lock());
        let mut purged = 0;
        for id in &ids {
            if self.api.delete(&format!("job/{id}?purge=true")).is_err() {
                break;
            }
            purged += 1;
        }
        self.unpurged.lock().extend(ids.split_off(purged));
        ids
    }

    pub fn job_status(&self, id: &str) -> Result<JobStatus> {
        status::fetch(&self.api, id)
    }

    /// Records that `subject` has lost a job, and returns how many it has lost in a row.
    pub fn record_loss(&self, subject: &str, placement: Option<&Placement>) -> u32 {
        let mut all = self.losses.lock();
        let losses = all.entry(subject.into()).or_default();
        losses.count += 1;
        if let Some(placement) = placement {
            losses.node_ids.push(placement.node_id.clone());
        }
        losses.count
    }

    pub fn clear_losses(&self, subject: &str) {
        self.losses.lock().remove(subject);
    }
}

/// Returns the command line that runs orc as a job. Without `nomad.command`, that is this very
/// binary if Nomad is on this machine, and otherwise `orc` on the node's `PATH`.
fn node_command(settings: &Settings, host: &Host, api: &Api) -> Vec<String> {
    let mut command = match &settings.command {
        None if api.is_on_this_machine() => vec![host.exe.to_string_lossy().into_owned()],
        None => vec!["orc".to_owned()],
        Some(CommandLine::Shell(text)) => {
            // Without `exec`, Nomad's signal to stop would reach the shell instead of orc.
            let script = format!("exec env {text} \"$@\"");
            vec!["sh".to_owned(), "-c".to_owned(), script, "sh".to_owned()]
        }
        Some(CommandLine::Words(words)) => words.clone(),
    };
    command.push(node::COMMAND.into());
    command
}

/// Returns the TLS settings for connections to jobs, or `None` if TLS is not configured.
fn node_tls(settings: &Settings, machine: &Machine) -> Result<Option<ClientTls>> {
    let authority = match &settings.tls_ca {
        Some(path) => Some(machine.root().join(path)),
        None => machine.host().var("NOMAD_CACERT").map(PathBuf::from),
    };
    match (&settings.tls_cert, &settings.tls_key, authority) {
        (None, None, _) if settings.tls_ca.is_none() => Ok(None),
        (Some(_), Some(_), Some(authority)) => {
            Ok(Some(tls::client(&authority, &settings.tls_name)?))
        }
        _ => Err(Error::usage(
            Code::Config,
            "TLS to the nodes needs `tls_cert`, `tls_key`, and `tls_ca` or NOMAD_CACERT",
        )),
    }
}
