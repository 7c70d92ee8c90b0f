//! Tests whether a service that runs as a process on this machine is ready.

use std::net::{Ipv4Addr, TcpStream};
use std::ops::ControlFlow;
use std::time::Duration;

use orc_model::config::CommandLine;
use orc_model::error::Result;
use orc_model::text::plain;
use orc_sys::host::Host;
use orc_sys::process::{End, Job, Program};
use orc_sys::progress::Watch;

/// How long one probe may take.
const TIMEOUT: Duration = Duration::from_secs(10);

/// How many bytes of a command's output are kept, to show its last line.
const OUTPUT_TAIL: usize = 200;

/// The result of a probe, with a description of what it saw.
pub(super) enum Probe {
    Ready(String),
    NotReady(String),
}

/// Runs a service's `ready` command as `program`.
pub(super) fn run_command(
    host: &Host,
    command: &CommandLine,
    program: Program,
    watch: Watch,
) -> Result<Probe> {
    let job = Job {
        cancel: Some(watch.cancel),
        ..Job::new(program, TIMEOUT)
    };
    let mut tail = Vec::new();
    let end = job.run(host, |_, bytes| {
        tail = bytes[bytes.len().saturating_sub(OUTPUT_TAIL)..].to_vec();
        ControlFlow::Continue(())
    })?;
    watch.cancel.check()?;
    let output = plain(&String::from_utf8_lossy(&tail));
    let last_line = match output.lines().last() {
        Some(line) => format!(": {line}"),
        None => String::new(),
    };
    Ok(match end {
        End::Exited(0) => Probe::Ready(format!("`{command}` passed")),
        End::Exited(code) => {
            Probe::NotReady(format!("`{command}` gave exit code {code}{last_line}"))
        }
        _ => Probe::NotReady(format!(
            "`{command}` did not finish within {} seconds",
            TIMEOUT.as_secs()
        )),
    })
}

pub(super) fn connect(port: u16) -> Probe {
    match TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), TIMEOUT) {
        Ok(_) => Probe::Ready(format!("port {port} accepts connections")),
        Err(_) => Probe::NotReady(format!("nothing listens on 127.0.0.1:{port}, its $PORT")),
    }
}

/// Requests `path` from the service on `port`. Any status below 400 means that it is ready.
pub(super) fn http_get(port: u16, path: &str) -> Probe {
    // Neither a proxy nor a redirect may take the request off this machine.
    let agent = ureq::Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(TIMEOUT))
        .build()
        .new_agent();
    let url = format!("http://127.0.0.1:{port}{path}");
    let status = match agent.get(&url).call() {
        Ok(response) => response.status().as_u16(),
        Err(error) => return Probe::NotReady(format!("GET {url}: {error}")),
    };
    let detail = format!("GET {url} gave {status}");
    if status < 400 {
        Probe::Ready(detail)
    } else {
        Probe::NotReady(detail)
    }
}
