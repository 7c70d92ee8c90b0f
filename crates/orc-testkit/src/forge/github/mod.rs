//! A stateful stand-in for GitHub Enterprise on loopback, over real bare repos. It needs only git.

mod graphql;
mod hosted;
mod openapi;
mod people;
mod rest;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use self::hosted::Hosted;
use self::openapi::Description;

const TOKEN: &str = "fake-github-token";
/// Small, so that a client which does not page soon misses something.
const PAGE: usize = 2;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Fails, having done nothing.
    Status(u16),
    /// Acts, then fails.
    After(u16),
    /// A 403 with `retry-after`.
    RateLimit,
    /// A 401.
    Expired,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// Still escaped, and without the query.
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub body: Value,
}

struct Reply {
    status: u16,
    json: Value,
    header: Option<(&'static str, String)>,
}

impl Reply {
    fn new(status: u16, json: Value) -> Self {
        Self {
            status,
            json,
            header: None,
        }
    }

    fn refusal(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message}))
    }
}

type Hook = Box<dyn FnMut(&FakeGithub, &Request) + Send>;

#[derive(Default)]
struct Shared {
    root: String,
    description: Option<&'static Description>,
    repos: Mutex<BTreeMap<String, Hosted>>,
    faults: Mutex<Vec<(String, String, Fault)>>,
    hooks: Mutex<Vec<Hook>>,
    requests: Mutex<Vec<Request>>,
    violations: Mutex<Vec<String>>,
}

pub struct FakeGithub {
    shared: Arc<Shared>,
    /// The copy that hooks are given has none.
    server: Option<(Arc<Server>, JoinHandle<()>)>,
}

impl FakeGithub {
    pub fn start() -> Self {
        Self::serve(None)
    }

    /// Fails the test if any traffic departs from GitHub's own descriptions: `api.github.com.json` of
    /// `@octokit/openapi`, and `schema.json` of `@octokit/graphql-schema`.
    pub fn validated(openapi: &Path, graphql: &Path) -> Self {
        Self::serve(Some(Description::load(openapi, graphql)))
    }

    fn serve(description: Option<&'static Description>) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").expect("a port on loopback"));
        let shared = Arc::new(Shared {
            root: format!("http://{}", server.server_addr()),
            description,
            ..Shared::default()
        });
        let (listener, fake) = (
            Arc::clone(&server),
            Self {
                shared: Arc::clone(&shared),
                server: None,
            },
        );
        let thread = thread::spawn(move || {
            listener
                .incoming_requests()
                .for_each(|request| fake.respond(request))
        });
        Self {
            shared,
            server: Some((server, thread)),
        }
    }

    /// Spoils the next request with that method whose path holds `path_part`. Faults queue up.
    pub fn fail_next(&self, method: &str, path_part: &str, fault: Fault) {
        lock(&self.shared.faults).push((method.into(), path_part.into(), fault));
    }

    /// Runs `hook` before each request is served, while the client waits.
    pub fn on_request(&self, hook: impl FnMut(&Self, &Request) + Send + 'static) {
        lock(&self.shared.hooks).push(Box::new(hook));
    }

    /// How many requests had that method and a path that holds `path_part`.
    pub fn count(&self, method: &str, path_part: &str) -> usize {
        lock(&self.shared.requests)
            .iter()
            .filter(|seen| seen.method == method && seen.path.contains(path_part))
            .count()
    }

    fn respond(&self, mut incoming: tiny_http::Request) {
        let body = serde_json::from_reader(incoming.as_reader()).unwrap_or_default();
        let (path, query) = incoming
            .url()
            .split_once('?')
            .unwrap_or((incoming.url(), ""));
        let query = url::form_urlencoded::parse(query.as_bytes())
            .into_owned()
            .collect();
        let request = Request {
            method: incoming.method().to_string(),
            path: path.into(),
            query,
            body,
        };
        let credentials = incoming
            .headers()
            .iter()
            .find(|header| header.field.equiv("authorization"));
        let credentials = credentials.map_or("", |header| header.value.as_str());
        let reply = catch_unwind(AssertUnwindSafe(|| self.reply(&request, credentials)));
        let reply = reply
            .unwrap_or_else(|_| Err("the fake, or a hook, panicked".into()))
            .unwrap_or_else(|violation| {
                lock(&self.shared.violations)
                    .push(format!("{} {}: {violation}", request.method, request.path));
                Reply::refusal(400, &violation)
            });
        let mut response =
            Response::from_data(reply.json.to_string()).with_status_code(reply.status);
        for (name, value) in reply
            .header
            .into_iter()
            .chain([("content-type", "application/json".into())])
        {
            response.add_header(Header::from_bytes(name, value).expect("an ASCII header"));
        }
        // Tests kill orc in mid-request.
        let _ = incoming.respond(response);
    }

    fn reply(&self, request: &Request, credentials: &str) -> Result<Reply, String> {
        lock(&self.shared.requests).push(request.clone());
        lock(&self.shared.hooks)
            .iter_mut()
            .for_each(|hook| hook(self, request));
        let fault = {
            let mut faults = lock(&self.shared.faults);
            let at = faults.iter().position(|(method, part, _)| {
                *method == request.method && request.path.contains(part)
            });
            at.map(|at| faults.remove(at).2)
        };
        // A careless proxy echoes the request, and orc must not pass that on.
        let failure =
            |status| Reply::refusal(status, &format!("scripted failure for {credentials}"));
        let known = matches!(
            credentials.split_once(' '),
            Some(("token" | "Bearer", TOKEN))
        );
        match fault {
            _ if !known => Ok(Reply::refusal(401, "Bad credentials")),
            Some(Fault::Expired) => Ok(failure(401)),
            Some(Fault::RateLimit) => Ok(Reply {
                header: Some(("retry-after", "1".into())),
                ..failure(403)
            }),
            Some(Fault::Status(status)) => Ok(failure(status)),
            Some(Fault::After(status)) => self.act(request).map(|_| failure(status)),
            None => self.act(request),
        }
    }

    fn act(&self, request: &Request) -> Result<Reply, String> {
        let Shared {
            root,
            description,
            repos,
            ..
        } = &*self.shared;
        if (request.method.as_str(), request.path.as_str()) == ("POST", "/api/graphql") {
            return graphql::serve(
                &mut lock(repos),
                &request.body,
                description.map(|both| &both.graphql),
            );
        }
        let path = request
            .path
            .strip_prefix("/api/v3")
            .ok_or("not a path of the API")?;
        let operation = description
            .map(|description| description.admit(path, request))
            .transpose()?;
        let mut reply = rest::serve(&mut lock(repos), root, path, request)?;
        if let Some(operation) = operation {
            operation.complete(&mut reply)?;
        }
        Ok(reply)
    }
}

impl Drop for FakeGithub {
    fn drop(&mut self) {
        let Some((server, thread)) = self.server.take() else {
            return;
        };
        server.unblock();
        let stopped = thread.join().is_ok();
        let violations = lock(&self.shared.violations).join("\n");
        assert!(
            thread::panicking() || (stopped && violations.is_empty()),
            "GitHub would not have it:\n{violations}"
        );
    }
}

/// A panic has already been reported where it happened.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn items(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn text(json: &Value) -> &str {
    json.as_str().unwrap_or_default()
}
