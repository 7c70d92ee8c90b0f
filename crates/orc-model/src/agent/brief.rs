//! Shortening tool calls and their output for the log.

use serde_json::Value;

const RESULT_LINES: usize = 5;
const LINE_WIDTH: usize = 200;

pub(super) fn tool_call(name: &str, input: &Value) -> String {
    let keys = [
        "command",
        "file_path",
        "filePath",
        "notebook_path",
        "pattern",
        "path",
        "url",
        "query",
        "description",
    ];
    let subject = keys
        .into_iter()
        .find_map(|key| input[key].as_str())
        .unwrap_or_default();
    let is_shell = matches!(name, "Bash" | "bash" | "run_shell_command");
    format!("{} {}", if is_shell { "$" } else { name }, clip(subject))
}

/// The first few lines, indented.
pub(super) fn excerpt(text: &str) -> String {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let shown: String = lines
        .by_ref()
        .take(RESULT_LINES)
        .map(|line| format!("  {}\n", clip(line)))
        .collect();
    match lines.count() {
        0 => shown,
        more => format!("{shown}  … and {more} more"),
    }
}

/// The start of the first line.
pub(super) fn clip(text: &str) -> String {
    let text = text.trim();
    let start: String = text
        .chars()
        .take_while(|&c| c != '\n')
        .take(LINE_WIDTH)
        .collect();
    if start.len() < text.len() {
        start + " …"
    } else {
        start
    }
}
