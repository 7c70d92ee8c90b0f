//! A host with a port.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use serde::{Deserialize, Serialize};

/// The longest name that DNS can carry.
const MAX_NAME_LENGTH: usize = 253;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Endpoint {
    /// A name in lower case without a final dot, or an IP address in its shortest form and without
    /// brackets.
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    pub fn new(host: &str, port: u16) -> Self {
        let host = host.trim_matches(['[', ']']).trim_end_matches('.');
        let host = match host.parse::<IpAddr>() {
            Ok(address) => address.to_canonical().to_string(),
            Err(_) => host.to_ascii_lowercase(),
        };
        Self { host, port }
    }

    /// Parses `host:port`, or a host alone, which then gets `default_port`.
    pub fn of_authority(authority: &str, default_port: u16) -> Option<Self> {
        let (host, port) = split_port(authority)?;
        Some(Self::new(host, port.unwrap_or(default_port)))
    }

    /// Returns where `url` leads. Returns `None` if it names no host, or uses neither HTTP nor
    /// WebSocket. A prefix such as `sparse+` or `git+` is ignored.
    pub fn of_url(url: &str) -> Option<Self> {
        let (scheme, rest) = url.trim().split_once("://")?;
        let default_port = match scheme.rsplit('+').next()?.to_ascii_lowercase().as_str() {
            "https" | "wss" => 443,
            "http" | "ws" => 80,
            _ => return None,
        };
        let authority = rest.split(['/', '?', '#']).next()?;
        Self::of_authority(authority.rsplit('@').next()?, default_port)
    }

    /// Returns the host's address, if it is written as one.
    pub fn address(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    /// Tells whether the host is an address or a well-formed name. Such a host means the same to
    /// every program, and is safe to print in a command.
    pub fn has_valid_host(&self) -> bool {
        self.address().is_some() || is_host_name(&self.host)
    }

    /// Tells whether the host is one of the usual names of this machine's loopback.
    pub fn is_localhost(&self) -> bool {
        is_localhost(&self.host)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

pub(super) fn is_localhost(host: &str) -> bool {
    match host.parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(IpAddr::V4(address)) => address.octets() == [127, 0, 0, 1] || address.is_unspecified(),
        Ok(IpAddr::V6(address)) => address.is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost",
    }
}

pub(super) fn is_host_name(text: &str) -> bool {
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(is_name_byte);
    text.len() <= MAX_NAME_LENGTH && !text.starts_with('-') && text.split('.').all(is_label)
}

/// Splits `host`, `host:port` or `[address]:port`. Returns `None` if the host is empty or the port
/// is no number from 1 to 65535.
pub(super) fn split_port(text: &str) -> Option<(&str, Option<u16>)> {
    let is_bare_address = text.ends_with(']') || text.parse::<Ipv6Addr>().is_ok();
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !is_bare_address => {
            (host, Some(port.parse().ok().filter(|port| *port != 0)?))
        }
        _ => (text, None),
    };
    if host.is_empty() {
        return None;
    }
    Some((host, port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_its_host_and_port() {
        for (url, expected) in [
            ("https://Mirror.Example./a?b", Some("mirror.example:443")),
            ("sparse+http://me:p@ss@[::1]:81/", Some("[::1]:81")),
            ("http://[::1]", Some("[::1]:80")),
            ("file:///srv/packages", None),
            ("http://:80", None),
        ] {
            let endpoint = Endpoint::of_url(url).map(|endpoint| endpoint.to_string());
            assert_eq!(endpoint.as_deref(), expected, "{url}");
        }
    }
}
