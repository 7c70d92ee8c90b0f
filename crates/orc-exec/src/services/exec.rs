//! Runs a person's command in the trees that a flow's services are served from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::stat::Mode;
use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::records::Flow;
use orc_model::sandbox::JobDenials;
use orc_model::suggest;
use orc_model::text::count;
use orc_sys::files;
use orc_sys::files::{IoContext, Lock};
use orc_sys::process::{End, Job, Program, Stream};
use orc_sys::progress::Watch;
use orc_sys::proxy::ConnectionLog;

use super::env_dir::EnvDir;
use super::host::service_variables;
use super::state::State;
use crate::denials::DenialFinder;
use crate::machine::Machine;
use crate::tree::{Access, Slot};

/// Every job has a deadline, so the command gets one that never comes.
const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// The exit code that a shell gives a command whose output nobody reads any more.
const BROKEN_PIPE: i32 = 141;

/// How often the command looks whether it has been told to stop.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// In the folder of a running command, the file whose removal tells it to stop.
const KEEP_RUNNING: &str = "keep-running";

/// The locks there that orc and the command's processes hold.
const ORC_LOCK: &str = "orc";
const PROCESS_LOCK: &str = "processes";

/// Says whose tree and variables a command gets.
#[derive(Clone, Copy)]
pub enum ExecPlace<'a> {
    Service(&'a str),
    Repo(&'a RepoName),
    /// The only repo with services, or else this one, in whose folder the user is.
    Implied(Option<&'a RepoName>),
}

pub struct Exec<'a> {
    pub place: ExecPlace<'a>,
    pub argv: Vec<String>,
    pub input: Box<dyn Read + Send>,
}

impl Exec<'_> {
    /// Runs the command, passes what it prints to `output`, and returns its exit code.
    ///
    /// Stopping or restarting the services ends it, because its files are then replaced.
    pub fn run(
        self,
        machine: &Machine,
        flow: &Flow,
        watch: Watch,
        mut output: impl FnMut(Stream, &[u8]) -> ControlFlow<()>,
    ) -> Result<i32> {
        let dir = EnvDir::kept(machine, flow);
        let dir_lock = dir.lock(watch)?;
        let mut slot = Slot::for_serving(machine, &flow.id)?;
        let (repo, program) = self.program(machine, flow, &dir, &slot, watch)?;
        let stamps_before = slot.tracked_stamps(repo)?;
        let folder = commands_folder(&dir).join(ulid::Ulid::generate().to_string());
        files::write(&folder.join(KEEP_RUNNING), "")?;
        slot.exchange_lock(Lock::wait(&folder.join(ORC_LOCK))?);
        drop(dir_lock);

        let connections = ConnectionLog::default();
        let mut finder = DenialFinder::new(machine, &slot, &program);
        let job = Job {
            cancel: Some(watch.cancel),
            tick: Some(POLL_INTERVAL),
            stdin: Some(pipe_from(self.input, &folder)?),
            busy: Some(folder.join(PROCESS_LOCK)),
            connections: Some(&connections),
            ..Job::new(program, FOREVER)
        };
        let end = job.run(machine.host(), |stream, bytes| {
            if stream != Stream::Tick {
                finder.push(bytes);
                output(stream, bytes)
            } else if folder.join(KEEP_RUNNING).exists() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })?;
        let was_told_to_stop = !folder.join(KEEP_RUNNING).exists();
        let mut written = slot.tracked_stamps(repo)?;
        written.retain(|path, stamp| stamps_before.get(path) != Some(stamp));
        if !written.is_empty() {
            dir.mark_edited()?;
            watch.notice(&describe_edits(written.keys(), &slot.tree(&repo.name)));
        }
        files::remove(&folder)?;
        match end {
            End::Exited(0) => Ok(0),
            End::Exited(code) => {
                let denials = finder.finish(&connections.all());
                let refused = JobDenials::of_command(&self.argv.join(" "), false, denials);
                if !refused.denials.is_empty() {
                    watch.notice(refused.log_lines().trim());
                }
                Ok(code)
            }
            End::Stopped if was_told_to_stop => Err(Error::failed(
                Code::NotUp,
                "the command was ended, because the flow's services were stopped or restarted",
            )
            .hint("run it again")),
            End::Stopped => Ok(BROKEN_PIPE),
            _ => Err(Error::interrupted()),
        }
    }

    /// Returns the repo in whose tree the command runs, and the program that runs it there.
    fn program<'m>(
        &self,
        machine: &'m Machine,
        flow: &Flow,
        dir: &EnvDir,
        slot: &Slot,
        watch: Watch,
    ) -> Result<(&'m Repo, Program)> {
        let mut state = dir.state()?;
        if !slot.is_ready_to_serve() || state.commits.is_empty() {
            let message = format!("`{}` has no served tree to run a command in", flow.branch);
            let hint = format!("run `orc env up {}` first", flow.branch);
            return Err(Error::failed(Code::NotUp, message).hint(hint));
        }
        let is_running = dir.is_running();
        if !is_running {
            state.ports = dir.kept_ports()?;
        }
        let repo = self.repo(machine, &state)?;
        let mut program = slot.program(machine.repo(repo)?, self.argv.clone(), Access::Write)?;
        if is_running {
            state.access().grant(&mut program);
        } else {
            watch.notice("the services are down; the command runs in the tree of their last start");
        }
        program.set_all(&state.variables());
        let services = state.services.iter().filter(|service| match self.place {
            ExecPlace::Service(name) => service.name == name,
            _ => service.repo == *repo,
        });
        let variables = services.map(|service| service_variables(&state, service));
        program.set_all(&undisputed(variables));
        Ok((machine.repo(repo)?, program))
    }

    /// Returns the repo in whose tree the command runs.
    fn repo<'a>(&'a self, machine: &Machine, state: &'a State) -> Result<&'a RepoName> {
        let served = suggest::quoted(state.commits.keys());
        let mut candidates: BTreeSet<_> = state.services.iter().map(|it| &it.repo).collect();
        // A start may have failed before it listed any service.
        if candidates.is_empty() {
            candidates.extend(state.commits.keys());
        }
        match self.place {
            ExecPlace::Service(name) => Ok(&state.service(name)?.repo),
            ExecPlace::Repo(name) | ExecPlace::Implied(Some(name))
                if state.commits.contains_key(name) =>
            {
                Ok(name)
            }
            ExecPlace::Repo(name) => {
                machine.repo(name)?;
                let message = format!("repo `{name}` has no services, and so no served tree");
                Err(Error::usage(Code::Usage, message).hint(format!("name one of {served}")))
            }
            ExecPlace::Implied(_) => match Vec::from_iter(candidates)[..] {
                [only] => Ok(only),
                _ => Err(
                    Error::usage(Code::Usage, "more than one served tree could be meant").hint(
                        format!("pass --service NAME, or --repo with one of {served}"),
                    ),
                ),
            },
        }
    }
}

/// Tells the user that the tracked files at `paths` were changed in the served `tree` alone.
fn describe_edits<'a>(paths: impl ExactSizeIterator<Item = &'a PathBuf>, tree: &Path) -> String {
    const PATHS_SHOWN: usize = 5;

    let amount = count(paths.len(), "tracked file");
    let names = suggest::quoted(paths.take(PATHS_SHOWN).map(|path| path.display()));
    format!(
        "the command changed {amount} in the served copy, not in the flow's worktree: {names}. The \
         next `orc env up` undoes that; to keep a change, first copy it from {}",
        tree.display()
    )
}

impl EnvDir {
    fn edited_marker(&self) -> PathBuf {
        self.path.join("edited")
    }

    fn mark_edited(&self) -> Result<()> {
        files::write(&self.edited_marker(), "")
    }

    /// Tells whether a command has changed a tracked file since the trees were checked out.
    pub(super) fn is_edited(&self) -> bool {
        self.edited_marker().exists()
    }

    pub(super) fn forget_edits(&self) -> Result<()> {
        files::remove(&self.edited_marker())
    }
}

/// Returns the variables of several services, without those to which they give different values.
fn undisputed(services: impl Iterator<Item = Vec<(String, String)>>) -> Vec<(String, String)> {
    let mut values: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for variables in services {
        // A service's `env` comes last, and may replace one of its ports.
        for (name, value) in BTreeMap::from_iter(variables) {
            values.entry(name).or_default().insert(value);
        }
    }
    values
        .into_iter()
        .filter(|(_, values)| values.len() == 1)
        .filter_map(|(name, mut values)| Some((name, values.pop_first()?)))
        .collect()
}

/// Returns a named pipe in `folder`, into which a thread copies `input`. The command so never holds
/// the user's terminal.
fn pipe_from(mut input: Box<dyn Read + Send>, folder: &Path) -> Result<PathBuf> {
    let path = folder.join("stdin");
    nix::unistd::mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR)
        .map_err(std::io::Error::from)
        .at("create", &path)?;
    let path_in_thread = path.clone();
    // Nobody waits for the thread, because a terminal may never end its input.
    std::thread::spawn(move || {
        if let Ok(mut pipe) = File::options().write(true).open(path_in_thread) {
            // A command need not read all its input.
            let _ = std::io::copy(&mut input, &mut pipe);
        }
    });
    Ok(path)
}

fn commands_folder(dir: &EnvDir) -> PathBuf {
    dir.path.join("commands")
}

/// Ends the commands that run in the environment, whose lock the caller holds, and waits for them.
pub(super) fn stop_all(dir: &EnvDir, watch: Watch) -> Result<()> {
    for folder in files::children(&commands_folder(dir)) {
        files::remove(&folder.join(KEEP_RUNNING))?;
        for lock in [ORC_LOCK, PROCESS_LOCK].map(|name| folder.join(name)) {
            if Lock::is_held(&lock) {
                drop(Lock::wait_unless_cancelled(&lock, watch.cancel)?);
            }
        }
        files::remove(&folder)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::undisputed;

    #[test]
    fn a_variable_with_two_values_is_left_out() {
        let pair = |name: &str, value: &str| (name.to_owned(), value.to_owned());
        let api = vec![pair("PORT", "1"), pair("DB", "a.db")];
        let job = vec![pair("PORT", "2"), pair("DB", "a.db"), pair("QUEUE", "q")];
        assert_eq!(
            undisputed([api, job].into_iter()),
            [pair("DB", "a.db"), pair("QUEUE", "q")]
        );
    }
}
