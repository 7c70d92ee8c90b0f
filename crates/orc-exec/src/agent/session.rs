//! One run of an agent: the prompt in, the output logged and decoded, the result out.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use orc_model::agent::Dialect;
use orc_model::error::Result;
use orc_sys::process::{End, Job, Program, Stream};
use orc_sys::progress::Watch;

use super::{Agent, Home, Launch};
use crate::machine::Machine;
use crate::tree::Slot;

/// How often a running agent's login is compared with the user's, and the budget with what all agents have spent.
const TICK: Duration = Duration::from_secs(3);

impl Agent {
    /// The variables that the user has set for it.
    pub fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        self.env
            .iter()
            .map(|(name, value)| (name.into(), value.into()))
    }
}

/// Hears an agent's output as it comes, and may ask for it to stop.
pub type OutputSink<'a> = &'a mut dyn FnMut(Stream, &[u8]) -> ControlFlow<()>;

/// The half of a session that happens where the agent runs.
pub struct Start<'a> {
    pub agent: &'a Agent,
    pub continues: bool,
    pub resume: Option<&'a str>,
    /// What it may still spend.
    pub budget_usd: Option<f64>,
    pub slot: &'a Slot,
    pub program: Program,
    pub prompt: PathBuf,
}

impl Start<'_> {
    pub fn run(self, machine: &Machine, watch: Watch, ear: OutputSink) -> Result<End> {
        let Self {
            agent,
            continues,
            resume,
            budget_usd,
            slot,
            mut program,
            prompt,
        } = self;
        let (sandbox, folder) = (machine.sandbox()?, slot.own("agent"));
        // Any other program has no conversation to name, and may keep what it likes there.
        let keep = resume.is_some() || (continues && agent.dialect == Dialect::Plain);
        let home = Home::seed(agent, machine.host(), &folder, keep)?;
        let argv = agent.argv(&Launch {
            resume,
            sandboxed: sandbox.is_on(),
            budget_usd,
        });
        program.allow(|rules| rules.write([&folder]).read(sandbox.scripts(&argv)));
        program.argv = argv.into_iter().map(Into::into).collect();
        home.apply(&mut program);

        let job = Job {
            cancel: Some(watch.cancel),
            stdin: Some(prompt),
            busy: Some(slot.busy()),
            silence: Some(machine.config.run.silence.0),
            tick: Some(TICK),
            ..Job::new(program, machine.config.run.timeout.0)
        };
        let end = job.run(machine.host(), |stream, bytes| {
            let _ = (stream == Stream::Tick).then(|| home.sync_credentials());
            ear(stream, bytes)
        });
        if let Err(error) = home.write_back() {
            watch.notice(&format!(
                "the agent's refreshed login could not be kept: {error}"
            ));
        }
        end
    }
}
