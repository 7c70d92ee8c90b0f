//! Submits, finds and purges jobs. Nomad does all the scheduling.

mod api;
mod job;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use orc_git::Repo;
use orc_model::config::CommandLine;
use orc_model::config::nomad::Nomad as Settings;
use orc_model::error::{Code, Error, Result};
use orc_model::records::RemoteJob;
use orc_sys::host::Host;
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::api::Api;
use super::wire;
use super::wire::ClientTls;
use crate::machine::Machine;

const GREETING: &str = "jobs?per_page=1";

pub struct Nomad {
    api: Api,
    settings: Settings,
    command: Vec<String>,
    pub tls: Option<ClientTls>,
    /// For each task or set of checks, the nodes that it has lost in a row. Nomad takes a while to notice them.
    losses: Mutex<HashMap<String, Vec<Option<String>>>>,
    unpurged: Mutex<Vec<String>>,
}

/// Where a job listens.
pub struct Place {
    pub node: String,
    pub address: SocketAddr,
    node_id: String,
}

pub enum Standing {
    /// With the reason, if the nodes that would do are full.
    Waits(Option<String>),
    Unplaceable(String),
    Runs(Place),
    /// It could not start, or has ended with an error.
    Failed(String),
    Gone(String),
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Nomad {
    pub fn new(machine: &Machine) -> Result<Self> {
        let (host, settings) = (machine.host(), machine.config.nomad.clone());
        let api = Api::new(host)?;
        let own = || {
            vec![if api.is_on_this_machine() {
                host.exe.to_string_lossy().into_owned()
            } else {
                "orc".into()
            }]
        };
        let mut command = match &settings.command {
            None => own(),
            // Or the shell would get Nomad's signal to stop, and orc would not.
            Some(CommandLine::Shell(text)) => {
                ["sh", "-c", &format!("exec env {text} \"$@\""), "sh"]
                    .map(Into::into)
                    .into()
            }
            Some(CommandLine::Words(words)) => words.clone(),
        };
        command.push(super::node::COMMAND.into());
        let authority = settings
            .tls_ca
            .as_ref()
            .map(|path| machine.root().join(path))
            .or(host.var("NOMAD_CACERT").map(PathBuf::from));
        let tls = match (&settings.tls_cert, &settings.tls_key, authority) {
            (None, None, _) if settings.tls_ca.is_none() => None,
            (Some(_), Some(_), Some(authority)) => {
                Some(wire::client_tls(&authority, &settings.tls_name)?)
            }
            _ => {
                return Err(Error::usage(
                    Code::Config,
                    "TLS to the nodes needs `tls_cert`, `tls_key`, and `tls_ca` or NOMAD_CACERT",
                ));
            }
        };
        Ok(Self {
            api,
            settings,
            command,
            tls,
            losses: Mutex::default(),
            unpurged: Mutex::default(),
        })
    }

    /// Fails unless Nomad answers, and takes the token.
    pub fn greet(&self) -> Result<()> {
        self.api.get(GREETING).map(drop)
    }

    /// The same, outside a workspace.
    pub fn answers(host: &Host) -> Result<()> {
        Api::new(host)?.get(GREETING).map(drop)
    }

    /// Does nothing if the job is there already.
    pub fn submit(&self, job: &RemoteJob, subject: &str, repos: &[&Repo]) -> Result<()> {
        let shunned: Vec<_> = self
            .losses
            .lock()
            .get(subject)
            .into_iter()
            .flatten()
            .flatten()
            .cloned()
            .collect();
        let body = json!({"Job": job::describe(self, job, repos, &shunned), "EnforceIndex": true, "JobModifyIndex": 0});
        match self.api.post("jobs", &body) {
            Err(error) if error.message.contains("job already exists") => Ok(()),
            other => other,
        }
    }

    /// Whether `error` may pass. Before Nomad has ever answered, a wrong address is the likelier cause.
    pub fn is_outage(&self, error: &Error) -> bool {
        error.code == Code::Nomad && self.api.has_answered()
    }

    /// Purges the job, and those that it has failed to purge before. Gives the ids of those that are gone.
    pub fn purge(&self, id: &str) -> Vec<String> {
        let mut ids = vec![id.to_owned()];
        ids.append(&mut self.unpurged.lock());
        let gone = ids
            .iter()
            .take_while(|id| self.api.delete(&format!("job/{id}?purge=true")).is_ok())
            .count();
        self.unpurged.lock().extend(ids.split_off(gone));
        ids
    }

    pub fn standing(&self, id: &str) -> Result<Standing> {
        let allocations = self.api.get(&format!("job/{id}/allocations"))?;
        // The first alone, as one that Nomad starts in its place has no order.
        let Some(first) =
            items(&allocations).min_by_key(|allocation| allocation["CreateIndex"].as_u64())
        else {
            return self.unplaced(id);
        };
        let (allocation, node) = (text(&first["ID"]), text(&first["NodeName"]));
        Ok(match text(&first["ClientStatus"]) {
            "pending" | "running" if first["DesiredStatus"] == "run" => {
                let whole = self.api.get(&format!("allocation/{allocation}"))?;
                let port = items(&whole["AllocatedResources"]["Shared"]["Ports"]).next();
                let address = port.and_then(|port| {
                    Some(SocketAddr::new(
                        text(&port["HostIP"]).parse().ok()?,
                        port["Value"].as_u64()?.try_into().ok()?,
                    ))
                });
                let address = address.ok_or_else(|| {
                    Error::failed(Code::Node, "Nomad has given the job no address")
                })?;
                Standing::Runs(Place {
                    node: node.into(),
                    node_id: text(&first["NodeID"]).into(),
                    address,
                })
            }
            "failed" => {
                let events = items(&first["TaskStates"][job::TASK]["Events"]);
                let mut causes = events.filter(|event| {
                    !["Not Restarting", "Alloc Unhealthy"].contains(&text(&event["Type"]))
                });
                let cause = causes
                    .next_back()
                    .map_or("", |event| text(&event["DisplayMessage"]));
                let log = format!(
                    "client/fs/logs/{allocation}?task={}&type=stderr&origin=end&offset=2000&plain=true",
                    job::TASK
                );
                let said = self.api.text(&log).unwrap_or_default();
                Standing::Failed(format!(
                    "the job has failed on the node `{node}`: {}",
                    if said.trim().is_empty() {
                        cause
                    } else {
                        said.trim()
                    }
                ))
            }
            status => Standing::Gone(format!("Nomad has its job as {status}")),
        })
    }

    fn unplaced(&self, id: &str) -> Result<Standing> {
        let evaluations = self.api.get(&format!("job/{id}/evaluations"))?;
        if items(&evaluations).next().is_none()
            || items(&evaluations).any(|it| it["TriggeredBy"] == "job-deregister")
        {
            return Ok(Standing::Gone("its job is no longer on Nomad".into()));
        }
        let failed =
            items(&evaluations).filter(|evaluation| evaluation["FailedTGAllocs"].is_object());
        let Some(last) = failed.max_by_key(|evaluation| evaluation["ModifyIndex"].as_u64()) else {
            return Ok(Standing::Waits(None));
        };
        let metrics = &last["FailedTGAllocs"][job::TASK];
        let named = |key: &str| {
            metrics[key]
                .as_object()
                .into_iter()
                .flat_map(|counts| counts.keys().cloned())
                .collect::<Vec<_>>()
                .join(", ")
        };
        Ok(
            match (named("DimensionExhausted"), named("ConstraintFiltered")) {
                (full, _) if !full.is_empty() => {
                    Standing::Waits(Some(format!("no node has enough {full} free")))
                }
                (_, unmet) if unmet.is_empty() => {
                    Standing::Waits(Some("no node is ready in its datacenters and pool".into()))
                }
                (_, unmet) => Standing::Unplaceable(format!("no node meets `{unmet}`")),
            },
        )
    }

    /// Notes a loss, and gives how many the subject has had in a row.
    pub fn blame(&self, subject: &str, place: Option<&Place>) -> u32 {
        let mut losses = self.losses.lock();
        let own = losses.entry(subject.into()).or_default();
        own.push(place.map(|place| place.node_id.clone()));
        own.len() as u32
    }

    pub fn forgive(&self, subject: &str) {
        self.losses.lock().remove(subject);
    }
}
