//! One run of an agent: the prompt in, the output logged and decoded, the result out.

use std::ops::ControlFlow;
use std::path::PathBuf;

use orc_model::agent::{Decoder, Report, Signal};

use super::{Agent, Home, Launch};
use crate::error::Result;
use crate::log::Log;
use crate::process::{End, Job, Program, Stream};
use crate::progress::Watch;
use crate::records::Attempt;
use crate::workspace::Workspace;

pub struct Session<'a> {
    pub agent: &'a Agent,
    pub attempt: &'a Attempt,
    /// The folder and the variables; the agent supplies the arguments.
    pub program: Program,
    pub prompt: PathBuf,
    pub busy: PathBuf,
}

pub struct Finished {
    pub end: End,
    pub report: Report,
    pub last_output: String,
}

impl Session<'_> {
    pub fn run(self, ws: &Workspace, watch: Watch) -> Result<Finished> {
        let Self { agent, attempt, mut program, prompt, busy } = self;
        program.argv = agent.argv(&Launch::default()).into_iter().map(Into::into).collect();
        program.env.extend(agent.env.iter().map(|(name, value)| (name.into(), value.into())));
        let home = Home::seed(agent, ws.host(), &busy.with_file_name("agent"), false)?;
        home.apply(&mut program);

        let mut log = Log::create(&ws.store.dir().join(Workspace::log_path(&attempt.id)), watch)?;
        let mut decoder = Decoder::new(agent.dialect);
        let mut stored = Ok(());
        let mut handle = |log: &mut Log, signal| match signal {
            Signal::Output(bytes) => log.push(&bytes),
            // Stored as they come, so that they survive a crash.
            Signal::Session(id) => stored = ws.store.write(|db| db.set_session(&attempt.id, &id)),
            Signal::Usage(usage) => stored = ws.store.write(|db| db.set_usage(&attempt.id, &usage)),
            Signal::Trouble(_) => {}
        };
        let job = Job::new(program, ws.config.run.timeout.0);
        let job = Job { cancel: Some(watch.cancel), stdin: Some(prompt), busy: Some(busy), ..job };
        let end = job.run(ws.host(), |stream, bytes| {
            let signals = match stream {
                Stream::Stdout => decoder.push(bytes),
                Stream::Stderr => decoder.push_stderr(bytes),
            };
            signals.into_iter().for_each(|signal| handle(&mut log, signal));
            ControlFlow::Continue(())
        })?;
        let (signals, report) = decoder.finish();
        signals.into_iter().for_each(|signal| handle(&mut log, signal));
        let last_output = log.last(1200);
        stored.and(log.finish()).and(home.write_back())?;
        Ok(Finished { end, report, last_output })
    }
}
