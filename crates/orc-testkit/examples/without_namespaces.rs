//! Runs a command as on a machine that refuses namespaces.
//!
//! ```sh
//! target/debug/examples/without_namespaces docker cargo test --test cli sandbox::
//! ```

use std::error::Error;

#[cfg(target_os = "linux")]
#[allow(clippy::disallowed_methods)] // Starting the command is this program's whole job.
fn main() -> Result<(), Box<dyn Error>> {
    use std::os::unix::process::CommandExt;

    use orc_testkit::Refusal;

    const USAGE: &str = "usage: without_namespaces docker|ubuntu PROGRAM [ARGUMENT]...";

    let mut arguments = std::env::args_os().skip(1);
    let refusal = match arguments.next().ok_or(USAGE)?.to_str() {
        Some("docker") => Refusal::Docker,
        Some("ubuntu") => Refusal::Ubuntu,
        _ => return Err(USAGE.into()),
    };
    let mut command = std::process::Command::new(arguments.next().ok_or(USAGE)?);
    refusal.apply_to(command.args(arguments));
    Err(command.exec().into())
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), Box<dyn Error>> {
    Err("only Linux has namespaces to refuse".into())
}
