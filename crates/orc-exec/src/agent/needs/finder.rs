//! Collects an agent's needs, with the steps that all agents share.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use orc_model::config::variable_reference;
use orc_model::sandbox::Endpoint;
use orc_sys::host::Host;
use orc_sys::sandbox::SECRETS;
use serde_json::Value;

use super::{Needs, Problem, settings_files};
use crate::agent::issuer::Issuer;
use crate::agent::{Agent, layout};

pub(super) struct Finder<'a> {
    pub agent: &'a Agent,
    /// The user's environment, with `agents.NAME.env` on top.
    pub host: Host,
    pub root: &'a Path,
    /// The words of the agent's `command` and `args`.
    pub words: Vec<String>,
    /// The variables that the agent sets for itself from its settings. They win over `host`.
    pub settings_env: BTreeMap<String, String>,
    pub needs: Needs,
}

impl<'a> Finder<'a> {
    pub fn new(agent: &'a Agent, host: &Host, root: &'a Path) -> Self {
        let mut finder = Self {
            agent,
            host: agent.host_with_env(host),
            root,
            words: agent.words(),
            settings_env: BTreeMap::new(),
            needs: Needs {
                hosts: agent.hosts.clone().unwrap_or_default(),
                env: agent.resolved_env(host),
                ..Needs::default()
            },
        };
        for (name, value) in &agent.env {
            if let Some(source) = variable_reference(value)
                && host.var(source).is_none()
            {
                finder.warn(
                    format!(
                        "`agents.{}.env.{name}` is taken from {source}, which is not set",
                        agent.name
                    ),
                    format!("export {source} before you run orc"),
                );
            }
        }
        finder
    }

    pub fn finish(mut self) -> Needs {
        let names_a_proxy = |name: &String| name.eq_ignore_ascii_case("HTTPS_PROXY");
        if self.settings_env.keys().any(names_a_proxy)
            && self.host.var("HTTPS_PROXY").is_none()
            && self.host.var("https_proxy").is_none()
        {
            self.warn(
                "its settings name a proxy, but the only way out of the sandbox is orc's".into(),
                "move HTTPS_PROXY to your environment, so that orc's proxy connects through yours"
                    .into(),
            );
        }
        self.needs
    }

    /// Returns the value that a variable has for the agent. An empty one counts as unset.
    pub fn var(&self, name: &str) -> Option<String> {
        let value = match self.settings_env.get(name) {
            Some(value) => value.clone(),
            None => self.host.var(name)?.to_string_lossy().into_owned(),
        };
        if value.is_empty() { None } else { Some(value) }
    }

    /// Returns the first of `names` that is set.
    pub fn first_set(&self, names: &[&'static str]) -> Option<&'static str> {
        names.iter().copied().find(|name| self.var(name).is_some())
    }

    /// Returns the value of the first of `names` that is set.
    pub fn first_var(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.var(name))
    }

    /// Tells whether a variable that is a switch is on.
    pub fn is_on(&self, name: &str) -> bool {
        let value = self.var(name).unwrap_or_default().to_ascii_lowercase();
        matches!(value.trim(), "1" | "true" | "yes" | "on")
    }

    /// Returns the value of each use of a flag with one of `names`, in order.
    pub fn flag_values(&self, names: &[&str]) -> Vec<String> {
        let mut values = Vec::new();
        for (index, word) in self.words.iter().enumerate() {
            for name in names {
                let Some(rest) = word.strip_prefix(name) else {
                    continue;
                };
                let is_short = !name.starts_with("--");
                if rest.is_empty() {
                    values.extend(self.words.get(index + 1).cloned());
                } else if let Some(value) = rest.strip_prefix('=') {
                    values.push(value.to_owned());
                } else if is_short {
                    values.push(rest.to_owned());
                }
            }
        }
        values
    }

    /// Returns the user's own state folder that `variable` names, or else its default.
    pub fn state_folder(&self, variable: &str) -> Option<PathBuf> {
        let folders = layout::of(self.agent.dialect).folders;
        let folder = folders.iter().find(|folder| folder.variable == variable)?;
        folder.original(&self.host)
    }

    /// Gives the agent the user's variables that match `patterns`. A pattern may end with `*`.
    ///
    /// A forge's token is passed only if `agents.NAME.env` asks for it.
    pub fn pass(&mut self, patterns: &[impl AsRef<str>]) {
        for (name, value) in &self.host.env {
            let text = name.to_string_lossy();
            let is_wanted = patterns.iter().any(|pattern| {
                let pattern = pattern.as_ref();
                match pattern.strip_suffix('*') {
                    Some(prefix) => !prefix.is_empty() && text.starts_with(prefix),
                    None => text == pattern,
                }
            });
            if is_wanted && !SECRETS.contains(&&*text) && !is_set_by_orc(name) {
                self.needs.env.insert(name.clone(), value.clone());
            }
        }
    }

    /// Sets a variable unless the user has, in order to turn off traffic that would be refused.
    pub fn switch(&mut self, name: &'static str, value: &'static str) {
        if self.var(name).is_none() {
            self.needs.switches.push((name, value));
        }
    }

    /// Lets the agent reach the host of `url`.
    pub fn reach(&mut self, url: &str) {
        self.needs.endpoints.extend(Endpoint::of_url(url));
    }

    /// Lets the agent reach the URL in `variable`, or `default` if that is not set.
    pub fn reach_configured(&mut self, variable: &str, default: &str) {
        let url = self.var(variable);
        self.reach(url.as_deref().unwrap_or(default));
    }

    /// Records that the agent signs in with a subscription whose tokens come from `issuer`.
    pub fn use_subscription(&mut self, issuer: &Issuer) {
        let url = issuer.url(|name| self.var(name));
        self.reach(&url);
        self.needs.issuer_url = Some(url);
    }

    /// Lets the agent read `path`, if it exists.
    ///
    /// A commit may have made a path in the workspace a symlink to a secret, so such a path has to
    /// stay inside the workspace.
    pub fn read(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else {
            return;
        };
        let leaves_workspace = self.is_in_workspace(path) && !real.starts_with(self.root);
        if path.is_absolute() && !leaves_workspace {
            self.needs.readable.extend([path.to_owned(), real]);
        }
    }

    /// Lets the agent read the file that `variable` names, and returns its path. A leading `~` is
    /// expanded, since no shell does that for a value in `orc.toml`.
    pub fn read_file_in(&mut self, variable: &str) -> Option<PathBuf> {
        let path = self.expand_home(&self.var(variable)?);
        if path.is_file() {
            self.read(&path);
        }
        self.needs.env.insert(variable.into(), path.clone().into());
        Some(path)
    }

    /// Returns the settings that a flag or a variable gives, either as JSON or as the path of a
    /// file, and lets the agent read that file.
    ///
    /// Workers change the files of the workspace, so one that lies there counts as empty. So does a
    /// relative path, which starts at the worker's tree.
    pub fn named_settings(&mut self, json_or_path: &str) -> Value {
        if json_or_path.trim_start().starts_with('{') {
            return settings_files::parse_json(json_or_path);
        }
        let path = self.expand_home(json_or_path);
        if !path.is_absolute() || !path.is_file() {
            return Value::Null;
        }
        self.read(&path);
        if self.may_be_a_workers(&path) {
            return Value::Null;
        }
        settings_files::read_json(&path)
    }

    /// Tells whether a worker may have written the file at `path`.
    pub fn may_be_a_workers(&self, path: &Path) -> bool {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let is_in_pool = self
            .host
            .state_home()
            .is_ok_and(|state| real.starts_with(state));
        is_in_pool || self.is_in_workspace(path) || self.is_in_workspace(&real)
    }

    /// Returns `word` as a path, with a leading `~` or `$HOME` replaced by the user's home.
    pub fn expand_home(&self, word: &str) -> PathBuf {
        let below_home = ["~/", "$HOME/", "${HOME}/"]
            .iter()
            .find_map(|prefix| word.strip_prefix(prefix));
        match (below_home, self.host.home()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => word.into(),
        }
    }

    pub fn warn(&mut self, message: String, hint: String) {
        self.needs.warnings.push(Problem { message, hint });
    }

    /// A workspace that holds the home folder holds all the user's settings too, and does not count.
    fn is_in_workspace(&self, path: &Path) -> bool {
        let holds_home = self
            .host
            .home()
            .is_some_and(|home| home.starts_with(self.root));
        !holds_home && path.starts_with(self.root)
    }
}

/// Tells whether orc gives each job its own value of a variable, which a script that merely
/// mentions the variable must not replace by the user's.
fn is_set_by_orc(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    ["HOME", "PATH", "PWD", "TMPDIR", "SSH_AUTH_SOCK"].contains(&name.as_str())
        || ["XDG_", "ORC_", "GIT_"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
        || name.ends_with("_PROXY")
}
