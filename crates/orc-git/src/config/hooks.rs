//! Finds the hooks that the user's own git would run in a repo.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::hooks::scripts_called;
use orc_model::names::Oid;

use crate::Repo;

pub const PRE_COMMIT: &str = "pre-commit";
pub const PREPARE_COMMIT_MSG: &str = "prepare-commit-msg";
pub const COMMIT_MSG: &str = "commit-msg";
pub const PRE_PUSH: &str = "pre-push";
/// The events whose hooks orc runs.
pub const HOOK_EVENTS: [&str; 4] = [PRE_COMMIT, PREPARE_COMMIT_MSG, COMMIT_MSG, PRE_PUSH];

/// The settings that hooks commonly read. The rest of a repo's configuration can hold credentials.
const READ_BY_HOOKS: &[&str] = &[
    "core.commentchar",
    "core.whitespace",
    "gerrit.",
    "gitleaks.",
    "hooks.",
    "secrets.",
    "trailer.",
];

/// The modes of a tracked file that git may be able to run.
const EXECUTABLE_MODE: u32 = 0o100_755;
const SYMLINK_MODE: u32 = 0o120_000;

#[derive(Clone, Debug)]
pub struct Hook {
    pub event: &'static str,
    /// Its name in the configuration. The script in the hooks folder has none.
    pub name: Option<String>,
    /// The configured command, or else the script as the user's checkout has it.
    pub text: String,
}

pub struct HooksFolder {
    pub path: PathBuf,
    /// Where it belongs in a checkout, unless it lies outside the repo.
    pub in_tree: Option<PathBuf>,
}

/// The script that people write for an event.
struct HookScript {
    path: PathBuf,
    /// Its path within a checkout, if a commit can hold it.
    tracked_as: Option<PathBuf>,
}

impl HooksFolder {
    /// Returns whether it is the folder of stubs that husky generates. Each calls the script of its
    /// name in the folder above.
    pub fn is_husky(&self) -> bool {
        self.in_tree
            .as_ref()
            .is_some_and(|folder| folder.ends_with("_") && folder.iter().count() > 1)
    }

    /// Returns where the script for `event` is, and its path in a commit if it could be tracked.
    /// With husky, that is the script which the generated stub calls.
    fn script(&self, event: &str) -> HookScript {
        let script_for = |folder: &Path| {
            if self.is_husky() {
                folder.with_file_name(event)
            } else {
                folder.join(event)
            }
        };
        let tracked_as = match &self.in_tree {
            Some(folder) if !folder.starts_with(".git") => Some(script_for(folder)),
            _ => None,
        };
        HookScript {
            path: script_for(&self.path),
            tracked_as,
        }
    }
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

impl Repo {
    /// Returns the folder that `core.hooksPath` names, or else `hooks` in the git directory.
    pub fn hooks_folder(&self) -> Result<HooksFolder> {
        let configured = self
            .config()?
            .get("core.hookspath")
            .map(|path| self.root.join(self.git.expand_home(path)));
        let path = configured.unwrap_or_else(|| self.git_dir().join("hooks"));
        let path = path.canonicalize().unwrap_or(path);
        let in_tree = match path.strip_prefix(self.git_dir()) {
            Ok(below) => Some(Path::new(".git").join(below)),
            Err(_) => path
                .strip_prefix(&self.root)
                .ok()
                .filter(|below| !below.starts_with(".."))
                .map(Path::to_owned),
        };
        Ok(HooksFolder { path, in_tree })
    }

    /// Returns whether any target could have a hook for `event`. This starts no process.
    pub fn may_have_hooks(&self, event: &'static str) -> Result<bool> {
        let script = self.hooks_folder()?.script(event);
        Ok(script.tracked_as.is_some()
            || is_executable(&script.path)
            || !self.configured_hooks(event)?.is_empty())
    }

    /// Returns whether any target could have a hook that runs on a commit. This starts no process.
    pub fn may_have_commit_hooks(&self) -> Result<bool> {
        Ok(self.may_have_hooks(PRE_COMMIT)?
            || self.may_have_hooks(PREPARE_COMMIT_MSG)?
            || self.may_have_hooks(COMMIT_MSG)?)
    }

    /// Returns the hooks for `event`, in the order in which git runs them. A tracked one counts if
    /// `target` has it.
    pub fn hooks(&self, event: &'static str, target: &Oid) -> Result<Vec<Hook>> {
        let mut hooks = self.configured_hooks(event)?;
        let folder = self.hooks_folder()?;
        let script = folder.script(event);
        let exists = match &script.tracked_as {
            // Git runs husky's stub, so the script itself need not be executable.
            Some(path) if folder.is_husky() => {
                is_executable(&folder.path.join(event))
                    && (script.path.is_file() || self.file_mode(target, path)?.is_some())
            }
            Some(path) => {
                is_executable(&script.path)
                    || matches!(
                        self.file_mode(target, path)?,
                        Some(EXECUTABLE_MODE | SYMLINK_MODE)
                    )
            }
            None => is_executable(&script.path),
        };
        if exists {
            hooks.push(Hook {
                event,
                name: None,
                text: std::fs::read_to_string(script.path).unwrap_or_default(),
            });
        }
        Ok(hooks)
    }

    /// Returns the hooks that `hook.<name>.event` and `hook.<name>.command` define.
    fn configured_hooks(&self, event: &'static str) -> Result<Vec<Hook>> {
        let config = self.config()?;
        let mut names = Vec::new();
        for (key, value) in config.entries() {
            let Some(name) = key
                .strip_prefix("hook.")
                .and_then(|key| key.strip_suffix(".event"))
            else {
                continue;
            };
            // An empty value takes back the events that came before it.
            if value.is_empty() || value == event {
                names.retain(|known| *known != name);
            }
            if value == event {
                names.push(name);
            }
        }

        let is_disabled = |name: &str| config.is_off(&format!("hook.{name}.enabled"));
        let mut hooks = Vec::new();
        for name in names {
            if let Some(command) = config.get(&format!("hook.{name}.command"))
                && !is_disabled(name)
                && !is_disabled(event)
            {
                hooks.push(Hook {
                    event,
                    name: Some(name.into()),
                    text: command.into(),
                });
            }
        }
        Ok(hooks)
    }

    /// Returns the files and folders of a checkout that make up the hooks that orc runs, with the
    /// scripts that those start.
    pub fn hook_scripts(&self) -> Result<Vec<String>> {
        let folder = self.hooks_folder()?;
        let mut paths = Vec::new();
        let mut texts = Vec::new();
        for event in HOOK_EVENTS {
            let script = folder.script(event);
            if let Some(path) = script.tracked_as {
                // The script's whole folder counts, unless that is the top of the checkout.
                match path.parent() {
                    Some(parent) if parent != Path::new("") => paths.push(parent.to_owned()),
                    _ => paths.push(path),
                }
            }
            // A hook is often a symlink to a tracked script.
            if let Ok(target) = script.path.canonicalize() {
                if !target.starts_with(self.git_dir())
                    && let Ok(in_checkout) = target.strip_prefix(&self.root)
                {
                    paths.push(in_checkout.to_owned());
                }
                if let Ok(text) = std::fs::read_to_string(target) {
                    texts.push(text);
                }
            }
            for hook in self.configured_hooks(event)? {
                texts.push(hook.text);
            }
        }
        for text in texts {
            paths.extend(self.checkout_scripts_called_by(&text));
        }
        let sorted: BTreeSet<String> = paths
            .iter()
            .map(|path| path.to_string_lossy().into_owned())
            .collect();
        Ok(Vec::from_iter(sorted))
    }

    /// Returns the files of the user's checkout that `shell_script` starts, relative to its top.
    fn checkout_scripts_called_by(&self, shell_script: &str) -> Vec<PathBuf> {
        let with_relative_paths = shell_script.replace(&*self.root.to_string_lossy(), ".");
        scripts_called(&with_relative_paths)
            .into_iter()
            .map(PathBuf::from)
            .filter(|path| self.root.join(path).is_file())
            .collect()
    }

    /// Returns the settings that a hook may look up, such as the patterns of git-secrets.
    pub fn settings_for_hooks(&self) -> Result<Vec<(&str, &str)>> {
        let is_read = |key: &str| READ_BY_HOOKS.iter().any(|start| key.starts_with(start));
        Ok(self
            .config()?
            .entries()
            .filter(|(key, _)| is_read(key))
            .collect())
    }
}
