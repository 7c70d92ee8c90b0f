//! Prints data to stdout and everything else to stderr. A closed pipe is not an error.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use comfy_table::Table;
use orc_model::error::Error;
use orc_model::next_step;
pub use orc_model::next_step::shell_quote;
use orc_model::text::plain;
use serde::Serialize;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

/// How a command prints its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// Prints `value` as JSON, or else the text that `render` makes of it.
    pub fn report<T: Serialize>(self, value: &T, render: impl FnOnce(&T) -> String) {
        match self {
            Self::Text => print_stdout(render(value).trim_end()),
            Self::Json => print_json(value),
        }
    }

    pub fn error(self, error: &Error) {
        if self == Self::Json {
            print_json(&serde_json::json!({ "error": error }));
            return;
        }
        print_stderr(format!(
            "{}: {}",
            paint(BAD.bold(), "error"),
            plain(&error.message)
        ));
        if let Some(hint) = &error.hint {
            print_stderr(format!(
                "{}: {}",
                paint(COMMAND.bold(), "hint"),
                plain(hint)
            ));
        }
    }
}

pub fn print_json(value: &impl Serialize) {
    if std::io::stdout().is_terminal() {
        let json = serde_json::to_string_pretty(value).unwrap_or_default();
        print_stdout(escape_json_controls(&json));
        return;
    }
    let mut stdout = BufWriter::new(std::io::stdout().lock());
    if serde_json::to_writer_pretty(&mut stdout, value).is_ok() {
        let _ = writeln!(stdout);
    }
}

/// Prints `text` and a newline, or nothing if `text` is empty.
pub fn print_stdout(text: impl Display) {
    let text = text.to_string();
    if !text.is_empty() {
        let _ = writeln!(anstream::stdout(), "{}", keep_own_styles(&text));
    }
}

pub fn print_stderr(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{}", keep_own_styles(&text.to_string()));
}

pub fn note(text: &str) {
    print_stderr(format!("{} {}", paint(WARNING, "note:"), plain(text)));
}

pub fn warn(text: &str) {
    print_stderr(format!("{} {}", paint(WARNING, "warning:"), plain(text)));
}

/// Removes every control sequence from `text` except orc's own styles.
///
/// Text from an agent or a repo then cannot control the terminal, even if a caller forgets `plain`.
fn keep_own_styles(text: &str) -> String {
    static OWN_STYLES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let mut sequences = vec![anstyle::Reset.to_string()];
        for style in [BOLD, DIM, GOOD, WARNING, BAD, COMMAND] {
            sequences.push(style.to_string());
        }
        sequences
    });
    let mut safe = String::with_capacity(text.len());
    let mut copied = 0;
    for (start, _) in text.match_indices('\x1b') {
        if let Some(style) = OWN_STYLES
            .iter()
            .find(|style| text[start..].starts_with(*style))
        {
            safe += &plain(&text[copied..start]);
            safe += style;
            copied = start + style.len();
        }
    }
    safe + &plain(&text[copied..])
}

/// Escapes the control characters that JSON allows unescaped and that some terminals obey.
pub fn escape_json_controls(json: &str) -> Cow<'_, str> {
    let needs_escape = |character: char| character >= '\x7f' && character.is_control();
    if !json.contains(needs_escape) {
        return json.into();
    }
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if needs_escape(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// Returns `text` in `style`, with any escape sequences of its own removed.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", plain(&text.to_string()))
}

/// Styles `text` as a command for the user to run.
pub fn command(text: impl Display) -> String {
    paint(COMMAND, text)
}

/// Returns the styled command `orc <subcommand> <argument>`, with the argument quoted for a shell.
pub fn orc_command(subcommand: &str, argument: impl Display) -> String {
    command(next_step::orc_command(subcommand, argument))
}

/// Styles orc's commands in `text`, which is either one command or a sentence that has them in
/// backticks. The backticks stay, to set a command off in a log, which has no colours.
pub fn paint_commands(text: &str) -> String {
    let pieces = text.split('`').map(|piece| {
        if piece.starts_with("orc ") && !piece.ends_with(' ') {
            command(piece)
        } else {
            plain(piece)
        }
    });
    join(pieces, "`")
}

/// Returns `text` with `prefix` before each line, and a newline after each.
pub fn indent(prefix: &str, text: &str) -> String {
    orc_model::text::prefix_lines(prefix, &plain(text))
}

/// Returns a bold heading above `body`, which is marked as a quotation.
pub fn quotation(heading: impl Display, body: &str) -> String {
    format!("{}\n{}", paint(BOLD, heading), indent("  │ ", body))
}

pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}

/// Returns aligned columns under a bold heading.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .add_row(heading);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| plain(&cell))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    let mut text = String::new();
    for (index, line) in table.lines().enumerate() {
        if index == 0 {
            text += &paint(BOLD, line.trim_end());
        } else {
            text += line.trim_end();
        }
        text.push('\n');
    }
    text
}

/// Returns `path` quoted for a shell, and relative to `cwd` if it lies below that.
pub fn short_path(path: &Path, cwd: &Path) -> String {
    let short = match path.strip_prefix(cwd) {
        Ok(relative) if !relative.as_os_str().is_empty() => relative,
        _ => path,
    };
    shell_quote(&short.to_string_lossy())
}

/// Returns a stored timestamp in the user's time zone.
pub fn local_time(stamp: &str) -> String {
    orc_model::report::local_time(stamp, &jiff::tz::TimeZone::system())
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_orcs_own_styles_are_printed() {
        let own = paint(BAD.bold(), "error");
        assert_eq!(
            keep_own_styles(&format!("\x1b[8ma\x1b]0;title\x07 {own}\r\x1b[2J b")),
            format!("a {own} b")
        );
    }
}
