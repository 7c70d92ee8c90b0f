//! Gives a service its port. In a kept environment, that is the one that it had before.

use std::collections::BTreeMap;
use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::process::{ServiceClient, keep_port};

use super::boot::Boot;
use super::env_dir::EnvDir;

impl EnvDir {
    fn ports_file(&self) -> PathBuf {
        self.path.join("ports.json")
    }

    /// Returns the ports that the environment keeps, by the name of their variable.
    pub fn kept_ports(&self) -> Result<BTreeMap<String, u16>> {
        let json = files::read(&self.ports_file())?.unwrap_or_default();
        Ok(serde_json::from_slice(&json).unwrap_or_default())
    }
}

impl Boot<'_> {
    /// Reserves the port for `variable`, for as long as the service host runs.
    pub fn lease_port(&self, client: &mut ServiceClient, variable: &str) -> Result<u16> {
        let folder = self.machine.host().state_home()?.join("ports");
        if self.dir.kept_for.is_none() {
            return client.lease(folder);
        }
        let file = self.dir.ports_file();
        let mut kept = self.dir.kept_ports()?;
        if let Some(&port) = kept.get(variable) {
            if client.lease_exactly(folder, port)? {
                return Ok(port);
            }
            let message = format!(
                "cannot start the services: another program is using port {port}, which this flow keeps as {variable}"
            );
            return Err(Error::failed(Code::Port, message).hint(format!(
                "stop that program (`lsof -i :{port}` names it), or delete {} to give the flow new ports",
                file.display()
            )));
        }
        let port = client.lease(folder.clone())?;
        kept.insert(variable.into(), port);
        files::replace(&file, serde_json::to_vec(&kept).at("write", &file)?)?;
        keep_port(&folder, port, &file)?;
        Ok(port)
    }
}
