//! Nomad's HTTP API, by the variables that its own CLI reads.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::host::Host;
use parking_lot::Mutex;
use serde_json::Value;
use ureq::config::Config;
use ureq::http::{Method, Request, Uri};
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use url::Url;

/// Nomad refuses a client's hundred-and-first connection, so requests take turns on this many.
const LANES: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Api {
    agent: ureq::Agent,
    address: Url,
    /// The address with the name that the certificate is for.
    root: Url,
    token: Option<String>,
    query: Vec<(&'static str, String)>,
    lanes: [Mutex<()>; LANES],
    requests: AtomicUsize,
    has_answered: AtomicBool,
}

/// Connects to one address, whatever name a request has.
#[derive(Debug)]
struct Always(Uri);

impl Resolver for Always {
    fn resolve(
        &self,
        _: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        DefaultResolver::default().resolve(&self.0, config, timeout)
    }
}

fn certificates(path: &Path) -> Result<Vec<Certificate<'static>>> {
    let pem = std::fs::read(path).at("read", path)?;
    let certificate = |item| {
        if let PemItem::Certificate(certificate) = item {
            Some(certificate)
        } else {
            None
        }
    };
    Ok(ureq::tls::parse_pem(&pem)
        .flatten()
        .filter_map(certificate)
        .collect())
}

fn tls(host: &Host) -> Result<TlsConfig> {
    let path = |name| host.var(name).map(Path::new);
    let folder = path("NOMAD_CAPATH").map(files::children);
    let roots = match path("NOMAD_CACERT")
        .map(|file| vec![file.to_owned()])
        .or(folder)
    {
        Some(files) => RootCerts::new_with_certs(
            &files
                .iter()
                .map(|file| certificates(file))
                .collect::<Result<Vec<_>>>()?
                .concat(),
        ),
        None => RootCerts::PlatformVerifier,
    };
    let own = path("NOMAD_CLIENT_CERT")
        .zip(path("NOMAD_CLIENT_KEY"))
        .map(|(certificate, key)| {
            let private = PrivateKey::from_pem(&std::fs::read(key).at("read", key)?);
            let private = private.map_err(|error| {
                Error::usage(Code::Tls, format!("cannot use {}: {error}", key.display()))
            })?;
            Ok::<_, Error>(ClientCert::new_with_certs(
                &certificates(certificate)?,
                private,
            ))
        });
    let is_unchecked = host
        .var("NOMAD_SKIP_VERIFY")
        .is_some_and(|value| value != "false" && value != "0");
    let config = TlsConfig::builder()
        .root_certs(roots)
        .client_cert(own.transpose()?)
        .disable_verification(is_unchecked);
    Ok(config
        .unversioned_rustls_crypto_provider(orc_sys::tls::crypto())
        .build())
}

impl Api {
    pub fn new(host: &Host) -> Result<Self> {
        let var = |name| {
            host.var(name)
                .map(|value| value.to_string_lossy().into_owned())
        };
        let given = var("NOMAD_ADDR").unwrap_or_else(|| "http://127.0.0.1:4646".into());
        let bad = || {
            Error::usage(
                Code::Config,
                "NOMAD_ADDR, or NOMAD_TLS_SERVER_NAME, is not valid",
            )
            .hint("write it like http://127.0.0.1:4646")
        };
        let address = Url::parse(&given)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()))
            .ok_or_else(bad)?;
        let mut root = address.clone();
        if let Some(name) = var("NOMAD_TLS_SERVER_NAME").filter(|_| address.scheme() == "https") {
            root.set_host(Some(&name)).map_err(|_| bad())?;
        }
        // A redirect or a proxy could take the token to another place.
        let config = ureq::Agent::config_builder()
            .tls_config(tls(host)?)
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None);
        let config = config
            .timeout_global(Some(TIMEOUT))
            .max_idle_connections_per_host(LANES)
            .build();
        let resolver = Always(address.as_str().parse().map_err(|_| bad())?);
        let query = [("namespace", "NOMAD_NAMESPACE"), ("region", "NOMAD_REGION")];
        Ok(Self {
            agent: ureq::Agent::with_parts(config, DefaultConnector::default(), resolver),
            address,
            root,
            token: var("NOMAD_TOKEN"),
            query: query
                .into_iter()
                .filter_map(|(key, name)| Some((key, var(name)?)))
                .collect(),
            lanes: Default::default(),
            requests: AtomicUsize::new(0),
            has_answered: AtomicBool::new(false),
        })
    }

    pub fn is_on_this_machine(&self) -> bool {
        self.address
            .host_str()
            .is_some_and(|host| ["127.0.0.1", "localhost", "[::1]"].contains(&host))
    }

    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    /// Null for what is not there.
    pub fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.text(path)?).unwrap_or_default())
    }

    pub fn text(&self, path: &str) -> Result<String> {
        self.send(Method::GET, path, String::new())
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<()> {
        self.send(Method::POST, path, body.to_string()).map(drop)
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        self.send(Method::DELETE, path, String::new()).map(drop)
    }

    /// Every request here can be repeated, and is, as an election or a restart passes quickly.
    fn send(&self, method: Method, path: &str, body: String) -> Result<String> {
        let origin = self.address.origin().ascii_serialization();
        let unreachable = |error: &dyn std::fmt::Display| {
            Error::failed(
                Code::Nomad,
                format!("cannot reach Nomad at {origin}: {error}"),
            )
            .hint("check NOMAD_ADDR and the TLS variables")
        };
        let mut url = self
            .root
            .join(&format!("/v1/{path}"))
            .map_err(|error| unreachable(&error))?;
        url.query_pairs_mut().extend_pairs(&self.query);
        let once = || {
            let _lane = self.lanes[self.requests.fetch_add(1, Ordering::Relaxed) % LANES].lock();
            let request = Request::builder().method(&method).uri(url.as_str());
            let request = self.token.iter().fold(request, |request, token| {
                request.header("X-Nomad-Token", token)
            });
            let mut response = self.agent.run(request.body(body.as_str())?)?;
            Ok::<_, ureq::Error>((
                response.status().as_u16(),
                response.body_mut().read_to_string()?,
            ))
        };
        // The gateway errors are those of a proxy that has nothing behind it.
        let is_away = |status, said: &str| {
            matches!(status, 429 | 502..=504) || said.contains("No cluster leader")
        };
        let mut answer = once();
        for pause in [200, 1000] {
            if answer
                .as_ref()
                .map_or(true, |(status, said)| is_away(*status, said))
            {
                std::thread::sleep(Duration::from_millis(pause));
                answer = once();
            }
        }
        match answer.map_err(|error| unreachable(&error))? {
            (200..300, text) => {
                self.has_answered.store(true, Ordering::Relaxed);
                Ok(text)
            }
            (status, said) if is_away(status, &said) => Err(unreachable(&format_args!(
                "it answers {status}: {:.300}",
                said.trim()
            ))),
            (404, _) if method != Method::POST => Ok(String::new()),
            (403, said) => Err(Error::failed(
                Code::Nomad,
                format!("Nomad refuses: {:.300}", said.trim()),
            )
            .hint(
                "NOMAD_TOKEN needs submit-job, read-job, list-jobs and read-logs in the namespace",
            )),
            // It is about this job, and others may well be taken.
            (status, said) => Err(Error::failed(
                Code::Unplaced,
                format!("Nomad answers {status}: {:.600}", said.trim()),
            )),
        }
    }
}
