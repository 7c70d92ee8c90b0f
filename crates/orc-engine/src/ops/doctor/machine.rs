//! Findings that hold for the whole machine: git, the pool's folder and the agents.

use std::path::Path;
use std::sync::Arc;

use orc_exec::agent::Agent;
use orc_git::Git;
use orc_model::config::{CommandLine, Config};
use orc_sys::host::Host;
use rustix::fs::{Access, access};

use super::{Finding, Verdict, fail, good, warn};

const OLDEST_GIT: [u32; 2] = [2, 38];

pub(super) fn git(host: &Arc<Host>) -> Verdict {
    let said = Git::new(host, &host.cwd).version()?;
    let numbers = said
        .trim_start_matches("git version ")
        .split('.')
        .map_while(|number| number.parse().ok());
    let hint = format!("install git {}.{} or later", OLDEST_GIT[0], OLDEST_GIT[1]);
    match numbers.collect::<Vec<u32>>().first_chunk() {
        Some(version) if *version >= OLDEST_GIT => good(said),
        Some(_) => fail(format!("{said} is too old"), hint),
        None => warn(format!("cannot tell git's version from `{said}`"), hint),
    }
}

pub(super) fn pool(host: &Host) -> Verdict {
    let pools = host.state_home()?.join("pools");
    let hint = "make it a folder that you can write to, or set XDG_STATE_HOME to another";
    match writable(&pools) {
        Ok(()) => good(format!("{} is writable", pools.display())),
        Err(obstacle) => fail(
            format!("cannot keep the pool of trees in {}", obstacle.display()),
            hint,
        ),
    }
}

/// Whether `folder` can be written to, or made. The error is the path that is in the way.
pub(super) fn writable(folder: &Path) -> Result<(), &Path> {
    let nearest = folder
        .ancestors()
        .find(|path| path.symlink_metadata().is_ok())
        .unwrap_or(folder);
    if nearest.is_dir() && access(nearest, Access::WRITE_OK | Access::EXEC_OK).is_ok() {
        Ok(())
    } else {
        Err(nearest)
    }
}

/// Only the default agent is needed for every run, so the lack of another is a warning.
pub(super) fn agents(host: &Host, root: &Path, config: &Config) -> Vec<Finding> {
    let default = &config.run.agent;
    let finding = |name: &String| {
        let verdict = match agent(host, root, config, name) {
            Err(error) if name != default => warn(error.message, error.hint.unwrap_or_default()),
            verdict => verdict,
        };
        Finding::new(format!("agent/{name}"), verdict)
    };
    [default]
        .into_iter()
        .chain(config.agents.keys().filter(|name| *name != default))
        .map(finding)
        .collect()
}

fn agent(host: &Host, root: &Path, config: &Config, name: &str) -> Verdict {
    Agent::installed(config, host, root, name)?;
    if let Some(CommandLine::Shell(line)) = config
        .agents
        .get(name)
        .and_then(|agent| agent.command.as_ref())
        && let Some(program) = missing_program(host, root, line)
    {
        return fail(
            format!("the agent `{name}` needs `{program}`, which is not installed"),
            format!("install it, or change `command` under [agents.{name}] in orc.toml"),
        );
    }
    good(if name == config.run.agent {
        "installed, and the default"
    } else {
        "installed"
    })
}

/// The program of a shell command, if it cannot be found. A line that only a shell can make sense of is not judged.
pub(super) fn missing_program(host: &Host, folder: &Path, line: &str) -> Option<String> {
    if line.trim().contains(['\n', ';', '&', '|', '(', '`']) {
        return None;
    }
    let mut words = shlex::split(line)?.into_iter();
    let program =
        words.find(|word| word != "exec" && (!word.contains('=') || word.starts_with("PATH=")))?;
    (!program.contains(['$', '~', '=', '<', '>']) && host.find(&program, folder).is_none())
        .then_some(program)
}

/// What this kernel enforces.
pub(super) fn sandbox(config: Option<&Config>) -> Verdict {
    if config.is_some_and(|config| !config.sandbox.enabled) {
        return warn(
            "it is off: workers and checks have all your rights",
            "remove `enabled = false` under [sandbox]",
        );
    }
    let support = orc_sys::sandbox::support().map_err(orc_sys::sandbox::unavailable)?;
    let kinds = [
        (true, "reading and writing files"),
        (support.truncation, "truncating files"),
        (support.scopes, "signals and abstract sockets"),
        (
            support.sockets,
            "unix sockets, such as the SSH agent's, Docker's and D-Bus",
        ),
    ];
    let those = |enforced| {
        kinds
            .iter()
            .filter(|kind| kind.0 == enforced)
            .map(|kind| kind.1)
            .collect::<Vec<_>>()
            .join("; ")
    };
    let message = format!("Landlock ABI {} confines {}", support.version, those(true));
    if support.sockets {
        good(message)
    } else {
        warn(
            format!("{message}. It leaves open {}", those(false)),
            "a kernel with Landlock ABI 9 closes these",
        )
    }
}
