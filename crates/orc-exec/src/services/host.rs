//! Runs `[services]` as processes on this machine, in the sandbox.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use orc_model::config::services::port_variable;
use orc_model::error::Result;
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::text::plain;
use orc_sys::files;
use orc_sys::process::{Program, ServiceClient};
use orc_sys::progress::Watch;

use super::home::{Home, tenant};
use super::plan::repo_of;
use super::probe::Answer;
use super::state::{Health, ServiceState, State};
use super::{Boot, NotUp, probe};
use crate::checks::EXCERPT;
use crate::machine::Machine;
use crate::tree::{Access, Slot};

const PAUSE: Duration = Duration::from_millis(50);
/// How much of each service's output goes into `boot.log`.
const BOOT_LOG: usize = 256 << 10;

pub fn start(boot: Boot, keeper: &mut ServiceClient, state: &mut State) -> Result<Option<NotUp>> {
    let Boot { machine, home, .. } = boot;
    state.definitions = machine.config.services.clone();
    for (name, service) in &machine.config.services {
        let port = service.port.then(|| boot.lease(keeper)).transpose()?;
        state
            .ports
            .extend(port.map(|port| (port_variable(name), port)));
        state.services.push(ServiceState::waiting(
            name,
            &repo_of(machine, service)?.name,
            port,
        ));
    }
    home.save(state)?;
    let (began, mut started) = (Instant::now(), Vec::new());
    let failed =
        bring_up(boot, keeper, state, &mut started)?.map(|index| state.services[index].clone());
    let place = |service: &ServiceState| started.iter().position(|(name, _)| *name == service.name);
    state
        .services
        .sort_by_key(|service| place(service).unwrap_or(usize::MAX));
    for service in &state.services {
        let output = service
            .log
            .as_deref()
            .map(|log| last_lines(log, BOOT_LOG))
            .unwrap_or_default();
        state.boot_log.extend(
            output
                .lines()
                .map(|line| format!("{} | {line}\n", service.name)),
        );
    }
    Ok(failed.map(|service| {
        let log = service.log.unwrap_or_default();
        let result = CheckResult {
            command: format!("service {}", service.name),
            passed: false,
            flaky: false,
            end: CheckEnd::ServiceFailed(service.detail),
            seconds: began.elapsed().as_secs_f64(),
            output: last_lines(&log, EXCERPT),
            log: log
                .strip_prefix(machine.records_dir())
                .unwrap_or(&log)
                .into(),
        };
        NotUp {
            repo: Some(service.repo),
            result,
        }
    }))
}

/// Starts each service once those before it are ready. Gives the place of the first that fails.
fn bring_up(
    Boot {
        machine,
        home,
        slot,
        watch,
        ..
    }: Boot,
    keeper: &mut ServiceClient,
    state: &mut State,
    started: &mut Vec<(String, Instant)>,
) -> Result<Option<usize>> {
    loop {
        // One more round follows the last probe, to notice a service that has ended since its own.
        let was_ready = state
            .services
            .iter()
            .all(|service| service.health == Health::Ready);
        for index in 0..state.services.len() {
            let mut service = state.services[index].clone();
            let (name, defined) = (&service.name, &state.definitions[&service.name]);
            let is_ready = |name: &String| {
                state
                    .services
                    .iter()
                    .any(|it| it.name == *name && it.health == Health::Ready)
            };
            if let Some(how) = ended(home, name)? {
                (service.health, service.detail) = (Health::Failed, how);
            } else if service.health == Health::Waiting && defined.after.iter().all(is_ready) {
                let log = machine.records_dir().join(crate::machine::log_path(format!(
                    "service-{}-{name}",
                    state.id
                )));
                let argv = defined
                    .command
                    .iter()
                    .flat_map(|command| command.argv(&[]))
                    .collect();
                watch.output(&format!("starting {name}"));
                let program = program(machine, slot, state, &service, argv)?;
                keeper.start(program, log.clone(), tenant(state, name), home.end_of(name))?;
                started.push((name.clone(), Instant::now()));
                (service.health, service.log) = (Health::Starting, Some(log));
            } else if service.health == Health::Starting {
                let since = started
                    .iter()
                    .find(|(other, _)| other == name)
                    .map(|(_, since)| since.elapsed());
                (service.health, service.detail) = match ask(machine, slot, state, &service, watch)?
                {
                    Ok(seen) => (Health::Ready, seen),
                    Err(seen) if since < Some(defined.timeout.0) => (Health::Starting, seen),
                    Err(seen) => (
                        Health::Failed,
                        format!("not ready within {}: {seen}", defined.timeout),
                    ),
                };
            }
            state.services[index] = service;
            if state.services[index].health == Health::Failed {
                return Ok(Some(index));
            }
        }
        if was_ready {
            return Ok(None);
        }
        watch.cancel.sleep(PAUSE)?;
    }
}

pub fn examine(machine: &Machine, home: &Home, state: &mut State, watch: Watch) -> Result<()> {
    let slot = Slot::reclaim(machine, &state.slot)?;
    for index in 0..state.services.len() {
        let answer = match ended(home, &state.services[index].name)? {
            Some(how) => Err(how),
            None => ask(machine, &slot, state, &state.services[index], watch)?,
        };
        let service = &mut state.services[index];
        (service.health, service.detail) =
            answer.map_or_else(|seen| (Health::Failed, seen), |seen| (Health::Ready, seen));
    }
    Ok(())
}

fn ask(
    machine: &Machine,
    slot: &Slot,
    state: &State,
    service: &ServiceState,
    watch: Watch,
) -> Result<Answer> {
    let program = |argv| program(machine, slot, state, service, argv);
    probe::ask(
        machine,
        &state.definitions[&service.name],
        service.port,
        program,
        watch,
    )
}

fn ended(home: &Home, service: &str) -> Result<Option<String>> {
    Ok(
        files::read(&home.end_of(service))?.map(|how| match String::from_utf8_lossy(&how) {
            how if how == "exit code 0" => {
                format!("{how}, but a service has to stay in the foreground")
            }
            how => how.into_owned(),
        }),
    )
}

fn program(
    machine: &Machine,
    slot: &Slot,
    state: &State,
    service: &ServiceState,
    argv: Vec<String>,
) -> Result<Program> {
    let mut program = slot.program(machine.repo(&service.repo)?, argv, Access::Write)?;
    let mut ports = state.variables();
    ports.extend(service.port.map(|port| ("PORT".into(), port.to_string())));
    program.env.remove(std::ffi::OsStr::new("PORT"));
    program.set_all(&ports);
    for (name, value) in &state.definitions[&service.name].env {
        let fill = |value: String, (name, port): &(String, String)| {
            value.replace(&format!("${{{name}}}"), port)
        };
        program.set(name, ports.iter().fold(value.clone(), fill));
    }
    Ok(program)
}

/// The end of a log that may still be growing, in whole lines where it has any.
fn last_lines(log: &Path, limit: usize) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(log).and_then(|mut file| {
        file.seek(SeekFrom::Start(
            file.metadata()?.len().saturating_sub(limit as u64),
        ))?;
        file.take(limit as u64).read_to_end(&mut bytes)
    });
    let text = plain(&String::from_utf8_lossy(&bytes));
    match text.trim_end().split_once('\n') {
        Some((_, whole)) if bytes.len() == limit => format!("[…]\n{whole}"),
        _ => text.trim_end().to_owned(),
    }
}
