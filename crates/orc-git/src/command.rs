//! Builds and runs one git command, always against an explicit git directory and with hooks off.

use std::ffi::{OsStr, OsString};
use std::io;
use std::io::{Read, Seek};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use orc_model::config::Period;
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::{IoContext, Lock};
use orc_sys::host::Host;
use orc_sys::process::{Cancel, End, Input, Job, Output, Program, Stream};
use tempfile::NamedTempFile;

use crate::known::Known;
use crate::retry::Retries;
use crate::shared::Shared;
use crate::{process_dir, stale_locks};

const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    // `git gc` beside orc locks every ref in turn, and git gives up on a lock after a tenth of a second.
    "core.filesRefLockTimeout=2000",
    "reftable.lockTimeout=2000",
];

/// Far more than the largest tree needs. It ends a git that whoever wrote the tree has made wait for ever.
const CONFINED_LIMIT: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Debug)]
pub struct Git {
    host: Arc<Host>,
    dir: PathBuf,
    cwd: PathBuf,
    has_work_tree: bool,
    /// For an untrusted tree: the variables and the sandbox that each command starts from.
    confinement: Option<Arc<Program>>,
    held: Option<Arc<Lock>>,
    /// The lock that the supervisor of a confined command holds.
    busy: Option<PathBuf>,
    /// Whether git is known to start no filter, so that it leaves no process behind.
    is_inert: bool,
    pub(super) known: Arc<Known>,
    pub(super) shared: Arc<Shared>,
    /// The repo whose `Git` this one was first derived from, or else its own.
    pub(super) derived_from: Arc<Shared>,
}

impl Git {
    pub fn new(host: &Arc<Host>, dir: &Path) -> Self {
        Self::of_repo(host, dir, dir)
    }

    /// Git for the repo at `dir`, which runs in `folder`.
    pub(super) fn of_repo(host: &Arc<Host>, dir: &Path, folder: &Path) -> Self {
        let shared = Arc::new(Shared::new(dir, folder));
        Self {
            host: Arc::clone(host),
            dir: dir.into(),
            cwd: folder.into(),
            has_work_tree: false,
            confinement: None,
            held: None,
            busy: None,
            is_inert: false,
            known: Arc::default(),
            derived_from: Arc::clone(&shared),
            shared,
        }
    }

    /// Relative remote URLs are resolved from here.
    pub(super) fn in_folder(self, folder: &Path) -> Self {
        Self {
            cwd: folder.into(),
            ..self
        }
    }

    /// Git for another git directory and its files.
    pub fn for_tree(&self, dir: &Path, work_tree: &Path) -> Self {
        let other = Self::of_repo(&self.host, dir, work_tree);
        Self {
            shared: Arc::clone(if self.shared.owns(dir) {
                &self.shared
            } else {
                &other.shared
            }),
            derived_from: Arc::clone(&self.derived_from),
            has_work_tree: true,
            confinement: self.confinement.clone(),
            held: self.held.clone(),
            busy: self.busy.clone(),
            ..other
        }
    }

    /// Git for another git directory alone. A submodule's would otherwise look for a folder that may be gone.
    pub(super) fn without_files(&self, dir: &Path) -> Self {
        self.for_tree(dir, dir)
    }

    /// This git, and any that is derived from it, then runs like `model`, and may also write its own directory.
    pub fn confined(self, model: Program, busy: PathBuf) -> Self {
        Self {
            confinement: Some(Arc::new(model)),
            busy: Some(busy),
            ..self
        }
    }

    /// Spares this git, and none that is derived from it, the supervisor.
    pub fn inert(self, is_inert: bool) -> Self {
        Self { is_inert, ..self }
    }

    /// Git outlives an orc that is killed. This one, and any that is derived from it, keeps `lock` until it has
    /// finished, so that the next orc can wait for it. The lock goes as stdin, so a command with input is left out.
    pub fn holding(self, lock: &Arc<Lock>) -> Self {
        Self {
            held: Some(Arc::clone(lock)),
            ..self
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) fn host(&self) -> &Host {
        &self.host
    }

    /// Whether it works on a pooled tree, and not on a repo of the user's.
    pub(super) fn is_confined(&self) -> bool {
        self.confinement.is_some()
    }

    /// The folder around a control directory. A filter can write all that git can, so what orc relies on lies here.
    pub fn records(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    pub fn folder(&self) -> &Path {
        &self.cwd
    }

    /// A word of a command, as the shell would read it if it begins with the home folder.
    pub(super) fn expand_home(&self, word: &str) -> PathBuf {
        let below = ["~/", "$HOME/", "${HOME}/"]
            .iter()
            .find_map(|home| word.strip_prefix(home));
        below
            .zip(self.host.home())
            .map_or_else(|| word.into(), |(below, home)| home.join(below))
    }

    /// One of the files that git looks for in the user's configuration folder.
    pub(super) fn users_file(&self, name: &str) -> Option<PathBuf> {
        Some(
            self.host
                .folder("XDG_CONFIG_HOME", ".config")?
                .join("git")
                .join(name),
        )
    }

    pub(super) fn command<S: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = S>,
    ) -> GitCommand<'_> {
        let mut program = Program::new(
            [self.host.git()],
            &self.cwd,
            self.confinement
                .as_ref()
                .map_or(&self.host.env, |model| &model.env),
        );
        program.sandbox = self
            .confinement
            .as_ref()
            .and_then(|model| model.sandbox.clone());
        let lfs = (!self.is_inert).then(|| self.records().join("lfs"));
        program.allow(|rules| {
            rules
                .write([&self.dir])
                .write(lfs)
                .read(super::borrowed_objects(self.records()))
        });
        program
            .set("GIT_DIR", &self.dir)
            .set("GIT_TERMINAL_PROMPT", "0")
            .set("GIT_OPTIONAL_LOCKS", "0");
        program
            .set("LC_MESSAGES", "C")
            .set("LANGUAGE", "C")
            .set("GIT_NO_REPLACE_OBJECTS", "1");
        if self.has_work_tree {
            program.set("GIT_WORK_TREE", &self.cwd);
        }
        if let Some(process) = self.shared.process_dir.get() {
            program.set(
                "GIT_ALTERNATE_OBJECT_DIRECTORIES",
                as_list_entry(&process.objects()),
            );
        }
        program.argv.extend(
            SETTINGS
                .iter()
                .flat_map(|setting| ["-c", setting])
                .map(OsString::from),
        );
        let verb = program.argv.len();
        GitCommand {
            git: self,
            program,
            verb,
            input: Input::None,
            deadline: None,
        }
        .args(args)
    }
}

pub(super) struct GitCommand<'a> {
    git: &'a Git,
    program: Program,
    /// Where the subcommand stands among the arguments.
    verb: usize,
    input: Input,
    deadline: Option<(Duration, Option<&'a Cancel>)>,
}

impl<'a> GitCommand<'a> {
    pub fn git(&self) -> &'a Git {
        self.git
    }

    pub fn verb(&self) -> String {
        self.program.argv[self.verb].to_string_lossy().into_owned()
    }

    /// The arguments after the subcommand.
    pub fn arguments(&self) -> Vec<String> {
        self.program.argv[self.verb + 1..]
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect()
    }

    /// Adds an argument right after the subcommand.
    pub fn first_arg(mut self, arg: impl Into<OsString>) -> Self {
        self.program.argv.insert(self.verb + 1, arg.into());
        self
    }

    /// Adds an option of git itself, before the subcommand.
    pub fn option(mut self, option: impl Into<OsString>) -> Self {
        self.program.argv.insert(1, option.into());
        self.verb += 1;
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.program
            .argv
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn setting(mut self, setting: &str) -> Self {
        self.program
            .argv
            .splice(1..1, ["-c".into(), setting.into()]);
        self.verb += 2;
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

    pub fn input(self, input: Input) -> Self {
        Self { input, ..self }
    }

    /// Sends `paths` on stdin, each ended by a NUL.
    pub fn paths(self, paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let ended = paths
            .into_iter()
            .flat_map(|path| [path.as_ref().as_bytes(), b"\0"].concat());
        self.input(Input::Bytes(ended.collect()))
    }

    /// Limits it to a few `paths`, for which the threads that git starts for a large index cost more than they save.
    pub fn among(self, paths: &[PathBuf]) -> Self {
        self.arg("--")
            .args(paths)
            .env("GIT_LITERAL_PATHSPECS", "1")
            .setting("core.preloadIndex=false")
    }

    /// For a command that waits on someone else. It ends with everything that it started.
    pub fn within(self, deadline: Duration, cancel: Option<&'a Cancel>) -> Self {
        Self {
            deadline: Some((deadline, cancel)),
            ..self
        }
    }

    /// Runs the command. Any exit code outside `expected` is an error.
    pub fn expecting(self, expected: &[i32]) -> Result<Output> {
        let (git, verb) = (self.git, self.verb());
        if !git.is_confined() && verb != "version" {
            git.require_safe_owner()?;
        }
        let mut command = self.without_configured_hooks()?.with_remote_tracking()?;
        if verb == "fetch" && !git.is_confined() {
            // Git keeps a fetched pack from `git gc` until its refs are written, and does not do so for loose objects.
            command = command.setting("fetch.unpackLimit=1");
        }
        let mut retries = Retries::new();
        loop {
            let output = command.recorded_output()?;
            if output.code.is_some_and(|code| expected.contains(&code)) {
                return Ok(output);
            }
            if !retries.allow_another(git, &verb, &output.stderr)? {
                return Err(git.failure(&verb, &output.stderr));
            }
        }
    }

    /// Runs the command once, with a record of the locks that it may take.
    fn recorded_output(&self) -> Result<Output> {
        if self.git.is_confined() {
            return self.output();
        }
        let (verb, mut words) = (self.verb(), self.arguments());
        if let ("update-ref", Input::Bytes(input)) = (verb.as_str(), &self.input) {
            words.extend(
                String::from_utf8_lossy(input)
                    .split([' ', '\n', '\0'])
                    .map(str::to_owned),
            );
        }
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let uses_own_index = self.program.env.contains_key(OsStr::new("GIT_INDEX_FILE"));
        let Some(record) = self.git.record_locks(&verb, &words, uses_own_index)? else {
            return self.output();
        };
        let output = record.during(|| self.output());
        // Git removes its locks when it fails, but not when it is killed. A supervisor gives 128 and the signal.
        let has_exited = output
            .as_ref()
            .is_ok_and(|output| output.code.is_some_and(|code| code <= 128));
        if !has_exited {
            let common_dir = &self.git.shared.common_dir;
            let _alone = process_dir::clearing_lock(common_dir)?;
            stale_locks::clear_record(common_dir, record.path())?;
        }
        output
    }

    /// Runs the command once and as it is, without the checks and the retries of [`expecting`](Self::expecting).
    pub fn output(&self) -> Result<Output> {
        let verb = self.verb();
        let input = match &self.input {
            Input::None => Input::None,
            Input::Bytes(bytes) => Input::Bytes(bytes.clone()),
            Input::File(file) => {
                let mut file = file.try_clone().at("read", "the input of a git command")?;
                // An earlier run may have read it. A pipe cannot be rewound, and is read from where it is.
                let _ = file.rewind();
                Input::File(file)
            }
        };
        // A process that a filter left behind could swap a folder for a symlink while orc writes there.
        let limit = self.program.sandbox.as_ref().map(|_| CONFINED_LIMIT);
        // With input it cannot hold the slot's lock, and so must not write the index after orc has died.
        let is_harmless = self.git.is_inert && verb != "update-index";
        let supervised_limit = if is_harmless {
            None
        } else {
            limit.map(|limit| (limit, None))
        };
        let Some((deadline, cancel)) = self.deadline.or(supervised_limit) else {
            let input = match (input, &self.git.held) {
                (Input::None, Some(lock)) => Input::File(lock.share()?),
                (input, _) => input,
            };
            return self
                .program
                .output_within(input, limit)
                .map_err(|error| self.git.unstartable(error));
        };
        let mut output = Output::default();
        let input = self.git.as_file(input)?;
        let stdin = input.as_ref().map(|file| file.path().to_owned());
        let job = Job {
            cancel,
            stdin,
            busy: self.git.busy.clone(),
            ..Job::new(self.program.clone(), deadline)
        };
        let end = job.run(&self.git.host, |stream, bytes| {
            if stream == Stream::Stdout {
                &mut output.stdout
            } else {
                &mut output.stderr
            }
            .extend(bytes);
            ControlFlow::Continue(())
        })?;
        match end {
            End::Exited(code) => Ok(Output {
                code: Some(code),
                ..output
            }),
            End::Cancelled => Err(Error::interrupted()),
            _ => Err(Error::failed(
                Code::GitTimeout,
                format!("`git {verb}` gave no answer within {}", Period(deadline)),
            )),
        }
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.expecting(&[0])?.stdout)
    }

    pub fn text(self) -> Result<String> {
        Ok(line(&self.bytes()?))
    }

    pub fn oid(self) -> Result<Oid> {
        self.text().map(Oid::from)
    }

    /// The output of a command that says "no" by exiting 1.
    pub fn answer(self) -> Result<Option<String>> {
        let output = self.expecting(&[0, 1])?;
        Ok((output.code == Some(0)).then(|| line(&output.stdout)))
    }

    /// The NUL-ended paths that the command prints.
    pub fn list(self) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.bytes()?).map(path).collect())
    }
}

impl Git {
    /// A supervised program reads its input from a file.
    fn as_file(&self, input: Input) -> Result<Option<NamedTempFile>> {
        let mut source: Box<dyn Read> = match input {
            Input::None => return Ok(None),
            Input::Bytes(bytes) => Box::new(io::Cursor::new(bytes)),
            Input::File(file) => Box::new(file),
        };
        let folder = if self.confinement.is_some() {
            self.records()
        } else {
            &self.dir
        };
        let filled = NamedTempFile::new_in(folder)
            .and_then(|mut file| io::copy(&mut source, &mut file).map(|_| file));
        filled.map(Some).at("write in", folder)
    }

    fn unstartable(&self, error: io::Error) -> Error {
        if self.host.find("git", &self.cwd).is_none() {
            return Error::usage(Code::NoGit, "git is not on PATH")
                .hint("install git 2.38 or later");
        }
        Err::<(), _>(error).at("run git in", &self.cwd).unwrap_err()
    }

    pub(super) fn failure(&self, verb: &str, stderr: &[u8]) -> Error {
        let said = super::remote::without_credentials(String::from_utf8_lossy(stderr).trim());
        if [
            "No space left on device",
            "Disk quota exceeded",
            "Out of diskspace",
        ]
        .iter()
        .any(|s| said.contains(s))
        {
            Error::disk_full(format!("`git {verb}` could not write"))
        } else if files::is_full(&self.dir) || files::is_full(&self.cwd) {
            // Git does not always say why it could not write.
            Error::disk_full(format!("`git {verb}` failed: {said}"))
        } else {
            Error::failed(Code::Git, format!("`git {verb}` failed: {said}"))
        }
    }
}

/// A path as an entry of `GIT_ALTERNATE_OBJECT_DIRECTORIES`, where a colon outside quotes would end it.
pub(super) fn as_list_entry(path: &Path) -> OsString {
    let mut quoted = vec![b'"'];
    for byte in path.as_os_str().as_bytes() {
        if [b'"', b'\\'].contains(byte) {
            quoted.push(b'\\');
        }
        quoted.push(*byte);
    }
    quoted.push(b'"');
    OsStr::from_bytes(&quoted).into()
}

fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes)
        .trim_end_matches('\n')
        .to_owned()
}

pub(super) fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split(|byte| *byte == 0)
        .filter(|field| !field.is_empty())
}

pub(super) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
