//! Progress on stderr: a live line per worker on a terminal, and a line per event everywhere.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use orc_model::error::Result;
use orc_model::records::Task;
use orc_model::task::{Resolution, Status};
use orc_model::text::{headline, plain};
use orc_sys::process::Cancel;
use orc_sys::progress::{Progress, Stage, Watch};

use crate::advice;
use crate::output::{BAD, DIM, GOOD, WAITS, paint, tell};

/// Runs `work` with progress shown and with Ctrl-C as its cancellation.
pub fn watching<T>(work: impl FnOnce(Watch) -> Result<T>) -> Result<T> {
    let cancel = Cancel::on_signals()?;
    let live = Live {
        bars: MultiProgress::new(),
        lines: Mutex::default(),
        titles: Mutex::default(),
    };
    work(Watch::new(&cancel, &|progress| live.show(progress)))
}

struct Live {
    bars: MultiProgress,
    lines: Mutex<HashMap<String, ProgressBar>>,
    /// Kept past a task's worker, for its line at the gate.
    titles: Mutex<HashMap<String, String>>,
}

impl Live {
    fn show(&self, progress: Progress) {
        match progress {
            Progress::Started {
                id,
                title,
                repo,
                attempt,
            } => {
                let place = repo.map(|repo| format!("{repo}: ")).unwrap_or_default();
                locked(&self.titles).insert(id.to_string(), plain(&format!("{place}{title}")));
                if self.bars.is_hidden() {
                    tell(plain(&format!(
                        "{id}  started, attempt {attempt}  {place}{title}"
                    )));
                }
            }
            Progress::Stage { subject, stage } if !self.bars.is_hidden() => {
                self.enter(subject, stage)
            }
            Progress::Stage { .. } => {}
            Progress::Output { subject, line } => {
                if let Some(bar) = locked(&self.lines).get(subject) {
                    bar.set_message(plain(line).trim().replace('\t', " "));
                }
            }
            Progress::Over { subject } => self.erase(subject),
            Progress::Settled { task, why } => self.settle(task, why),
            Progress::Notice(text) => {
                self.print(format!("{} {}", paint(WAITS, "note:"), plain(text)))
            }
        }
    }

    fn enter(&self, subject: &str, stage: Stage) {
        // A line that filled the terminal would wrap with the echo of Ctrl-C, and could then not be erased.
        let spare = usize::from(dialoguer::console::Term::stderr().size().1).saturating_sub(32);
        let (title_width, message) = (spare.min(30), spare.saturating_sub(30).max(1));
        let mut lines = locked(&self.lines);
        let bar = lines.entry(subject.into()).or_insert_with(|| {
            let style = ProgressStyle::with_template(&format!(
                "{{spinner:.cyan}} {{prefix}} {{elapsed:>4}}  {{msg:{message}!.dim}}"
            ));
            let bar = self
                .bars
                .add(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear));
            bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            bar.enable_steady_tick(Duration::from_millis(200));
            bar
        });
        let stage = match stage {
            Stage::Sync => "syncing",
            Stage::Setup => "setting up",
            Stage::Work => "working",
            Stage::Checks => "checking",
            Stage::Review => "in review",
            Stage::Gate => "at the gate",
        };
        let title = locked(&self.titles)
            .get(subject)
            .cloned()
            .unwrap_or_default();
        let title = dialoguer::console::pad_str(
            &title,
            title_width,
            dialoguer::console::Alignment::Left,
            Some("…"),
        );
        bar.set_prefix(format!("{:<5} {title} {stage:<11}", plain(subject)));
        bar.set_message("");
    }

    fn erase(&self, subject: &str) {
        if let Some(bar) = locked(&self.lines).remove(subject) {
            bar.finish_and_clear();
            self.bars.remove(&bar);
        }
    }

    fn settle(&self, task: &Task, why: Option<&str>) {
        self.erase(task.id.as_str());
        let (mark, what) = match (&task.state.attention, task.state.resolution) {
            (Some(attention), _) => (
                paint(WAITS, "!"),
                format!(
                    "{}: {}",
                    advice::standing(task),
                    headline(&attention.message)
                ),
            ),
            _ if task.state.given_up => (paint(BAD, "✗"), "given up".into()),
            (_, Some(Resolution::Rejected)) => (paint(BAD, "✗"), "rejected".into()),
            (_, Some(Resolution::Landed)) if task.flow.is_some() => {
                (paint(GOOD, "✓"), "on the flow's branch".into())
            }
            (_, Some(resolution)) => (paint(GOOD, "✓"), resolution.to_string()),
            _ if task.state.status == Status::Open => {
                (paint(WAITS, "↻"), why.unwrap_or("open again").into())
            }
            _ => return,
        };
        locked(&self.titles).remove(task.id.as_str());
        self.print(format!(
            "{mark} {}  {}",
            advice::label(task),
            paint(DIM, what)
        ));
    }

    fn print(&self, line: String) {
        self.bars.suspend(|| tell(line));
    }
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
