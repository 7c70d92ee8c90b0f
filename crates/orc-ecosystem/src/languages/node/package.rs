//! Reads a `package.json`, and follows its scripts to the commands that they run.

use serde_json::Value;

use super::tools::{MANAGERS, SCRIPT_RUNNERS, is_for_members};
use crate::propose::commands::{has_word, is_one_of, is_unsuitable, simple_commands};
use crate::propose::{keys, matches_globs};

pub(super) const MANIFEST: &str = "package.json";

/// The content of a `package.json`.
pub(super) struct Package(pub Value);

impl Package {
    pub fn script(&self, name: &str) -> Option<&str> {
        self.0["scripts"][name].as_str()
    }

    /// Returns the name and the wanted version of each dependency.
    pub fn dependencies(&self) -> Vec<(&str, &str)> {
        ["dependencies", "devDependencies", "optionalDependencies"]
            .into_iter()
            .filter_map(|key| self.0[key].as_object())
            .flatten()
            .map(|(name, version)| (name.as_str(), version.as_str().unwrap_or_default()))
            .collect()
    }

    pub fn depends_on(&self, wanted: &str) -> bool {
        self.dependencies().iter().any(|(name, _)| *name == wanted)
    }

    /// Returns the folders from which dependencies come, given the package's own `path`.
    pub fn local_paths(&self, path: &str) -> Vec<String> {
        let mut paths = Vec::new();
        for (_, version) in self.dependencies() {
            let (protocol, target) = version.split_once(':').unwrap_or(("file", version));
            if is_one_of(protocol, "file link portal") && target.starts_with('.') {
                paths.push(format!("./{path}/{target}"));
            }
        }
        paths
    }

    /// Returns the scripts of this package that a command starts.
    pub fn scripts_started_by(&self, words: &[String]) -> Vec<String> {
        let names = keys(&self.0["scripts"]);
        if has_word(words, SCRIPT_RUNNERS) {
            let patterns = words[1..].iter().map(|word| {
                word.rsplit(' ')
                    .next()
                    .unwrap_or(word)
                    .trim_start_matches("npm:")
            });
            let patterns = Vec::from_iter(patterns.map(String::from));
            return names
                .into_iter()
                .filter(|name| matches_globs(&patterns, name))
                .collect();
        }
        let is_manager =
            is_one_of(&words[0], MANAGERS) || (words[0] == "node" && has_word(words, "--run"));
        if !is_manager || is_for_members(words) || words.starts_with(&["bun".into(), "test".into()])
        {
            return Vec::new();
        }
        let mut arguments = words[1..]
            .iter()
            .filter(|word| !word.starts_with('-') && !is_one_of(word, "run run-script"));
        match arguments.next().map(String::as_str) {
            Some("t") => vec!["test".into()],
            Some("ci") if words[1] == "ci" => Vec::new(),
            wanted => names
                .into_iter()
                .filter(|name| Some(name.as_str()) == wanted)
                .collect(),
        }
    }

    /// Returns the script `name` and all that run with it, such as `pretest`.
    pub fn reached(&self, name: &str) -> Vec<String> {
        let mut reached = Vec::new();
        let mut pending = vec![name.to_owned()];
        while let Some(name) = pending.pop() {
            if let Some(script) = self.script(&name)
                && !reached.contains(&name)
            {
                pending.extend([format!("pre{name}"), format!("post{name}")]);
                for words in simple_commands(script) {
                    pending.extend(self.scripts_started_by(&words));
                }
                reached.push(name);
            }
        }
        reached
    }

    /// Returns the commands that the script `name` comes down to.
    pub fn commands(&self, name: &str) -> Vec<Vec<String>> {
        self.reached(name)
            .iter()
            .flat_map(|name| simple_commands(self.script(name).unwrap_or_default()))
            .filter(|words| self.scripts_started_by(words).is_empty())
            .collect()
    }

    /// Tells whether the script exists, ends, and leaves the sources alone.
    pub fn is_usable(&self, name: &str) -> bool {
        let commands = self.commands(name);
        !commands.is_empty() && !commands.iter().any(|words| is_unsuitable(words))
    }
}
