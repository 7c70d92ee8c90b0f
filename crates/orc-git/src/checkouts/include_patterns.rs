//! Reads `.worktreeinclude`, and matches paths against its patterns.

use std::path::Path;

use globset::Glob;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use orc_model::error::{Code, Error, Result};
use orc_sys::files;

pub(super) struct IncludePatterns {
    matcher: Gitignore,
    lines: Vec<String>,
}

/// What kind of ignored folder a search might enter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FolderKind {
    /// Build output or dependencies. Only a pattern that names the folder leads into it.
    Cache,
    Other,
}

impl IncludePatterns {
    /// Reads the patterns of the checkout at `root`, if it has any.
    pub fn read(root: &Path) -> Result<Option<Self>> {
        let file = root.join(".worktreeinclude");
        let Some(content) = files::read(&file)? else {
            return Ok(None);
        };
        let text = orc_model::text::decode(&content).map_err(|error| {
            let message = format!("{}, line {}: {error}", file.display(), error.line);
            Error::usage(Code::Config, message).hint("save the file as UTF-8")
        })?;
        match Self::parse(&text) {
            Ok(patterns) => Ok(Some(patterns)),
            Err(error) => {
                let message = format!("cannot read {}: {error}", file.display());
                Err(Error::usage(Code::Config, message).hint("write its patterns as in .gitignore"))
            }
        }
    }

    /// Compiles patterns that are written as in `.gitignore`. The lines are kept too, since the
    /// matcher cannot tell whether anything below a folder could match.
    fn parse(text: &str) -> std::result::Result<Self, ignore::Error> {
        let mut builder = GitignoreBuilder::new(".");
        for line in text.lines() {
            builder.add_line(None, line)?;
        }
        Ok(Self {
            matcher: builder.build()?,
            lines: text.lines().map(str::to_owned).collect(),
        })
    }

    pub fn includes_file(&self, file: &Path) -> bool {
        self.matcher
            .matched_path_or_any_parents(file, false)
            .is_ignore()
    }

    /// Returns whether a file in `folder`, or further below it, could be included.
    pub fn may_include_below(&self, folder: &Path, kind: FolderKind) -> bool {
        if self
            .matcher
            .matched_path_or_any_parents(folder, true)
            .is_ignore()
        {
            return true;
        }
        self.lines
            .iter()
            .map(|line| line.trim_end().trim_end_matches('/'))
            .filter(|line| !line.is_empty() && !line.starts_with(['#', '!']))
            .any(|pattern| can_match_below(pattern, folder, kind))
    }
}

/// Returns whether `pattern` could match a path below `folder`. A pattern that names no folder at
/// its start does not reach into a cache, so that a search need not read all of `node_modules`.
fn can_match_below(pattern: &str, folder: &Path, kind: FolderKind) -> bool {
    let matches_at_any_depth = !pattern.contains('/');
    if matches_at_any_depth {
        return kind != FolderKind::Cache;
    }
    let mut parts = pattern.trim_start_matches('/').split('/');
    for (depth, name) in folder.iter().enumerate() {
        let Some(part) = parts.next() else {
            return false;
        };
        if part == "**" {
            return depth > 0 || kind != FolderKind::Cache;
        }
        if !Glob::new(part).is_ok_and(|glob| glob.compile_matcher().is_match(name)) {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::FolderKind::{Cache, Other};
    use super::*;

    #[test]
    fn a_folder_is_entered_only_for_a_pattern_that_can_match_there() {
        let enters = |pattern, folder, kind| can_match_below(pattern, Path::new(folder), kind);
        assert!(enters("target/*/key", "target/debug", Cache));
        assert!(enters("target/**/key", "target/a/b", Cache));
        assert!(enters(".env", "local", Other));
        assert!(enters("**/a/.env", "local", Other));
        assert!(!enters(".env", "target", Cache));
        assert!(!enters("**/.env", "target", Cache));
        assert!(!enters("/.env", "local", Other));
        assert!(!enters("config/*.pem", "local", Other));
    }
}
