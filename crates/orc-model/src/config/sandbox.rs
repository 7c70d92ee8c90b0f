//! The table `[sandbox]`.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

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
    ///
    /// Default: `[]`.
    pub network: NetworkSetting,
    /// More variables that jobs get from your environment. A name may end with `*`.
    #[serde(deserialize_with = "variable_names")]
    pub env: Vec<String>,
}

fn variable_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let names = Vec::<String>::deserialize(deserializer)?;
    for name in &names {
        let start = name.strip_suffix('*').unwrap_or(name);
        if name.is_empty() || start.contains(['=', '$', '*', ',', ' ']) {
            return Err(D::Error::custom(format!(
                "`{name}` is not the name of a variable; write it like \"DATABASE_URL\" or \"APP_*\""
            )));
        }
    }
    Ok(names)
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
            _ => Err(
                "write a list of hosts and ports, such as [\"example.com\", 5432], or \"open\""
                    .into(),
            ),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Layer, merge};

    #[test]
    fn the_network_is_a_list_of_hosts_and_ports_or_open() {
        let network = |text| merge([Layer::parse(text).unwrap()]).sandbox.network;
        let rules = vec!["a.test".parse().unwrap(), HostRule::LocalPort(5432)];
        assert_eq!(
            network("sandbox.network = ['a.test', 5432]"),
            NetworkSetting::Allowed(rules)
        );
        assert_eq!(network("sandbox.network = 'open'"), NetworkSetting::Open);
    }

    #[test]
    fn a_bad_value_is_explained_on_its_line() {
        for (setting, expected) in [
            ("network = 'a.test'", "a list of hosts and ports"),
            ("network = true", "or \"open\""),
            ("network = [70000]", "from 1 to 65535"),
            ("network = [true]", "neither a host in quotes"),
            ("env = ['MODE=fast']", "not the name of a variable"),
            ("env = ['*_TOKEN']", "not the name of a variable"),
        ] {
            let invalid = Layer::parse(&format!("[sandbox]\n{setting}")).unwrap_err();
            assert!(
                invalid.line == 2 && invalid.message.contains(expected),
                "{invalid:?}"
            );
        }
    }
}
