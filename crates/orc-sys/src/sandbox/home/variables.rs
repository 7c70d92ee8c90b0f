//! Builds the environment of jobs from the user's.

use std::env::{join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use orc_ecosystem::toolchains;
use orc_model::config::{self, NetworkSetting};

use crate::host::Env;
use crate::sandbox::defaults::SOCKET_VARIABLES;

/// Splits `env` into the variables that every job gets and those that are withheld. A variable that
/// jobs get without its password is in both.
pub fn split_environment(env: Env, settings: &config::Sandbox, sockets: &[PathBuf]) -> (Env, Env) {
    let mut passed = Env::new();
    let mut withheld = Env::new();
    for (name, value) in env {
        let (name_text, text) = (name.to_string_lossy(), value.to_string_lossy());
        let kept = if SOCKET_VARIABLES.contains(&&*name_text) {
            let is_named = |socket: &PathBuf| text.contains(&*socket.to_string_lossy());
            let is_allowed = sockets.iter().any(is_named)
                || settings.env.iter().any(|entry| *entry == name_text);
            is_allowed.then(|| text.to_string())
        } else if toolchains::is_proxy_variable(&name_text)
            && settings.network == NetworkSetting::Open
        {
            Some(text.to_string())
        } else {
            toolchains::value_for_jobs(&name_text, &text, &settings.env)
        };
        match kept {
            // The value need not be UTF-8.
            Some(kept) if kept == text => {
                passed.insert(name, value);
            }
            Some(kept) => {
                passed.insert(name.clone(), kept.into());
                withheld.insert(name, value);
            }
            None => {
                withheld.insert(name, value);
            }
        }
    }
    // Each job has values of its own for these. Git in a tree keeps the user's, to find its files.
    for (name, _) in toolchains::all(|toolchain| toolchain.redirected) {
        if let Some((name, value)) = withheld.remove_entry(OsStr::new(name))
            && name.as_encoded_bytes().starts_with(b"XDG_")
        {
            passed.insert(name, value);
        }
    }
    withheld.remove(OsStr::new("PWD"));
    withheld.remove(OsStr::new("TMPDIR"));
    pass_git_settings(&mut withheld, &mut passed);
    (passed, withheld)
}

/// Passes those of the git settings in the environment that hold no credential.
fn pass_git_settings(withheld: &mut Env, passed: &mut Env) {
    let mut take = |name: String| withheld.remove(OsStr::new(&name))?.into_string().ok();
    let Some(count) = take("GIT_CONFIG_COUNT".into()).and_then(|count| count.parse::<u16>().ok())
    else {
        return;
    };
    let mut kept = 0;
    for index in 0..count {
        if let Some(key) = take(format!("GIT_CONFIG_KEY_{index}"))
            && let Some(value) = take(format!("GIT_CONFIG_VALUE_{index}"))
            && let Some((key, value)) = toolchains::git_setting_for_jobs(&key, &value)
        {
            passed.insert(format!("GIT_CONFIG_KEY_{kept}").into(), key.into());
            passed.insert(format!("GIT_CONFIG_VALUE_{kept}").into(), value.into());
            kept += 1;
        }
    }
    passed.insert("GIT_CONFIG_COUNT".into(), kept.to_string().into());
}

/// Adds `folder` to the end of `PATH`.
pub fn add_to_path(env: &mut Env, folder: PathBuf) {
    if let Some(path) = env.get_mut(OsStr::new("PATH"))
        && let Ok(longer) = join_paths(split_paths(path).chain([folder]))
    {
        *path = longer;
    }
}

/// Makes the tools that run with `env` keep their files in `home` and `temp`.
pub fn point_at_home(env: &mut Env, home: &Path, temp: &Path) {
    env.insert("HOME".into(), home.into());
    for (name, path) in toolchains::all(|toolchain| toolchain.redirected) {
        env.insert(name.into(), home.join(path).into());
    }
    // Java asks the system for both folders, whatever `HOME` and `TMPDIR` say.
    let options: &mut OsString = env.entry("JAVA_TOOL_OPTIONS".into()).or_default();
    for (property, folder) in [("user.home", home), ("java.io.tmpdir", temp)] {
        let text = folder.to_string_lossy();
        let quote = if text.contains([' ', '\'']) { "\"" } else { "" };
        if !options.is_empty() {
            options.push(" ");
        }
        options.push(format!("-D{property}={quote}{text}{quote}"));
    }
}
