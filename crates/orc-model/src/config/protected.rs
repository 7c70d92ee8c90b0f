//! The paths that `gate.protected` names.
//!
//! A pattern that fails to match because of its spelling would silently leave files unprotected. So a
//! pattern matches in any letter case, in either Unicode form of an accent, and with or without the
//! repo's name in front.

use std::path::Path;

use globset::Glob;
use serde::{Deserialize, Serialize, Serializer};

use super::patterns::Patterns;
use crate::file_names::fold;
use crate::names::RepoName;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct ProtectedPaths {
    written: Vec<String>,
    /// The patterns after [`fold`].
    folded: Patterns,
}

impl TryFrom<Vec<String>> for ProtectedPaths {
    type Error = String;

    fn try_from(written: Vec<String>) -> Result<Self, String> {
        // This reports a bad pattern in the user's own spelling.
        Patterns::try_from(written.clone())?;
        let folded: Vec<String> = written.iter().map(|pattern| fold(pattern)).collect();
        let folded = Patterns::try_from(folded)?;
        Ok(Self { written, folded })
    }
}

impl Serialize for ProtectedPaths {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(serializer)
    }
}

impl ProtectedPaths {
    pub fn written(&self) -> &[String] {
        &self.written
    }

    /// Tells whether the file at `path`, from the top of its repo, is protected.
    pub fn matches(&self, path: &str) -> bool {
        self.folded.matches(fold(path))
    }

    /// Returns the patterns as they apply in `repo`. In a repo called `api`, the pattern `api/db`
    /// also protects `db`.
    ///
    /// `is_member` says that the repo is part of a workspace. The pattern `api` then protects the
    /// whole repo. In a single repo, it only means a folder of that name.
    pub fn in_repo(&self, repo: &RepoName, is_member: bool) -> Self {
        let name = fold(repo.as_str());
        let mut patterns = self.folded.written().to_vec();
        for pattern in self.folded.written() {
            let pattern = pattern.trim_start_matches("./").trim_matches('/');
            let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
            let is_whole_repo = matches!(rest, "" | "*" | "**" | "**/*");
            let glob_matches_name =
                || Glob::new(first).is_ok_and(|glob| glob.compile_matcher().is_match(&name));
            if is_whole_repo && is_member && first == name {
                patterns.push("**".into());
            } else if !is_whole_repo && (first == name || (is_member && glob_matches_name())) {
                patterns.push(format!("/{rest}"));
            }
        }
        // A pattern with a slash inside braces cannot be cut in two, and then holds only as it was
        // written.
        let folded = Patterns::try_from(patterns).unwrap_or_else(|_| self.folded.clone());
        Self {
            written: self.written.clone(),
            folded,
        }
    }

    /// Finds a pattern that is an absolute path below `root`, which can never match.
    ///
    /// Returns it together with the pattern that was meant.
    pub fn full_path_below(&self, root: &Path) -> Option<(&str, String)> {
        self.written.iter().find_map(|pattern| {
            let below = Path::new(pattern).strip_prefix(root).ok()?;
            Some((pattern.as_str(), format!("/{}", below.display())))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn protects(pattern: &str, is_member: bool, path: &str) -> bool {
        let paths = ProtectedPaths::try_from(vec![pattern.to_owned()]).unwrap();
        paths
            .in_repo(&RepoName::new("api"), is_member)
            .matches(path)
    }

    #[test]
    fn every_spelling_of_a_path_protects_it() {
        for pattern in [
            "db/sql",
            "api/db/sql",
            "./api/db/sql/",
            "/API/db",
            "DB/Sql",
            "*/db/sql",
            "{api,ui}/db",
            "api",
        ] {
            assert!(protects(pattern, true, "db/sql/1.sql"), "{pattern}");
        }
        assert!(protects("db/sql", true, "DB/SQL/1.sql"));
        assert!(protects("caf\u{e9}", true, "CAFE\u{301}/menu"));
        assert!(protects("api/db", false, "db/1.sql") && protects("api/db", false, "api/db/1.sql"));
    }

    #[test]
    fn other_paths_stay_unprotected() {
        for pattern in ["ui/db/sql", "ui", "a*", "api/sql"] {
            assert!(!protects(pattern, true, "db/sql/1.sql"), "{pattern}");
        }
        for pattern in ["api", "api/**", "*/db"] {
            assert!(!protects(pattern, false, "db/1.sql"), "{pattern}");
        }
    }
}
