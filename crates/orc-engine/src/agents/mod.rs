//! Runs an agent and records the run: its output logged and decoded, and its cost counted against the budget.

mod quotations;

pub mod bd;
pub mod budget;

use std::ops::ControlFlow;
use std::path::PathBuf;

use orc_exec::agent::{Agent, OutputSink, Start};
use orc_exec::machine::log_path;
use orc_exec::tree::Slot;
use orc_git::Repo;
use orc_model::agent::{Decoder, Dialect, Failure, Report, Signal, Usage};
use orc_model::error::Result;
use orc_model::marker::{Marker, NoMarker};
use orc_model::names::Oid;
use orc_model::records::Attempt;
use orc_sys::files;
use orc_sys::log::Log;
use orc_sys::process::{End, Program, Stream};
use orc_sys::progress::Watch;

pub use self::quotations::Given;
use crate::agents::budget::Budget;
use crate::workspace::Workspace;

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

impl Session<'_> {
    pub fn run(self, ws: &Workspace, watch: Watch) -> Result<Finished> {
        let Self {
            agent,
            attempt,
            continues,
            resume,
            slot,
            program,
            prompt,
            trees,
        } = self;
        let text = String::from_utf8_lossy(&files::read(&prompt)?.unwrap_or_default()).into_owned();
        let given = Given {
            prompt: &text,
            trees,
        };
        let (id, used) = resume.unzip();
        let budget_usd = Budget::of(ws)?.usd_left();
        let start = Start {
            budget_usd,
            agent,
            continues,
            resume: id.as_deref(),
            slot,
            program,
            prompt,
        };
        listen(
            ws,
            agent,
            attempt,
            used.unwrap_or_default(),
            given,
            watch,
            |ear| start.run(ws.machine()?, watch, ear),
        )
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
    run: impl FnOnce(OutputSink) -> Result<End>,
) -> Result<Finished> {
    let log = Log::create(&ws.store.dir().join(log_path(&attempt.id)), watch)?;
    let mut listener = Listener {
        ws,
        attempt,
        log,
        refusals: 0,
        refused: None,
        fault: Ok(()),
    };
    let mut decoder = Decoder::continuing(agent.dialect, used);
    let end = run(&mut |stream, bytes| match stream {
        Stream::Stdout => listener.hear(decoder.push(bytes)),
        Stream::Stderr => listener.hear(decoder.push_stderr(bytes)),
        Stream::Tick => within_budget(ws),
    });
    // A built-in agent's stream keeps the output of its tools apart from its words, so its trees need no search.
    let given = if agent.dialect == Dialect::Plain {
        given
    } else {
        Given {
            trees: &[],
            ..given
        }
    };
    let originals = std::cell::LazyCell::new(|| given.markers(ws, &attempt.task));
    let mut search = Ok(());
    let (signals, mut report) = decoder.finish_ignoring(|sighting| match &*originals {
        Ok(originals) => originals
            .iter()
            .any(|original| sighting.is_copy_of(original)),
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
    let claims_success = matches!(
        report.marker,
        Ok(Marker::Ok { .. } | Marker::Decomposed { .. })
    );
    if claims_success && !has_ended_well(ws, agent, end, &report) {
        report.marker = Err(NoMarker::Unconfirmed);
    }
    Ok(Finished {
        end,
        report,
        tail,
        tail_is_cut,
        last_output,
    })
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
                    store
                        .write(|db| db.set_usage(id, &usage))
                        .map(|()| flow = within_budget(self.ws))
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
        if self.refused.is_some() || self.fault.is_err() {
            ControlFlow::Break(())
        } else {
            flow
        }
    }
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
