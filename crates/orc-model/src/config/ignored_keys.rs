//! Finds what a member's own `orc.toml` sets that has no effect in a workspace.

use toml::{Table, Value};

use super::Config;
use crate::names::RepoName;

impl Config {
    /// Those keys, dotted. One that the workspace sets alike is not among them, as nothing is lost with it.
    pub fn ignored_keys(&self, member: &RepoName) -> Vec<String> {
        let Some(own) = self.members.get(member) else {
            return Vec::new();
        };
        let [own, ours] =
            [own, self].map(|config| config.effective.parse::<Table>().unwrap_or_default());
        let (ours, mut keys) = (leaves(&ours), Vec::new());
        let set_here = |path: &[&str]| {
            ours.iter()
                .find(|(known, _)| known == path)
                .map(|(_, value)| *value)
        };
        for (path, value) in leaves(&own) {
            let of_repo = |key| {
                let set = set_here(&["repos", member.as_str(), key]).or(set_here(&["repo", key]));
                !["forge", "forge_url"].contains(&key) || set == Some(value)
            };
            let holds = match path[..] {
                ["repo", key] => of_repo(key),
                ["repos", name, key] if name == member.as_str() => of_repo(key),
                ["gate", "approval" | "protected"] => true,
                ["gate", "checks"] | ["sandbox", _] if value.is_array() => {
                    let all = set_here(&path).and_then(Value::as_array);
                    value
                        .as_array()
                        .into_iter()
                        .flatten()
                        .all(|item| all.is_some_and(|all| all.contains(item)))
                }
                _ => set_here(&path) == Some(value),
            };
            keys.extend((!holds).then(|| path.join(".")));
        }
        keys
    }
}

/// Every value that is no table, with the keys that lead to it.
fn leaves(table: &Table) -> Vec<(Vec<&str>, &Value)> {
    let mut all = Vec::new();
    for (key, value) in table {
        let below = value
            .as_table()
            .map_or_else(|| vec![(Vec::new(), value)], leaves);
        all.extend(
            below
                .into_iter()
                .map(|(path, value)| ([vec![key.as_str()], path].concat(), value)),
        );
    }
    all
}
