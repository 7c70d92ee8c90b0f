//! Decides which of the user's variables a job gets, and with what value.

use super::credentials::{
    holds_credential, is_credential, is_credential_name, is_proxy_name, without_url_credentials,
};
use super::list::all;
use super::toolchain::{Toolchain, matches_name};

/// The variables that hold options for Java, any of which may be a credential or a folder.
const JAVA_OPTIONS: &[&str] = &[
    "*JAVA_OPTIONS",
    "JAVA_OPTS",
    "JAVA_TOOL_OPTIONS",
    "MAVEN_OPTS",
    "MAVEN_ARGS",
    "GRADLE_OPTS",
    "SBT_OPTS",
];

/// The options among those that name a folder of the user's.
const LOCAL_JAVA_OPTIONS: &[&str] = &[
    "-Dgradle.user.home=",
    "-Djava.io.tmpdir=",
    "-Dmaven.repo.local=",
    "-Dorg.gradle.daemon.registry.base=",
    "-Duser.home=",
];

/// The credentials of models and clouds, and those that can publish a package.
const UNRELATED_TO_REGISTRIES: &[&str] = &[
    "ANTHROPIC_*",
    "CLAUDE_*",
    "OPENAI_*",
    "CODEX_*",
    "GEMINI_*",
    "OPENCODE_*",
    "OPENROUTER_*",
    "*_API_KEY",
    "AWS_*",
    "AZURE_*",
    "GOOGLE_*",
    "ORC_*",
    "UV_PUBLISH_*",
    "POETRY_PYPI_TOKEN_*",
    "PDM_PUBLISH_*",
];

fn is_listed(name: &str, list_of: fn(&Toolchain) -> &'static [&'static str]) -> bool {
    all(list_of).any(|pattern| matches_name(pattern, name))
}

fn is_among(name: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| matches_name(pattern, name))
}

/// Tells whether the files and folders that the variable names have to stay readable.
pub fn is_path_variable(name: &str) -> bool {
    is_listed(name, |toolchain| toolchain.path_variables)
}

/// Tells whether this is one of the usual variables that name the user's proxy.
pub fn is_proxy_variable(name: &str) -> bool {
    ["http_proxy", "https_proxy", "all_proxy", "no_proxy"]
        .contains(&name.to_ascii_lowercase().as_str())
}

/// Tells whether `setup` has no use for this credential, whatever a repo's files say.
pub fn is_unrelated_to_registries(name: &str) -> bool {
    is_among(name, UNRELATED_TO_REGISTRIES)
}

/// Returns the value with which every job gets a variable, or `None` if it is withheld.
///
/// `configured` is `sandbox.env`. A variable that it names in full always passes as it is.
pub fn value_for_jobs(name: &str, value: &str, configured: &[String]) -> Option<String> {
    if configured.iter().any(|entry| entry == name) {
        return Some(value.into());
    }
    let is_known = is_listed(name, |toolchain| toolchain.variables) || is_path_variable(name);
    if !is_known && !configured.iter().any(|pattern| matches_name(pattern, name)) {
        return None;
    }
    let leads_to_the_user = is_listed(name, |toolchain| toolchain.withheld_variables)
        || all(|toolchain| toolchain.moved_by).any(|(variable, _)| *variable == name);
    if leads_to_the_user
        || is_credential_name(name)
        || is_proxy_name(name)
        || is_listed(name, |toolchain| toolchain.credential_variables)
    {
        return None;
    }
    // A job cannot do without these, and a folder may have any name.
    if name == "PATH" || name == "HOME" {
        return Some(value.into());
    }
    let value = if is_among(name, JAVA_OPTIONS) {
        let mut options: Vec<_> = value.split(' ').collect();
        options.retain(|option| !is_local_java_option(option) && !holds_credential(option));
        options.join(" ")
    } else if is_known {
        // The address of a registry is still of use without its password.
        without_url_credentials(value)
    } else {
        value.into()
    };
    (!holds_credential(&value)).then_some(value)
}

fn is_local_java_option(option: &str) -> bool {
    let option = option.trim_start_matches(['"', '\'']);
    LOCAL_JAVA_OPTIONS
        .iter()
        .any(|local| option.starts_with(local))
}

/// Returns the value with which `setup` gets a variable, if that holds a registry's credentials.
pub fn value_for_setup<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    if is_listed(name, |toolchain| toolchain.credential_variables) {
        return Some(value);
    }
    let is_for_registry = is_listed(name, |toolchain| toolchain.variables)
        && !is_unrelated_to_registries(name)
        && !is_among(name, JAVA_OPTIONS)
        && !is_proxy_name(name);
    (is_for_registry && is_credential(name, value)).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_passes_no_credential_and_no_daemon() {
        let everything = ["*".to_owned()];
        assert_eq!(value_for_jobs("APP_MODE", "x", &[]), None);
        assert_eq!(value_for_jobs("APP_MODE", "x", &everything).unwrap(), "x");
        for (name, value) in [
            ("OPENAI_API_KEY", "x"),
            ("APP_URL", "https://me:x@a.test"),
            ("RUSTC_WRAPPER", "sccache"),
        ] {
            assert_eq!(value_for_jobs(name, value, &everything), None, "{name}");
            assert_eq!(value_for_jobs(name, value, &[name.into()]).unwrap(), value);
        }
    }

    #[test]
    fn only_setup_gets_the_password_of_a_registry() {
        let url = "https://me:x@a.test/simple";
        assert_eq!(
            value_for_jobs("PIP_INDEX_URL", url, &[]).unwrap(),
            "https://a.test/simple"
        );
        assert_eq!(value_for_setup("PIP_INDEX_URL", url), Some(url));
        assert_eq!(value_for_jobs("CARGO_REGISTRIES_A_TOKEN", "x", &[]), None);
        assert_eq!(value_for_setup("CARGO_REGISTRIES_A_TOKEN", "x"), Some("x"));
        assert_eq!(value_for_setup("UV_PUBLISH_TOKEN", "x"), None);
    }

    #[test]
    fn options_for_java_lose_their_passwords_and_folders() {
        let options = "-Xmx1g -Drepo.password=x -Dmaven.repo.local=/m2";
        assert_eq!(
            value_for_jobs("MAVEN_OPTS", options, &[]).unwrap(),
            "-Xmx1g"
        );
    }
}
