//! Runs a command with its safety checks and retries, and turns its output into a value.

use std::ffi::OsStr;
use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::process::{Input, Output};

use super::command::GitCommand;
use super::git::Git;
use super::retry::Retries;
use crate::config::GitConfig;
use crate::credentials::without_credentials;
use crate::locks::records::{Invocation, OpenRecord};
use crate::locks::{process_dir, stale};
use crate::parse::{nul_fields, to_path, trimmed_text};

/// What git prints when it has run out of disk space.
const DISK_FULL_MESSAGES: &[&str] = &[
    "No space left on device",
    "Disk quota exceeded",
    "Out of diskspace",
];

impl GitCommand<'_> {
    pub fn run(self) -> Result<()> {
        self.expecting(&[0])?;
        Ok(())
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.expecting(&[0])?.stdout)
    }

    pub fn text(self) -> Result<String> {
        Ok(trimmed_text(&self.bytes()?))
    }

    pub fn oid(self) -> Result<Oid> {
        Ok(Oid::from(self.text()?))
    }

    /// Returns the object ids that the command prints, one on each line.
    pub fn oids(self) -> Result<Vec<Oid>> {
        Ok(self.text()?.lines().map(Oid::new).collect())
    }

    /// Returns the output of a command that says "no" by exiting with 1, or `None` if it does.
    pub fn optional_text(self) -> Result<Option<String>> {
        let output = self.expecting(&[0, 1])?;
        if output.code == Some(1) {
            return Ok(None);
        }
        Ok(Some(trimmed_text(&output.stdout)))
    }

    /// Returns the paths that the command prints, each ended by a NUL.
    pub fn path_list(self) -> Result<Vec<PathBuf>> {
        Ok(nul_fields(&self.bytes()?).map(to_path).collect())
    }

    /// Has a `git config` command list its entries, and returns them.
    pub fn config_entries(self) -> Result<GitConfig> {
        let listing = self.args(["--list", "--show-scope", "-z"]).bytes()?;
        Ok(GitConfig::parse(&listing))
    }

    /// Runs the command. Any exit code outside `expected` is an error.
    ///
    /// It first refuses a repo of another user and turns the configured hooks off. A command that
    /// failed only because of another git is run again.
    pub fn expecting(self, expected: &[i32]) -> Result<Output> {
        let git = self.git;
        let subcommand = self.subcommand();
        if !git.is_confined() && subcommand != "version" {
            git.require_safe_owner()?;
        }
        let mut command = self.without_configured_hooks()?.with_remote_tracking()?;
        if subcommand == "fetch" && !git.is_confined() {
            // Git protects a fetched pack from `git gc` until its refs are written, but does not
            // protect loose objects.
            command = command.setting("fetch.unpackLimit=1");
        }
        let mut retries = Retries::new();
        loop {
            let output = command.run_with_lock_record()?;
            if output.code.is_some_and(|code| expected.contains(&code)) {
                return Ok(output);
            }
            if !retries.prepare_another(git, &subcommand, &output.stderr)? {
                return Err(git.failure(&subcommand, &output.stderr));
            }
        }
    }

    /// Runs the command once, with a record of the locks that it may take.
    fn run_with_lock_record(&self) -> Result<Output> {
        let places = self.lock_places();
        if places.is_empty() {
            return self.run_once();
        }
        let record = OpenRecord::create(&self.git.process_dir()?.path, places)?;
        let output = record.during(|| self.run_once());
        // Git removes its locks when it fails, but not when it is killed.
        if !output.as_ref().is_ok_and(has_exited_by_itself) {
            let _clearing = process_dir::clearing_lock(self.git.common_dir())?;
            stale::clear_record(self.git.common_dir(), record.path())?;
        }
        output
    }

    /// Returns where in the user's repo the command may take a lock.
    fn lock_places(&self) -> Vec<PathBuf> {
        if self.git.is_confined() {
            return Vec::new();
        }
        let subcommand = self.subcommand();
        let mut words = self.arguments();
        if subcommand == "update-ref"
            && let Input::Bytes(input) = &self.input
        {
            let input = String::from_utf8_lossy(input);
            words.extend(input.split([' ', '\n', '\0']).map(str::to_owned));
        }
        let invocation = Invocation {
            git_dir: self.git.dir(),
            common_dir: self.git.common_dir(),
            subcommand: &subcommand,
            words: &words,
            uses_own_index: self.program.env.contains_key(OsStr::new("GIT_INDEX_FILE")),
        };
        invocation.lock_places()
    }
}

/// Tells whether git was not killed. For a killed command, a supervisor reports 128 plus the
/// signal.
fn has_exited_by_itself(output: &Output) -> bool {
    output.code.is_some_and(|code| code <= 128)
}

impl Git {
    /// Returns the repo's configuration, without what only a linked worktree has. It is read once.
    pub(crate) fn repo_config(&self) -> Result<&GitConfig> {
        if let Some(config) = self.repo.config.get() {
            return Ok(config);
        }
        let config = if self.dir() == self.common_dir() {
            self.command(["config"]).config_entries()?
        } else {
            self.without_files(self.common_dir())
                .command(["config"])
                .config_entries()?
        };
        Ok(self.repo.config.get_or_init(|| config))
    }

    /// Returns the error for a command that has failed.
    pub(crate) fn failure(&self, subcommand: &str, stderr: &[u8]) -> Error {
        let stderr = without_credentials(String::from_utf8_lossy(stderr).trim());
        if DISK_FULL_MESSAGES
            .iter()
            .any(|phrase| stderr.contains(phrase))
        {
            return Error::disk_full(format!("`git {subcommand}` could not write"));
        }
        let message = format!("`git {subcommand}` failed: {stderr}");
        // Git does not always say why it could not write.
        if files::is_full(self.dir()) || files::is_full(self.folder()) {
            return Error::disk_full(message);
        }
        Error::failed(Code::Git, message)
    }
}
