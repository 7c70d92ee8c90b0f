//! Sets the variables that make a job's programs use orc's proxy.

use std::ffi::{OsStr, OsString};

use crate::host::Env;

/// The variables that hold the proxy's URL. Those of single tools win over the tools' own settings
/// files, which in turn would win over `HTTPS_PROXY`.
const PROXY_VARIABLES: &[&str] = &[
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "CARGO_HTTP_PROXY",
    "PIP_PROXY",
    "YARN_HTTPS_PROXY",
    "YARN_HTTP_PROXY",
    "npm_config_https_proxy",
    "npm_config_proxy",
];

const NO_PROXY_VARIABLES: &[&str] = &["NO_PROXY", "no_proxy", "npm_config_noproxy"];

/// The names of the job's own loopback. `[::1]` is left out, because Python's httpx fails on it.
const OWN_LOOPBACK: &str = "localhost,127.0.0.1,::1,0.0.0.0";

/// The same in the syntax of the JVM.
const OWN_LOOPBACK_FOR_JAVA: &str = "localhost|*.localhost|127.0.0.1|[::1]|0.0.0.0";

/// Points the programs that get `env` at the proxy on `port` of their loopback.
///
/// It replaces the user's own proxy settings, which may hold a password. It keeps whatever else
/// `env` tells git and the JVM.
pub fn point_at_proxy(env: &mut Env, port: u16) {
    // Several tools read their variables in any case.
    env.retain(|name, _| {
        let mut ours = PROXY_VARIABLES.iter().chain(NO_PROXY_VARIABLES);
        !ours.any(|ours| name.eq_ignore_ascii_case(ours))
    });
    let url = format!("http://127.0.0.1:{port}");
    for name in PROXY_VARIABLES {
        env.insert(name.into(), (&url).into());
    }
    for name in NO_PROXY_VARIABLES {
        env.insert(name.into(), OWN_LOOPBACK.into());
    }
    // Without this, Node's `fetch` and `http` ignore the proxy variables.
    env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    // npm's search for a newer npm would show up as a host that the job needs.
    env.insert("npm_config_update_notifier".into(), "false".into());
    add_git_setting(env, "http.proxy", &url);
    add_java_options(env, port);
}

/// Adds a setting after those that `env` already gives git.
fn add_git_setting(env: &mut Env, key: &str, value: &str) {
    let count = env.get(OsStr::new("GIT_CONFIG_COUNT"));
    let count = count.and_then(|count| count.to_str()?.parse::<u16>().ok());
    let index = usize::from(count.unwrap_or(0));
    env.insert(format!("GIT_CONFIG_KEY_{index}").into(), key.into());
    env.insert(format!("GIT_CONFIG_VALUE_{index}").into(), value.into());
    env.insert("GIT_CONFIG_COUNT".into(), (index + 1).to_string().into());
}

/// Adds the proxy after the options that `env` already gives every JVM, since the last one wins.
fn add_java_options(env: &mut Env, port: u16) {
    let options: &mut OsString = env.entry("JAVA_TOOL_OPTIONS".into()).or_default();
    if !options.is_empty() {
        options.push(" ");
    }
    for scheme in ["http", "https"] {
        options.push(format!(
            "-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port} "
        ));
    }
    options.push(format!("-Dhttp.nonProxyHosts={OWN_LOOPBACK_FOR_JAVA} "));
    // Since version 3.9, Maven ignores those properties unless it is told to use them.
    options.push("-Daether.connector.http.useSystemProperties=true");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_proxy_is_replaced_and_other_settings_are_kept() {
        let variables = [
            ("NPM_CONFIG_PROXY", "http://me:dummy@proxy.test"),
            ("https_proxy", "http://me:dummy@proxy.test"),
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "gc.auto"),
            ("JAVA_TOOL_OPTIONS", "-Xmx1g"),
        ];
        let mut env = Env::from(variables.map(|(name, value)| (name.into(), value.into())));
        point_at_proxy(&mut env, 81);
        assert!(!format!("{env:?}").contains("dummy"));
        let value = |name| env[OsStr::new(name)].to_str().unwrap();
        assert_eq!(value("https_proxy"), "http://127.0.0.1:81");
        assert_eq!(value("GIT_CONFIG_COUNT"), "2");
        assert_eq!(value("GIT_CONFIG_KEY_0"), "gc.auto");
        assert_eq!(value("GIT_CONFIG_KEY_1"), "http.proxy");
        assert!(value("JAVA_TOOL_OPTIONS").starts_with("-Xmx1g -Dhttp.proxyHost="));
    }
}
