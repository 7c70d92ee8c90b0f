//! The `orc` binary: reads the command line, calls the engine, and prints.

mod args;
mod cli;
mod commands;
mod dispatch;
mod exit;
mod help;
mod internal;
mod live;
mod open;
mod output;
mod prompts;
mod render;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use orc_model::error::{Code, Error};

use crate::cli::Cli;
use crate::exit::fail;
use crate::output::Format;

fn main() -> ExitCode {
    let argv: Vec<OsString> = std::env::args_os().collect();
    if let Some(code) = internal::run(&argv) {
        return code;
    }
    let cli = match parse(&argv) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && argv.iter().any(|arg| arg == "--json") => {
            return fail(Format::Json, &usage_error(&error));
        }
        Err(error) => error.exit(),
    };
    let format = cli.global.format();
    match dispatch::run(cli) {
        Ok(exit) => exit.into(),
        Err(error) => fail(format, &error),
    }
}

fn parse(argv: &[OsString]) -> Result<Cli, clap::Error> {
    let mut matches = help::with_help(Cli::command()).try_get_matches_from(argv)?;
    Cli::from_arg_matches_mut(&mut matches)
}

/// Converts clap's error to orc's: its first paragraph is the message, and the rest is the hint.
fn usage_error(error: &clap::Error) -> Error {
    let text = error.render().to_string();
    let (message, hint) = text
        .trim_start_matches("error: ")
        .split_once("\n\n")
        .unwrap_or((&text, ""));
    Error::usage(Code::Usage, message).hint(hint.trim())
}
