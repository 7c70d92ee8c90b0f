//! The settings that `init` chooses for a repo, and their text in `orc.toml`.

use orc_ecosystem::{Candidate, joint_setup};
use orc_model::names::RepoName;
use serde::Serialize;
use toml::Value;

/// A longer list is written with one item on each line.
const MAX_LINE_LENGTH: usize = 100;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Settings {
    pub checks: Vec<String>,
    pub setup: Option<String>,
    /// The repos of the workspace that its manifests refer to.
    pub needs: Vec<RepoName>,
    /// The tracked paths that its `setup` or its checks rewrite.
    pub volatile: Vec<String>,
    pub known_failures: Vec<String>,
}

impl Settings {
    /// Returns the settings that run the tests of `candidates`, and then their type checks and
    /// lints. `siblings` are the other repos of the workspace.
    pub(super) fn of(candidates: &[Candidate], siblings: &[RepoName]) -> Self {
        let all = || candidates.iter();
        let is_needed = |name: &&RepoName| {
            all().any(|one| one.needs.iter().any(|needed| needed == name.as_str()))
        };
        let tests = all().flat_map(|one| &one.tests);
        let others = all().flat_map(|one| one.type_checks.iter().chain(&one.lints));
        Self {
            checks: without_repeats(tests.chain(others)),
            setup: joint_setup(candidates),
            needs: siblings.iter().filter(is_needed).cloned().collect(),
            volatile: without_repeats(all().flat_map(|one| &one.volatile)),
            known_failures: Vec::new(),
        }
    }

    /// Returns the lines for the repo's table.
    pub(super) fn to_toml(&self) -> String {
        let mut text = String::new();
        if !self.needs.is_empty() {
            let names: Vec<String> = self.needs.iter().map(ToString::to_string).collect();
            text += &list_line("needs", &names);
        }
        if !self.volatile.is_empty() {
            text += &list_line("volatile", &self.volatile);
        }
        if let Some(setup) = &self.setup {
            text += &format!("setup = {}\n", Value::from(setup.as_str()));
        }
        if self.checks.is_empty() {
            text += "# Without checks, every change waits for `orc decide`.\n";
            text += "# checks = [\"make test\"]\n";
        } else {
            text += &list_line("checks", &self.checks);
        }
        if !self.known_failures.is_empty() {
            text += &list_line("known_failures", &self.known_failures);
        }
        text
    }
}

pub(super) fn without_repeats<'a>(items: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(item) {
            kept.push(item.clone());
        }
    }
    kept
}

/// Returns the TOML that sets `key` to `items`.
pub fn list_line(key: &str, items: &[String]) -> String {
    let line = format!("{key} = {}\n", Value::from(items.to_vec()));
    if line.len() <= MAX_LINE_LENGTH || items.len() == 1 {
        return line;
    }
    let mut text = format!("{key} = [\n");
    for item in items {
        text += &format!("  {},\n", Value::from(item.as_str()));
    }
    text + "]\n"
}

/// Returns the line that opens a repo's table.
pub(super) fn table_header(name: &RepoName, is_lone: bool) -> String {
    let name = name.as_str();
    let is_bare_key = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_lone {
        "[repo]".into()
    } else if is_bare_key {
        format!("[repos.{name}]")
    } else {
        format!("[repos.{}]", Value::from(name))
    }
}
