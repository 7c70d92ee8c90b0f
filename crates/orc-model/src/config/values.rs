//! Values in `orc.toml` that are checked as they are read.

use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize, Serializer};

/// A command: one string for `sh -c`, or a program with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, try_from = "toml::Value")]
pub enum CommandLine {
    Shell(String),
    Words(Vec<String>),
}

impl TryFrom<toml::Value> for CommandLine {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let command = match value {
            toml::Value::String(text) => Self::Shell(text),
            other => Self::Words(
                other
                    .try_into()
                    .map_err(|_| "a command is a string, or an array of strings")?,
            ),
        };
        // An empty check would pass everything.
        if command.to_string().trim().is_empty() {
            Err("a command cannot be empty")
        } else {
            Ok(command)
        }
    }
}

impl CommandLine {
    /// Returns the program and its arguments, with `extra` arguments at the end.
    pub fn argv(&self, extra: &[String]) -> Vec<String> {
        let mut argv = match self {
            Self::Shell(text) if extra.is_empty() => vec!["sh".into(), "-c".into(), text.clone()],
            Self::Shell(text) => vec![
                "sh".into(),
                "-c".into(),
                format!("{} \"$@\"", text.trim_end()),
                "sh".into(),
            ],
            Self::Words(words) => words.clone(),
        };
        argv.extend_from_slice(extra);
        argv
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(text) => f.write_str(text),
            Self::Words(words) => f.write_str(&words.join(" ")),
        }
    }
}

/// A length of time such as `"45m"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Period(pub Duration);

impl Period {
    pub const fn minutes(minutes: u64) -> Self {
        Self(Duration::from_secs(minutes * 60))
    }
}

impl TryFrom<toml::Value> for Period {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        // `M` is refused, because the parser reads it as a month and most people mean a minute.
        if let Some(text) = value.as_str()
            && !text.contains('M')
            && let Ok(time) = humantime::parse_duration(text)
            && !time.is_zero()
            && time <= YEAR
        {
            return Ok(Self(time));
        }
        Err(format!(
            "{value} is not a length of time: write one like \"90s\", \"45m\" or \"2h\""
        ))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A number of bytes such as `"20 GB"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Size(pub u64);

impl TryFrom<toml::Value> for Size {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        // A bare number is refused, as nobody would mean bytes by it.
        if let Some(text) = value.as_str()
            && text.ends_with(char::is_alphabetic)
            && let Ok(ByteSize(bytes)) = text.parse()
        {
            return Ok(Self(bytes));
        }
        Err(format!(
            "{value} is not a size: write one like \"500 MB\" or \"20 GB\""
        ))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        ByteSize(self.0).display().si().fmt(f)
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A positive amount of money.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        if amount > 0.0 && amount.is_finite() {
            Ok(Self(amount))
        } else {
            Err("a budget is a number above 0")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extra_arguments_reach_a_shell_command() {
        let argv = CommandLine::Shell("agent run".into()).argv(&["a b".into()]);
        assert_eq!(argv, ["sh", "-c", "agent run \"$@\"", "sh", "a b"]);
    }
}
