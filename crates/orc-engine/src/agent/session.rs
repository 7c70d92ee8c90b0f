//! One run of an agent: the prompt in, the output logged and decoded, the result out.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use orc_model::agent::{Decoder, Dialect, Failure, Report, Signal, Usage};
use orc_model::marker::{Marker, NoMarker};
use orc_model::names::Oid;

use super::{Agent, Given, Home, Launch};
use crate::budget::Budget;
use crate::error::Result;
use crate::files;
use crate::git::Repo;
use crate::log::Log;
use crate::process::{End, Job, Program, Stream};
use crate::progress::Watch;
use crate::records::Attempt;
use crate::tree::Slot;
use crate::workspace::Workspace;

/// How often a running agent's login is compared with the user's, and the budget with what all agents have spent.
const TICK: Duration = Duration::from_secs(3);

/// One refusal may only mean that a token wants refreshing.
const REFUSALS: u32 = 2;

pub struct Session<'a> {
    pub agent: &'a Agent,
    pub attempt: &'a Attempt,
    /// Whether it carries on an interrupted attempt of the same agent, in the same slot.
    pub continues: bool,
    /// The id of the conversation to continue, and what that has used so far.
    pub resume: Option<(String, Usage)>,
    pub slot: &'a Slot,
    /// The folder, the variables and the sandbox; the agent supplies the arguments.
    pub program: Program,
    pub prompt: PathBuf,
    /// The commits that its trees were made from.
    pub trees: &'a [(&'a Repo, Oid)],
}

pub struct Finished {
    pub end: End,
    pub report: Report,
    /// The end of its output, as it was written.
    pub tail: String,
    pub tail_is_cut: bool,
    pub last_output: String,
}

struct Listener<'a> {
    ws: &'a Workspace,
    attempt: &'a Attempt,
    log: Log<'a>,
    refusals: u32,
    refused: Option<Failure>,
    fault: Result<()>,
}

impl Agent {
    /// The variables that the user has set for it.
    pub fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        self.env.iter().map(|(name, value)| (name.into(), value.into()))
    }
}

/// Hears an agent's output as it comes, and may ask for it to stop.
pub type Ear<'a> = &'a mut dyn FnMut(Stream, &[u8]) -> ControlFlow<()>;

impl Session<'_> {
    pub fn run(self, ws: &Workspace, watch: Watch) -> Result<Finished> {
        let Self { agent, attempt, continues, resume, slot, program, prompt, trees } = self;
        let text = String::from_utf8_lossy(&files::read(&prompt)?.unwrap_or_default()).into_owned();
        let given = Given { prompt: &text, trees };
        let (id, used) = resume.unzip();
        let start = Start { agent, continues, resume: id.as_deref(), slot, program, prompt };
        listen(ws, agent, attempt, used.unwrap_or_default(), given, watch, |ear| start.run(ws, watch, ear))
    }
}

/// The half of a session that happens where the agent runs.
pub struct Start<'a> {
    pub agent: &'a Agent,
    pub continues: bool,
    pub resume: Option<&'a str>,
    pub slot: &'a Slot,
    pub program: Program,
    pub prompt: PathBuf,
}

impl Start<'_> {
    pub fn run(self, ws: &Workspace, watch: Watch, ear: Ear) -> Result<End> {
        let Self { agent, continues, resume, slot, mut program, prompt } = self;
        let (sandbox, folder) = (ws.sandbox()?, slot.own("agent"));
        // Any other program has no conversation to name, and may keep what it likes there.
        let keep = resume.is_some() || (continues && agent.dialect == Dialect::Plain);
        let home = Home::seed(agent, ws.host(), &folder, keep)?;
        let argv = agent.argv(&Launch { resume, sandboxed: sandbox.is_on(), budget_usd: Budget::of(ws)?.usd_left() });
        program.allow(|rules| rules.write([&folder]).read(sandbox.scripts(&argv)));
        program.argv = argv.into_iter().map(Into::into).collect();
        home.apply(&mut program);

        let job = Job {
            cancel: Some(watch.cancel),
            stdin: Some(prompt),
            busy: Some(slot.busy()),
            silence: Some(ws.config.run.silence.0),
            tick: Some(TICK),
            ..Job::new(program, ws.config.run.timeout.0)
        };
        let end = job.run(ws.host(), |stream, bytes| {
            let _ = (stream == Stream::Tick).then(|| home.sync_credentials());
            ear(stream, bytes)
        });
        if let Err(error) = home.write_back() {
            watch.notice(&format!("the agent's refreshed login could not be kept: {error}"));
        }
        end
    }
}

/// The half that happens beside the store: logs and decodes what `run` hears. `used` is what the conversation had cost.
pub fn listen(
    ws: &Workspace,
    agent: &Agent,
    attempt: &Attempt,
    used: Usage,
    given: Given,
    watch: Watch,
    run: impl FnOnce(Ear) -> Result<End>,
) -> Result<Finished> {
    let log = Log::create(&ws.store.dir().join(Workspace::log_path(&attempt.id)), watch)?;
    let mut listener = Listener { ws, attempt, log, refusals: 0, refused: None, fault: Ok(()) };
    let mut decoder = Decoder::continuing(agent.dialect, used);
    let end = run(&mut |stream, bytes| match stream {
        Stream::Stdout => listener.hear(decoder.push(bytes)),
        Stream::Stderr => listener.hear(decoder.push_stderr(bytes)),
        Stream::Tick => within_budget(ws),
    });
    // A built-in agent's stream keeps the output of its tools apart from its words, so its trees need no search.
    let given = if agent.dialect == Dialect::Plain { given } else { Given { trees: &[], ..given } };
    let originals = std::cell::LazyCell::new(|| given.markers(ws, &attempt.task));
    let mut search = Ok(());
    let (signals, mut report) = decoder.finish_ignoring(|sighting| match &*originals {
        Ok(originals) => originals.iter().any(|original| sighting.is_copy_of(original)),
        Err(error) => {
            search = Err(error.clone());
            false
        }
    });
    let _ = listener.hear(signals);
    report.failure = listener.refused.or(report.failure);
    let ((tail, tail_is_cut), last_output) = (listener.log.tail(), listener.log.last(1200));
    listener.fault.and(listener.log.finish())?;
    let end = end?;
    search?;
    let claims_success = matches!(report.marker, Ok(Marker::Ok { .. } | Marker::Decomposed { .. }));
    if claims_success && !has_ended_well(ws, agent, end, &report) {
        report.marker = Err(NoMarker::Unconfirmed);
    }
    Ok(Finished { end, report, tail, tail_is_cut, last_output })
}

/// Whether the agent's end backs a claim of success. What it printed before it crashed or hung may be half the story.
fn has_ended_well(ws: &Workspace, agent: &Agent, end: End, report: &Report) -> bool {
    // A built-in agent reports the cost of its last message after that message. If this uses up the budget, orc
    // stops it, or it stops itself with an error, although it has finished.
    let is_cut_off = match end {
        End::Exited(0) => return true,
        End::Exited(_) => matches!(report.failure, Some(Failure::Other(_))),
        End::Stopped => true,
        End::Deadline | End::Silent | End::Cancelled => false,
    };
    is_cut_off && agent.dialect != Dialect::Plain && within_budget(ws).is_break()
}

fn within_budget(ws: &Workspace) -> ControlFlow<()> {
    if Budget::of(ws).is_ok_and(|budget| budget.exhausted().is_some()) {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}

impl Listener<'_> {
    /// Breaks when there is no point in letting the agent go on.
    fn hear(&mut self, signals: Vec<Signal>) -> ControlFlow<()> {
        let (store, id, mut flow) = (&self.ws.store, &self.attempt.id, ControlFlow::Continue(()));
        for signal in signals {
            // Stored as they come, so that they survive a crash.
            let stored = match signal {
                Signal::Output(bytes) => {
                    self.log.push(&bytes);
                    Ok(())
                }
                Signal::Session(session) => store.write(|db| db.set_session(id, Some(&session))),
                Signal::Usage(usage) => {
                    self.refusals = 0;
                    store.write(|db| db.set_usage(id, &usage)).map(|()| flow = within_budget(self.ws))
                }
                Signal::Trouble(failure) => {
                    self.refusals += u32::from(matches!(failure, Failure::Auth(_)));
                    if self.refusals == REFUSALS {
                        self.refused.get_or_insert(failure);
                    }
                    Ok(())
                }
            };
            self.fault = self.fault.clone().and(stored);
        }
        if self.refused.is_some() || self.fault.is_err() { ControlFlow::Break(()) } else { flow }
    }
}
