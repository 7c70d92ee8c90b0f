//! One entry of `sandbox.network` or of an agent's `hosts`.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::endpoint::{Endpoint, is_host_name, is_localhost, split_port};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "String")]
pub enum HostRule {
    /// A name or an address, as in `example.com` or `10.0.0.5:5432`. Without a port, it allows all.
    Host { host: String, port: Option<u16> },
    /// The names below a domain, as in `*.example.com`.
    Subdomains { domain: String, port: Option<u16> },
    /// A port on this machine's loopback, as in `5432` or `localhost:5432`.
    LocalPort(u16),
}

impl HostRule {
    /// Returns the rule that a user would write to allow `endpoint`. It names no port for the web's
    /// usual ones, or if the port is not known.
    pub fn allowing(endpoint: &Endpoint) -> Self {
        match Self::from(endpoint.clone()) {
            Self::Host {
                host,
                port: Some(0 | 80 | 443),
            } => Self::Host { host, port: None },
            other => other,
        }
    }

    pub fn matches(&self, endpoint: &Endpoint) -> bool {
        self.matches_host(endpoint) && self.port().is_none_or(|port| port == endpoint.port)
    }

    /// Tells whether the rule covers the host of `endpoint`, on whatever port.
    pub fn matches_host(&self, endpoint: &Endpoint) -> bool {
        match self {
            Self::Host { host, .. } => *host == endpoint.host,
            Self::Subdomains { domain, .. } => {
                let start = endpoint.host.strip_suffix(domain.as_str());
                start.is_some_and(|start| start.ends_with('.')) && endpoint.address().is_none()
            }
            Self::LocalPort(_) => endpoint.is_localhost(),
        }
    }

    /// Returns the one port that the rule allows, or `None` if it allows all.
    pub fn port(&self) -> Option<u16> {
        match self {
            Self::Host { port, .. } | Self::Subdomains { port, .. } => *port,
            Self::LocalPort(port) => Some(*port),
        }
    }
}

impl From<Endpoint> for HostRule {
    fn from(endpoint: Endpoint) -> Self {
        if endpoint.is_localhost() {
            return Self::LocalPort(endpoint.port);
        }
        Self::Host {
            host: endpoint.host,
            port: Some(endpoint.port),
        }
    }
}

impl FromStr for HostRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let invalid = || {
            format!(
                "`{text}` is neither a host nor a port; write it like \"example.com\", \
                 \"*.example.com\", \"example.com:8443\" or 5432"
            )
        };
        if text.contains("://") {
            let endpoint = Endpoint::of_url(text).ok_or_else(invalid)?;
            return endpoint.to_string().parse().map_err(|_| invalid());
        }
        if text == "*" {
            return Err("`*` is no host; to allow all, set `sandbox.network = \"open\"`".into());
        }
        let digits = text.strip_prefix(':').unwrap_or(text);
        if digits.bytes().all(|byte| byte.is_ascii_digit()) {
            let port = digits.parse().ok().filter(|port| *port != 0);
            return port.map(Self::LocalPort).ok_or_else(invalid);
        }
        let (host, port) = split_port(text).ok_or_else(invalid)?;
        let host = Endpoint::new(host, 0).host;
        if is_localhost(&host) {
            return port
                .map(Self::LocalPort)
                .ok_or_else(|| format!("`{text}` needs a port, as in \"localhost:5432\""));
        }
        match host.strip_prefix("*.") {
            Some(domain) if is_host_name(domain) => Ok(Self::Subdomains {
                domain: domain.into(),
                port,
            }),
            None if is_host_name(&host) || host.parse::<IpAddr>().is_ok() => {
                Ok(Self::Host { host, port })
            }
            _ => Err(invalid()),
        }
    }
}

impl TryFrom<toml::Value> for HostRule {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::String(text) => text.parse(),
            toml::Value::Integer(port) => match u16::try_from(port) {
                Ok(port) if port != 0 => Ok(Self::LocalPort(port)),
                _ => Err(format!("{port} is not a port from 1 to 65535")),
            },
            other => Err(format!(
                "{other} is neither a host in quotes nor the number of a port"
            )),
        }
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (host, port) = match self {
            Self::Host { host, port } if host.contains(':') => (format!("[{host}]"), *port),
            Self::Host { host, port } => (host.clone(), *port),
            Self::Subdomains { domain, port } => (format!("*.{domain}"), *port),
            Self::LocalPort(port) => ("localhost".into(), Some(*port)),
        };
        match port {
            Some(port) => write!(f, "{host}:{port}"),
            None => f.write_str(&host),
        }
    }
}

impl From<HostRule> for String {
    fn from(rule: HostRule) -> Self {
        rule.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(text: &str) -> HostRule {
        text.parse().unwrap()
    }

    #[test]
    fn a_rule_is_written_back_in_one_form() {
        for (text, expected) in [
            ("Example.COM.", "example.com"),
            ("*.example.com:8443", "*.example.com:8443"),
            ("https://me@example.com/simple", "example.com:443"),
            ("https://*.example.com", "*.example.com:443"),
            ("5432", "localhost:5432"),
            ("127.0.0.1:5432", "localhost:5432"),
            ("[::1]:5432", "localhost:5432"),
            ("2001:DB8:0::1", "[2001:db8::1]"),
            ("[::ffff:10.0.0.5]:22", "10.0.0.5:22"),
        ] {
            assert_eq!(rule(text).to_string(), expected);
            assert_eq!(rule(expected), rule(text));
        }
    }

    #[test]
    fn a_mistake_is_explained() {
        for (text, expected) in [
            ("*", "\"open\""),
            ("localhost", "needs a port"),
            ("", "neither a host nor a port"),
            ("65536", "neither"),
            ("example.com:0", "neither"),
            ("example.com/path", "neither"),
            ("api.*.com", "neither"),
            ("10.0.0.0/8", "neither"),
            ("a.test, b.test", "neither"),
            ("http://a b/", "neither"),
        ] {
            let error = text.parse::<HostRule>().unwrap_err();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    #[test]
    fn a_rule_matches_only_its_hosts_and_its_port() {
        for (text, host, port, expected) in [
            ("example.com", "EXAMPLE.com.", 22, true),
            ("example.com", "www.example.com", 443, false),
            ("example.com:443", "example.com", 80, false),
            ("*.example.com", "a.b.example.com", 443, true),
            ("*.example.com", "example.com", 443, false),
            ("*.example.com", "notexample.com", 443, false),
            ("*.0.0.5", "10.0.0.5", 443, false),
            ("5432", "::1", 5432, true),
            ("5432", "localhost", 5433, false),
            ("5432", "example.com", 5432, false),
        ] {
            let matches = rule(text).matches(&Endpoint::new(host, port));
            assert_eq!(matches, expected, "{text} for {host}:{port}");
        }
    }

    #[test]
    fn the_suggested_rule_names_a_port_only_if_it_is_unusual() {
        let suggest = |host, port| HostRule::allowing(&Endpoint::new(host, port)).to_string();
        assert_eq!(suggest("example.com", 443), "example.com");
        assert_eq!(suggest("example.com", 5432), "example.com:5432");
        assert_eq!(suggest("127.0.0.1", 80), "localhost:80");
    }
}
