//! Records one run of an agent: logs and decodes its output, and stores its cost as it comes.

use std::cell::LazyCell;
use std::ops::ControlFlow;

use orc_exec::agent::{Agent, AgentExit, AgentHost, AgentJob, Assignment, OutputSink};
use orc_exec::bd_channel::{BdAnswerer, Reply};
use orc_exec::machine::log_path;
use orc_exec::tree::Slot;
use orc_git::Repo;
use orc_model::agent::{Decoder, Dialect, Failure, Report, Signal, Usage, retries_without_end};
use orc_model::error::{Error, Result};
use orc_model::marker::{Marker, NoMarker};
use orc_model::names::Oid;
use orc_model::records::Attempt;
use orc_model::sandbox::JobDenials;
use orc_sys::log::Log;
use orc_sys::process::{End, Program, Stream};
use orc_sys::progress::Watch;

use super::budget::Budget;
use super::denials::{self, FailedRun};
use super::end::{self, AgentEnd};
use super::quotations::quoted_markers;
use crate::workspace::Workspace;

/// A single refusal of the login may only mean that a token needs refreshing.
const MAX_REFUSALS: u32 = 2;

/// How many times in a row an agent may fail to reach its model. Claude Code gives up by itself
/// after ten retries.
const MAX_FAILED_CONNECTIONS: u32 = 12;

/// The pauses of an agent that retries without end grow to a minute, so it is stopped sooner.
const MAX_ENDLESS_RETRIES: u32 = 3;

/// How much of the end of the output is shown when a run has gone wrong.
const LAST_OUTPUT: usize = 1200;

pub struct AgentRun<'a> {
    pub agent: &'a Agent,
    pub attempt: &'a Attempt,
    pub assignment: &'a Assignment,
    /// The commits that its trees were made from.
    pub trees: &'a [(&'a Repo, Oid)],
    /// What the conversation that it resumes has used so far.
    pub used_before: Usage,
}

/// Where and how an agent runs on this machine.
pub struct LocalJob<'a> {
    pub slot: &'a Slot,
    pub program: Program,
    pub bd: BdAnswerer<'a>,
    /// Whether it carries on an interrupted attempt of the same agent, in the same slot.
    pub continues: bool,
    /// The id of the conversation to resume.
    pub conversation: Option<&'a str>,
}

pub struct Finished {
    pub end: AgentEnd,
    /// How its process ended, which is the whole result of a shell command.
    pub process: End,
    pub report: Report,
    /// The end of its output as it was written, and whether more came before.
    pub tail: String,
    pub tail_is_cut: bool,
    /// The last lines of its output, as plain text.
    pub last_output: String,
    /// What the sandbox has refused it.
    pub refused: JobDenials,
    dialect: Dialect,
}

impl Finished {
    /// Returns the denials that explain why the run has not done its job, if any do. `objection`
    /// says what is wrong with an answer that it has given.
    pub fn denied(&self, ws: &Workspace, objection: &str) -> Result<Option<JobDenials>> {
        let run = FailedRun {
            dialect: self.dialect,
            end: &self.end,
            has_had_answers: !end::has_used_nothing(&self.report.usage),
            last_output: &self.last_output,
            objection,
        };
        run.explained_by(&ws.store, &self.refused)
    }
}

/// Answers the `bd` of an agent that has no task of its own to change.
fn refuse_bd(_: Vec<String>) -> Reply {
    Reply::failure("Error: `bd` is only for workers, and this agent may only read\n".into())
}

impl<'a> LocalJob<'a> {
    /// Returns the job of an agent that only reads: it starts a new conversation, and its `bd`
    /// calls are refused.
    pub fn read_only(slot: &'a Slot, program: Program) -> Self {
        Self {
            slot,
            program,
            bd: &refuse_bd,
            continues: false,
            conversation: None,
        }
    }
}

impl AgentRun<'_> {
    /// Runs the agent on this machine.
    pub fn run_here(&self, ws: &Workspace, local: LocalJob, watch: Watch) -> Result<Finished> {
        let job = AgentJob {
            agent: self.agent,
            assignment: self.assignment,
            slot: local.slot,
            program: local.program,
            continues: local.continues,
            conversation: local.conversation,
            budget_usd: Budget::of(ws)?.usd_left(),
        };
        self.record(ws, watch, |output| {
            job.run(
                ws.machine()?,
                AgentHost {
                    output,
                    bd: local.bd,
                    on_end: &|| {},
                },
                watch,
            )
        })
    }

    /// Records the output that `run` passes to its sink, from an agent here or on a node.
    pub fn record(
        &self,
        ws: &Workspace,
        watch: Watch,
        run: impl FnOnce(OutputSink) -> Result<AgentExit>,
    ) -> Result<Finished> {
        let log = Log::create(&ws.store.dir().join(log_path(&self.attempt.id)), watch)?;
        let mut recorder = Recorder {
            ws,
            attempt: self.attempt,
            log,
            refusals: 0,
            failed_connections: 0,
            lasting_trouble: None,
            refused: None,
            store_error: None,
        };
        let mut decoder = Decoder::continuing(self.agent.dialect, self.used_before)
            .with_prices(self.agent.prices);
        let exit = run(&mut |stream, bytes| match stream {
            Stream::Stdout => recorder.record_events(decoder.push(bytes)),
            Stream::Stderr => recorder.record(decoder.push_stderr(bytes)),
            Stream::Tick => recorder.tick(),
        });

        let (signals, mut report, search_error) = self.finish_decoding(ws, decoder);
        // The agent has ended, so it no longer matters whether the recorder would stop it.
        let _ = recorder.record(signals);
        report.failure = recorder.refused.or(report.failure);
        if let Some(Failure::Auth(why)) = &report.failure
            && exit.as_ref().is_ok_and(|exit| exit.has_newer_login)
        {
            report.failure = Some(Failure::StaleToken(why.clone()));
        }
        let (tail, tail_is_cut) = recorder.log.tail();
        let last_output = recorder.log.last(LAST_OUTPUT);
        // A shell command has no prompt, and its exit code is its whole result.
        let passed = exit.as_ref().is_ok_and(|exit| exit.end == End::Exited(0))
            && (self.assignment.prompt.is_empty()
                || matches!(
                    report.marker,
                    Ok(Marker::Ok { .. } | Marker::Decomposed { .. } | Marker::Question { .. })
                ));
        let found = exit.as_ref().map(|exit| exit.denials.clone());
        let refused = denials::of_run(self.agent, passed, found.unwrap_or_default());
        recorder.log.push_remark(&refused.log_lines());
        let logged = recorder.log.finish();
        // Errors are returned only now that the output and the cost have been recorded.
        if let Some(error) = recorder.store_error {
            return Err(error);
        }
        logged?;
        let process = exit?.end;
        ws.machine()?
            .record_denials(self.attempt.task.as_str(), &refused)?;
        if let Some(error) = search_error {
            return Err(error);
        }

        let is_over_budget = Budget::of(ws)?.exhausted().is_some();
        let claims_success = matches!(
            report.marker,
            Ok(Marker::Ok { .. } | Marker::Decomposed { .. })
        );
        if claims_success && !self.has_ended_well(process, &report, is_over_budget) {
            report.marker = Err(NoMarker::Unconfirmed);
        }
        let end = end::classify(&end::Facts {
            process,
            marker: &report.marker,
            failure: report.failure.as_ref(),
            usage: &report.usage,
            is_over_budget,
        });
        Ok(Finished {
            end,
            process,
            report,
            tail,
            tail_is_cut,
            last_output,
            refused,
            dialect: self.agent.dialect,
        })
    }

    /// Decodes the rest of the output, and ignores any result marker that the agent only copied
    /// from its prompt or its trees.
    ///
    /// Returns the last signals, the report, and the error if the search for such markers has
    /// failed.
    fn finish_decoding(
        &self,
        ws: &Workspace,
        decoder: Decoder,
    ) -> (Vec<Signal>, Report, Option<Error>) {
        // A built-in agent's stream keeps the output of its tools apart from its words, so its
        // trees need no search.
        let trees = if self.agent.dialect == Dialect::Plain {
            self.trees
        } else {
            &[]
        };
        // The search runs git, so it is made only if the output has a marker.
        let quoted = LazyCell::new(|| {
            quoted_markers(
                &ws.store,
                &self.attempt.task,
                &self.assignment.prompt,
                trees,
            )
        });
        let mut search_error = None;
        let (signals, report) = decoder.finish_ignoring(|sighting| match &*quoted {
            Ok(quoted) => quoted.iter().any(|original| sighting.is_copy_of(original)),
            Err(error) => {
                search_error = Some(error.clone());
                false
            }
        });
        (signals, report, search_error)
    }

    /// Tells whether the end of the process backs a claim of success. What an agent printed before
    /// it crashed or hung may be only half of the story.
    fn has_ended_well(&self, process: End, report: &Report, is_over_budget: bool) -> bool {
        // A built-in agent reports the cost of its last message after that message. If this uses up
        // the budget, orc stops it, or it stops itself with an error, although it has finished.
        let was_cut_off = match process {
            End::Exited(0) => return true,
            End::Exited(_) => matches!(report.failure, Some(Failure::Other(_))),
            End::Stopped => true,
            End::Deadline | End::Silent | End::Cancelled => false,
        };
        was_cut_off && self.agent.dialect != Dialect::Plain && is_over_budget
    }
}

fn is_over_budget(ws: &Workspace) -> bool {
    Budget::of(ws).is_ok_and(|budget| budget.exhausted().is_some())
}

fn stop_if(should_stop: bool) -> ControlFlow<()> {
    if should_stop {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}

/// Stores what the decoder finds as it comes, so that it survives a crash.
struct Recorder<'a> {
    ws: &'a Workspace,
    attempt: &'a Attempt,
    log: Log<'a>,
    /// How often the login has been refused since the model last answered.
    refusals: u32,
    /// How often it has failed to reach its model since its last other event.
    failed_connections: u32,
    /// A failure that it is still retrying, although that cannot help.
    lasting_trouble: Option<Failure>,
    /// The refusal for which the agent was stopped.
    refused: Option<Failure>,
    store_error: Option<Error>,
}

impl Recorder<'_> {
    /// Returns `Break` if the budget is used up, or if the agent has neither ended nor gone on after
    /// a lasting failure. opencode would wait for hours in silence.
    fn tick(&mut self) -> ControlFlow<()> {
        if let Some(failure) = self.lasting_trouble.take() {
            self.refused.get_or_insert(failure);
        }
        stop_if(self.refused.is_some() || is_over_budget(self.ws))
    }

    /// Like `record`, for the signals from stdout. Any event there that is no retry shows that the
    /// agent has reached its model, which a line on stderr does not.
    fn record_events(&mut self, signals: Vec<Signal>) -> ControlFlow<()> {
        let is_trouble = |signal: &Signal| matches!(signal, Signal::Trouble(_));
        if !signals.is_empty() && !signals.iter().any(is_trouble) {
            self.failed_connections = 0;
            self.lasting_trouble = None;
        }
        self.record(signals)
    }

    /// Records `signals`, and returns `Break` if the agent should be stopped: its login is refused,
    /// its model stays unreachable, the store has failed, or the budget is used up.
    fn record(&mut self, signals: Vec<Signal>) -> ControlFlow<()> {
        let mut has_spent = false;
        for signal in signals {
            has_spent |= matches!(signal, Signal::Usage(_));
            if let Err(error) = self.record_one(signal) {
                self.store_error.get_or_insert(error);
            }
        }
        stop_if(
            self.refused.is_some()
                || self.store_error.is_some()
                || (has_spent && is_over_budget(self.ws)),
        )
    }

    /// Writes one signal to the log or the store. It also counts the refusals of the login since
    /// the model last answered, so that the agent is stopped after `MAX_REFUSALS`.
    fn record_one(&mut self, signal: Signal) -> Result<()> {
        let id = &self.attempt.id;
        match signal {
            Signal::Output(bytes) => self.log.push(&bytes),
            Signal::Session(session) => self
                .ws
                .store
                .write(|db| db.set_session(id, Some(&session)))?,
            Signal::Usage(usage) => {
                self.refusals = 0;
                self.ws.store.write(|db| db.set_usage(id, &usage))?;
            }
            Signal::Trouble(failure @ (Failure::Auth(_) | Failure::StaleToken(_))) => {
                self.refusals += 1;
                if self.refusals == MAX_REFUSALS {
                    self.refused.get_or_insert(failure);
                }
            }
            Signal::Trouble(failure @ Failure::Unreachable(_)) => {
                self.failed_connections += 1;
                let limit = if retries_without_end(&failure) {
                    MAX_ENDLESS_RETRIES
                } else {
                    MAX_FAILED_CONNECTIONS
                };
                if self.failed_connections >= limit {
                    self.refused.get_or_insert(failure);
                }
            }
            Signal::Trouble(failure) => {
                self.lasting_trouble = Some(failure).filter(Failure::is_lasting)
            }
        }
        Ok(())
    }
}
