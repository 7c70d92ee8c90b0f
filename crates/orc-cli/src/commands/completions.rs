//! `orc completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Exit;
use crate::args::Cli;
use crate::output::say;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that is to read the script
    shell: Shell,
}

pub fn run(args: &Args) -> Exit {
    // Not straight to stdout, where the generator would panic at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "orc", &mut script);
    say(String::from_utf8_lossy(&script).trim_end());
    Exit::Done
}
