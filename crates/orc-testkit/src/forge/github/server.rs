//! Serves the fake's API: records requests, runs hooks, injects faults and routes the rest.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use tiny_http::Server;

use super::hosted::Hosted;
use super::message::{Reply, Request};
use super::openapi::Description;
use super::{graphql, rest};
use crate::http::respond_and_close;

pub const TOKEN: &str = "fake-github-token";

/// A way in which a test makes a request fail.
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

/// A fault that waits for the next request that matches it.
struct QueuedFault {
    method: String,
    path_part: String,
    fault: Fault,
}

type Hook = Box<dyn FnMut(&FakeGithub, &Request) + Send>;

#[derive(Default)]
struct Shared {
    root: String,
    description: Option<&'static Description>,
    repos: Mutex<BTreeMap<String, Hosted>>,
    faults: Mutex<Vec<QueuedFault>>,
    hooks: Mutex<Vec<Hook>>,
    requests: Mutex<Vec<Request>>,
    violations: Mutex<Vec<String>>,
    rate_limit_used: AtomicUsize,
}

/// A fake GitHub. On drop it fails the test if it got a request that GitHub would not accept.
pub struct FakeGithub {
    shared: Arc<Shared>,
    /// This is `None` in the serving thread's copy, which hooks are given.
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
        let listener = Arc::clone(&server);
        let fake = Self {
            shared: Arc::clone(&shared),
            server: None,
        };
        let thread = thread::spawn(move || {
            for request in listener.incoming_requests() {
                fake.respond(request);
            }
        });
        Self {
            shared,
            server: Some((server, thread)),
        }
    }

    pub(super) fn url(&self) -> &str {
        &self.shared.root
    }

    /// Locks and returns the hosted repos, by name.
    pub(super) fn repos(&self) -> MutexGuard<'_, BTreeMap<String, Hosted>> {
        lock(&self.shared.repos)
    }

    /// Fails the next request with that method whose path contains `path_part`. Faults queue up.
    pub fn fail_next(&self, method: &str, path_part: &str, fault: Fault) {
        let queued = QueuedFault {
            method: method.into(),
            path_part: path_part.into(),
            fault,
        };
        lock(&self.shared.faults).push(queued);
    }

    /// Runs `hook` before each request is served, while the client waits.
    pub fn on_request(&self, hook: impl FnMut(&Self, &Request) + Send + 'static) {
        lock(&self.shared.hooks).push(Box::new(hook));
    }

    /// Returns how many requests had that method and a path that contains `path_part`.
    pub fn count(&self, method: &str, path_part: &str) -> usize {
        let requests = lock(&self.shared.requests);
        requests
            .iter()
            .filter(|request| request.matches(method, path_part))
            .count()
    }

    /// Returns how many REST requests count against the hourly limit, which a 304 does not.
    pub fn rate_limit_used(&self) -> usize {
        self.shared.rate_limit_used.load(Ordering::Relaxed)
    }

    fn respond(&self, mut incoming: tiny_http::Request) {
        let request = Request::read(&mut incoming);
        let credentials = request.header("authorization");
        let outcome = match catch_unwind(AssertUnwindSafe(|| self.reply(&request, credentials))) {
            Ok(outcome) => outcome,
            Err(_) => Err("the fake, or a hook, panicked".to_owned()),
        };
        let reply = match outcome {
            Ok(reply) if request.method == "GET" && reply.status == 200 => {
                reply.with_etag(request.header("if-none-match"))
            }
            Ok(reply) => reply,
            Err(violation) => {
                let record = format!("{} {}: {violation}", request.method, request.path);
                lock(&self.shared.violations).push(record);
                Reply::refusal(400, &violation)
            }
        };
        if reply.status != 304 && request.path.starts_with("/api/v3/") {
            self.shared.rate_limit_used.fetch_add(1, Ordering::Relaxed);
        }
        // Sending may fail, because tests kill orc in the middle of a request.
        let _ = respond_and_close(incoming, reply.into_response());
    }

    /// Returns the reply to a request, or the way in which the request departs from GitHub's API.
    fn reply(&self, request: &Request, credentials: &str) -> Result<Reply, String> {
        lock(&self.shared.requests).push(request.clone());
        for hook in lock(&self.shared.hooks).iter_mut() {
            hook(self, request);
        }
        if let Some(job_id) = request.path.strip_prefix("/logs/") {
            return self.log(job_id, credentials);
        }
        let fault = self.take_fault(request);
        if !matches!(
            credentials.split_once(' '),
            Some(("token" | "Bearer", TOKEN))
        ) {
            return Ok(Reply::refusal(401, "Bad credentials"));
        }
        // A careless proxy echoes the request, and orc must not pass that on.
        let failure =
            |status| Reply::refusal(status, &format!("scripted failure for {credentials}"));
        match fault {
            Some(Fault::Expired) => Ok(failure(401)),
            Some(Fault::RateLimit) => Ok(failure(403).with_header("retry-after", "1".into())),
            Some(Fault::Status(status)) => Ok(failure(status)),
            Some(Fault::After(status)) => {
                self.execute(request)?;
                Ok(failure(status))
            }
            None => self.execute(request),
        }
    }

    /// Serves a job's log. On GitHub that is on another host, which must not be sent the token.
    fn log(&self, job_id: &str, credentials: &str) -> Result<Reply, String> {
        if !credentials.is_empty() {
            return Err("the token has followed a redirect".into());
        }
        let repos = self.repos();
        let mut runs = repos.values().flat_map(|repo| &repo.workflow_runs);
        Ok(match runs.find(|run| run.has_job(job_id)) {
            Some(run) => Reply::new(200, run.log.as_str().into()),
            None => Reply::not_found(),
        })
    }

    /// Removes and returns the first queued fault that matches the request.
    fn take_fault(&self, request: &Request) -> Option<Fault> {
        let mut faults = lock(&self.shared.faults);
        let index = faults
            .iter()
            .position(|queued| request.matches(&queued.method, &queued.path_part))?;
        Some(faults.remove(index).fault)
    }

    /// Carries a request out. If there is an API description, it checks the request and the reply.
    fn execute(&self, request: &Request) -> Result<Reply, String> {
        let description = self.shared.description;
        if request.method == "POST" && request.path == "/api/graphql" {
            let schema = description.map(|description| &description.graphql);
            return graphql::serve(&mut self.repos(), &request.body, schema);
        }
        let path = request
            .path
            .strip_prefix("/api/v3")
            .ok_or("not a path of the API")?;
        let Some(description) = description else {
            return rest::serve(&mut self.repos(), self.url(), path, request);
        };
        let operation = description.check_request(path, request)?;
        let mut reply = rest::serve(&mut self.repos(), self.url(), path, request)?;
        operation.complete(&mut reply)?;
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
            "GitHub would not accept these requests:\n{violations}"
        );
    }
}

/// Locks a mutex even if it is poisoned, because the panic has been reported where it happened.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
