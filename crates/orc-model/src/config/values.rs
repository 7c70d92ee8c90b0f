//! Values in `orc.toml` that are checked as they are read.

use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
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
    /// The program and its arguments, with `extra` arguments at the end.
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
        match value.as_str().map(humantime::parse_duration) {
            // `M` is a month to the parser and a minute to nearly everyone else.
            Some(Ok(time))
                if !time.is_zero() && time <= YEAR && !value.to_string().contains('M') =>
            {
                Ok(Self(time))
            }
            _ => Err(format!(
                "{value} is no length of time: write one like \"90s\", \"45m\" or \"2h\""
            )),
        }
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
        let with_unit = value
            .as_str()
            .filter(|text| text.ends_with(char::is_alphabetic));
        let size = with_unit.and_then(|text| text.parse::<ByteSize>().ok());
        size.map(|size| Self(size.0))
            .ok_or_else(|| format!("{value} is no size: write one like \"500 MB\" or \"20 GB\""))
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

/// An amount of money above nothing.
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

/// Path patterns, read as `.gitignore` reads them: a bare name matches at any depth, and a folder covers its files.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Patterns {
    written: Vec<String>,
    set: GlobSet,
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = String;

    fn try_from(written: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in &written {
            let pattern = pattern.trim_end_matches('/');
            if let Some(why) = never_matches(pattern) {
                return Err(format!(
                    "the pattern `{pattern}` would match nothing: {why}"
                ));
            }
            let anchored = if pattern.contains('/') {
                pattern
                    .trim_start_matches("./")
                    .trim_start_matches('/')
                    .to_owned()
            } else {
                format!("**/{pattern}")
            };
            for glob in [format!("{anchored}/**"), anchored] {
                set.add(
                    GlobBuilder::new(&glob)
                        .literal_separator(true)
                        .build()
                        .map_err(|error| error.to_string())?,
                );
            }
        }
        Ok(Self {
            written,
            set: set.build().map_err(|error| error.to_string())?,
        })
    }
}

impl Serialize for Patterns {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(serializer)
    }
}

/// A pattern that is valid but matches nothing would leave files unprotected without a word.
fn never_matches(pattern: &str) -> Option<&'static str> {
    if matches!(pattern.trim(), "" | ".") {
        Some("name a path, or write `**` for every file")
    } else if pattern.trim() != pattern {
        Some("remove the space around it")
    } else if pattern.starts_with('!') {
        Some("there are no exceptions with `!`; list what should match")
    } else if pattern
        .split('\\')
        .skip(1)
        .any(|rest| rest.starts_with(char::is_alphanumeric) || rest.starts_with("**"))
    {
        Some("write `/` between folders")
    } else if pattern.starts_with("~/")
        || pattern.starts_with("$HOME/")
        || pattern.split('/').any(|part| part == "..")
    {
        Some("write the path from the top of its repo")
    } else if pattern.contains("//") || pattern.split('/').skip(1).any(|part| part == ".") {
        Some("leave out the doubled `/` or the `.` between folders")
    } else if pattern.contains(", ") {
        Some("give each pattern its own quotes, as in [\"db\", \"deploy\"]")
    } else {
        None
    }
}

impl Patterns {
    /// Compiles patterns that are written in orc's own source. It panics if one is invalid.
    pub fn builtin(patterns: &[&str]) -> Self {
        Self::try_from(patterns.iter().map(ToString::to_string).collect::<Vec<_>>())
            .expect("valid built-in patterns")
    }

    pub fn written(&self) -> &[String] {
        &self.written
    }

    pub fn matches(&self, path: impl AsRef<std::path::Path>) -> bool {
        self.set.is_match(path)
    }

    /// Whether a pattern names something below `folder`, as `.yarn/cache` does for `.yarn`.
    pub fn reaches_into(&self, folder: &std::path::Path) -> bool {
        let paths = self
            .written
            .iter()
            .map(|pattern| pattern.trim_start_matches("./").trim_start_matches('/'));
        paths
            .map(std::path::Path::new)
            .any(|path| path != folder && path.starts_with(folder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_read_like_gitignore() {
        let patterns = Patterns::builtin(&["node_modules", "/dist/", "db/*.sql", "migrations/**"]);
        for path in [
            "node_modules",
            "web/node_modules/x/y.js",
            "dist/a",
            "db/1.sql",
            "migrations/a/b",
        ] {
            assert!(patterns.matches(path), "{path}");
        }
        for path in [
            "node_modules2",
            "web/dist/a",
            "db/old/1.sql",
            "src/migrations/a",
        ] {
            assert!(!patterns.matches(path), "{path}");
        }
    }

    #[test]
    fn extra_arguments_reach_a_shell_command() {
        let argv = CommandLine::Shell("agent run".into()).argv(&["a b".into()]);
        assert_eq!(argv, ["sh", "-c", "agent run \"$@\"", "sh", "a b"]);
    }
}
