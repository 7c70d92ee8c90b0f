//! Checks what holds for the whole machine: git, the pool's folder and the agents.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use orc_exec::agent::Agent;
use orc_git::Git;
use orc_model::config::{CommandLine, Config};
use orc_sys::host::Host;
use rustix::fs::{Access, access};

use super::agent_access;
use super::finding::{Finding, Verdict, fail, good, warn, warn_about};
use crate::agents::installation::missing_program;

const OLDEST_GIT: [u32; 2] = [2, 38];

/// Checks that git can be run, and is at least `OLDEST_GIT`.
pub(super) fn git(host: &Arc<Host>) -> Verdict {
    let version_text = Git::new(host, &host.cwd).version()?;
    let numbers = version_text
        .trim_start_matches("git version ")
        .split('.')
        .map_while(|number| number.parse().ok());
    let hint = format!("install git {}.{} or later", OLDEST_GIT[0], OLDEST_GIT[1]);
    match numbers.collect::<Vec<u32>>().first_chunk() {
        Some(version) if *version >= OLDEST_GIT => good(version_text),
        Some(_) => fail(format!("{version_text} is too old"), hint),
        None => warn(
            format!("cannot tell git's version from `{version_text}`"),
            hint,
        ),
    }
}

/// Checks that the folder for pooled trees can be written to, or created.
pub(super) fn pool(host: &Host) -> Verdict {
    let pools = host.state_home()?.join("pools");
    let hint = "make it a folder that you can write to, or set XDG_STATE_HOME to another";
    match check_writable(&pools) {
        Ok(()) => good(format!("{} is writable", pools.display())),
        Err(obstacle) => fail(
            format!("cannot keep the pool of trees in {}", obstacle.display()),
            hint,
        ),
    }
}

/// Checks that `folder` can be written to, or created. The error is the path that is in the way.
pub(super) fn check_writable(folder: &Path) -> Result<(), &Path> {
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

/// Checks each configured agent. Only the default is needed for every run, so a fault in another is
/// a warning.
pub(super) fn agents(host: &Host, root: &Path, config: &Config) -> Vec<Finding> {
    let default = &config.run.agent;
    let mut others: BTreeSet<_> = config.agents.keys().chain(&config.run.fallback).collect();
    others.remove(default);
    let mut findings = Vec::new();
    for name in std::iter::once(default).chain(others) {
        let installed = agent(host, root, config, name);
        let mut verdicts = Vec::new();
        if installed.is_ok() {
            verdicts = agent_access::check(host, root, config, name);
        }
        verdicts.insert(0, (format!("agent/{name}"), installed));
        for (subject, mut verdict) in verdicts {
            if name != default {
                verdict = verdict.or_else(warn_about);
            }
            findings.push(Finding::new(subject, verdict));
        }
    }
    findings
}

/// Checks that the agent's program is installed, including the one that its shell command starts.
/// It does not run the agent.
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
