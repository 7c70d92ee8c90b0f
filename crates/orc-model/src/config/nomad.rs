//! Where attempts and checks run, and how they are placed on Nomad.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::EnumString;

use super::{CommandLine, Period};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunnerKind {
    /// On this machine.
    #[default]
    Local,
    /// On the cluster at `NOMAD_ADDR`.
    Nomad,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Nomad {
    /// How orc is started on a node. It must be of the same version.
    ///
    /// Default: this very binary if Nomad is on this machine; else `orc`.
    pub command: Option<CommandLine>,
    /// Where a node keeps its mirrors. Nomad fills in its own variables.
    pub dir: String,
    /// The datacenters that jobs may run in.
    pub datacenters: Vec<String>,
    /// The node pool that they run in.
    pub node_pool: Option<String>,
    /// The path of a Nomad variable, such as `"nomad/jobs"`, whose items become variables of each job: for model keys.
    pub variables: Option<String>,
    /// How long a job may wait for room on a node.
    pub wait: Period,
    /// How long a node may be out of reach before its job is run again elsewhere.
    pub lost_after: Period,
    /// A certificate on each node, in PEM. With it, orc talks to its jobs over TLS.
    pub tls_cert: Option<String>,
    /// Its key, on each node.
    pub tls_key: Option<String>,
    /// The authority that has signed it, on this machine.
    ///
    /// Default: `NOMAD_CACERT`.
    pub tls_ca: Option<String>,
    /// The name that it is for. Nomad's own client certificates have the default.
    pub tls_name: String,
}

impl Default for Nomad {
    fn default() -> Self {
        Self {
            command: None,
            dir: "~/.local/state/orc/nodes/${node.unique.id}".into(),
            datacenters: vec!["*".into()],
            node_pool: None,
            variables: None,
            wait: Period::minutes(30),
            lost_after: Period::minutes(1),
            tls_cert: None,
            tls_key: None,
            tls_ca: None,
            tls_name: "client.global.nomad".into(),
        }
    }
}

/// An attribute, an operator and a value, as in `"${attr.cpu.arch} = arm64"`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct Constraint(pub [String; 3]);

impl TryFrom<String> for Constraint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (attribute, rest) = text
            .trim()
            .split_once(' ')
            .filter(|(attribute, _)| attribute.starts_with("${"))
            .ok_or("a constraint is an attribute, an operator and a value, as in \"${attr.cpu.arch} = arm64\"")?;
        let (operator, value) = rest.trim().split_once(' ').unwrap_or((rest.trim(), ""));
        Ok(Self([attribute, operator, value.trim()].map(Into::into)))
    }
}
