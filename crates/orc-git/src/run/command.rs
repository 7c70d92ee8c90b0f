//! Defines [`GitCommand`], and builds its arguments, variables and input.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::error::Result;
use orc_sys::files::Lock;
use orc_sys::process::{Cancel, Input, Program};

use super::git::Git;
use crate::layout::git_dir::borrowed_objects;
use crate::parse::nul_terminated;

/// The settings that every command gets.
const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    // A concurrent `git gc` locks every ref in turn, and by default git gives up after 100 ms.
    "core.filesRefLockTimeout=2000",
    "reftable.lockTimeout=2000",
];

/// The variables that every command gets.
const VARIABLES: &[(&str, &str)] = &[
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    // orc recognizes some of git's messages by their English text.
    ("LC_MESSAGES", "C"),
    ("LANGUAGE", "C"),
];

/// One run of git that has not started yet.
pub(crate) struct GitCommand<'a> {
    pub(super) git: &'a Git,
    pub(super) program: Program,
    subcommand_index: usize,
    pub(super) input: Input,
    pub(super) timeout: Option<Duration>,
    pub(super) cancel: Option<&'a Cancel>,
}

impl Git {
    /// Starts to build a command. `args` begin with the subcommand.
    pub(crate) fn command<S: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = S>,
    ) -> GitCommand<'_> {
        let program = self.base_program();
        let command = GitCommand {
            git: self,
            subcommand_index: program.argv.len(),
            program,
            input: Input::None,
            timeout: None,
            cancel: None,
        };
        command.args(args)
    }

    /// Starts to build a `git fetch` that brings nothing but the refs that it is asked for.
    pub(crate) fn fetch_command(&self) -> GitCommand<'_> {
        self.command(["fetch", "--quiet", "--no-tags"])
            .args(["--no-write-fetch-head", "--no-recurse-submodules"])
    }

    /// Returns the program with all that comes before the subcommand.
    fn base_program(&self) -> Program {
        let template = self
            .confinement
            .as_ref()
            .map(|confinement| &confinement.template);
        let env = template.map_or(&self.host.env, |template| &template.env);
        let mut program = Program::new([self.host.git()], self.folder(), env);
        program.sandbox = template.and_then(|template| template.sandbox.clone());
        program.allow(|rules| {
            let lfs_storage = self.records().join("lfs");
            if self.runs_no_filter {
                // Only a filter could use a network, and a sandbox without one starts faster. Git
                // LFS is a filter, so its files are not needed either.
                rules.network = None;
            } else if self.has_own_lfs_store() {
                rules.read([lfs_storage, self.records().join("objects")]);
            } else {
                rules.write([lfs_storage]);
            }
            rules
                .write([self.dir()])
                .read(borrowed_objects(self.records()))
        });

        program.set("GIT_DIR", self.dir());
        for (name, value) in VARIABLES {
            program.set(*name, *value);
        }
        if self.has_work_tree {
            program.set("GIT_WORK_TREE", self.folder());
        }
        if let Some(process_dir) = self.repo.process_dir.get() {
            let objects = quote_alternate(&process_dir.objects());
            program.set("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects);
        }
        for setting in SETTINGS {
            program.argv.extend(["-c".into(), setting.into()]);
        }
        program
    }
}

impl<'a> GitCommand<'a> {
    pub fn git(&self) -> &'a Git {
        self.git
    }

    pub(super) fn subcommand(&self) -> String {
        self.program.argv[self.subcommand_index]
            .to_string_lossy()
            .into_owned()
    }

    /// Returns the arguments after the subcommand.
    pub(super) fn arguments(&self) -> Vec<String> {
        self.program.argv[self.subcommand_index + 1..]
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect()
    }

    /// Adds an argument right after the subcommand.
    pub(super) fn first_arg(mut self, arg: impl Into<OsString>) -> Self {
        self.program
            .argv
            .insert(self.subcommand_index + 1, arg.into());
        self
    }

    /// Adds an option of git itself, before all others.
    pub(super) fn global_option(mut self, option: impl Into<OsString>) -> Self {
        self.program.argv.insert(1, option.into());
        self.subcommand_index += 1;
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        for arg in args {
            self.program.argv.push(arg.as_ref().to_owned());
        }
        self
    }

    /// Adds `-c <setting>` before all other options.
    pub fn setting(mut self, setting: &str) -> Self {
        self.program
            .argv
            .splice(1..1, ["-c".into(), setting.into()]);
        self.subcommand_index += 2;
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.program.set(name, value);
        self
    }

    pub fn unset(mut self, name: &str) -> Self {
        self.program.env.remove(OsStr::new(name));
        self
    }

    /// Has the command work on `index` in place of the git directory's own index.
    pub fn index_file(self, index: impl Into<OsString>) -> Self {
        self.env("GIT_INDEX_FILE", index)
    }

    /// Has the command take paths as they are, and not as patterns.
    pub fn literal_pathspecs(self) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1")
    }

    pub fn input(self, input: Input) -> Self {
        Self { input, ..self }
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input(Input::Bytes(bytes.into()))
    }

    /// Sends `paths` on stdin, each ended by a NUL.
    pub fn stdin_paths(self, paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.stdin(nul_terminated(paths))
    }

    /// Passes `lock` as stdin, so that git holds it to the end even if orc is killed.
    pub fn holding(self, lock: &Lock) -> Result<Self> {
        Ok(self.input(Input::File(lock.share()?)))
    }

    /// Limits the command to a few `paths`. For those, the threads that git starts for a large
    /// index cost more than they save.
    pub fn limited_to(self, paths: &[PathBuf]) -> Self {
        self.arg("--")
            .args(paths)
            .literal_pathspecs()
            .setting("core.preloadIndex=false")
    }

    /// Ends the command, with everything that it has started, after `limit`.
    pub fn timeout(self, limit: Duration) -> Self {
        Self {
            timeout: Some(limit),
            ..self
        }
    }

    /// Lets `cancel` end a command that has a [`timeout`](Self::timeout).
    pub fn cancel_on(self, cancel: &'a Cancel) -> Self {
        Self {
            cancel: Some(cancel),
            ..self
        }
    }
}

/// Quotes a path for `GIT_ALTERNATE_OBJECT_DIRECTORIES`, where a bare colon would end it.
pub(crate) fn quote_alternate(path: &Path) -> OsString {
    let mut quoted = vec![b'"'];
    for &byte in path.as_os_str().as_bytes() {
        if matches!(byte, b'"' | b'\\') {
            quoted.push(b'\\');
        }
        quoted.push(byte);
    }
    quoted.push(b'"');
    OsStr::from_bytes(&quoted).into()
}
