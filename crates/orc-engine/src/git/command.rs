//! Builds and runs one git command, always against an explicit git directory and with hooks off.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use orc_model::config::Period;
use orc_model::names::Oid;
use tempfile::NamedTempFile;

use super::known::Known;
use crate::error::{Error, IoContext, Result};
use crate::files::{self, Lock};
use crate::host::Host;
use crate::process::{Cancel, End, Input, Job, Output, Program, Stream};

const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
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
}

impl Git {
    pub fn new(host: &Arc<Host>, dir: &Path) -> Self {
        Self {
            host: Arc::clone(host),
            dir: dir.into(),
            cwd: dir.into(),
            has_work_tree: false,
            confinement: None,
            held: None,
            busy: None,
            is_inert: false,
            known: Arc::default(),
        }
    }

    /// Relative remote URLs are resolved from here.
    pub(super) fn in_folder(self, folder: &Path) -> Self {
        Self { cwd: folder.into(), ..self }
    }

    /// Git for another git directory and its files.
    pub fn for_tree(&self, dir: &Path, work_tree: &Path) -> Self {
        Self {
            has_work_tree: true,
            confinement: self.confinement.clone(),
            held: self.held.clone(),
            busy: self.busy.clone(),
            ..Self::new(&self.host, dir).in_folder(work_tree)
        }
    }

    /// Git for another git directory alone. A submodule's would otherwise look for a folder that may be gone.
    pub(super) fn without_files(&self, dir: &Path) -> Self {
        self.for_tree(dir, dir)
    }

    /// This git, and any that is derived from it, then runs like `model`, and may also write its own directory.
    pub fn confined(self, model: Program, busy: PathBuf) -> Self {
        Self { confinement: Some(Arc::new(model)), busy: Some(busy), ..self }
    }

    /// Spares this git, and none that is derived from it, the supervisor.
    pub fn inert(self, is_inert: bool) -> Self {
        Self { is_inert, ..self }
    }

    /// Git outlives an orc that is killed. This one, and any that is derived from it, keeps `lock` until it has
    /// finished, so that the next orc can wait for it. The lock goes as stdin, so a command with input is left out.
    pub fn holding(self, lock: &Arc<Lock>) -> Self {
        Self { held: Some(Arc::clone(lock)), ..self }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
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
        let below = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| word.strip_prefix(home));
        below.zip(self.host.home()).map_or_else(|| word.into(), |(below, home)| home.join(below))
    }

    /// One of the files that git looks for in the user's configuration folder.
    pub(super) fn users_file(&self, name: &str) -> Option<PathBuf> {
        Some(self.host.folder("XDG_CONFIG_HOME", ".config")?.join("git").join(name))
    }

    pub(super) fn command<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> GitCommand<'_> {
        let mut program = Program::new(
            [self.host.git()],
            &self.cwd,
            self.confinement.as_ref().map_or(&self.host.env, |model| &model.env),
        );
        program.sandbox = self.confinement.as_ref().and_then(|model| model.sandbox.clone());
        let lfs = (!self.is_inert).then(|| self.records().join("lfs"));
        program.allow(|rules| rules.write([&self.dir]).write(lfs).read(super::borrowed_objects(self.records())));
        program.set("GIT_DIR", &self.dir).set("GIT_TERMINAL_PROMPT", "0").set("GIT_OPTIONAL_LOCKS", "0");
        program.set("LC_MESSAGES", "C").set("LANGUAGE", "C").set("GIT_NO_REPLACE_OBJECTS", "1");
        if self.has_work_tree {
            program.set("GIT_WORK_TREE", &self.cwd);
        }
        program.argv.extend(SETTINGS.iter().flat_map(|setting| ["-c", setting]).map(OsString::from));
        let verb = program.argv.len();
        GitCommand { git: self, program, verb, input: Input::None, deadline: None }.args(args)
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
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.program.argv.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn setting(mut self, setting: &str) -> Self {
        self.program.argv.splice(1..1, ["-c".into(), setting.into()]);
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
        let ended = paths.into_iter().flat_map(|path| [path.as_ref().as_bytes(), b"\0"].concat());
        self.input(Input::Bytes(ended.collect()))
    }

    /// Limits it to a few `paths`, for which the threads that git starts for a large index cost more than they save.
    pub fn among(self, paths: &[PathBuf]) -> Self {
        self.arg("--").args(paths).env("GIT_LITERAL_PATHSPECS", "1").setting("core.preloadIndex=false")
    }

    /// For a command that waits on someone else. It ends with everything that it started.
    pub fn within(self, deadline: Duration, cancel: Option<&'a Cancel>) -> Self {
        Self { deadline: Some((deadline, cancel)), ..self }
    }

    /// Runs the command. Any exit code outside `expected` is an error.
    pub fn expecting(self, expected: &[i32]) -> Result<Output> {
        let verb = self.program.argv[self.verb].to_string_lossy().into_owned();
        // A process that a filter left behind could swap a folder for a symlink while orc writes there.
        let limit = self.program.sandbox.as_ref().map(|_| CONFINED_LIMIT);
        // With input it cannot hold the slot's lock, and so must not write the index after orc has died.
        let is_harmless = self.git.is_inert && verb != "update-index";
        let output = match self.deadline.or(limit.filter(|_| !is_harmless).map(|limit| (limit, None))) {
            None => {
                let input = match (self.input, &self.git.held) {
                    (Input::None, Some(lock)) => Input::File(lock.share()?),
                    (input, _) => input,
                };
                self.program.output_within(input, limit).map_err(|error| self.git.unstartable(error))?
            }
            Some((deadline, cancel)) => {
                let mut output = Output::default();
                let input = self.git.as_file(self.input)?;
                let stdin = input.as_ref().map(|file| file.path().to_owned());
                let end = Job { cancel, stdin, busy: self.git.busy.clone(), ..Job::new(self.program, deadline) }.run(
                    &self.git.host,
                    |stream, bytes| {
                        if stream == Stream::Stdout { &mut output.stdout } else { &mut output.stderr }.extend(bytes);
                        ControlFlow::Continue(())
                    },
                )?;
                match end {
                    End::Exited(code) => Output { code: Some(code), ..output },
                    End::Cancelled => return Err(Error::interrupted()),
                    _ => {
                        let message = format!("`git {verb}` gave no answer within {}", Period(deadline));
                        return Err(Error::failed("git_timeout", message));
                    }
                }
            }
        };
        if output.code.is_some_and(|code| expected.contains(&code)) {
            return Ok(output);
        }
        Err(self.git.failure(&verb, &output.stderr))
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
        let folder = if self.confinement.is_some() { self.records() } else { &self.dir };
        let filled = NamedTempFile::new_in(folder).and_then(|mut file| io::copy(&mut source, &mut file).map(|_| file));
        filled.map(Some).at("write in", folder)
    }

    fn unstartable(&self, error: io::Error) -> Error {
        if self.host.find("git", &self.cwd).is_none() {
            return Error::usage("no_git", "git is not on PATH").hint("install git 2.38 or later");
        }
        Err::<(), _>(error).at("run git in", &self.cwd).unwrap_err()
    }

    pub(super) fn failure(&self, verb: &str, stderr: &[u8]) -> Error {
        let said = super::remote::without_credentials(String::from_utf8_lossy(stderr).trim());
        if ["No space left on device", "Disk quota exceeded", "Out of diskspace"].iter().any(|s| said.contains(s)) {
            Error::disk_full(format!("`git {verb}` could not write"))
        } else if files::is_full(&self.dir) || files::is_full(&self.cwd) {
            // Git does not always say why it could not write.
            Error::disk_full(format!("`git {verb}` failed: {said}"))
        } else {
            Error::failed("git", format!("`git {verb}` failed: {said}"))
        }
    }
}

fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}

pub(super) fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub(super) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
