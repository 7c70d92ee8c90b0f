//! Finds the settings of an agent that take a secret from the user, or say where one is sent.

use toml::Value;

/// The agents whose hosts and keys orc works out from their variables and arguments.
const BUILT_IN_AGENTS: &[&str] = &["claude", "codex", "gemini", "opencode"];

/// The flags with which a built-in agent takes settings, or another provider.
const SETTINGS_FLAGS: &[&str] = &[
    "-c",
    "--config",
    "--local-provider",
    "--mcp-config",
    "--oss",
    "--settings",
];

/// Returns the variable that a value in `agents.NAME.env` is taken from, if the whole value is
/// `$NAME` or `${NAME}`.
///
/// Without braces the name has to be in capitals, so that a password which begins with `$` stays as
/// it is.
pub fn variable_reference(value: &str) -> Option<&str> {
    let rest = value.strip_prefix('$')?;
    let braced = rest
        .strip_prefix('{')
        .and_then(|name| name.strip_suffix('}'));
    let name = braced.unwrap_or(rest);
    let is_letter =
        |c: char| c.is_ascii_uppercase() || (braced.is_some() && c.is_ascii_lowercase());
    let is_name = name.starts_with(|c| is_letter(c) || c == '_')
        && name
            .chars()
            .all(|c| is_letter(c) || c.is_ascii_digit() || c == '_');
    is_name.then_some(name)
}

/// Tells whether `agents.AGENT.env` gives the agent a secret or a host by setting a variable to
/// `value`. Too many of a built-in agent's variables do so to list them.
pub(super) fn variable_gives_access(agent: &str, value: &Value) -> bool {
    BUILT_IN_AGENTS.contains(&agent) || value.as_str().and_then(variable_reference).is_some()
}

/// Tells whether the `command` or the `args` of an agent point it at another host, key or file.
pub(super) fn arguments_give_access(agent: &str, arguments: &Value) -> bool {
    let texts = match arguments {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        other => Vec::from_iter(other.as_str()),
    };
    // A shell would remove these characters from the middle of a flag.
    let line = texts.join(" ").replace(['"', '\'', '\\'], "");
    let is_settings_flag = |word: &str| SETTINGS_FLAGS.iter().any(|flag| word.starts_with(flag));
    BUILT_IN_AGENTS.contains(&agent) && line.split_whitespace().any(is_settings_flag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_name_is_a_reference() {
        for (value, expected) in [
            ("$KEY_2", Some("KEY_2")),
            ("${my_key}", Some("my_key")),
            ("$ecret", None),
            ("$1", None),
            ("$HOME/bin", None),
            ("a$KEY", None),
            ("$", None),
        ] {
            assert_eq!(variable_reference(value), expected, "{value}");
        }
    }

    #[test]
    fn a_model_needs_no_trust_but_a_provider_does() {
        let gives_access = |agent, line: &str| arguments_give_access(agent, &line.into());
        assert!(!gives_access("claude", "--model opus"));
        assert!(gives_access("claude", "claude '--settings' /a.json"));
        assert!(gives_access("codex", "-cmodel_provider=other"));
        assert!(!gives_access("mine", "sh -c work"));
    }
}
