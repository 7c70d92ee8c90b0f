//! Runs orc as a job on a node: it waits for its order, carries it out, and holds the result until
//! that is fetched.

mod environment;
mod execute;
mod mirror;
mod outbox;
mod pruning;
mod saved_work;
mod secrets;
mod server;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use orc_model::error::Result;
use orc_sys::files::IoContext;
use orc_sys::host::Host;
use orc_sys::process::Cancel;

use self::environment::JobEnvironment;
use self::outbox::Phase;
use self::server::Server;

/// The first argument that makes the `orc` binary a job.
pub const COMMAND: &str = "__node";

/// How long a job waits for its order, in case the orc process that submitted it has died.
const WAIT_FOR_ORDER: Duration = Duration::from_secs(10 * 60);
/// How long a finished job waits for its result to be fetched.
const WAIT_FOR_FETCH: Duration = Duration::from_secs(24 * 3600);
/// How long it waits for that once Nomad has told it to stop.
const WAIT_FOR_FETCH_WHEN_STOPPED: Duration = Duration::from_secs(3);
const SIGNAL_POLL: Duration = Duration::from_millis(200);

/// Runs orc as a Nomad job: it listens for the orc that submitted it, and returns once that has
/// fetched the result. It gives up if no order comes or nobody fetches the result in time, but
/// never while it is working.
pub fn main(mut host: Host) -> Result<()> {
    let environment = JobEnvironment::take(&mut host)?;
    let listener = TcpListener::bind(&environment.address).at("listen on", &environment.address)?;
    let signals = Cancel::on_signals()?;
    let server = Arc::new(Server::new(host, environment)?);
    let accepting = Arc::clone(&server);
    std::thread::spawn(move || accepting.accept_all(&listener));

    loop {
        let phase = server.outbox.wait_until_done(SIGNAL_POLL);
        let is_stopped = signals.is_cancelled();
        if is_stopped {
            server.cancel.cancel();
        }
        let should_exit = match phase {
            Phase::AwaitingOrder(waited) => is_stopped || waited >= WAIT_FOR_ORDER,
            Phase::Working => false,
            Phase::AwaitingFetch(waited) if is_stopped => waited >= WAIT_FOR_FETCH_WHEN_STOPPED,
            Phase::AwaitingFetch(waited) => waited >= WAIT_FOR_FETCH,
            Phase::Done => true,
        };
        if should_exit {
            return Ok(());
        }
    }
}
