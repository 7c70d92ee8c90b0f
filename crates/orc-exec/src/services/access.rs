//! Lets a job reach the services of its flow.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::records::CheckResult;
use orc_model::sandbox::HostRule;
use orc_sys::process::Program;
use orc_sys::progress::Watch;
use orc_sys::sandbox::Services;

use crate::machine::Machine;

/// Where a flow's services are. The default stands for no services.
#[derive(Clone, Debug, Default)]
pub struct ServiceAccess {
    /// The variables that hold the leased ports.
    pub variables: Vec<(String, String)>,
    pub(super) ports: Vec<u16>,
    /// The folder through which services that are jobs offer their ports. Containers have none.
    pub(super) socket_folder: Option<PathBuf>,
    /// The logs of the services that are jobs.
    pub logs: Vec<PathBuf>,
}

impl ServiceAccess {
    /// Adds the hosts that the services were refused to the denials of a check that has used them.
    pub fn add_denials(
        &self,
        machine: &Machine,
        result: &mut CheckResult,
        watch: Watch,
    ) -> Result<()> {
        super::denials::add_to_check(machine, &self.logs, result, watch)
    }

    /// Gives `program` the variables, and lets it connect to the services.
    pub fn grant(&self, program: &mut Program) {
        program.set_all(&self.variables);
        if let Some(network) = program.network() {
            let ports = self.ports.iter().map(|port| HostRule::LocalPort(*port));
            network.allowed.extend(ports);
        }
        if let Some(rules) = &mut program.sandbox
            && let Some(socket_folder) = &self.socket_folder
        {
            rules.services = Some(Services {
                socket_folder: socket_folder.clone(),
                leased_ports: self.ports.clone(),
                is_service: false,
            });
        }
    }
}
