//! Keeps the hooks that git's configuration defines out of orc's own git commands.
//!
//! From git 2.54, `hook.<name>.command` runs whatever `core.hooksPath` says. That version can only
//! turn such a hook off by its name. Later ones can also turn an event off, which covers a hook
//! that is added while orc runs.

use orc_model::error::Result;

use super::command::GitCommand;
use crate::config::GitConfig;

/// The commands of orc's that write neither a ref nor an index, and so run no hook.
const WITHOUT_HOOKS: &[&str] = &[
    "cat-file",
    "check-attr",
    "check-ignore",
    "check-ref-format",
    "commit-tree",
    "config",
    "diff-index",
    "diff-tree",
    "for-each-ref",
    "index-pack",
    "log",
    "ls-files",
    "ls-remote",
    "ls-tree",
    "merge-base",
    "merge-tree",
    "pack-objects",
    "patch-id",
    "rev-list",
    "rev-parse",
    "version",
];

/// The events that the other commands can cause.
const EVENTS: &[&str] = &[
    "post-checkout",
    "post-index-change",
    "post-merge",
    "pre-push",
    "reference-transaction",
];

impl GitCommand<'_> {
    /// Turns off each configured hook by its name, and each event that the command can cause.
    pub(super) fn without_configured_hooks(mut self) -> Result<Self> {
        if WITHOUT_HOOKS.contains(&self.subcommand().as_str()) {
            return Ok(self);
        }
        let git = self.git();
        let own_config;
        let config = if git.is_confined() {
            // A pooled tree sees only the user's global hooks, and the configuration of its repo
            // lists those too.
            git.original_repo.config.get()
        } else if git.dir() != git.common_dir() && may_differ_by_worktree(git.repo_config()?) {
            own_config = git.command(["config"]).config_entries()?;
            Some(&own_config)
        } else {
            Some(git.repo_config()?)
        };
        let names = config
            .map(|config| config.subsections("hook", "event"))
            .unwrap_or_default();
        for name in names.iter().chain(EVENTS) {
            // Unlike `-c`, this option allows an `=` in the name.
            self = self.global_option(format!(
                "--config-env=hook.{name}.enabled=ORC_HOOKS_ENABLED"
            ));
        }
        Ok(self.env("ORC_HOOKS_ENABLED", "false"))
    }
}

/// Returns whether a linked worktree could have settings that the repo's shared configuration
/// lacks.
fn may_differ_by_worktree(config: &GitConfig) -> bool {
    config.is_on("extensions.worktreeconfig")
        || config
            .entries()
            .any(|(key, _)| key.starts_with("includeif."))
}
