//! Builds a workspace's sandbox from the defaults and the configuration.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use orc_model::config::{self, NetworkSetting};
use orc_model::error::Result;
use orc_model::names::STATE;
use orc_model::sandbox::Network;

use super::{Rules, defaults, support, unavailable};
use crate::files;
use crate::host::{Env, Host};

/// A script is looked for among this many words of a command, not counting flags.
const SCRIPT_WORDS: usize = 3;

/// The rules and the environment that every job of a workspace starts from.
#[derive(Debug, Default)]
pub struct Sandbox {
    /// The rules, or `None` if the sandbox is off.
    rules: Option<Rules>,
    env: Env,
    root: PathBuf,
}

impl Sandbox {
    /// Builds the sandbox for the workspace at `root`. `private` are the folders of its repos and
    /// of its store.
    pub fn new(
        host: &Host,
        settings: &config::Sandbox,
        root: &Path,
        private: Vec<PathBuf>,
    ) -> Result<Self> {
        let mut env = host.env.clone();
        for secret in defaults::SECRETS {
            env.remove(OsStr::new(secret));
        }
        let mut rules = None;
        if settings.enabled {
            support().map_err(unavailable)?;
            remove_socket_variables(&mut env, &expand_all(host, root, &settings.sockets));
            rules = Some(build_rules(host, settings, root, private)?);
        }
        let root = root.into();
        Ok(Self { rules, env, root })
    }

    /// Returns the user's environment, without the variables that no job should have.
    pub fn env(&self) -> &Env {
        &self.env
    }

    pub fn is_on(&self) -> bool {
        self.rules.is_some()
    }

    /// Returns the rules that a job starts from, or `None` if the sandbox is off.
    pub fn rules(&self) -> Option<Rules> {
        self.rules.clone()
    }

    /// Returns the scripts in the workspace that a configured command starts, as in
    /// `python3 /src/app/agent.py`.
    pub fn scripts(&self, argv: &[String]) -> Vec<PathBuf> {
        let words = match argv {
            [shell, flag, line, ..] if shell == "sh" && flag == "-c" => {
                shlex::split(line).unwrap_or_default()
            }
            _ => argv.to_vec(),
        };
        let operands = words.iter().filter(|word| !word.starts_with('-'));
        let mut scripts = Vec::new();
        for word in operands.take(SCRIPT_WORDS) {
            let path = Path::new(word);
            if path.is_absolute()
                && let Ok(path) = path.canonicalize()
                && path.starts_with(&self.root)
                && path.is_file()
            {
                scripts.push(path);
            }
        }
        scripts
    }
}

/// Removes the variables that point to sockets, except for those that name one of `allowed`.
fn remove_socket_variables(env: &mut Env, allowed: &[PathBuf]) {
    for name in defaults::SOCKET_VARIABLES {
        let name = OsStr::new(name);
        let Some(value) = env.get(name) else {
            continue;
        };
        let value = value.to_string_lossy();
        let is_named = |socket: &PathBuf| value.contains(&*socket.to_string_lossy());
        if !allowed.iter().any(is_named) {
            env.remove(name);
        }
    }
}

/// Combines the defaults with `[sandbox]`. `private` are the folders of the repos and the store,
/// which are hidden.
///
/// It also creates the writable folders and the package caches that are missing.
fn build_rules(
    host: &Host,
    settings: &config::Sandbox,
    root: &Path,
    mut private: Vec<PathBuf>,
) -> Result<Rules> {
    // The whole workspace is hidden, unless it holds the home folder. Hiding that would also hide
    // the user's toolchains.
    if holds_home(host, root) {
        private.push(root.join(STATE));
    } else {
        private.push(root.into());
    }
    let mut rules = Rules::default();
    rules.network = Some(match &settings.network {
        NetworkSetting::Open => Network {
            is_open: true,
            ..Network::default()
        },
        NetworkSetting::Allowed(allowed) => Network {
            allowed: allowed.clone(),
            ..Network::default()
        },
    });
    rules
        .read(tool_folders_in_workspace(host, root, &private))
        .read(expand_all(host, root, &settings.readable))
        .read([&host.exe]);
    rules
        .hide(private)
        .hide([host.state_home()?])
        .hide(defaults::credentials(host))
        .hide(expand_all(host, root, &settings.hidden));
    let writable = expand_all(host, root, &settings.writable);
    for path in &writable {
        // A rule needs a path that exists, and a tool's cache may not before its first use.
        if !path.exists() {
            let _ = files::create_dir(path);
        }
    }
    rules
        .write(defaults::caches(host))
        .write(writable)
        .device(defaults::DEVICES);
    rules
        .connect(defaults::SYSTEM_SOCKETS)
        .connect(expand_all(host, root, &settings.sockets));
    Ok(rules)
}

fn holds_home(host: &Host, root: &Path) -> bool {
    let home = host.home().and_then(|home| home.canonicalize().ok());
    home.is_some_and(|home| home.starts_with(root))
}

/// Returns the folders on `PATH` that are inside the workspace, such as `.venv/bin`.
fn tool_folders_in_workspace(host: &Host, root: &Path, private: &[PathBuf]) -> Vec<PathBuf> {
    // A commit may have made such a folder a symlink to something that is hidden.
    std::env::split_paths(host.var("PATH").unwrap_or_default())
        .filter(|folder| files::is_plain_folder(root, folder) && !private.contains(folder))
        .collect()
}

/// Resolves configured paths, and leaves out those that begin with a variable that is not set.
fn expand_all(host: &Host, root: &Path, paths: &[String]) -> Vec<PathBuf> {
    let expanded = paths.iter().filter_map(|path| expand(host, root, path));
    expanded.collect()
}

/// Resolves a configured path, which may begin with `~` or a variable. Returns `None` if that has
/// no value.
pub fn expand(host: &Host, root: &Path, path: &str) -> Option<PathBuf> {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let start = if first == "~" {
        host.home()?
    } else if let Some(variable) = first.strip_prefix('$') {
        Path::new(host.var(variable.trim_matches(['{', '}']))?)
    } else {
        return Some(root.join(path));
    };
    if rest.is_empty() {
        return Some(start.into());
    }
    Some(start.join(rest))
}
