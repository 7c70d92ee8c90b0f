//! Gathers why a CI job on GitHub has failed: its own report, its annotations and its log.
//!
//! Actions leaves a job's own report empty. All of this is text that the code under test can write.

use orc_model::error::{Code, Result};
use orc_model::readiness::Check;
use orc_model::text::plain;
use serde::Deserialize;

use super::client::Client;

const MAX_DETAILS_BYTES: usize = 8000;
const MAX_ANNOTATION_BYTES: usize = 2500;
const MAX_LOG_BYTES: usize = 7000;
/// A longer line of a log is cut, so that it does not crowd out the others.
const MAX_LINE_BYTES: usize = 500;
/// What Actions says in an annotation of a job that has run into its `timeout-minutes`.
const TIMED_OUT: &str = "has exceeded the maximum execution time";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotation {
    path: String,
    start_line: u32,
    annotation_level: String,
    message: String,
}

pub fn read(client: &Client, check: &Check) -> Result<String> {
    let Some(id) = check.job_id else {
        return Ok(check.details.clone());
    };
    let mut parts = vec![start_of(&check.details, MAX_DETAILS_BYTES).to_owned()];
    if let Some(annotations) = if_available(annotations(client, id))? {
        parts.push(start_of(&annotations, MAX_ANNOTATION_BYTES).to_owned());
    }
    // A job of Actions has the id of its check run. Other apps keep no log here.
    let log = client.download_tail(&format!("actions/jobs/{id}/logs"));
    if let Some(log) = if_available(log)?.flatten() {
        parts.push(format!("From the job's log:\n{}", excerpt(&log)));
    }
    parts.retain(|part| !part.is_empty());
    Ok(parts.join("\n\n"))
}

/// Returns whether a job is known to have run out of time. Actions reports such a job as cancelled,
/// and only an annotation tells it from one that somebody has stopped.
pub fn has_timed_out(client: &Client, check: &Check) -> Result<bool> {
    let Some(id) = check.job_id else {
        return Ok(false);
    };
    let path = format!("check-runs/{id}/annotations");
    let all = client.list_if_allowed(&path, |page: Vec<Annotation>| page)?;
    let all = all.unwrap_or_default();
    Ok(all.iter().any(|it| it.message.contains(TIMED_OUT)))
}

/// Turns a failure of the forge into `None`, since a job can be fixed without a part of its report.
fn if_available<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.code == Code::Forge => Ok(None),
        Err(error) => Err(error),
    }
}

/// Returns the job's annotations, one to a line, with failures before warnings.
fn annotations(client: &Client, id: u64) -> Result<String> {
    let mut all: Vec<Annotation> = client.list(&format!("check-runs/{id}/annotations"))?;
    all.sort_by_key(|annotation| annotation.annotation_level != "failure");
    let mut lines = Vec::new();
    for annotation in all {
        lines.push(format!(
            "{}:{}: {}: {}",
            annotation.path, annotation.start_line, annotation.annotation_level, annotation.message
        ));
    }
    Ok(lines.join("\n"))
}

/// Returns the lines of `log` that lead up to its last error. What follows that is only cleanup.
fn excerpt(log: &str) -> String {
    let last_error = log.rfind("##[error]").unwrap_or(log.len());
    let end = match log[last_error..].find('\n') {
        Some(length) => last_error + length,
        None => log.len(),
    };
    let mut lines = Vec::new();
    let mut size = 0;
    for line in log[..end].lines().rev() {
        let line = plain(without_timestamp(line));
        let line = start_of(&line, MAX_LINE_BYTES);
        size += line.len() + 1;
        if size > MAX_LOG_BYTES {
            break;
        }
        lines.push(line.to_owned());
    }
    lines.reverse();
    lines.join("\n")
}

fn without_timestamp(line: &str) -> &str {
    match line.trim_start_matches('\u{feff}').split_once(' ') {
        Some((first, rest)) if first.parse::<jiff::Timestamp>().is_ok() => rest,
        _ => line,
    }
}

fn start_of(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_bounded_plain_text_that_ends_at_the_last_error() {
        let at = "2026-01-01T00:00:00.1234567Z";
        let log = format!(
            "{}{}\n{at} \x1b[31mexpected 2\x1b[0m\r\n{at} ##[error]Exit code 1\n{at} Cleaning up\n",
            "compiling\n".repeat(5000),
            "é".repeat(50_000)
        );
        let excerpt = excerpt(&log);
        assert!(excerpt.ends_with("é\nexpected 2\n##[error]Exit code 1"));
        assert!(excerpt.starts_with("compiling\n") && excerpt.len() <= MAX_LOG_BYTES);
    }
}
