//! Finds a program that `gate.checks` cannot start.
//!
//! Those checks need every repo and the services, so they get no trial run.

use orc_ecosystem::proof::first_program;
use orc_model::error::{Code, Error, Result};
use orc_model::proof::Missing;

use crate::runners;
use crate::workspace::Workspace;

/// Fails if one of `gate.checks` begins with a program that is not installed.
pub fn require_gate_programs(ws: &Workspace) -> Result<()> {
    // A node has programs of its own.
    if runners::is_remote(ws) {
        return Ok(());
    }
    for check in &ws.config.gate.checks {
        if let Some(program) = first_program(check)
            && ws.host().find(&program, ws.root()).is_none()
        {
            let hint = format!("install `{program}`, or correct `gate.checks` in orc.toml");
            let cause = Missing::Program(program);
            let message = format!("the gate's check `{check}` cannot run: {cause}");
            return Err(Error::needs_person(Code::ChecksCannotRun, message).hint(hint));
        }
    }
    Ok(())
}
