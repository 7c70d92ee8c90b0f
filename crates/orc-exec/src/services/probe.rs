//! Asks a host process whether it is ready.

use std::net::{Ipv4Addr, TcpStream};
use std::ops::ControlFlow;
use std::time::Duration;

use orc_model::config::services::Service;
use orc_model::error::Result;
use orc_model::text::plain;
use orc_sys::process::{End, Job, Program};
use orc_sys::progress::Watch;

use crate::machine::Machine;

/// For one answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// What the probe saw, whether or not that means ready.
pub type Answer = Result<String, String>;

/// `program` makes a command into one that runs as the service does.
pub fn ask(
    machine: &Machine,
    service: &Service,
    port: Option<u16>,
    program: impl FnOnce(Vec<String>) -> Result<Program>,
    watch: Watch,
) -> Result<Answer> {
    Ok(match (service.ready_path(), &service.ready, port) {
        (Some(path), _, Some(port)) => get(port, path),
        (_, Some(command), _) => {
            let (job, mut output) = (Job::new(program(command.argv(&[]))?, PATIENCE), Vec::new());
            let end = Job {
                cancel: Some(watch.cancel),
                ..job
            }
            .run(machine.host(), |_, bytes| {
                output = bytes[bytes.len().saturating_sub(200)..].to_vec();
                ControlFlow::Continue(())
            })?;
            watch.cancel.check()?;
            let output = plain(&String::from_utf8_lossy(&output));
            let last = output
                .lines()
                .last()
                .map(|line| format!(": {line}"))
                .unwrap_or_default();
            match end {
                End::Exited(0) => Ok(format!("`{command}` passed")),
                End::Exited(code) => Err(format!("`{command}` gave exit code {code}{last}")),
                _ => Err(format!("`{command}` did not end")),
            }
        }
        (_, None, Some(port)) => {
            match TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), PATIENCE) {
                Ok(_) => Ok(format!("port {port} accepts connections")),
                Err(_) => Err(format!("nothing listens on 127.0.0.1:{port}, its $PORT")),
            }
        }
        (_, None, None) => Ok("started".into()),
    })
}

fn get(port: u16, path: &str) -> Answer {
    // Neither a proxy nor a redirect may take the request off this machine.
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false);
    let url = format!("http://127.0.0.1:{port}{path}");
    let response = config
        .timeout_global(Some(PATIENCE))
        .build()
        .new_agent()
        .get(&url)
        .call();
    let status = response
        .map_err(|error| format!("GET {url}: {error}"))?
        .status()
        .as_u16();
    let seen = format!("GET {url} gave {status}");
    if status < 400 { Ok(seen) } else { Err(seen) }
}
