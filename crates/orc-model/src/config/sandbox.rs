//! The table `[sandbox]`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::sandbox::HostRule;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// Whether jobs run in the sandbox. With `false`, they have all your permissions.
    pub enabled: bool,
    /// More paths that jobs may read and write. A missing path is created as a folder.
    pub writable: Vec<String>,
    /// Paths that jobs may read although they would be hidden.
    pub readable: Vec<String>,
    /// More paths to hide from jobs.
    pub hidden: Vec<String>,
    /// Unix sockets, or folders of them, that jobs may connect to.
    pub sockets: Vec<String>,
    /// More hosts that jobs may reach, such as `"example.com"` or `"*.example.com:8443"`, and ports
    /// on this machine, such as `5432`. With `"open"`, jobs share the machine's network, loopback
    /// included.
    #[schemars(with = "Vec<String>")]
    pub network: NetworkSetting,
    /// More variables that jobs get from your environment. A name may end with `*`.
    pub env: Vec<String>,
}

/// The value of `sandbox.network`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum NetworkSetting {
    Open,
    Allowed(Vec<HostRule>),
}

impl TryFrom<toml::Value> for NetworkSetting {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let is_open = |value: &toml::Value| value.as_str() == Some("open");
        match value {
            toml::Value::Array(entries) if entries.iter().any(is_open) => Ok(Self::Open),
            toml::Value::Array(entries) => {
                let rules: Result<_, _> = entries.into_iter().map(HostRule::try_from).collect();
                Ok(Self::Allowed(rules?))
            }
            other if is_open(&other) => Ok(Self::Open),
            _ => Err("write a list of hosts and ports, or \"open\"".into()),
        }
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            enabled: true,
            writable: Vec::new(),
            readable: Vec::new(),
            hidden: Vec::new(),
            sockets: Vec::new(),
            network: NetworkSetting::Allowed(Vec::new()),
            env: Vec::new(),
        }
    }
}
