//! Reads one configuration file, and merges several into a [`Config`].

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::{Spanned, Table, Value};

use super::invalid::{Invalid, line_at};
use super::loosening::loosening_settings;
use super::root::Config;
use crate::limits;
use crate::names::RepoName;

/// One file, known to be valid.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    text: String,
    table: Table,
    repo_lines: Vec<(RepoName, usize)>,
}

/// The names of the `[repos.NAME]` tables, with their places in the file.
#[derive(Deserialize)]
struct RepoTables {
    #[serde(default)]
    repos: BTreeMap<Spanned<String>, IgnoredAny>,
}

impl Layer {
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        if let Err(message) = limits::CONFIG_FILE.check("the file", text.len()) {
            return Err(Invalid {
                line: 1,
                message,
                hint: None,
            });
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let explain = |error: toml::de::Error| Invalid::explain(&error, &text);
        // The file is checked alone, as an error in the merged whole would have no line.
        toml::from_str::<Config>(&text).map_err(explain)?;

        let repo_tables: RepoTables = toml::from_str(&text).map_err(explain)?;
        let mut repo_lines = Vec::new();
        for name in repo_tables.repos.keys() {
            let line = line_at(&text, name.span().start);
            repo_lines.push((RepoName::new(name.get_ref()), line));
        }
        let table = toml::from_str(&text).map_err(explain)?;
        Ok(Self {
            text,
            table,
            repo_lines,
        })
    }

    /// Returns the repos that have a table of their own, each with its line.
    pub fn repos(&self) -> &[(RepoName, usize)] {
        &self.repo_lines
    }
}

/// Merges the layers key by key. A later layer overrides an earlier one.
pub fn merge(layers: impl IntoIterator<Item = Layer>) -> Config {
    let mut merged = Table::new();
    let mut source = String::new();
    let mut loosening = Vec::new();
    for layer in layers {
        // These two describe only the last layer, so each layer replaces them.
        source = layer.text;
        loosening = loosening_settings(&layer.table, &merged);
        overlay(&mut merged, layer.table);
    }
    let effective = merged.to_string();
    let config = merged
        .try_into()
        .expect("every key is optional, so valid layers merge into a valid whole");
    Config {
        source,
        loosening,
        effective,
        ..config
    }
}

/// Copies the keys of `over` into `under`. Tables are merged, and any other value is replaced.
fn overlay(under: &mut Table, over: Table) {
    for (key, value) in over {
        match (under.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => overlay(below, above),
            (_, value) => {
                under.insert(key, value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_key_is_named_with_its_line_and_the_nearest_one() {
        let invalid = Layer::parse("[run]\nworkers = 2\natempts = 3\n").unwrap_err();
        assert_eq!(
            (invalid.line, invalid.message.as_str()),
            (3, "unknown key `atempts`")
        );
        assert_eq!(invalid.hint.unwrap(), "did you mean `attempts`?");
    }

    #[test]
    fn bad_values_are_refused_on_their_line() {
        for bad in [
            "[run]\nworkers = 0",
            "[run]\ntimeout = 45",
            "[run]\ntimeout = \"45M\"",
            "[repo]\nchecks = [\" \"]",
        ] {
            assert_eq!(Layer::parse(bad).unwrap_err().line, 2, "{bad}");
        }
    }

    #[test]
    fn a_common_mistake_gets_a_hint() {
        for (text, hint) in [
            ("checks = ['make']", "under [repo]"),
            ("[repo]\nworkers = 2", "under [run]"),
            ("[repo.ui]\nbase = 'main'", "[repos.ui]"),
            ("[[repos]]\nname = 'ui'", "single brackets"),
            ("```toml\n[run]\n```", "code fence"),
            ("[run]\nworkers = '4'", "without quotes"),
            ("[run]\nagent = claude", "in \"quotes\""),
            ("[run]\nagent =\u{a0}'claude'", "non-breaking"),
            ("[agents.mine]\nenv = { RETRIES = 2 }", "in \"quotes\""),
            ("[repo]\nsetup = \"grep \\d\"", "single quotes"),
        ] {
            let invalid = Layer::parse(text).unwrap_err();
            assert!(
                invalid
                    .hint
                    .as_ref()
                    .is_some_and(|given| given.contains(hint)),
                "{text}: {invalid:?}"
            );
        }
    }

    #[test]
    fn a_pattern_that_would_protect_nothing_is_refused() {
        for pattern in [
            "",
            ".",
            " db",
            "!db/keep.sql",
            r"db\migrations",
            r"db\**",
            "../db",
            "~/db",
            "db//sql",
            "db/.",
            "db, ci",
        ] {
            let invalid = Layer::parse(&format!("[gate]\nprotected = ['{pattern}']")).unwrap_err();
            assert!(
                invalid.line == 2 && invalid.message.contains("match nothing"),
                "{pattern}: {invalid:?}"
            );
        }
        Layer::parse(r"gate.protected = ['pages/\[id\].ts']").unwrap();
    }

    #[test]
    fn layers_merge_key_by_key_and_a_repo_overrides_the_defaults() {
        let personal = Layer::parse("[run]\nworkers = 9\nagent = \"mine\"").unwrap();
        let text =
            "[run]\r\nworkers = 2\r\n[repo]\r\nchecks = [\"a\"]\r\n[repos.ui]\r\nchecks = []\r\n";
        let workspace = Layer::parse(text).unwrap();
        assert_eq!(workspace.repos(), [(RepoName::new("ui"), 5)]);
        let config = merge([personal, workspace]);
        assert_eq!(
            (config.run.workers.get(), config.run.agent.as_str()),
            (2, "mine")
        );
        assert_eq!(config.repo(&RepoName::new("api")).checks.len(), 1);
        assert!(config.repo(&RepoName::new("ui")).checks.is_empty());
    }
}
