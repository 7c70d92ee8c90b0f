//! Collects what one job shows of its denials while it runs, and names them afterwards.

use orc_model::sandbox::{Connection, Denial};
use orc_model::text::plain;
use orc_sys::process::Program;

use super::output_ends::OutputEnds;
use super::{command_text, paths, ports, variables, warning};
use crate::machine::Machine;
use crate::tree::Slot;

/// How many denials of one job are kept.
const MAX_DENIALS: usize = 50;

/// A longer line is data, such as minified code, and no error message.
const MAX_LINE_BYTES: usize = 2000;

pub struct DenialFinder<'a> {
    machine: &'a Machine,
    slot: &'a Slot,
    program: Program,
    output: OutputEnds,
    is_json: bool,
    may_guess: bool,
}

impl<'a> DenialFinder<'a> {
    /// Prepares for a job that runs `program` in `slot`.
    pub fn new(machine: &'a Machine, slot: &'a Slot, program: &Program) -> Self {
        Self {
            machine,
            slot,
            program: program.clone(),
            output: OutputEnds::default(),
            is_json: false,
            may_guess: false,
        }
    }

    /// Says that the job quotes the output of its commands in JSON, as the built-in agents do.
    pub fn expect_json(&mut self) {
        self.is_json = true;
    }

    /// Says that the job has failed. If it has printed nothing, as `test` does not, its denials are
    /// then guessed from its command and its scripts.
    pub fn guess_if_silent(&mut self) {
        self.may_guess = true;
    }

    /// Takes the next piece of the job's output.
    pub fn push(&mut self, bytes: &[u8]) {
        self.output.push(bytes);
    }

    /// Returns the denials of the job, which has tried these `connections`.
    pub fn finish(self, connections: &[Connection]) -> Vec<Denial> {
        let (host, program) = (self.machine.host(), &self.program);
        let (Some(rules), Ok(sandbox)) = (&program.sandbox, self.machine.sandbox()) else {
            return Vec::new();
        };
        let mut output = self.output.text();
        if self.is_json {
            output = output.replace("\\n", "\n").replace("\\\"", "\"");
        }
        let output = plain(&output);
        let mut lines: Vec<&str> = output.lines().map(str::trim).collect();
        lines.retain(|line| !line.is_empty() && line.len() <= MAX_LINE_BYTES);
        let guesses = self.may_guess && lines.is_empty();
        let command = if guesses {
            command_text::with_scripts(program)
        } else {
            command_text::command_line(program)
        };

        let mut found: Vec<Denial> = connections
            .iter()
            .filter_map(Denial::of_connection)
            .collect();
        if let Some(network) = &rules.network {
            found.extend(ports::refused(network, &lines, &command));
        }
        let view = paths::JobView {
            rules,
            slot: self.slot.path(),
            job_home: program
                .env
                .get(std::ffi::OsStr::new("HOME"))
                .map(AsRef::as_ref),
            user_home: host.home(),
        };
        found.extend(view.refused(&lines, &command));
        if guesses {
            found.extend(view.hidden_in(&command));
        }
        found.extend(variables::withheld(
            sandbox.withheld(),
            &program.env,
            &lines,
            &command,
        ));

        let mut denials: Vec<Denial> = Vec::new();
        for mut denial in found {
            let is_new = !denials.iter().any(|known| known.is_same_as(&denial));
            if is_new && denials.len() < MAX_DENIALS {
                if denial.warning.is_none() {
                    denial.warning = warning(host, &denial);
                }
                denials.push(denial);
            }
        }
        denials
    }
}
