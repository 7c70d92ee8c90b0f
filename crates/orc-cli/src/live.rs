//! Shows progress on stderr: a line for each event, and on a terminal a spinner for each worker.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dialoguer::console::{Alignment, Term, pad_str};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use orc_model::error::Result;
use orc_model::records::Task;
use orc_model::task::{Resolution, Status};
use orc_model::text::{headline, plain};
use orc_sys::process::Cancel;
use orc_sys::progress::{Progress, Stage, Watch};

use crate::output::{BAD, DIM, GOOD, WARNING, note, paint, print_stderr};
use crate::render;

/// The columns that a spinner's fixed parts take, with some to spare. A line that filled the
/// terminal would wrap with the echo of Ctrl-C, and could then not be erased.
const RESERVED_COLUMNS: usize = 32;
const MAX_TITLE_COLUMNS: usize = 30;

/// Runs `work`, shows its progress, and cancels it on Ctrl-C.
pub fn with_progress<T>(work: impl FnOnce(Watch) -> Result<T>) -> Result<T> {
    let cancel = Cancel::on_signals()?;
    let display = ProgressDisplay::default();
    work(Watch::new(&cancel, &|progress| display.show(progress)))
}

#[derive(Default)]
struct ProgressDisplay {
    bars: MultiProgress,
    spinners: Mutex<HashMap<String, ProgressBar>>,
    /// A title is kept after the task's worker ends, because the task gets a spinner again to land.
    titles: Mutex<HashMap<String, String>>,
}

impl ProgressDisplay {
    fn show(&self, progress: Progress) {
        match progress {
            Progress::Started {
                id,
                title,
                repo,
                attempt,
            } => {
                let title = match repo {
                    Some(repo) => plain(&format!("{repo}: {title}")),
                    None => plain(title),
                };
                if self.bars.is_hidden() {
                    print_stderr(plain(&format!("{id}  started, attempt {attempt}  {title}")));
                }
                lock(&self.titles).insert(id.to_string(), title);
            }
            Progress::Stage { subject, stage } => self.show_stage(subject, stage),
            Progress::Output { subject, line } => {
                if let Some(spinner) = lock(&self.spinners).get(subject) {
                    spinner.set_message(plain(line).trim().replace('\t', " "));
                }
            }
            Progress::Over { subject } => self.remove_spinner(subject),
            Progress::Settled { task, why } => self.show_outcome(task, why),
            Progress::Notice(text) => self.bars.suspend(|| note(text)),
        }
    }

    fn show_stage(&self, subject: &str, stage: Stage) {
        if self.bars.is_hidden() {
            // These can take minutes, and no task's line announces them.
            if stage == Stage::Proof {
                print_stderr(plain(&format!("{subject}  proving the checks")));
            } else if stage == Stage::WorktreeSetup {
                print_stderr(plain(&format!("{subject}  setting up the worktree")));
            }
            return;
        }
        let (_, columns) = Term::stderr().size();
        let free_columns = usize::from(columns).saturating_sub(RESERVED_COLUMNS);
        let title_width = free_columns.min(MAX_TITLE_COLUMNS);
        let message_width = (free_columns - title_width).max(1);

        let mut spinners = lock(&self.spinners);
        let spinner = spinners
            .entry(subject.into())
            .or_insert_with(|| self.add_spinner(message_width));
        let title = lock(&self.titles).get(subject).cloned().unwrap_or_default();
        let title = pad_str(&title, title_width, Alignment::Left, Some("…"));
        spinner.set_prefix(format!(
            "{:<5} {title} {:<11}",
            plain(subject),
            stage_name(stage)
        ));
        spinner.set_message("");
    }

    fn add_spinner(&self, message_width: usize) -> ProgressBar {
        let template =
            format!("{{spinner:.cyan}} {{prefix}} {{elapsed:>4}}  {{msg:{message_width}!.dim}}");
        let style = ProgressStyle::with_template(&template)
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let spinner = self
            .bars
            .add(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear));
        spinner.set_style(style);
        spinner.enable_steady_tick(Duration::from_millis(200));
        spinner
    }

    fn remove_spinner(&self, subject: &str) {
        if let Some(spinner) = lock(&self.spinners).remove(subject) {
            spinner.finish_and_clear();
            self.bars.remove(&spinner);
        }
    }

    /// Replaces a task's spinner with a line that says how its attempt ended.
    fn show_outcome(&self, task: &Task, retry_reason: Option<&str>) {
        self.remove_spinner(task.id.as_str());
        if let Some((mark, outcome)) = mark_and_outcome(task, retry_reason) {
            lock(&self.titles).remove(task.id.as_str());
            let line = format!(
                "{mark} {}  {}",
                render::task::label(task),
                paint(DIM, outcome)
            );
            self.bars.suspend(|| print_stderr(line));
        }
    }
}

/// Returns `None` for a task that is still on its way to landing.
fn mark_and_outcome(task: &Task, retry_reason: Option<&str>) -> Option<(String, String)> {
    if let Some(attention) = &task.state.attention {
        let outcome = format!(
            "{}: {}",
            render::task::status(task),
            headline(&attention.message)
        );
        return Some((paint(WARNING, "!"), outcome));
    }
    if task.state.given_up {
        return Some((paint(BAD, "✗"), "given up".into()));
    }
    match task.state.resolution {
        Some(Resolution::Rejected) => Some((paint(BAD, "✗"), "rejected".into())),
        Some(Resolution::Landed) if task.flow.is_some() => {
            Some((paint(GOOD, "✓"), "on the flow's branch".into()))
        }
        Some(resolution) => Some((paint(GOOD, "✓"), resolution.to_string())),
        None if task.state.status == Status::Open => Some((
            paint(WARNING, "↻"),
            retry_reason.unwrap_or("open again").into(),
        )),
        None => None,
    }
}

fn stage_name(stage: Stage) -> &'static str {
    match stage {
        Stage::Sync => "syncing",
        Stage::Proof => "proving",
        Stage::Setup | Stage::WorktreeSetup => "setting up",
        Stage::Work => "working",
        Stage::Checks => "checking",
        Stage::Review => "in review",
        Stage::Gate => "landing",
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
