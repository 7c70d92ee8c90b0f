//! Sends JSON over HTTP to a forge, handling the token, rate limits and temporary failures.

use std::fmt::Display;
use std::sync::mpsc;
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_sys::clock;
use orc_sys::process::Cancel;
use orc_sys::retry::Backoff;
use orc_sys::tls::crypto;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ureq::http::{Method, Request};
use ureq::tls::{RootCerts, TlsConfig};

use crate::download;
use crate::etags::{Cached, EtagCache};
use crate::json;
use crate::token::Token;

const TIMEOUT: Duration = Duration::from_secs(60);
/// When the thread of a request that nobody waits for any more gives up too.
const THREAD_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_TRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A rate limit that ends later than this is reported instead of waited for.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);
const MAX_RESPONSE_BYTES: u64 = 64 << 20;

/// The most pages that are read of any one list.
pub const MAX_PAGES: u32 = 200;

/// A client for one forge's API. Each `path` is either below the API's root or a whole URL.
pub struct Http {
    agent: ureq::Agent,
    root: String,
    token: Token,
    cancel: Cancel,
    /// A header that every request to the API has, such as the one that names the API's version.
    extra_header: Option<(&'static str, &'static str)>,
    etags: EtagCache,
}

/// Whether a request may be sent again when it is unknown whether the forge acted on it.
#[derive(Clone, Copy, PartialEq)]
enum Repeat {
    Safe,
    Unsafe,
}

type RawResponse = ureq::http::Response<String>;

/// Sends `request` with `body`, and reads the whole response.
fn exchange(
    agent: &ureq::Agent,
    request: ureq::http::request::Builder,
    body: Option<String>,
) -> Result<RawResponse, ureq::Error> {
    let mut response = match body {
        Some(body) => agent.run(request.body(body)?)?,
        None => agent.run(request.body(())?)?,
    };
    // This response may name the encoding of a body that it does not have.
    if response.status().as_u16() == 304 {
        return Ok(response.map(|_| String::new()));
    }
    let text = response
        .body_mut()
        .with_config()
        .limit(MAX_RESPONSE_BYTES)
        .read_to_string()?;
    Ok(response.map(|_| text))
}

impl Http {
    pub fn new(root: String, token: Token, cancel: &Cancel) -> Result<Self> {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(crypto())
            .build();
        let agent = ureq::Agent::config_builder()
            .tls_config(tls)
            .http_status_as_error(false)
            // A redirect could take the token, or a write, to another host.
            .max_redirects(0)
            .timeout_global(Some(THREAD_TIMEOUT))
            .user_agent(concat!("orc/", env!("CARGO_PKG_VERSION")))
            .build()
            .new_agent();
        Ok(Self {
            agent,
            root,
            token,
            cancel: cancel.try_clone()?,
            extra_header: None,
            etags: EtagCache::default(),
        })
    }

    pub fn with_header(mut self, name: &'static str, value: &'static str) -> Self {
        self.extra_header = Some((name, value));
        self
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    /// Returns the signal that interrupts pauses between tries.
    pub fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    pub fn get(&self, path: &str) -> Result<Response> {
        self.request(&Method::GET, path, None, Repeat::Safe)
    }

    /// Returns the end of the text file that `path` redirects to, or `None` if it cannot be had.
    ///
    /// The file is on another host, so it is fetched without the token.
    pub fn download_tail(&self, path: &str) -> Result<Option<String>> {
        let Some(location) = self.get(path)?.location else {
            return Ok(None);
        };
        let agent = self.agent.clone();
        let allows_http = self.root.starts_with("http://");
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(download::tail(&agent, &location, allows_http)));
        let text = clock::recv_timeout(&receiver, TIMEOUT).unwrap_or(None);
        self.cancel.check()?;
        Ok(text.map(|text| self.redact(&text)))
    }

    /// Sends a request that does no harm if it arrives twice.
    pub fn send(&self, method: Method, path: &str, body: &impl Serialize) -> Result<Response> {
        self.request(&method, path, Some(&encode(body)), Repeat::Safe)
    }

    /// Posts something that must not arrive twice, such as a comment.
    ///
    /// It is sent again only after a rate limit, where the forge says that it did nothing.
    pub fn post_once(&self, path: &str, body: &impl Serialize) -> Result<Response> {
        self.request(&Method::POST, path, Some(&encode(body)), Repeat::Unsafe)
    }

    /// Sends a request, and tries again after a network error, a 5xx status or a rate limit.
    ///
    /// With [`Repeat::Unsafe`], only a rate limit is retried.
    fn request(
        &self,
        method: &Method,
        path: &str,
        body: Option<&str>,
        repeat: Repeat,
    ) -> Result<Response> {
        let url = if path.starts_with('/') {
            format!("{}{path}", self.root)
        } else {
            path.to_owned()
        };
        let request = format!("{method} {url}");
        let is_get = *method == Method::GET;
        let cached = if is_get { self.etags.get(&url) } else { None };
        let etag = cached.as_ref().map(|cached| cached.etag.as_str());
        let mut backoff = Backoff::new(FIRST_PAUSE, 2.0, LONGEST_PAUSE);
        let mut tries = 0;
        loop {
            tries += 1;
            let is_last_try = tries == MAX_TRIES;
            let may_retry = repeat == Repeat::Safe && !is_last_try;
            let raw = match self.try_request(method, &url, body, etag) {
                Ok(raw) => raw,
                // A request that cannot even be built will not work later either.
                Err(error) if may_retry && !matches!(error, ureq::Error::Http(_)) => {
                    backoff.sleep(&self.cancel)?;
                    continue;
                }
                Err(error) => return Err(self.network_error(&request, &error)),
            };
            let status = raw.status().as_u16();
            if status == 401 {
                return Err(self.token_error());
            }
            if let Some(wait) = rate_limit_wait(&raw, jiff::Timestamp::now()) {
                if is_last_try || wait > LONGEST_PAUSE {
                    return Err(self.rate_limit_error(wait));
                }
                self.cancel.sleep(wait.max(backoff.next_pause()))?;
            } else if status >= 500 && may_retry {
                backoff.sleep(&self.cancel)?;
            } else if status == 304
                && let Some(cached) = &cached
            {
                return Ok(Response {
                    status: 200,
                    has_next_page: cached.has_next_page,
                    location: None,
                    json: cached.json.clone(),
                    request,
                });
            } else {
                let new_etag = header(&raw, "etag").map(str::to_owned);
                let response = self.parse_response(raw, request);
                if is_get
                    && status == 200
                    && let Some(etag) = new_etag
                {
                    self.etags.put(&url, response.to_cached(etag));
                }
                return Ok(response);
            }
        }
    }

    /// Sends the request once, and reads the whole response.
    ///
    /// That is done on a thread, because the library's own timeout would count the time in which
    /// orc is stopped, and so fail a request that the forge has carried out.
    fn try_request(
        &self,
        method: &Method,
        url: &str,
        body: Option<&str>,
        etag: Option<&str>,
    ) -> Result<RawResponse, ureq::Error> {
        let mut request = Request::builder()
            .method(method)
            .uri(url)
            .header("accept", "application/json")
            .header("authorization", format!("token {}", self.token.secret))
            .header("content-type", "application/json");
        if let Some((name, value)) = self.extra_header {
            request = request.header(name, value);
        }
        if let Some(etag) = etag {
            request = request.header("if-none-match", etag);
        }
        let (agent, body) = (self.agent.clone(), body.map(str::to_owned));
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(exchange(&agent, request, body)));
        clock::recv_timeout(&receiver, TIMEOUT)
            .unwrap_or(Err(ureq::Error::Timeout(ureq::Timeout::Global)))
    }

    fn parse_response(&self, raw: RawResponse, request: String) -> Response {
        let status = raw.status().as_u16();
        let has_next_page =
            header(&raw, "link").is_some_and(|links| links.contains("rel=\"next\""));
        let location = header(&raw, "location").map(str::to_owned);
        // The text of a failure ends up in error messages.
        let text = if status < 300 {
            raw.into_body()
        } else {
            self.redact(raw.body())
        };
        Response {
            status,
            has_next_page,
            location,
            json: serde_json::from_str(&text).unwrap_or_default(),
            request,
        }
    }

    fn redact(&self, text: &str) -> String {
        text.replace(&self.token.secret, "[token]")
    }

    fn network_error(&self, request: &str, cause: &dyn Display) -> Error {
        let cause = self.redact(&cause.to_string());
        Error::failed(Code::Forge, format!("{request} failed: {cause}"))
            .hint("check the network, then run the command again")
    }

    fn token_error(&self) -> Error {
        let message = format!(
            "{} refuses the token from {}; it may have expired",
            self.root, self.token.source
        );
        Error::needs_person(Code::ForgeAuth, message)
            .hint("renew the token, then run the command again; finished steps are not repeated")
    }

    fn rate_limit_error(&self, wait: Duration) -> Error {
        let minutes = wait.as_secs().div_ceil(60).max(1);
        Error::failed(
            Code::RateLimit,
            format!("{} is limiting requests", self.root),
        )
        .hint(format!("run the command again in {minutes} minutes"))
    }
}

/// A forge's final response to a request, which may be a failure.
pub struct Response {
    pub status: u16,
    /// Whether the `link` header names a next page.
    pub has_next_page: bool,
    /// Where a redirect leads.
    location: Option<String>,
    /// The body, or `Null` if it is not JSON.
    json: Value,
    /// The method and URL, for error messages.
    request: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorBody {
    message: Option<String>,
    errors: ErrorDetails,
}

/// The `errors` field of a failure. Its shape varies, and an unknown one must not hide the message.
#[derive(Deserialize)]
#[serde(untagged)]
enum ErrorDetails {
    List(Vec<ErrorDetail>),
    Other(IgnoredAny),
}

impl Default for ErrorDetails {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ErrorDetail {
    Text(String),
    Object { message: String },
    Other(IgnoredAny),
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    fn to_cached(&self, etag: String) -> Cached {
        Cached {
            etag,
            has_next_page: self.has_next_page,
            json: self.json.clone(),
        }
    }

    /// Returns whether Gitea has refused the request because the token lacks a scope.
    pub fn lacks_scope(&self) -> bool {
        self.status == 403 && self.message().contains("required scope")
    }

    /// Returns the forge's own explanation of a failure, which may be empty.
    pub fn message(&self) -> String {
        let body: ErrorBody = json::decode(self.json.clone(), &self.request).unwrap_or_default();
        let mut parts = Vec::from_iter(body.message);
        if let ErrorDetails::List(details) = body.errors {
            for detail in details {
                if let ErrorDetail::Text(message) | ErrorDetail::Object { message } = detail {
                    parts.push(message);
                }
            }
        }
        parts.join(": ")
    }

    /// Returns an error unless the request succeeded.
    pub fn require_success(&self) -> Result<()> {
        if self.is_success() {
            Ok(())
        } else {
            Err(self.to_error())
        }
    }

    /// Returns the error for a response that is not a success.
    pub fn to_error(&self) -> Error {
        let hint = match self.status {
            300..400 => "the repo may have moved; update the remote's URL",
            403 if self.lacks_scope() => {
                "use a token with the scopes read:user, write:repository and write:issue"
            }
            403 if self.message().contains("Resource not accessible") => {
                "let the token write contents and pull requests, and read Actions and commit statuses"
            }
            403 | 404 => "check the remote's URL, and that the token may write to that repo",
            _ => "run the command again; finished steps are not repeated",
        };
        let message = format!(
            "{} answered {}: {}",
            self.request,
            self.status,
            self.message()
        );
        Error::failed(Code::Forge, message).hint(hint)
    }

    /// Decodes the body of a success, and returns an error for any other response.
    pub fn decode<T: DeserializeOwned + Default>(self) -> Result<T> {
        self.require_success()?;
        json::decode(self.json, &self.request)
    }

    /// Works like [`Self::decode`], but gives the default value for a 404.
    pub fn decode_if_found<T: DeserializeOwned + Default>(self) -> Result<T> {
        if self.status == 404 {
            return Ok(T::default());
        }
        self.decode()
    }
}

/// Returns `path` with `query` added to any query that it has already.
pub fn with_query(path: &str, query: &str) -> String {
    let separator = if path.contains('?') { '&' } else { '?' };
    format!("{path}{separator}{query}")
}

/// Escapes one segment of a path, or one value of a query.
pub fn escape(text: &str) -> String {
    let escaped: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
    escaped.replace('+', "%20")
}

pub fn too_many_pages(list: &str) -> Error {
    Error::failed(
        Code::Forge,
        format!("{list} has more than {MAX_PAGES} pages"),
    )
}

fn encode(body: &impl Serialize) -> String {
    serde_json::to_string(body).expect("a request body is plain data")
}

fn header<'a>(response: &'a RawResponse, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Returns how long to wait before the next request, if the response reports a rate limit.
fn rate_limit_wait(response: &RawResponse, now: jiff::Timestamp) -> Option<Duration> {
    let status = response.status().as_u16();
    if !matches!(status, 403 | 429) {
        return None;
    }
    let number = |name| header(response, name)?.parse::<i64>().ok();
    let seconds = if let Some(seconds) = number("retry-after") {
        seconds
    } else if number("x-ratelimit-remaining") == Some(0)
        && let Some(reset) = number("x-ratelimit-reset")
    {
        reset - now.as_second()
    } else if status == 429 || response.body().contains("secondary rate limit") {
        // The forge has named no time, so orc waits for a minute.
        60
    } else {
        return None;
    };
    Some(Duration::from_secs(seconds.max(0).unsigned_abs()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn wait(status: u16, headers: &[(&str, &str)]) -> Option<u64> {
        let mut response = ureq::http::Response::builder().status(status);
        for (name, value) in headers {
            response = response.header(*name, *value);
        }
        let response = response.body(String::new()).unwrap();
        let wait = rate_limit_wait(&response, jiff::Timestamp::UNIX_EPOCH)?;
        Some(wait.as_secs())
    }

    #[test]
    fn only_a_403_or_429_is_a_rate_limit() {
        let used_up = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "90")];
        assert_eq!(wait(403, &used_up), Some(90));
        assert_eq!(wait(200, &used_up), None);
        assert_eq!(wait(403, &used_up[1..]), None);
        assert_eq!(wait(429, &[("retry-after", "7")]), Some(7));
        assert_eq!(wait(429, &[]), Some(60));
    }

    #[test]
    fn a_failure_message_includes_details_of_every_shape() {
        let message = |json| {
            let response = Response {
                status: 422,
                has_next_page: false,
                location: None,
                json,
                request: String::new(),
            };
            response.message()
        };
        let errors = json!(["b", {"message": "c"}, {"code": "invalid"}]);
        assert_eq!(
            message(json!({"message": "a", "errors": errors})),
            "a: b: c"
        );
        assert_eq!(message(json!({"message": "a", "errors": "b"})), "a");
        assert_eq!(message(json!(null)), "");
    }
}
