//! The `orc` binary: reads the command line, calls the engine, and prints.

mod advice;
mod args;
mod commands;
mod help;
mod live;
mod output;
mod prompts;

use std::io::Write;
use std::process::ExitCode;

use clap::FromArgMatches;
use orc_exec::bd_channel;
use orc_exec::runner::node;
use orc_model::error::{Code, Error, Kind};
use orc_sys::host::Host;
use orc_sys::process::{service_host, supervisor};

use crate::args::Cli;
use crate::output::Out;

/// How a command that did its job ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    NeedsPerson = 3,
}

fn main() -> ExitCode {
    let argv: Vec<_> = std::env::args_os().collect();
    if argv
        .get(1)
        .is_some_and(|first| first == supervisor::COMMAND)
    {
        return ExitCode::from(supervisor::main(&argv[2..]) as u8);
    }
    if let [exe, first, lifeline] = argv.as_slice()
        && first == service_host::COMMAND
    {
        let exe = std::env::current_exe().unwrap_or_else(|_| exe.into());
        let kept = Host::new("/".as_ref(), exe, std::env::vars_os())
            .and_then(|host| service_host::main(&host, lifeline.as_ref()));
        return kept.map_or_else(
            |error| fail(Out { json: false }, &error),
            |()| ExitCode::SUCCESS,
        );
    }
    if argv.get(1).is_some_and(|first| first == node::COMMAND) {
        let exe = std::env::current_exe().unwrap_or_else(|_| argv[0].clone().into());
        let served = Host::new("/".as_ref(), exe, std::env::vars_os()).and_then(node::main);
        return served.map_or_else(
            |error| fail(Out { json: false }, &error),
            |()| ExitCode::SUCCESS,
        );
    }
    if argv
        .get(1)
        .is_some_and(|first| first == bd_channel::COMMAND)
    {
        let reply = bd_channel::client(std::env::vars_os(), &argv[2..]);
        let _ = std::io::stdout()
            .write_all(reply.stdout.as_bytes())
            .and(std::io::stderr().write_all(reply.stderr.as_bytes()));
        return ExitCode::from(reply.code);
    }
    let parsed = help::command().try_get_matches_from(&argv);
    let cli = match parsed.and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches)) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && argv.iter().any(|arg| arg == "--json") => {
            let text = error.render().to_string();
            let (message, hint) = text
                .trim_start_matches("error: ")
                .split_once("\n\n")
                .unwrap_or((&text, ""));
            return fail(
                Out { json: true },
                &Error::usage(Code::Usage, message).hint(hint.trim()),
            );
        }
        Err(error) => error.exit(),
    };
    let out = Out {
        json: cli.global.json,
    };
    match commands::run(cli) {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => fail(out, &error),
    }
}

fn fail(out: Out, error: &Error) -> ExitCode {
    out.error(error);
    ExitCode::from(match error.kind {
        Kind::Failed => Exit::Failed,
        Kind::Usage => Exit::Usage,
        Kind::NeedsPerson => Exit::NeedsPerson,
    } as u8)
}
