//! Joins the compose models of several repos into one, with leased ports.

use std::collections::BTreeMap;

use orc_model::config::services::port_variable;
use orc_model::names::{RepoName, sanitize};
use serde_json::{Map, Value, json};

use super::images;
use crate::services::state::ServiceState;

/// The two places in which a service can say how many containers it has.
const REPLICA_COUNTS: [&str; 2] = ["/scale", "/deploy/replicas"];

#[derive(Default)]
pub(super) struct Project {
    /// The top-level sections, such as `services`, each with its entries by name.
    sections: BTreeMap<String, Map<String, Value>>,
    repo_by_service: BTreeMap<String, RepoName>,
    port_by_variable: BTreeMap<String, PublishedPort>,
}

struct PublishedPort {
    service: String,
    /// Its position in the service's `ports`.
    index: usize,
}

impl Project {
    /// Adds the model of one repo. The error describes a clash with another repo.
    pub fn add(&mut self, repo: &RepoName, model: Map<String, Value>) -> Result<(), String> {
        for (section, entries) in model {
            let Value::Object(entries) = entries else {
                continue;
            };
            for (mut name, mut entry) in entries {
                if section == "volumes" {
                    name = volume_name(repo, &name);
                } else if section == "services" {
                    self.register_service(repo, &name, &entry)?;
                    rename_mounted_volumes(repo, &mut entry);
                }
                let existing = self.sections.entry(section.clone()).or_default();
                if existing.get(&name).is_some_and(|other| *other != entry) {
                    return Err(format!(
                        "another repo defines `{name}` under `{section}` differently. Rename one."
                    ));
                }
                existing.insert(name, entry);
            }
        }
        Ok(())
    }

    /// Records which repo a service belongs to, and which `ORC_PORT_*` variable each of its ports
    /// gets. It fails if another service has the same name or the same variable.
    fn register_service(
        &mut self,
        repo: &RepoName,
        name: &str,
        service: &Value,
    ) -> Result<(), String> {
        // Renaming a service, as orc does with volumes, would break whatever reaches it by its
        // name.
        if let Some(other) = self.repo_by_service.insert(name.into(), repo.clone()) {
            return Err(format!(
                "both `{other}` and `{repo}` have a service `{name}`. Rename one, or keep only one."
            ));
        }
        let Some(ports) = service["ports"].as_array() else {
            return Ok(());
        };
        for (index, port) in ports.iter().enumerate() {
            let variable = variable_for_port(name, index, port);
            let published = PublishedPort {
                service: name.into(),
                index,
            };
            if let Some(other) = self.port_by_variable.insert(variable.clone(), published) {
                return Err(format!(
                    "ports of `{}` and `{name}` would share {variable}. Rename or remove one.",
                    other.service
                ));
            }
        }
        Ok(())
    }

    /// Resolves what the services say about each other, once all repos have been added. The error
    /// says why that cannot be done.
    pub fn link_services(&mut self) -> Result<(), String> {
        let services = self.sections.entry("services".into()).or_default();
        for service in services.values_mut() {
            // A service of an inactive profile is not in the project. Compose accepts an optional
            // dependency on one only while the file still defines it.
            if let Some(Value::Object(dependencies)) = service.get_mut("depends_on") {
                dependencies.retain(|name, dependency| {
                    dependency["required"] != false || self.repo_by_service.contains_key(name)
                });
            }
        }
        images::use_own_builds(services, &self.repo_by_service)
    }

    pub fn services(&self) -> impl Iterator<Item = &Value> {
        self.sections
            .get("services")
            .into_iter()
            .flat_map(Map::values)
    }

    pub fn port_variables(&self) -> impl Iterator<Item = &String> {
        self.port_by_variable.keys()
    }

    /// Publishes each port on loopback only, at its leased number. Returns the services that will
    /// have a container.
    pub fn publish_ports(&mut self, leases: &BTreeMap<String, u16>) -> Vec<ServiceState> {
        let services = self.sections.entry("services".into()).or_default();
        let mut first_ports = BTreeMap::new();
        for (variable, PublishedPort { service, index }) in &self.port_by_variable {
            limit_to_one_replica(&mut services[service]);
            let port = &mut services[service]["ports"][index];
            *port = json!({
                "target": port["target"],
                "protocol": port["protocol"].as_str().unwrap_or("tcp"),
                "host_ip": "127.0.0.1",
                "published": leases[variable].to_string(),
            });
            if *index == 0 {
                first_ports.insert(service, leases[variable]);
            }
        }
        self.repo_by_service
            .iter()
            .filter(|(name, _)| !has_no_replicas(&services[*name]))
            .map(|(name, repo)| ServiceState::waiting(name, repo, first_ports.get(name).copied()))
            .collect()
    }

    /// Returns the project as JSON, which is valid YAML too.
    pub fn text(&self, name: &str) -> String {
        let mut file = json!(self.sections);
        file["name"] = name.into();
        format!("{file:#}\n")
    }
}

/// Makes `service` run at most one container, as only one can listen on its leased port.
fn limit_to_one_replica(service: &mut Value) {
    for pointer in REPLICA_COUNTS {
        if let Some(count) = service.pointer_mut(pointer)
            && *count != 0
        {
            *count = 1.into();
        }
    }
}

fn has_no_replicas(service: &Value) -> bool {
    REPLICA_COUNTS
        .iter()
        .any(|pointer| service.pointer(pointer).is_some_and(|count| *count == 0))
}

/// Returns a volume's name in the project. Two repos that each call a volume `data` do not mean the
/// same one.
fn volume_name(repo: &RepoName, name: &str) -> String {
    format!("{}-{name}", sanitize(repo.as_str()))
}

/// Makes the mounts of `service` use the names that the repo's volumes have in the joint project.
fn rename_mounted_volumes(repo: &RepoName, service: &mut Value) {
    let Some(Value::Array(mounts)) = service.get_mut("volumes") else {
        return;
    };
    for mount in mounts {
        if mount["type"] == "volume"
            && let Some(source) = mount["source"].as_str()
        {
            mount["source"] = volume_name(repo, source).into();
        }
    }
}

/// Names a service's first port after the service, and each later one after the container's port
/// too.
fn variable_for_port(service: &str, index: usize, port: &Value) -> String {
    if index == 0 {
        return port_variable(service);
    }
    let suffix = if port["protocol"] == "udp" {
        "_udp"
    } else {
        ""
    };
    port_variable(&format!("{service}_{}{suffix}", port["target"]))
}
