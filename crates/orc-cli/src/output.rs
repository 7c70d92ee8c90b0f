//! Printing: data to stdout, the rest to stderr. A closed pipe is no error.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use comfy_table::Table;
use orc_model::error::Error;
use orc_model::text::plain;
use serde::Serialize;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WAITS: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

#[derive(Clone, Copy)]
pub struct Out {
    pub json: bool,
}

impl Out {
    /// Prints `value` as JSON, or else the text that `render` makes of it.
    pub fn report<T: Serialize>(self, value: &T, render: impl FnOnce(&T) -> String) {
        if self.json && std::io::stdout().is_terminal() {
            say(inert_json(
                &serde_json::to_string_pretty(value).unwrap_or_default(),
            ));
        } else if self.json {
            let mut stdout = std::io::BufWriter::new(std::io::stdout().lock());
            let _ = serde_json::to_writer_pretty(&mut stdout, value).map(|()| writeln!(stdout));
        } else {
            say(render(value).trim_end());
        }
    }

    pub fn error(self, error: &Error) {
        if self.json {
            return self.report(&serde_json::json!({ "error": error }), |_| String::new());
        }
        tell(format!(
            "{}: {}",
            paint(BAD.bold(), "error"),
            plain(&error.message)
        ));
        if let Some(hint) = &error.hint {
            tell(format!(
                "{}: {}",
                paint(COMMAND.bold(), "hint"),
                plain(hint)
            ));
        }
    }
}

pub fn say(text: impl Display) {
    let text = text.to_string();
    if !text.is_empty() {
        let _ = writeln!(anstream::stdout(), "{}", only_styles(&text));
    }
}

pub fn tell(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{}", only_styles(&text.to_string()));
}

/// `text` with no control sequence but orc's own styles, so that one forgotten `plain` gives nobody the terminal.
fn only_styles(text: &str) -> String {
    static OWN: LazyLock<[String; 7]> = LazyLock::new(|| {
        let [bold, dim, good, waits, bad, command] =
            [BOLD, DIM, GOOD, WAITS, BAD, COMMAND].map(|it| it.to_string());
        [
            anstyle::Reset.to_string(),
            bold,
            dim,
            good,
            waits,
            bad,
            command,
        ]
    });
    let (mut safe, mut done) = (String::with_capacity(text.len()), 0);
    for (at, _) in text.match_indices('\x1b') {
        if let Some(style) = OWN.iter().find(|style| text[at..].starts_with(*style)) {
            safe += &plain(&text[done..at]);
            safe += style;
            done = at + style.len();
        }
    }
    safe + &plain(&text[done..])
}

/// The same JSON, with the control characters escaped that JSON allows bare and some terminals obey.
pub fn inert_json(json: &str) -> Cow<'_, str> {
    let is_bare = |c: char| c >= '\x7f' && c.is_control();
    if !json.contains(is_bare) {
        return json.into();
    }
    json.chars()
        .map(|c| {
            if is_bare(c) {
                format!("\\u{:04x}", u32::from(c))
            } else {
                c.into()
            }
        })
        .collect()
}

/// `text` in `style`, with any escape sequences of its own removed.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", plain(&text.to_string()))
}

/// `text` with `prefix` before each line.
pub fn indent(prefix: &str, text: &str) -> String {
    plain(text)
        .lines()
        .map(|line| format!("{prefix}{line}").trim_end().to_owned() + "\n")
        .collect()
}

/// Aligned columns under a bold heading.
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
    let mut lines = table.lines().map(|line| line.trim_end().to_owned() + "\n");
    lines
        .next()
        .map(|heading| paint(BOLD, heading.trim_end()) + "\n")
        .into_iter()
        .chain(lines)
        .collect()
}

/// A path as short as it can be from `cwd`, and quoted for a shell if it needs that.
pub fn path(path: &Path, cwd: &Path) -> String {
    let short = path
        .strip_prefix(cwd)
        .ok()
        .filter(|rest| !rest.as_os_str().is_empty())
        .unwrap_or(path);
    word(&short.to_string_lossy())
}

/// `text` as one word of a shell command.
pub fn word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), Into::into)
}

/// A stored time, in the user's zone.
pub fn time(stamp: &str) -> String {
    let local = |time: jiff::Timestamp| {
        time.to_zoned_datetime(jiff::tz::TimeZone::system())
            .strftime("%F %T")
            .to_string()
    };
    stamp.parse().map_or_else(|_| stamp.to_owned(), local)
}

/// An absent value as a dash.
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
            only_styles(&format!("\x1b[8ma\x1b]0;title\x07 {own}\r\x1b[2J b")),
            format!("a {own} b")
        );
    }
}
