//! Lists what the sandbox has refused, each with the command that allows it.

use orc_model::sandbox::DenialRecord;
use orc_model::text::{gist, plain};

use crate::output::{WARNING, command, paint};

const MAX_LISTED: usize = 10;

/// Returns two or three lines for each of the first denials.
pub fn list(records: &[DenialRecord]) -> String {
    let mut text = String::new();
    for record in records.iter().take(MAX_LISTED) {
        let mut line = format!("{}, to {}", record.denial, gist(&record.job));
        if let Some(task) = &record.task {
            line += &format!(" in {task}");
        }
        text += &format!("  {}\n", plain(&line));
        text += &format!("      → {}\n", command(plain(&record.command)));
        if let Some(warning) = &record.denial.warning {
            text += &format!("      {} {}\n", paint(WARNING, "beware:"), plain(warning));
        }
    }
    if records.len() > MAX_LISTED {
        let more = records.len() - MAX_LISTED;
        text += &format!("  and {more} more, which --json lists\n");
    }
    text
}
