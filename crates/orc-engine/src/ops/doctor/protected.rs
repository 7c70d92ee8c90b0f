//! Finds the patterns in `gate.protected` that match no tracked file. A typo there silently
//! protects nothing.

use std::collections::BTreeSet;
use std::path::Path;

use orc_git::Repo;
use orc_model::config::ProtectedPaths;
use orc_model::error::Result;
use orc_model::suggest;

use super::finding::{Finding, Verdict, warn};
use crate::workspace::Place;

struct TrackedFiles<'a> {
    repo: &'a Repo,
    paths: Vec<String>,
}

/// Returns a warning for each pattern that matches no file in any of the repos that it applies to.
pub(super) fn check(place: &Place, repos: &[Repo]) -> Vec<Finding> {
    let patterns: BTreeSet<&String> = repos.iter().flat_map(patterns_of).collect();
    if patterns.is_empty() {
        return Vec::new();
    }
    // A repo that cannot be read has a finding of its own, and may hold the files that a pattern
    // means.
    let Ok(all_files) = repos.iter().map(tracked_files).collect::<Result<Vec<_>>>() else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for pattern in patterns {
        let in_scope: Vec<&TrackedFiles> = all_files
            .iter()
            .filter(|files| patterns_of(files.repo).any(|own| own == pattern))
            .collect();
        if !in_scope
            .iter()
            .any(|files| matches_a_file(place, pattern, files))
        {
            findings.push(Finding::new("protected", unmatched(pattern, &in_scope)));
        }
    }
    findings
}

fn patterns_of(repo: &Repo) -> impl Iterator<Item = &String> {
    repo.settings
        .gates
        .iter()
        .flat_map(|gate| gate.protected.written())
}

/// Lists the files of the configured base, or else those of `HEAD`.
fn tracked_files(repo: &Repo) -> Result<TrackedFiles<'_>> {
    repo.require_safe_owner()?;
    let mut commit = None;
    if let Some(base) = &repo.settings.base {
        commit = repo.tip(base)?;
    }
    if commit.is_none() {
        commit = repo.git.resolve("HEAD")?;
    }
    let entries = match commit {
        Some(commit) => repo.git.entries(&commit)?,
        None => Vec::new(),
    };
    let paths = entries
        .iter()
        .map(|entry| entry.path.to_string_lossy().into_owned())
        .collect();
    Ok(TrackedFiles { repo, paths })
}

fn matches_a_file(place: &Place, pattern: &str, files: &TrackedFiles) -> bool {
    let Ok(protected) = ProtectedPaths::try_from(vec![pattern.to_owned()]) else {
        return false;
    };
    let protected = protected.in_repo(&files.repo.name, !place.lone);
    files.paths.iter().any(|path| protected.matches(path))
}

/// Returns the warning for a pattern that protects no file, with the nearest tracked path as a
/// suggestion.
fn unmatched(pattern: &str, in_scope: &[&TrackedFiles]) -> Verdict {
    let candidates = path_spellings(in_scope);
    let path = pattern
        .trim_start_matches("./")
        .trim_end_matches("/**")
        .trim_matches('/');
    let hint = match suggest::nearest(path, candidates.iter().map(String::as_str)) {
        Some(nearest) => format!("did you mean `{nearest}`? Correct the pattern in orc.toml"),
        None => "correct the pattern in orc.toml, unless it is for files that do not exist yet"
            .to_owned(),
    };
    warn(
        format!("the pattern `{pattern}` in `gate.protected` matches no tracked file"),
        hint,
    )
}

/// Returns each way to name a tracked file or folder: its path, its path after the repo's name, and
/// its name alone.
fn path_spellings(in_scope: &[&TrackedFiles]) -> BTreeSet<String> {
    let mut spellings = BTreeSet::new();
    for files in in_scope {
        for path in files
            .paths
            .iter()
            .flat_map(|path| Path::new(path).ancestors())
        {
            let Some(name) = path.file_name() else {
                continue;
            };
            spellings.insert(name.to_string_lossy().into_owned());
            spellings.insert(path.display().to_string());
            spellings.insert(format!("{}/{}", files.repo.name, path.display()));
        }
    }
    spellings
}
