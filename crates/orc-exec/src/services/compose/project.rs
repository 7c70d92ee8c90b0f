//! Joins the compose models of several repos into one, with leased ports.

use std::collections::BTreeMap;

use orc_model::config::services::port_variable;
use orc_model::names::{RepoName, sanitize};
use serde_json::{Map, Value, json};

use crate::services::state::ServiceState;

#[derive(Default)]
pub struct Project {
    /// By kind, such as `services`, and then by name.
    parts: BTreeMap<String, Map<String, Value>>,
    repos: BTreeMap<String, RepoName>,
    /// By variable: the service, and the place among its `ports`.
    ports: BTreeMap<String, (String, usize)>,
}

impl Project {
    pub fn add(&mut self, repo: &RepoName, model: Map<String, Value>) -> Result<(), String> {
        // Two repos that each call a volume `data` do not mean the same one.
        let own_volume = |name: &str| format!("{}-{name}", sanitize(repo.as_str()));
        for (kind, members) in model {
            let Value::Object(members) = members else {
                continue;
            };
            for (mut name, mut member) in members {
                if kind == "volumes" {
                    name = own_volume(&name);
                } else if kind == "services" {
                    self.note_service(repo, &name, &member)?;
                    for mount in member
                        .get_mut("volumes")
                        .and_then(Value::as_array_mut)
                        .into_iter()
                        .flatten()
                    {
                        if let Some(source) = mount["source"]
                            .as_str()
                            .filter(|_| mount["type"] == "volume")
                        {
                            mount["source"] = own_volume(source).into();
                        }
                    }
                }
                let all = self.parts.entry(kind.clone()).or_default();
                if all
                    .insert(name.clone(), member.clone())
                    .is_some_and(|other| other != member)
                {
                    return Err(format!(
                        "another repo defines `{name}` under `{kind}` differently. Rename one."
                    ));
                }
            }
        }
        Ok(())
    }

    fn note_service(&mut self, repo: &RepoName, name: &str, service: &Value) -> Result<(), String> {
        // Renaming one would break whoever reaches it by that name.
        if let Some(other) = self.repos.insert(name.into(), repo.clone()) {
            return Err(format!(
                "both `{other}` and `{repo}` have a service `{name}`. Rename one, or keep only one."
            ));
        }
        for (index, port) in service["ports"]
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
        {
            let udp = if port["protocol"] == "udp" {
                "_udp"
            } else {
                ""
            };
            let variable = port_variable(&if index == 0 {
                name.into()
            } else {
                format!("{name}_{}{udp}", port["target"])
            });
            if let Some((other, _)) = self.ports.insert(variable.clone(), (name.into(), index)) {
                return Err(format!(
                    "ports of `{other}` and `{name}` would share {variable}. Rename or remove one."
                ));
            }
        }
        Ok(())
    }

    pub fn port_variables(&self) -> impl Iterator<Item = &String> {
        self.ports.keys()
    }

    /// Puts each published port on loopback, at its lease.
    pub fn publish(&mut self, leases: &BTreeMap<String, u16>) -> Vec<ServiceState> {
        let services = self.parts.entry("services".into()).or_default();
        for (variable, (name, index)) in &self.ports {
            let port = &mut services[name]["ports"][index];
            *port = json!({
                "target": port["target"],
                "protocol": port["protocol"].as_str().unwrap_or("tcp"),
                "host_ip": "127.0.0.1",
                "published": leases[variable].to_string(),
            });
        }
        let first_port = |name: &String| {
            self.ports
                .iter()
                .find(|(_, (owner, index))| owner == name && *index == 0)
        };
        let state = |(name, repo): (&String, &RepoName)| {
            ServiceState::waiting(name, repo, first_port(name).map(|(it, _)| leases[it]))
        };
        self.repos.iter().map(state).collect()
    }

    /// JSON, which is YAML too.
    pub fn text(&self, name: &str) -> String {
        let mut whole = json!(self.parts);
        whole["name"] = name.into();
        format!("{whole:#}\n")
    }
}
