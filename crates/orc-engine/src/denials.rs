//! Decides which of a failed job's denials count as the cause, and which the settings now allow.

use std::path::Path;

use orc_ecosystem::toolchains::{matches_name, value_for_jobs};
use orc_model::config::{Config, NetworkSetting};
use orc_model::error::{Error, Result};
use orc_model::records::CheckResult;
use orc_model::sandbox::{Denial, DenialKind, HostRule, JobDenials};
use orc_store::Store;
use orc_sys::sandbox::expand;

use crate::workspace::Workspace;

/// Returns the `suspects` without those despite which the same job has succeeded before, as it does
/// when its telemetry is refused. Returns `None` if none is left.
pub fn confirm(store: &Store, mut suspects: JobDenials) -> Result<Option<JobDenials>> {
    for denial in std::mem::take(&mut suspects.denials) {
        if !store.read(|db| db.has_passed_despite(&suspects.job, &denial))? {
            suspects.denials.push(denial);
        }
    }
    Ok((!suspects.denials.is_empty()).then_some(suspects))
}

/// Returns the error `denied` if a denial explains the `failed` command, which ran in `place`.
pub fn check_error(store: &Store, failed: &CheckResult, place: &str) -> Result<Option<Error>> {
    let denied = confirm(store, failed.suspected_denials())?;
    Ok(denied.map(|denied| failed.denied_error(place, denied)))
}

/// Turns `error` into the error `denied` if one of the denials that it suspects is confirmed.
pub fn explain(store: &Store, mut error: Error) -> Error {
    let Some(suspects) = error.denials.take() else {
        return error;
    };
    match confirm(store, *suspects) {
        Ok(Some(denied)) => Error::denied(&error.message, denied),
        Ok(None) => error,
        Err(store_error) => store_error,
    }
}

/// Tells whether the configuration now grants what was denied.
pub fn is_allowed(ws: &Workspace, denial: &Denial) -> bool {
    let sandbox = &ws.config.sandbox;
    let expand = |path: &str| expand(ws.host(), ws.root(), path);
    let wanted = expand(&denial.name).unwrap_or_default();
    let covers = |granted: &[String]| {
        let mut granted = granted.iter().filter_map(|path| expand(path));
        granted.any(|path| is_within(&wanted, &path))
    };
    if !sandbox.enabled {
        return true;
    }
    match denial.kind {
        DenialKind::Host | DenialKind::Port => allows_host(&ws.config, denial),
        DenialKind::Read | DenialKind::Write if stays_hidden(ws, &wanted) => false,
        DenialKind::Read => covers(&sandbox.readable) || covers(&sandbox.writable),
        DenialKind::Write => covers(&sandbox.writable),
        DenialKind::Socket => covers(&sandbox.sockets),
        DenialKind::Variable if is_in_agents_env(&ws.config, denial) => true,
        DenialKind::Variable => is_in_sandbox_env(ws, &denial.name),
    }
}

/// Tells whether `sandbox.env` passes the variable. A pattern does not pass a credential.
fn is_in_sandbox_env(ws: &Workspace, name: &str) -> bool {
    let entries = &ws.config.sandbox.env;
    let value = ws.host().var(name).unwrap_or_default().to_string_lossy();
    entries.iter().any(|entry| matches_name(entry, name))
        && value_for_jobs(name, &value, entries).as_deref() == Some(&value)
}

fn is_in_agents_env(config: &Config, denial: &Denial) -> bool {
    let agent = denial
        .agent
        .as_ref()
        .and_then(|name| config.agents.get(name));
    agent.is_some_and(|agent| agent.env.contains_key(&denial.name))
}

/// Tells whether jobs cannot see `path`, as is so for credentials even inside a granted folder.
fn stays_hidden(ws: &Workspace, path: &Path) -> bool {
    let rules = ws.sandbox().ok().and_then(|sandbox| sandbox.rules());
    rules.is_some_and(|rules| !rules.may_read(path))
}

fn is_within(path: &Path, folder: &Path) -> bool {
    match (path.canonicalize(), folder.canonicalize()) {
        (Ok(path), Ok(folder)) => path.starts_with(folder),
        _ => path.starts_with(folder),
    }
}

fn allows_host(config: &Config, denial: &Denial) -> bool {
    let NetworkSetting::Allowed(for_all_jobs) = &config.sandbox.network else {
        return true;
    };
    let Some(endpoint) = denial.endpoint() else {
        return false;
    };
    let agent = denial
        .agent
        .as_ref()
        .and_then(|name| config.agents.get(name));
    let for_agent = agent.and_then(|agent| agent.hosts.as_deref());
    let mut rules = for_all_jobs.iter().chain(for_agent.unwrap_or_default());
    rules.any(|rule| {
        // A denial names no port for the web's usual ones.
        let covers_web_port = rule.matches_host(&endpoint) && rule.port() == Some(80);
        let names_no_port = HostRule::allowing(&endpoint).port().is_none();
        rule.matches(&endpoint) || (names_no_port && covers_web_port)
    })
}
