//! Turns a worker's `bd` command line into a reply, in one transaction of the store.

use std::cell::Cell;

use clap::Parser;
use orc_exec::bd_channel::Reply;
use orc_model::error::{Error, Result};
use orc_model::marker::defuse;
use orc_model::names::Branch;
use orc_store::Lease;
use parking_lot::Mutex;
use serde_json::json;

use super::commands;
use super::output::Output;
use super::scope::{Claim, Scope, refusal};
use super::syntax::{Command, CommandLine};
use crate::workspace::Workspace;

/// Answers the `bd` calls of one attempt's worker.
pub struct BdHandler<'a> {
    ws: &'a Workspace,
    lease: &'a Lease,
    base: Option<&'a Branch>,
    claim: Mutex<Claim>,
}

impl<'a> BdHandler<'a> {
    /// Returns the handler for the worker that holds `lease`. `base` is the base branch that `bd`
    /// shows, if the task has a repo.
    pub fn new(ws: &'a Workspace, lease: &'a Lease, base: Option<&'a Branch>) -> Self {
        Self {
            ws,
            lease,
            base,
            claim: Mutex::new(Claim::InProgress),
        }
    }

    /// Returns whether the worker last reported its own task as blocked.
    pub fn says_blocked(&self) -> bool {
        *self.claim.lock() == Claim::Blocked
    }

    /// Runs the command line `bd <args>`.
    pub fn answer(&self, args: Vec<String>) -> Reply {
        let argv = std::iter::once("bd".to_owned()).chain(args);
        let line = match CommandLine::try_parse_from(argv) {
            Ok(line) => line,
            Err(error) if error.use_stderr() => return Reply::failure(error.render().to_string()),
            Err(help) => return Reply::success(help.render().to_string()),
        };
        match self.run(line.command) {
            Ok(output) if line.json => Reply::success(format!("{:#}\n", output.json)),
            Ok(_) if line.quiet => Reply::success(String::new()),
            // Markers are defused as in the prompt, so that repeating this text reports no result.
            Ok(output) => Reply::success(defuse(&output.text)),
            Err(error) if line.json => Reply {
                stdout: format!("{:#}\n", json!({ "error": error.message })),
                ..failure(&error)
            },
            Err(error) => failure(&error),
        }
    }

    /// Runs the command. If it fails, neither the store nor the worker's claim changes.
    fn run(&self, command: Command) -> Result<Output> {
        let mut claim = self.claim.lock();
        let new_claim = Cell::new(*claim);
        let output = self.ws.store.write(|db| {
            if !db.holds(self.lease)? {
                return Err(refusal("this attempt is over"));
            }
            let scope = Scope {
                db,
                own: &self.lease.task,
                base: self.base,
                claim: &new_claim,
            };
            commands::run(&scope, command, &self.ws.config.run)
        })?;
        *claim = new_claim.get();
        Ok(output)
    }
}

fn failure(error: &Error) -> Reply {
    Reply::failure(format!("Error: {error}\n"))
}
