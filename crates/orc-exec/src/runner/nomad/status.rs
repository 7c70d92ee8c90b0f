//! Works out the status of a job from its allocations and evaluations.

use std::collections::HashMap;
use std::net::SocketAddr;

use orc_model::error::{Code, Error, Result};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::api::Api;
use super::job::TASK;

/// Where a job runs and listens.
pub struct Placement {
    pub node: String,
    pub address: SocketAddr,
    pub(super) node_id: String,
}

pub enum JobStatus {
    /// The job waits for a node. There is a reason if Nomad has tried to place it.
    Pending(Option<String>),
    /// The job has a node, which has not started it yet. The text is the node's last event, if it
    /// has reported any.
    Starting(Placement, Option<String>),
    Running(Placement),
    /// The job could not start, or has ended with an error.
    Failed(String),
    /// The job has been stopped, lost or purged.
    Gone(String),
}

/// Reads `null` as the default value. Nomad sends `null` for empty lists, maps and objects.
fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// An entry in a job's list of allocations.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Allocation {
    #[serde(rename = "ID", deserialize_with = "nullable")]
    id: String,
    #[serde(rename = "NodeID", deserialize_with = "nullable")]
    node_id: String,
    #[serde(deserialize_with = "nullable")]
    node_name: String,
    #[serde(deserialize_with = "nullable")]
    client_status: String,
    desired_status: Option<String>,
    create_index: Option<u64>,
    #[serde(deserialize_with = "nullable")]
    task_states: HashMap<String, Option<TaskState>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct TaskState {
    #[serde(deserialize_with = "nullable")]
    events: Vec<TaskEvent>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TaskEvent {
    #[serde(rename = "Type")]
    kind: Option<String>,
    display_message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AllocationDetails {
    allocated_resources: Option<AllocatedResources>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AllocatedResources {
    shared: Option<SharedResources>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SharedResources {
    ports: Option<Vec<Port>>,
}

#[derive(Deserialize)]
struct Port {
    #[serde(rename = "HostIP")]
    host_ip: Option<String>,
    #[serde(rename = "Value")]
    number: Option<u16>,
}

/// One of Nomad's tries at scheduling a job.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Evaluation {
    triggered_by: Option<String>,
    modify_index: Option<u64>,
    #[serde(rename = "FailedTGAllocs")]
    failures_by_group: Option<HashMap<String, Option<PlacementFailure>>>,
}

/// Why no node was found. Each map counts nodes by cause, and only the causes are used.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct PlacementFailure {
    #[serde(deserialize_with = "nullable")]
    dimension_exhausted: Map<String, Value>,
    #[serde(deserialize_with = "nullable")]
    constraint_filtered: Map<String, Value>,
}

/// Asks Nomad whether the job is waiting for a node, is running and where, has failed, or is gone.
pub(super) fn fetch(api: &Api, job_id: &str) -> Result<JobStatus> {
    let allocations: Vec<Allocation> = api.get(&format!("job/{job_id}/allocations"))?;
    // Only the first allocation counts, because one that Nomad starts in its place has no order.
    let Some(first) = allocations
        .into_iter()
        .min_by_key(|allocation| allocation.create_index)
    else {
        let evaluations: Vec<Evaluation> = api.get(&format!("job/{job_id}/evaluations"))?;
        return Ok(unplaced_status(&evaluations));
    };
    let is_wanted = first.desired_status.as_deref() == Some("run");
    match first.client_status.as_str() {
        "pending" if is_wanted => {
            let event = first.last_event().map(String::from);
            Ok(JobStatus::Starting(fetch_placement(api, first)?, event))
        }
        "running" if is_wanted => Ok(JobStatus::Running(fetch_placement(api, first)?)),
        "failed" => Ok(JobStatus::Failed(fetch_failure(api, &first))),
        status => Ok(JobStatus::Gone(format!(
            "Nomad reports the job as {status}"
        ))),
    }
}

/// Returns the node of an allocation, and the address at which its job listens.
fn fetch_placement(api: &Api, allocation: Allocation) -> Result<Placement> {
    let details: AllocationDetails = api.get(&format!("allocation/{}", allocation.id))?;
    let Some(address) = details.address() else {
        return Err(Error::failed(
            Code::Node,
            "Nomad has given the job no address",
        ));
    };
    Ok(Placement {
        node: allocation.node_name,
        node_id: allocation.node_id,
        address,
    })
}

/// Explains a failure with the end of the job's stderr, or with Nomad's own event if that is empty.
fn fetch_failure(api: &Api, allocation: &Allocation) -> String {
    let query = format!("task={TASK}&type=stderr&origin=end&offset=2000&plain=true");
    let stderr = api
        .get_text(&format!("client/fs/logs/{}?{query}", allocation.id))
        .unwrap_or_default();
    let cause = match stderr.trim() {
        "" => allocation.last_event().unwrap_or_default(),
        stderr => stderr,
    };
    format!(
        "the job has failed on the node `{}`: {cause}",
        allocation.node_name
    )
}

/// Returns the status of a job that has no allocation.
fn unplaced_status(evaluations: &[Evaluation]) -> JobStatus {
    let is_deregistered = evaluations
        .iter()
        .any(|evaluation| evaluation.triggered_by.as_deref() == Some("job-deregister"));
    if evaluations.is_empty() || is_deregistered {
        return JobStatus::Gone("its job is no longer on Nomad".into());
    }
    let Some(failure) = last_failure(evaluations) else {
        return JobStatus::Pending(None);
    };
    let exhausted = join_keys(&failure.dimension_exhausted);
    let unmet = join_keys(&failure.constraint_filtered);
    if !exhausted.is_empty() {
        JobStatus::Pending(Some(format!("no node has enough {exhausted} free")))
    } else if !unmet.is_empty() {
        // Nomad keeps the job, and places it when such a node joins or is ready again.
        JobStatus::Pending(Some(format!("no node meets `{unmet}`")))
    } else {
        JobStatus::Pending(Some("no node is ready in its datacenters and pool".into()))
    }
}

/// Returns why the latest evaluation that failed to place the job did so, if any has failed.
fn last_failure(evaluations: &[Evaluation]) -> Option<PlacementFailure> {
    let last = evaluations
        .iter()
        .filter(|evaluation| evaluation.failures_by_group.is_some())
        .max_by_key(|evaluation| evaluation.modify_index)?;
    let failure = last.failures_by_group.as_ref()?.get(TASK);
    Some(failure.cloned().flatten().unwrap_or_default())
}

fn join_keys(counts: &Map<String, Value>) -> String {
    let keys: Vec<_> = counts.keys().map(String::as_str).collect();
    keys.join(", ")
}

impl Allocation {
    /// Returns the message of the last event that is not just the consequence of a failure.
    fn last_event(&self) -> Option<&str> {
        let state = self.task_states.get(TASK)?.as_ref()?;
        let cause = state.events.iter().rfind(|event| {
            !matches!(
                event.kind.as_deref(),
                Some("Not Restarting" | "Alloc Unhealthy")
            )
        })?;
        cause.display_message.as_deref()
    }
}

impl AllocationDetails {
    /// Returns the address of the job's one port, if Nomad has assigned it.
    fn address(self) -> Option<SocketAddr> {
        let port = self
            .allocated_resources?
            .shared?
            .ports?
            .into_iter()
            .next()?;
        Some(SocketAddr::new(port.host_ip?.parse().ok()?, port.number?))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn status(evaluations: Value) -> JobStatus {
        unplaced_status(&from_value::<Vec<Evaluation>>(evaluations).unwrap())
    }

    #[test]
    fn a_job_waits_for_full_nodes_and_for_one_that_meets_its_constraints() {
        let failed = |exhausted| {
            let failure = json!({"DimensionExhausted": exhausted, "ConstraintFiltered": {"a": 1}});
            json!([{"FailedTGAllocs": null}, {"FailedTGAllocs": {"orc": failure}}])
        };
        assert!(matches!(
            status(failed(json!({"memory": 1}))),
            JobStatus::Pending(Some(_))
        ));
        assert!(matches!(
            status(failed(json!(null))),
            JobStatus::Pending(Some(reason)) if reason == "no node meets `a`"
        ));
        assert!(matches!(
            status(json!([{"FailedTGAllocs": null}])),
            JobStatus::Pending(None)
        ));
        assert!(matches!(status(json!([])), JobStatus::Gone(_)));
    }

    #[test]
    fn an_allocation_is_read_with_or_without_task_states() {
        let pending: Allocation = from_value(json!({"ID": "a", "TaskStates": null})).unwrap();
        assert_eq!(pending.last_event(), None);

        let events = json!([
            {"Type": "Driver Failure", "DisplayMessage": "no such file"},
            {"Type": "Not Restarting", "DisplayMessage": "no restarts allowed"},
        ]);
        let failed: Allocation =
            from_value(json!({"TaskStates": {"orc": {"Events": events}}})).unwrap();
        assert_eq!(failed.last_event(), Some("no such file"));
    }

    #[test]
    fn the_address_is_that_of_the_first_port() {
        let shared = json!({"Ports": [{"Label": "orc", "Value": 2000, "HostIP": "127.0.0.1"}]});
        let details: AllocationDetails =
            from_value(json!({"AllocatedResources": {"Shared": shared}})).unwrap();
        assert_eq!(details.address().unwrap().to_string(), "127.0.0.1:2000");
    }
}
