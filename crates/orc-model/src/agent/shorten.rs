//! Shortens tool calls and their output for the log.

use serde_json::Value;

const EXCERPT_LINES: usize = 5;
const LINE_WIDTH: usize = 200;

/// The arguments that say what a tool works on, the most telling first.
const SUBJECT_KEYS: &[&str] = &[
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

/// Returns one line for a call of the tool `name`, such as `$ cargo test` or `Read src/main.rs`.
pub(super) fn tool_call(name: &str, input: &Value) -> String {
    let subject = SUBJECT_KEYS
        .iter()
        .find_map(|key| input[key].as_str())
        .unwrap_or_default();
    let label = match name {
        "Bash" | "bash" | "run_shell_command" => "$",
        _ => name,
    };
    format!("{label} {}", clip(subject))
}

/// Returns the first few lines of `text`, indented, and says how many more there are.
pub(super) fn excerpt(text: &str) -> String {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let mut shown = String::new();
    for line in lines.by_ref().take(EXCERPT_LINES) {
        shown += &format!("  {}\n", clip(line));
    }
    let left_out = lines.count();
    if left_out > 0 {
        shown += &format!("  … and {left_out} more");
    }
    shown
}

/// Returns the start of the first line, with an ellipsis if anything was cut off.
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
