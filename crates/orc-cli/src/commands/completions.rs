//! `orc completions` prints a completion script for a shell.

use clap_complete::Shell;

use crate::exit::Exit;
use crate::output::print_stdout;

#[derive(clap::Args)]
pub struct Args {
    /// Shell to write the script for
    shell: Shell,
}

pub fn run(mut orc: clap::Command, args: &Args) -> Exit {
    // The generator panics on a closed pipe, so it does not write to stdout itself.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut orc, "orc", &mut script);
    print_stdout(String::from_utf8_lossy(&script).trim_end());
    Exit::Done
}
