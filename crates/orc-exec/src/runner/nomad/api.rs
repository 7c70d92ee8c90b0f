//! Calls Nomad's HTTP API, configured by the same variables as Nomad's own CLI.

use std::fmt::Display;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_sys::files::{self, IoContext};
use orc_sys::host::Host;
use orc_sys::retry::Backoff;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::config::Config;
use ureq::http::{Method, Request, Uri};
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use url::Url;

const DEFAULT_ADDRESS: &str = "http://127.0.0.1:4646";
/// Nomad accepts only 100 connections from one client, so requests take turns on this many.
const MAX_CONNECTIONS: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RETRIES: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The values that Go, and so Nomad's own CLI, reads as true.
const TRUE_VALUES: [&str; 6] = ["1", "t", "T", "true", "True", "TRUE"];

/// What Nomad says with status 500 during an election, a restart or a fault of the network.
const PASSING_FAILURES: &[&str] = &[
    "No cluster leader",
    "No path to node",
    "No path to region",
    "Not ready to serve consistent reads",
    "EOF",
    "connection refused",
    "connection reset",
    "i/o timeout",
    "leadership lost",
    "leadership transfer in progress",
    "no servers",
    "node is not the leader",
    "raft is already shutdown",
    "rpc error",
    "timed out enqueuing operation",
];

/// What Nomad says with status 500 when it refuses the request itself. An agent that has forwarded
/// the request puts `rpc error` before these too.
const REFUSALS: &[&str] = &[
    "ACL token",
    "Permission denied",
    "error occurred",
    "errors occurred",
    "job already exists",
    "nonexistent",
];

/// A client for Nomad. Each `path` is below `/v1/`.
pub struct Api {
    agent: ureq::Agent,
    address: Url,
    /// The address, with the host name that Nomad's certificate is for.
    base_url: Url,
    token: Option<String>,
    /// The namespace and region, which go with every request.
    query: Vec<(&'static str, String)>,
    connection_locks: [Mutex<()>; MAX_CONNECTIONS],
    request_count: AtomicUsize,
    has_answered: AtomicBool,
}

struct Response {
    status: u16,
    text: String,
}

impl Response {
    /// Returns whether Nomad is overloaded, has no leader, cannot reach its servers, or is down
    /// behind a proxy.
    fn is_unavailable(&self) -> bool {
        let says_any = |phrases: &[&str]| phrases.iter().any(|phrase| self.text.contains(phrase));
        match self.status {
            429 | 502..=504 => true,
            500 => says_any(PASSING_FAILURES) && !says_any(REFUSALS),
            _ => false,
        }
    }
}

impl Api {
    /// Configures a client from the variables of Nomad's own CLI, such as `NOMAD_ADDR` and
    /// `NOMAD_TOKEN`. It sends no request.
    pub fn new(host: &Host) -> Result<Self> {
        let address = text_var(host, "NOMAD_ADDR");
        let address =
            Url::parse(address.as_deref().unwrap_or(DEFAULT_ADDRESS)).map_err(|_| bad_address())?;
        if !matches!(address.scheme(), "http" | "https") {
            return Err(bad_address());
        }
        let mut base_url = address.clone();
        if address.scheme() == "https"
            && let Some(name) = text_var(host, "NOMAD_TLS_SERVER_NAME")
        {
            base_url.set_host(Some(&name)).map_err(|_| bad_address())?;
        }
        let mut query = Vec::new();
        for (key, variable) in [("namespace", "NOMAD_NAMESPACE"), ("region", "NOMAD_REGION")] {
            if let Some(value) = text_var(host, variable) {
                query.push((key, value));
            }
        }
        Ok(Self {
            agent: http_agent(host, &address)?,
            address,
            base_url,
            token: text_var(host, "NOMAD_TOKEN"),
            query,
            connection_locks: Default::default(),
            request_count: AtomicUsize::new(0),
            has_answered: AtomicBool::new(false),
        })
    }

    pub fn is_on_this_machine(&self) -> bool {
        matches!(
            self.address.host_str(),
            Some("127.0.0.1" | "localhost" | "[::1]")
        )
    }

    /// Returns whether any request has succeeded so far.
    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    /// Returns the decoded response, or the default value if it is not found, null or not JSON.
    pub fn get<T: DeserializeOwned + Default>(&self, path: &str) -> Result<T> {
        match serde_json::from_str::<Option<T>>(&self.get_text(path)?) {
            Ok(value) => Ok(value.unwrap_or_default()),
            Err(error) if error.is_data() => {
                let message = format!("cannot read Nomad's response to GET /v1/{path}: {error}");
                Err(Error::failed(Code::Nomad, message))
            }
            Err(_) => Ok(T::default()),
        }
    }

    /// Returns the text of the response, which is empty if it is not found.
    pub fn get_text(&self, path: &str) -> Result<String> {
        self.send(&Method::GET, path, "")
    }

    pub fn post(&self, path: &str, body: &impl Serialize) -> Result<()> {
        let body = serde_json::to_string(body).expect("a request body is plain data");
        self.send(&Method::POST, path, &body)?;
        Ok(())
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        self.send(&Method::DELETE, path, "")?;
        Ok(())
    }

    /// Sends a request, and retries it briefly because an election or a restart passes quickly.
    /// Every request that orc makes is safe to repeat.
    fn send(&self, method: &Method, path: &str, body: &str) -> Result<String> {
        let mut url = self
            .base_url
            .join(&format!("/v1/{path}"))
            .map_err(|error| self.unreachable(error))?;
        url.query_pairs_mut().extend_pairs(&self.query);

        let mut backoff = Backoff::new(FIRST_PAUSE, 5.0, LONGEST_PAUSE);
        let mut result = self.send_once(method, &url, body);
        for _ in 0..MAX_RETRIES {
            if result
                .as_ref()
                .is_ok_and(|response| !response.is_unavailable())
            {
                break;
            }
            // Jobs must still be stopped and purged after Ctrl-C.
            backoff.sleep_uninterrupted();
            result = self.send_once(method, &url, body);
        }
        let response = result.map_err(|error| self.unreachable(error))?;
        self.check_status(method, response)
    }

    /// Sends one request with the token, and returns the response whatever its status. It waits for
    /// its turn on one of `MAX_CONNECTIONS` connections.
    fn send_once(&self, method: &Method, url: &Url, body: &str) -> Result<Response, ureq::Error> {
        let turn = self.request_count.fetch_add(1, Ordering::Relaxed) % MAX_CONNECTIONS;
        let _connection = self.connection_locks[turn].lock();
        let mut request = Request::builder().method(method).uri(url.as_str());
        if let Some(token) = &self.token {
            request = request.header("X-Nomad-Token", token);
        }
        let mut response = self.agent.run(request.body(body)?)?;
        Ok(Response {
            status: response.status().as_u16(),
            text: response.body_mut().read_to_string()?,
        })
    }

    /// Returns the text of a success, and the error that any other response stands for.
    fn check_status(&self, method: &Method, response: Response) -> Result<String> {
        let text = response.text.trim();
        match response.status {
            200..300 => {
                self.has_answered.store(true, Ordering::Relaxed);
                Ok(response.text)
            }
            status if response.is_unavailable() => {
                Err(self.unreachable(format!("it answers {status}: {text:.300}")))
            }
            404 if method != Method::POST => Ok(String::new()),
            403 => {
                let hint = "NOMAD_TOKEN needs submit-job, read-job, list-jobs and read-logs in the namespace";
                Err(Error::failed(Code::Nomad, format!("Nomad refuses: {text:.300}")).hint(hint))
            }
            // The failure is about this job, and Nomad may well accept others.
            status => Err(Error::failed(
                Code::Unplaced,
                format!("Nomad answers {status}: {text:.600}"),
            )),
        }
    }

    /// Returns the error for a Nomad that cannot be reached or cannot serve requests.
    fn unreachable(&self, cause: impl Display) -> Error {
        let origin = self.address.origin().ascii_serialization();
        Error::failed(
            Code::Nomad,
            format!("cannot reach Nomad at {origin}: {cause}"),
        )
        .hint("check NOMAD_ADDR, NOMAD_REGION and the TLS variables")
    }
}

fn text_var(host: &Host, name: &str) -> Option<String> {
    Some(host.var(name)?.to_string_lossy().into_owned())
}

fn bad_address() -> Error {
    Error::usage(
        Code::Config,
        "NOMAD_ADDR, or NOMAD_TLS_SERVER_NAME, is not valid",
    )
    .hint(format!("set NOMAD_ADDR to a URL like {DEFAULT_ADDRESS}"))
}

/// Builds an HTTP client that only ever connects to `address`, even if the URL has another host
/// name for the sake of TLS.
fn http_agent(host: &Host, address: &Url) -> Result<ureq::Agent> {
    let config = ureq::Agent::config_builder()
        .tls_config(tls_config(host)?)
        .http_status_as_error(false)
        // A redirect or a proxy could take the token to another host.
        .max_redirects(0)
        .proxy(None)
        .timeout_global(Some(TIMEOUT))
        .max_idle_connections_per_host(MAX_CONNECTIONS)
        .build();
    let resolver = FixedResolver(address.as_str().parse().map_err(|_| bad_address())?);
    Ok(ureq::Agent::with_parts(
        config,
        DefaultConnector::default(),
        resolver,
    ))
}

/// Connects to one address, whatever host name a request has.
#[derive(Debug)]
struct FixedResolver(Uri);

impl Resolver for FixedResolver {
    /// Resolves the fixed address, and ignores the host of the request.
    fn resolve(
        &self,
        _: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        DefaultResolver::default().resolve(&self.0, config, timeout)
    }
}

/// Returns the TLS settings for Nomad's API, from the variables that Nomad's own CLI reads.
fn tls_config(host: &Host) -> Result<TlsConfig> {
    let skips_verification = host
        .var("NOMAD_SKIP_VERIFY")
        .is_some_and(|value| TRUE_VALUES.iter().any(|word| value == *word));
    Ok(TlsConfig::builder()
        .root_certs(root_certificates(host)?)
        .client_cert(client_certificate(host)?)
        .disable_verification(skips_verification)
        .unversioned_rustls_crypto_provider(orc_sys::tls::crypto())
        .build())
}

/// Returns the authorities in `NOMAD_CACERT`, or else those in `NOMAD_CAPATH`, or else the
/// system's.
fn root_certificates(host: &Host) -> Result<RootCerts> {
    let paths = if let Some(file) = host.var("NOMAD_CACERT") {
        vec![Path::new(file).to_owned()]
    } else if let Some(folder) = host.var("NOMAD_CAPATH") {
        files::children(Path::new(folder))
    } else {
        return Ok(RootCerts::PlatformVerifier);
    };
    let mut roots = Vec::new();
    for path in &paths {
        roots.extend(read_certificates(path)?);
    }
    Ok(RootCerts::new_with_certs(&roots))
}

/// Loads the certificate with which orc identifies itself to Nomad. Returns `None` unless both of
/// its variables are set.
fn client_certificate(host: &Host) -> Result<Option<ClientCert>> {
    let (Some(certificate), Some(key)) =
        (host.var("NOMAD_CLIENT_CERT"), host.var("NOMAD_CLIENT_KEY"))
    else {
        return Ok(None);
    };
    let key = Path::new(key);
    let pem = std::fs::read(key).at("read", key)?;
    let private_key = PrivateKey::from_pem(&pem).map_err(|error| {
        Error::usage(Code::Tls, format!("cannot use {}: {error}", key.display()))
    })?;
    let chain = read_certificates(Path::new(certificate))?;
    Ok(Some(ClientCert::new_with_certs(&chain, private_key)))
}

/// Returns the certificates in a PEM file, and skips anything else in it.
fn read_certificates(path: &Path) -> Result<Vec<Certificate<'static>>> {
    let pem = std::fs::read(path).at("read", path)?;
    let mut certificates = Vec::new();
    for item in ureq::tls::parse_pem(&pem) {
        if let Ok(PemItem::Certificate(certificate)) = item {
            certificates.push(certificate);
        }
    }
    Ok(certificates)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host_with(name: &str, value: &str) -> Host {
        Host::new(Path::new("/"), "orc".into(), [(name.into(), value.into())]).unwrap()
    }

    #[test]
    fn only_what_nomad_reads_as_true_turns_verification_off() {
        let skips = |value| {
            let config = tls_config(&host_with("NOMAD_SKIP_VERIFY", value)).unwrap();
            config.disable_verification()
        };
        for value in ["False", "FALSE", "f", "no", "off", "0", "", "yes", "tRUE"] {
            assert!(!skips(value), "{value}");
        }
        for value in ["1", "t", "true", "True"] {
            assert!(skips(value), "{value}");
        }
    }

    #[test]
    fn a_500_is_an_outage_unless_nomad_has_refused_the_job() {
        let api = Api::new(&host_with("NOMAD_REGION", "eu")).unwrap();
        let code = |text: &str| {
            let response = Response {
                status: 500,
                text: text.into(),
            };
            api.check_status(&Method::POST, response).unwrap_err().code
        };
        for text in [
            "No path to region",
            "rpc error: failed to get conn: dial tcp 127.0.0.1:4647: connect: connection refused",
            "rpc error: stream closed",
            "leadership lost while committing log",
            "no servers",
        ] {
            assert_eq!(code(text), Code::Nomad, "{text}");
        }
        for text in [
            "rpc error: Enforcing job modify index 0: job already exists",
            "rpc error: 1 error occurred: * Constraint 1 validation failed",
            "rpc error: job is in nonexistent node pool",
        ] {
            assert_eq!(code(text), Code::Unplaced, "{text}");
        }
    }
}
