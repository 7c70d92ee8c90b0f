//! A web server and a client for services and checks to run, made of the test binary itself.
//!
//! A binary that uses them has a test `web::helper`, which calls [`act`].

use std::io::Write;

use crate::files::quote;
use crate::http::respond_and_close;

/// Returns a shell command that serves the files of its folder on `127.0.0.1:$PORT`, and prints a
/// line for each request.
pub fn serve() -> String {
    helper("ORC_TEST_SERVE=\"$PORT\"")
}

/// Returns a shell command that prints the body at `url`, and fails unless the status is 200. The
/// shell expands `url`.
pub fn fetch(url: &str) -> String {
    helper(&format!("ORC_TEST_FETCH=\"{url}\""))
}

/// Returns the body at `path`, if a server on that port of loopback answers with one.
pub fn get(port: u64, path: &str) -> Option<String> {
    body(&format!("http://127.0.0.1:{port}{path}")).ok()
}

/// Returns a shell command that runs the test `web::helper` with this variable assignment.
fn helper(variable: &str) -> String {
    // The test harness has stdout to itself, so the helper's own output goes by way of stderr.
    let exe = quote(std::env::current_exe().unwrap());
    format!("{variable} {exe} --exact web::helper --nocapture 2>&1 >/dev/null")
}

fn body(url: &str) -> Result<String, ureq::Error> {
    assert!(
        url.starts_with("http://127.0.0.1:"),
        "{url} is not on loopback"
    );
    ureq::Agent::config_builder()
        .proxy(None)
        .build()
        .new_agent()
        .get(url)
        .call()?
        .body_mut()
        .read_to_string()
}

/// Acts as the client or the server if [`fetch`] or [`serve`] started this process. It does nothing
/// in an ordinary run of the tests.
pub fn act() {
    if let Ok(url) = std::env::var("ORC_TEST_FETCH") {
        let body = body(&url).unwrap_or_else(|error| panic!("GET {url}: {error}"));
        std::io::stderr().write_all(body.as_bytes()).unwrap();
    } else if let Ok(port) = std::env::var("ORC_TEST_SERVE") {
        serve_files(&port);
    }
}

fn serve_files(port: &str) {
    let server = tiny_http::Server::http(format!("127.0.0.1:{port}")).unwrap();
    for request in server.incoming_requests() {
        let (status, content) = match std::fs::read(request.url().trim_start_matches('/')) {
            Ok(content) => (200, content),
            Err(_) => (404, Vec::new()),
        };
        let _ = writeln!(std::io::stderr(), "GET {} {status}", request.url());
        let response = tiny_http::Response::from_data(content).with_status_code(status);
        let _ = respond_and_close(request, response);
    }
}
