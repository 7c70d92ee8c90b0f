//! `orc doctor` checks the machine and the workspace for problems.

use orc_engine::ops::doctor::{self, Report, Status};
use orc_model::error::Result;
use orc_model::text::{count, plain};
use orc_sys::host::Host;

use crate::exit::Exit;
use crate::live::with_progress;
use crate::output::{BAD, COMMAND, Format, GOOD, WARNING, paint};

pub fn run(host: &Host, format: Format) -> Result<Exit> {
    let report = with_progress(|watch| doctor::doctor(host, watch))?;
    format.report(&report, describe);
    Ok(if report.ok { Exit::Done } else { Exit::Failed })
}

fn describe(report: &Report) -> String {
    let name_lengths = report.checks.iter().map(|check| check.name.chars().count());
    let width = name_lengths.max().unwrap_or_default();
    let mut text = String::new();
    for check in &report.checks {
        let mark = match check.status {
            Status::Ok => paint(GOOD, "ok  "),
            Status::Warn => paint(WARNING, "warn"),
            Status::Fail => paint(BAD, "fail"),
        };
        text += &format!(
            "{mark}  {:width$}  {}\n",
            plain(&check.name),
            hanging_indent(&check.message)
        );
        if let Some(hint) = &check.hint {
            text += &format!(
                "      {}: {}\n",
                paint(COMMAND, "hint"),
                hanging_indent(hint)
            );
        }
    }
    let failures = count(number_with_status(report, Status::Fail), "failure");
    let warnings = count(number_with_status(report, Status::Warn), "warning");
    format!("{text}\n{failures}, {warnings}.")
}

fn hanging_indent(text: &str) -> String {
    plain(text).replace('\n', "\n        ")
}

fn number_with_status(report: &Report, status: Status) -> usize {
    report
        .checks
        .iter()
        .filter(|check| check.status == status)
        .count()
}
