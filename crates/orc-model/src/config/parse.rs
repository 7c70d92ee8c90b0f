//! Reads configuration files, names what is wrong with them, and lays one over another.

use toml::{Table, Value};

use super::Config;
use crate::names::RepoName;
use crate::suggest;

/// Where the keys go that are most often put in the wrong table, or in none.
const HOMES: &[(&str, &[&str])] = &[
    (
        "[run]",
        &[
            "agent",
            "workers",
            "attempts",
            "timeout",
            "autonomy",
            "budget_usd",
            "budget_tokens",
        ],
    ),
    (
        "[repo] or [repos.NAME]",
        &["checks", "setup", "base", "cache", "needs", "strategy"],
    ),
    ("[sandbox]", &["enabled", "writable", "readable", "sockets"]),
    (
        "[gate]",
        &[
            "approval",
            "protected",
            "reviewer",
            "retries",
            "on_conflict",
        ],
    ),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub line: usize,
    pub message: String,
    pub hint: Option<String>,
}

/// One file, known to be valid.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    text: String,
    table: Table,
    repo_lines: Vec<(RepoName, usize)>,
}

impl Layer {
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        if let Err(message) = crate::limits::CONFIG_FILE.check("the file", text.len()) {
            return Err(Invalid {
                line: 1,
                message,
                hint: None,
            });
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let line_at = |offset: usize| {
            1 + text
                .bytes()
                .take(offset)
                .filter(|byte| *byte == b'\n')
                .count()
        };
        let explain = |error: toml::de::Error| {
            let line = error.span().map_or(1, |span| line_at(span.start));
            explain(
                error.message(),
                line,
                text.lines().nth(line - 1).unwrap_or_default(),
            )
        };
        toml::from_str::<Config>(&text).map_err(explain)?;

        #[derive(serde::Deserialize)]
        struct Repos {
            #[serde(default)]
            repos: std::collections::BTreeMap<toml::Spanned<String>, serde::de::IgnoredAny>,
        }
        let named = toml::from_str::<Repos>(&text)
            .map_err(explain)?
            .repos
            .into_keys();
        let repo_lines = named
            .map(|name| (RepoName::new(name.get_ref()), line_at(name.span().start)))
            .collect();
        Ok(Self {
            table: toml::from_str(&text).map_err(explain)?,
            repo_lines,
            text: text.clone(),
        })
    }

    /// The repos that have a table of their own, each with its line.
    pub fn repos(&self) -> &[(RepoName, usize)] {
        &self.repo_lines
    }
}

/// Later layers win, key by key.
pub fn merge(layers: impl IntoIterator<Item = Layer>) -> Config {
    let (mut all, mut source, mut loosening) = (Table::new(), String::new(), Vec::new());
    for Layer { text, table, .. } in layers {
        (source, loosening) = (text, loosening_of(&table, &all));
        overlay(&mut all, table);
    }
    let effective = all.to_string();
    let config = all
        .try_into()
        .expect("every key is optional, so valid layers merge into a valid whole");
    Config {
        source,
        loosening,
        effective,
        ..config
    }
}

/// The settings of `layer` that give a job more than the layers `under` it would.
fn loosening_of(layer: &Table, under: &Table) -> Vec<String> {
    let before = |key: &str| under.get("sandbox")?.get(key);
    let loosens = |(key, value): &(&String, &Value)| match (key.as_str(), value) {
        _ if before(key) == Some(value) => false,
        ("enabled", enabled) => enabled.as_bool() == Some(false),
        // A list replaces the one under it.
        ("hidden", _) => before(key).is_some(),
        (_, paths) => paths.as_array().is_none_or(|paths| !paths.is_empty()),
    };
    let settings = layer
        .get("sandbox")
        .and_then(Value::as_table)
        .into_iter()
        .flatten();
    let mut lines: Vec<_> = settings
        .filter(loosens)
        .map(|(key, value)| format!("{key} = {value}"))
        .collect();
    for (agent, keys) in layer
        .get("agents")
        .and_then(Value::as_table)
        .into_iter()
        .flatten()
    {
        let env = keys
            .get("env")
            .and_then(Value::as_table)
            .into_iter()
            .flatten();
        let outside = env.filter(|(name, _)| acts_outside_sandbox(name));
        lines.extend(outside.map(|(name, value)| format!("agents.{agent}.env.{name} = {value}")));
    }
    let allowed = |layer: &Table| layer.get("env")?.get("allow").cloned();
    let allows = allowed(layer).filter(|list| Some(list) != allowed(under).as_ref());
    lines.extend(allows.map(|list| format!("env.allow = {list}")));
    for table in ["hooks", "nomad"] {
        let settings = layer
            .get(table)
            .and_then(Value::as_table)
            .into_iter()
            .flatten();
        lines.extend(settings.map(|(key, value)| format!("{table}.{key} = {value}")));
    }
    let runner = layer
        .get("run")
        .and_then(|run| run.get("runner"))
        .filter(|runner| runner.as_str() != Some("local"));
    lines.extend(runner.map(|runner| format!("run.runner = {runner}")));
    // These say where a forge token is sent.
    let own_tables = layer
        .get("repos")
        .and_then(Value::as_table)
        .into_iter()
        .flat_map(Table::values);
    let settings = layer
        .get("repo")
        .into_iter()
        .chain(own_tables)
        .filter_map(Value::as_table)
        .flatten();
    let redirects = settings.filter(|(key, _)| *key == "forge_url" || *key == "forge");
    lines.extend(redirects.map(|(key, value)| format!("{key} = {value}")));
    lines
}

/// These choose the folders that orc copies for an agent, or the code that is loaded before the sandbox holds.
fn acts_outside_sandbox(variable: &str) -> bool {
    variable.ends_with("HOME")
        || variable.ends_with("_CONFIG_DIR")
        || ["LD_", "GCONV_", "GLIBC_"]
            .iter()
            .any(|start| variable.starts_with(start))
        || variable.contains('=')
}

fn overlay(under: &mut Table, over: Table) {
    for (key, value) in over {
        match (under.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => overlay(below, above),
            (_, value) => drop(under.insert(key, value)),
        }
    }
}

fn explain(message: &str, line: usize, source: &str) -> Invalid {
    // serde lists the valid names only in its message, each in back quotes after the unknown one.
    let mut names = message.split('`').skip(1).step_by(2);
    let unknown = [("unknown field", "key"), ("unknown variant", "value")];
    if let Some((_, noun)) = unknown.iter().find(|(start, _)| message.starts_with(start))
        && let Some(typed) = names.next()
    {
        let home = HOMES
            .iter()
            .find(|(_, keys)| *noun == "key" && keys.contains(&typed));
        let hint = Some(match home {
            Some((table, _)) => format!("`{typed}` belongs under {table}"),
            None if source.trim_start().starts_with("[repo.") => {
                format!("one repo's table is [repos.{typed}]")
            }
            None => suggest::hint(typed, names),
        });
        return Invalid {
            line,
            message: format!("unknown {noun} `{typed}`"),
            hint,
        };
    }
    let hint = if source.contains(['“', '”', '‘', '’']) {
        Some("use straight quotes".to_owned())
    } else if source.contains('\u{a0}') {
        Some("the line has a non-breaking space; type a plain one".to_owned())
    } else if source.starts_with("```") {
        Some("remove the Markdown code fence".to_owned())
    } else if source.trim_start().starts_with("[[") {
        Some("a table takes single brackets, as in [repos.NAME]".to_owned())
    } else if source.contains('\\') && (message.contains("escape") || message.contains("unicode")) {
        Some("a backslash stands for itself only in 'single quotes'".to_owned())
    } else if message.contains("string") && message.contains("expected a nonzero") {
        Some("write the number without quotes".to_owned())
    } else if message.contains("expected a string") || message.contains("must be quoted") {
        Some("put the value in \"quotes\"".to_owned())
    } else if message.contains("expected a sequence") {
        Some("this key takes a list: put the value in [brackets]".to_owned())
    } else {
        None
    };
    let message = message
        .trim()
        .replace("a nonzero u32", "a whole number from 1")
        .replace("a nonzero u64", "a whole number from 1");
    Invalid {
        line,
        message: format!(
            "{message}, in `{}`",
            source.trim().chars().take(80).collect::<String>()
        ),
        hint,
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
    fn a_usual_slip_is_told_how_to_mend_it() {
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
