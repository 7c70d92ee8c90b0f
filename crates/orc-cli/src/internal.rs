//! The hidden commands with which orc starts its own binary as a helper process. They bypass clap.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use orc_exec::bd_channel;
use orc_exec::checks::wrapper;
use orc_exec::runner::node;
use orc_model::error::Result;
use orc_sys::files::IoContext;
use orc_sys::host::Host;
use orc_sys::probe;
use orc_sys::process::{service_host, supervisor};

use crate::exit::fail;
use crate::output::Format;

/// Runs the hidden command that `argv` names. Returns `None` if it names none.
pub fn run(argv: &[OsString]) -> Option<ExitCode> {
    let [program, command, args @ ..] = argv else {
        return None;
    };
    if command == supervisor::COMMAND {
        return Some(ExitCode::from(supervisor::main(args) as u8));
    }
    if command == service_host::COMMAND
        && let [lifeline] = args
    {
        let result = host(program).and_then(|host| service_host::main(&host, lifeline.as_ref()));
        return Some(exit_code(result));
    }
    if command == probe::COMMAND
        && let [actions] = args
    {
        #[expect(clippy::disallowed_methods, reason = "the probe's job has no `Host`")]
        let proxy = std::env::var_os("HTTP_PROXY");
        let result = probe::main(actions, proxy.as_deref());
        return Some(exit_code(result.at("run", "the sandbox's trial job")));
    }
    if command == node::COMMAND {
        return Some(exit_code(host(program).and_then(node::main)));
    }
    if command == bd_channel::COMMAND {
        return Some(forward_bd_call(args));
    }
    if command == wrapper::COMMAND
        && let [name, path, arguments @ ..] = args
    {
        #[expect(clippy::disallowed_methods, reason = "a check's shim has no `Host`")]
        let variables = std::env::vars_os().collect();
        let code = wrapper::main(variables, name, path, arguments);
        return Some(ExitCode::from(code as u8));
    }
    None
}

fn host(program: &OsString) -> Result<Host> {
    let exe = std::env::current_exe().unwrap_or_else(|_| program.into());
    #[expect(
        clippy::disallowed_methods,
        reason = "the environment is read once, into `Host`"
    )]
    let variables = std::env::vars_os();
    Host::new(Path::new("/"), exe, variables)
}

fn exit_code(result: Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => fail(Format::Text, &error),
    }
}

/// Sends a worker's `bd` call to the orc that runs the worker, and prints the reply.
fn forward_bd_call(args: &[OsString]) -> ExitCode {
    #[expect(clippy::disallowed_methods, reason = "a worker's `bd` has no `Host`")]
    let reply = bd_channel::client(std::env::vars_os(), args);
    let _ = std::io::stdout().write_all(reply.stdout.as_bytes());
    let _ = std::io::stderr().write_all(reply.stderr.as_bytes());
    ExitCode::from(reply.code)
}
