//! Finds the user's own proxy in orc's environment, and opens tunnels through it.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::net::{IpAddr, TcpStream};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use orc_model::sandbox::Endpoint;
use percent_encoding::percent_decode_str;

use super::head::{MAX_HEADERS, invalid, read_head};
use super::socks;
use crate::host::Env;

/// How long the user's proxy may take to open a tunnel.
const TUNNEL_TIMEOUT: Duration = Duration::from_secs(60);

/// What a connection carries, which decides the variable that names its proxy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Http,
    Https,
    Other,
}

/// The proxy variables of orc's own environment.
pub(super) struct UpstreamSettings {
    for_http: Option<Variable>,
    for_other: Option<Variable>,
    /// The entries of `NO_PROXY`.
    exemptions: Vec<String>,
}

struct Variable {
    name: &'static str,
    value: String,
}

/// A proxy of the user's.
pub(super) struct Upstream {
    pub endpoint: Endpoint,
    pub is_socks: bool,
    /// The user name and the password.
    credentials: Option<(Vec<u8>, Vec<u8>)>,
}

impl UpstreamSettings {
    pub fn new(env: &Env) -> Self {
        let exemptions = first_set(env, &["no_proxy", "NO_PROXY"]).map(|list| list.value);
        let exemptions = exemptions.unwrap_or_default();
        let exemptions = exemptions
            .split([',', ' '])
            .filter(|entry| !entry.is_empty());
        Self {
            for_http: first_set(env, &["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]),
            for_other: first_set(
                env,
                &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
            ),
            exemptions: exemptions.map(String::from).collect(),
        }
    }

    /// Returns the proxy through which the user reaches `to`, if there is one. It fails if orc
    /// cannot use that proxy, rather than go round it.
    pub fn choose(&self, to: &Endpoint, protocol: Protocol) -> io::Result<Option<Upstream>> {
        let variable = match protocol {
            Protocol::Http => &self.for_http,
            Protocol::Https | Protocol::Other => &self.for_other,
        };
        let Some(variable) = variable else {
            return Ok(None);
        };
        if to.is_localhost() || self.exemptions.iter().any(|entry| exempts(entry, to)) {
            return Ok(None);
        }
        // The job reads this message, so it leaves out the value, which may hold a password.
        match Upstream::parse(&variable.value) {
            Some(upstream) => Ok(Some(upstream)),
            None => Err(io::Error::other(format!(
                "your {} is neither an http:// nor a socks5:// URL",
                variable.name
            ))),
        }
    }

    /// Tells whether `NO_PROXY` names one of `addresses`, or a range that holds one.
    pub fn exempts_any(&self, addresses: &[IpAddr]) -> bool {
        let is_exempt = |address| self.exemptions.iter().any(|entry| covers(entry, address));
        addresses.iter().copied().any(is_exempt)
    }
}

impl Upstream {
    fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (is_socks, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "http" => (false, 80),
            "socks" | "socks5" | "socks5h" => (true, 1080),
            _ => return None,
        };
        let (credentials, rest) = match rest.rsplit_once('@') {
            Some((login, rest)) => {
                let (user, password) = login.split_once(':').unwrap_or((login, ""));
                let decode = |text| percent_decode_str(text).collect();
                (Some((decode(user), decode(password))), rest)
            }
            None => (None, rest),
        };
        let endpoint = Endpoint::of_authority(rest.split('/').next()?, default_port)?;
        if !endpoint.has_valid_host() {
            return None;
        }
        Some(Self {
            endpoint,
            is_socks,
            credentials,
        })
    }

    /// Returns the line of the header that logs in to the proxy, or nothing if it needs no login.
    pub fn authorization_header(&self) -> String {
        let Some((user, password)) = &self.credentials else {
            return String::new();
        };
        let token = BASE64_STANDARD.encode([user, b":".as_slice(), password].concat());
        format!("Proxy-Authorization: Basic {token}\r\n")
    }

    /// Turns `stream`, which is connected to this proxy, into a tunnel to `to`. The proxy is given
    /// the name and not an address, because its own rules go by names.
    pub fn tunnel(&self, stream: TcpStream, to: &Endpoint) -> io::Result<TcpStream> {
        stream.set_read_timeout(Some(TUNNEL_TIMEOUT))?;
        let opened = if self.is_socks {
            socks::open_tunnel(&stream, to, self.credentials.as_ref())
        } else {
            self.open_http_tunnel(&stream, to)
        };
        if let Err(error) = opened {
            let message = format!("your proxy {} opened no tunnel: {error}", self.endpoint);
            return Err(io::Error::new(error.kind(), message));
        }
        stream.set_read_timeout(None)?;
        Ok(stream)
    }

    fn open_http_tunnel(&self, mut stream: &TcpStream, to: &Endpoint) -> io::Result<()> {
        let authorization = self.authorization_header();
        let request = format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{authorization}\r\n");
        stream.write_all(request.as_bytes())?;
        let head = read_head(stream)?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        response.parse(&head).map_err(invalid)?;
        match response.code.unwrap_or_default() {
            200..300 => Ok(()),
            code => {
                let reason = response.reason.unwrap_or_default();
                Err(io::Error::other(format!("it answered {code} {reason}")))
            }
        }
    }
}

fn first_set(env: &Env, names: &[&'static str]) -> Option<Variable> {
    for name in names {
        let value = env.get(OsStr::new(name)).and_then(|value| value.to_str());
        let value = value.unwrap_or_default().trim();
        if !value.is_empty() {
            let value = value.into();
            return Some(Variable { name, value });
        }
    }
    None
}

/// Tells whether an entry of `NO_PROXY` covers `to`. A name covers those below it as well.
fn exempts(entry: &str, to: &Endpoint) -> bool {
    if entry == "*" || to.address().is_some_and(|address| covers(entry, address)) {
        return true;
    }
    let Some(exempt) = Endpoint::of_authority(entry.trim_start_matches(['*', '.']), to.port) else {
        return false;
    };
    let is_below = to.address().is_none() && to.host.ends_with(&format!(".{}", exempt.host));
    exempt.port == to.port && (exempt.host == to.host || is_below)
}

/// Tells whether an entry of `NO_PROXY` is `address`, or a range that holds it.
fn covers(entry: &str, address: IpAddr) -> bool {
    match entry.parse::<IpNet>() {
        Ok(range) => range.contains(&address),
        Err(_) => entry.parse() == Ok(address),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_of_no_proxy_covers_its_domain_its_range_and_its_port() {
        for (entry, host, expected) in [
            ("*", "a.test", true),
            ("corp.test", "corp.test", true),
            (".Corp.test", "a.corp.test", true),
            ("*.corp.test", "a.corp.test", true),
            ("corp.test", "othercorp.test", false),
            ("corp.test:443", "corp.test", true),
            ("corp.test:80", "corp.test", false),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("2.3", "10.1.2.3", false),
            ("[fd00::1]", "fd00::1", true),
        ] {
            assert_eq!(
                exempts(entry, &Endpoint::new(host, 443)),
                expected,
                "{entry} for {host}"
            );
        }
    }
}
