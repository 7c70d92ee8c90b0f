//! Where attempts and checks run, and how they are placed on Nomad.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::EnumString;

use super::values::{CommandLine, Period};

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
    /// The command that starts orc on a node. That orc must have the same version as this one.
    ///
    /// Default: this binary if Nomad is on this machine; else `orc`.
    pub command: Option<CommandLine>,
    /// The folder in which a node keeps its copies of the repos. Nomad expands its own variables in
    /// it.
    pub dir: String,
    /// The datacenters that jobs may run in.
    pub datacenters: Vec<String>,
    /// The node pool that jobs run in.
    pub node_pool: Option<String>,
    /// The path of a Nomad variable, such as `"nomad/jobs"`, whose items become environment
    /// variables of each job. Use it for the API keys of models.
    pub variables: Option<String>,
    /// How long a job may wait for a node that meets its constraints and has enough free resources.
    pub wait: Period,
    /// How long a node may be unreachable before its job is run again elsewhere.
    pub lost_after: Period,
    /// The path of a PEM certificate on each node. If it is set, orc talks to its jobs over TLS.
    pub tls_cert: Option<String>,
    /// The path of that certificate's key on each node.
    pub tls_key: Option<String>,
    /// The path, on this machine, of the CA certificate that signed it.
    ///
    /// Default: `NOMAD_CACERT`.
    pub tls_ca: Option<String>,
    /// The host name in that certificate. Nomad's own client certificates use the default.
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
        let (attribute, rest) = text.trim().split_once(' ').unwrap_or_default();
        if !attribute.starts_with("${") {
            return Err(
                "a constraint is an attribute, an operator and a value, as in \
                        \"${attr.cpu.arch} = arm64\"",
            );
        }
        let (operator, value) = rest.trim().split_once(' ').unwrap_or((rest.trim(), ""));
        Ok(Self([attribute, operator, value.trim()].map(Into::into)))
    }
}
