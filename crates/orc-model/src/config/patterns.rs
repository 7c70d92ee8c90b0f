//! Lists of path patterns, written as in `.gitignore`.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize, Serializer};

/// Path patterns. A bare name matches at any depth, and a folder covers its files.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Patterns {
    written: Vec<String>,
    set: GlobSet,
}

impl Patterns {
    /// Compiles patterns that are written in orc's own source. It panics if one is invalid.
    pub fn builtin(patterns: &[&str]) -> Self {
        let written: Vec<String> = patterns.iter().map(ToString::to_string).collect();
        Self::try_from(written).expect("valid built-in patterns")
    }

    /// Returns the patterns as they were written.
    pub fn written(&self) -> &[String] {
        &self.written
    }

    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        self.set.is_match(path)
    }

    /// Returns whether a pattern names something below `folder`, as `.yarn/cache` does for `.yarn`.
    pub fn reaches_into(&self, folder: &Path) -> bool {
        self.written
            .iter()
            .map(|pattern| Path::new(without_anchor(pattern)))
            .any(|path| path != folder && path.starts_with(folder))
    }

    /// Returns `false` only if nothing in `folder` can match, so that a search can leave it out.
    pub fn may_match_below(&self, folder: &Path) -> bool {
        self.written.iter().any(|pattern| {
            let parts = without_anchor(pattern).split('/');
            let fixed: PathBuf = parts
                .take_while(|part| !part.contains(['*', '?', '[', '{', '\\']))
                .collect();
            let is_anchored = pattern.trim_end_matches('/').contains('/');
            !is_anchored || fixed.starts_with(folder) || folder.starts_with(&fixed)
        })
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = String;

    fn try_from(written: Vec<String>) -> Result<Self, Self::Error> {
        let mut builder = GlobSetBuilder::new();
        for pattern in &written {
            let pattern = pattern.trim_end_matches('/');
            if let Some(advice) = advice_if_useless(pattern) {
                return Err(format!(
                    "the pattern `{pattern}` would match nothing: {advice}"
                ));
            }
            let from_root = if pattern.contains('/') {
                without_anchor(pattern).to_owned()
            } else {
                format!("**/{pattern}")
            };
            // The first glob matches everything below a folder, and the second the path itself.
            for text in [format!("{from_root}/**"), from_root] {
                let glob = GlobBuilder::new(&text).literal_separator(true).build();
                builder.add(glob.map_err(|error| error.to_string())?);
            }
        }
        let set = builder.build().map_err(|error| error.to_string())?;
        Ok(Self { written, set })
    }
}

/// Patterns that may also be written as a single string.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct OneOrMorePatterns(pub Patterns);

impl TryFrom<toml::Value> for OneOrMorePatterns {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let written: Vec<String> = match value {
            toml::Value::String(pattern) => vec![pattern],
            other => other
                .try_into()
                .map_err(|_| "write a pattern as a string, or several as an array of strings")?,
        };
        Patterns::try_from(written).map(Self)
    }
}

impl Serialize for OneOrMorePatterns {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl Serialize for Patterns {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(serializer)
    }
}

/// Removes the `./` or `/` that ties a pattern to the top of the repo.
fn without_anchor(pattern: &str) -> &str {
    pattern.trim_start_matches("./").trim_start_matches('/')
}

/// Returns how to correct a pattern that is a valid glob but can match no path in a repo.
///
/// Such a pattern would silently leave files unprotected.
fn advice_if_useless(pattern: &str) -> Option<&'static str> {
    let has_windows_separator = pattern
        .split('\\')
        .skip(1)
        .any(|rest| rest.starts_with(char::is_alphanumeric) || rest.starts_with("**"));
    let leaves_repo = pattern.starts_with("~/")
        || pattern.starts_with("$HOME/")
        || pattern.split('/').any(|part| part == "..");
    if matches!(pattern.trim(), "" | ".") {
        Some("name a path, or write `**` for every file")
    } else if pattern.trim() != pattern {
        Some("remove the space around it")
    } else if pattern.starts_with('!') {
        Some("there are no exceptions with `!`; list what should match")
    } else if has_windows_separator {
        Some("write `/` between folders")
    } else if leaves_repo {
        Some("write the path from the top of its repo")
    } else if pattern.contains("//") || pattern.split('/').skip(1).any(|part| part == ".") {
        Some("leave out the doubled `/` or the `.` between folders")
    } else if pattern.contains(", ") {
        Some("give each pattern its own quotes, as in [\"db\", \"deploy\"]")
    } else {
        None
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
}
