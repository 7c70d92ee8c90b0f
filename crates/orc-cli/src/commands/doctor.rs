//! `orc doctor`.

use std::fmt::Write;

use orc_engine::ops::doctor;
use orc_engine::ops::doctor::{Report, Status};
use orc_model::error::Result;
use orc_model::text::{count, plain};
use orc_sys::host::Host;
use orc_sys::process::Cancel;

use crate::Exit;
use crate::output::{BAD, COMMAND, GOOD, Out, WAITS, paint};

pub fn run(host: &Host, out: Out) -> Result<Exit> {
    let report = doctor::doctor(host, &Cancel::on_signals()?)?;
    out.report(&report, render);
    Ok(if report.ok { Exit::Done } else { Exit::Failed })
}

fn render(report: &Report) -> String {
    let width = report
        .checks
        .iter()
        .map(|finding| finding.name.chars().count())
        .max()
        .unwrap_or_default();
    let hanging = |text: &str| plain(text).replace('\n', "\n        ");
    let mut text = String::new();
    for finding in &report.checks {
        let mark = match finding.status {
            Status::Ok => paint(GOOD, "ok  "),
            Status::Warn => paint(WAITS, "warn"),
            Status::Fail => paint(BAD, "fail"),
        };
        let _ = writeln!(
            text,
            "{mark}  {:width$}  {}",
            plain(&finding.name),
            hanging(&finding.message)
        );
        if let Some(hint) = &finding.hint {
            let _ = writeln!(text, "      {}: {}", paint(COMMAND, "hint"), hanging(hint));
        }
    }
    let tally = |status, noun| {
        count(
            report
                .checks
                .iter()
                .filter(|finding| finding.status == status)
                .count(),
            noun,
        )
    };
    format!(
        "{text}\n{}, {}.",
        tally(Status::Fail, "failure"),
        tally(Status::Warn, "warning")
    )
}
