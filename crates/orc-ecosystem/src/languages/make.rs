//! The task runners `make` and `just`, for a repo in which no language is recognised.

use crate::ecosystem::{Commands, Ecosystem, RepoFiles};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    detect,
    is_fallback: true,
    script_files: &["Makefile", "justfile"],
    ..Ecosystem::EMPTY
};

fn detect(repo: &RepoFiles) -> Option<Commands> {
    if let Some(target) = test_target(repo, &["GNUmakefile", "makefile", "Makefile"]) {
        return Some(Commands::check(format!("make {target}")));
    }
    let target = test_target(repo, &["justfile", "Justfile", ".justfile"])?;
    Some(Commands::check(format!("just {target}")))
}

/// Returns the target that runs the tests, from the first of `file_names` that exists.
fn test_target(repo: &RepoFiles, file_names: &[&str]) -> Option<&'static str> {
    let text = file_names
        .iter()
        .find_map(|path| repo.searchable_text(path))?;
    ["test", "check"]
        .into_iter()
        .find(|target| text.lines().any(|line| defines_target(line, target)))
}

fn defines_target(line: &str, target: &str) -> bool {
    let Some((names, rest)) = line.split_once(':') else {
        return false;
    };
    let is_recipe_or_comment = line.starts_with([' ', '\t', '#']);
    let is_assignment = rest.trim_start_matches(':').starts_with('=')
        || names.contains(" =")
        || names.contains("?=");
    if is_recipe_or_comment || is_assignment {
        return false;
    }
    names
        .trim_start_matches('@')
        .split(' ')
        .any(|name| name == target)
}
