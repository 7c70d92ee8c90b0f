//! JSON over HTTP for forges: the token, paging, rate limits and passing failures.

use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_sys::process::Cancel;
use orc_sys::tls::crypto;
use serde_json::Value;
use ureq::http::{Method, Request, Response};
use ureq::tls::{RootCerts, TlsConfig};

const TIMEOUT: Duration = Duration::from_secs(60);
const TRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A limit that lifts later than this is reported, not waited for.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);
const MAX_PAGES: u32 = 200;

pub struct Http {
    agent: ureq::Agent,
    root: String,
    token: String,
    /// Where the token came from, for the message when it is refused.
    source: &'static str,
    cancel: Cancel,
}

pub struct Answer {
    pub status: u16,
    /// `Null` when there is no JSON.
    pub json: Value,
    has_more: bool,
    what: String,
}

impl Answer {
    /// The forge's own words on a refusal.
    pub fn message(&self) -> String {
        let details = self.json["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|error| error["message"].as_str().or(error.as_str()));
        self.json["message"]
            .as_str()
            .into_iter()
            .chain(details)
            .collect::<Vec<_>>()
            .join(": ")
    }

    /// The JSON of a success, and an error for anything else.
    pub fn ok(self) -> Result<Value> {
        let error = Error::failed(
            Code::Forge,
            format!("{} answered {}: {}", self.what, self.status, self.message()),
        );
        match self.status {
            200..300 => Ok(self.json),
            300..400 => Err(error.hint("the repo may have moved; update the remote's URL")),
            403 | 404 => {
                Err(error.hint("check the remote's URL, and that the token may write to that repo"))
            }
            _ => Err(error.hint("run the command again; it repeats nothing that was done")),
        }
    }
}

impl Http {
    pub fn new(root: String, token: &str, source: &'static str, cancel: &Cancel) -> Result<Self> {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(crypto())
            .build();
        // A redirect could take the token, or a write, to another place.
        let config = ureq::Agent::config_builder()
            .tls_config(tls)
            .http_status_as_error(false)
            .max_redirects(0);
        let agent = config
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("orc/", env!("CARGO_PKG_VERSION")))
            .build()
            .new_agent();
        Ok(Self {
            agent,
            root,
            token: token.into(),
            source,
            cancel: cancel.try_clone()?,
        })
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.send(Method::GET, path, None)?.ok()
    }

    /// Every item of a list. `items` finds them in a page, and `size` is the query that asks for full pages.
    pub fn pages(
        &self,
        path: &str,
        size: &str,
        items: impl Fn(Value) -> Value,
    ) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let answer = self.send(
                Method::GET,
                &format!(
                    "{path}{}{size}&page={page}",
                    if path.contains('?') { '&' } else { '?' }
                ),
                None,
            )?;
            let has_more = answer.has_more;
            all.extend(items(answer.ok()?).as_array().cloned().unwrap_or_default());
            if !has_more {
                return Ok(all);
            }
        }
        Err(Error::failed(
            Code::Forge,
            format!("{path} has more than {MAX_PAGES} pages"),
        ))
    }

    /// For a request that does no harm if it arrives twice. `path` is below the root, or a whole URL.
    pub fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Answer> {
        self.exchange(&method, path, body, true)
    }

    /// For one that must not, such as a comment: it is sent again only where the forge says that it did nothing.
    pub fn send_once(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Answer> {
        self.exchange(&method, path, body, false)
    }

    /// Waits, unless that is called off.
    pub fn pause(&self, time: Duration) -> Result<()> {
        self.cancel.sleep(time)
    }

    fn exchange(
        &self,
        method: &Method,
        path: &str,
        body: Option<&Value>,
        may_repeat: bool,
    ) -> Result<Answer> {
        let url = if path.starts_with('/') {
            format!("{}{path}", self.root)
        } else {
            path.into()
        };
        let what = format!("{method} {url}");
        let unreachable = |error: &dyn std::fmt::Display| {
            Error::failed(
                Code::Forge,
                format!("{what} failed: {}", self.redact(&error.to_string())),
            )
            .hint("check the network, then run the command again")
        };
        for attempt in 1.. {
            let request = Request::builder()
                .method(method)
                .uri(&url)
                .header("accept", "application/json");
            let request = request
                .header("authorization", format!("token {}", self.token))
                .header("content-type", "application/json");
            let sent = match body {
                Some(body) => self.agent.run(
                    request
                        .body(body.to_string())
                        .map_err(|error| unreachable(&error))?,
                ),
                None => self
                    .agent
                    .run(request.body(()).map_err(|error| unreachable(&error))?),
            };
            let read = sent.and_then(|mut response| {
                Ok((
                    response
                        .body_mut()
                        .with_config()
                        .limit(64 << 20)
                        .read_to_string()?,
                    response,
                ))
            });
            let (backoff, is_last) = (FIRST_PAUSE * (1 << (attempt - 1)), attempt == TRIES);
            let (text, response) = match read {
                Err(_) if may_repeat && !is_last => {
                    self.pause(backoff)?;
                    continue;
                }
                other => other.map_err(|error| unreachable(&error))?,
            };
            let status = response.status().as_u16();
            match (status, rate_limit(&response, &text)) {
                (401, _) => {
                    return Err(Error::needs_person(
                        Code::ForgeAuth,
                        format!(
                            "{} refuses the token from {}; it may have expired",
                            self.root, self.source
                        ),
                    )
                    .hint(
                        "renew it, then run the command again; it repeats nothing that was done",
                    ));
                }
                (_, Some(pause)) if is_last || pause > LONGEST_PAUSE => {
                    return Err(Error::failed(
                        Code::RateLimit,
                        format!("{} is limiting requests", self.root),
                    )
                    .hint(format!(
                        "run the command again in {} minutes",
                        pause.as_secs().div_ceil(60).max(1)
                    )));
                }
                (_, Some(pause)) => self.pause(pause.max(backoff))?,
                (500.., None) if may_repeat && !is_last => self.pause(backoff)?,
                _ => {
                    let has_more = header(&response, "link")
                        .is_some_and(|links| links.contains("rel=\"next\""));
                    let text = if status < 300 {
                        text
                    } else {
                        self.redact(&text)
                    };
                    return Ok(Answer {
                        status,
                        json: serde_json::from_str(&text).unwrap_or_default(),
                        has_more,
                        what,
                    });
                }
            }
        }
        unreachable!("the last try returns")
    }

    fn redact(&self, text: &str) -> String {
        text.replace(&self.token, "[token]")
    }
}

fn header<'a, B>(response: &'a Response<B>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// How long the forge wants to be left alone, if that is what it says.
fn rate_limit<B>(response: &Response<B>, text: &str) -> Option<Duration> {
    let (status, number) = (response.status().as_u16(), |name| {
        header(response, name)?.parse::<i64>().ok()
    });
    let exhausted = number("x-ratelimit-remaining") == Some(0);
    let until_reset = number("x-ratelimit-reset")
        .filter(|_| exhausted)
        .map(|at| at - jiff::Timestamp::now().as_second());
    let unsaid = (status == 429 || text.contains("secondary rate limit")).then_some(60);
    let seconds = number("retry-after")
        .or(until_reset)
        .or(unsaid)
        .filter(|_| matches!(status, 403 | 429))?;
    Some(Duration::from_secs(seconds.max(0).unsigned_abs()))
}
