//! Runs `[services]` as processes on this machine, in the sandbox.

use std::ffi::OsStr;
use std::time::Duration;

use orc_model::config::services::port_variable;
use orc_model::error::Result;
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::sandbox::JobDenials;
use orc_model::test_results::TestReport;
use orc_sys::clock::Instant;
use orc_sys::files;
use orc_sys::process::{Program, ServiceClient};
use orc_sys::progress::Watch;

use super::boot::{Boot, NotUp, Startup};
use super::denials;
use super::env_dir::EnvDir;
use super::logs::{combined_log, last_lines};
use super::plan::repo_of;
use super::probe;
use super::probe::Probe;
use super::state::{Health, ServiceState, State};
use crate::checks::EXCERPT;
use crate::denials::DenialFinder;
use crate::machine::{Machine, log_path};
use crate::tree::{Access, Slot};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Starts the services, and waits until all are ready or one has failed.
pub(super) fn start(
    boot: Boot,
    client: &mut ServiceClient,
    state: &mut State,
) -> Result<Startup<()>> {
    lease_ports(boot, client, state)?;
    boot.dir.save(state)?;
    files::reset_dir(&state.socket_folder())?;

    let began = Instant::now();
    let mut launcher = Launcher {
        boot,
        client,
        started: Vec::new(),
    };
    let failed = launcher.start_all(state)?;
    state
        .services
        .sort_by_key(|service| launcher.position(service).unwrap_or(usize::MAX));
    state.boot_log.push_str(&combined_log(&state.services));

    record_denials(boot.machine, &state.services, boot.watch)?;
    let Some(service) = failed else {
        return Ok(Startup::Ready(()));
    };
    let log = service.log.clone().unwrap_or_default();
    let output = last_lines(&log, EXCERPT);
    let connections = denials::refused_connections(&log);
    let command = state.definitions[&service.name].command.as_ref();
    let argv = command.map(|command| command.argv(&[])).unwrap_or_default();
    let program = service_program(boot.machine, boot.slot, state, &service, argv)?;
    let mut finder = DenialFinder::new(boot.machine, boot.slot, &program);
    finder.push(output.as_bytes());
    let result = CheckResult {
        command: format!("service {}", service.name),
        passed: false,
        flaky: false,
        failed_tests: Vec::new(),
        flaky_tests: Vec::new(),
        known_failures: Vec::new(),
        denials: finder.finish(&connections),
        connections,
        end: CheckEnd::ServiceFailed(service.detail),
        seconds: began.elapsed().as_secs_f64(),
        output,
        log: log
            .strip_prefix(boot.machine.records_dir())
            .unwrap_or(&log)
            .into(),
        report: TestReport::NoRunner,
    };
    boot.machine
        .record_denials(boot.watch.subject(), &result.job_denials())?;
    Ok(Startup::Failed(NotUp {
        repo: Some(service.repo),
        result,
    }))
}

/// Adds each configured service to `state`, with a port if it wants one.
fn lease_ports(boot: Boot, client: &mut ServiceClient, state: &mut State) -> Result<()> {
    let services = &boot.machine.config.services;
    state.definitions = services.clone();
    for (name, service) in services {
        let port = if service.port {
            Some(boot.lease_port(client, &port_variable(name))?)
        } else {
            None
        };
        if let Some(port) = port {
            state.ports.insert(port_variable(name), port);
        }
        let repo = repo_of(boot.machine, service)?;
        state
            .services
            .push(ServiceState::waiting(name, &repo.name, port));
    }
    Ok(())
}

/// Starts each service once those in its `after` are ready.
struct Launcher<'a> {
    boot: Boot<'a>,
    client: &'a mut ServiceClient,
    /// The services that have been started, in that order.
    started: Vec<StartedService>,
}

struct StartedService {
    name: String,
    at: Instant,
}

impl Launcher<'_> {
    /// Returns the first service that fails, or `None` once all are ready.
    fn start_all(&mut self, state: &mut State) -> Result<Option<ServiceState>> {
        loop {
            // One more round follows the last probe, to notice a service that has exited since its
            // own probe.
            let all_were_ready = state
                .services
                .iter()
                .all(|service| service.health == Health::Ready);
            self.client.publish_ports(state.socket_folder())?;
            for index in 0..state.services.len() {
                let mut service = state.services[index].clone();
                self.advance(state, &mut service)?;
                state.services[index] = service.clone();
                if service.health == Health::Failed {
                    return Ok(Some(service));
                }
            }
            if all_were_ready {
                return Ok(None);
            }
            self.boot.watch.cancel.sleep(POLL_INTERVAL)?;
        }
    }

    /// Takes `service` one step towards being ready, if it can.
    fn advance(&mut self, state: &State, service: &mut ServiceState) -> Result<()> {
        if let Some(exit) = read_exit(self.boot.dir, &service.name)? {
            service.set_health(Health::Failed, exit);
            return Ok(());
        }
        let after = &state.definitions[&service.name].after;
        match service.health {
            Health::Waiting if after.iter().all(|name| state.is_ready(name)) => {
                self.launch(state, service)
            }
            Health::Starting => self.poll(state, service),
            _ => Ok(()),
        }
    }

    /// Has the service host start `service`, and marks it as starting. Its `timeout` counts from
    /// now.
    fn launch(&mut self, state: &State, service: &mut ServiceState) -> Result<()> {
        let Boot {
            machine,
            dir,
            slot,
            watch,
            ..
        } = self.boot;
        let name = &service.name;
        let log = machine
            .records_dir()
            .join(log_path(format!("service-{}-{name}", state.id)));
        let argv = match &state.definitions[name].command {
            Some(command) => command.argv(&[]),
            None => Vec::new(),
        };
        watch.output(&format!("starting {name}"));
        let mut program = service_program(machine, slot, state, service, argv)?;
        offer_ports(&mut program, service);
        self.client.start(
            program,
            log.clone(),
            state.service_lock(name),
            dir.exit_file(name),
        )?;
        self.started.push(StartedService {
            name: name.clone(),
            at: Instant::now(),
        });
        service.health = Health::Starting;
        service.log = Some(log);
        Ok(())
    }

    /// Probes a service that is starting, and marks it as failed if its time is up.
    fn poll(&self, state: &State, service: &mut ServiceState) -> Result<()> {
        let Boot {
            machine,
            slot,
            watch,
            ..
        } = self.boot;
        let timeout = state.definitions[&service.name].timeout;
        let is_overdue = self
            .position(service)
            .is_some_and(|position| self.started[position].at.elapsed() >= timeout.0);
        match probe_service(machine, slot, state, service, watch)? {
            Probe::Ready(detail) => service.set_health(Health::Ready, detail),
            Probe::NotReady(detail) if is_overdue => {
                service.set_health(
                    Health::Failed,
                    format!("not ready within {timeout}: {detail}"),
                );
            }
            Probe::NotReady(detail) => service.set_health(Health::Starting, detail),
        }
        Ok(())
    }

    /// Returns how many services were started before this one.
    fn position(&self, service: &ServiceState) -> Option<usize> {
        self.started
            .iter()
            .position(|started| started.name == service.name)
    }
}

/// Probes each service of a running environment again.
pub(super) fn update_health(
    machine: &Machine,
    dir: &EnvDir,
    state: &mut State,
    watch: Watch,
) -> Result<()> {
    let slot = Slot::reclaim(machine, &state.slot)?;
    for index in 0..state.services.len() {
        let service = &state.services[index];
        let probe = match read_exit(dir, &service.name)? {
            Some(exit) => Probe::NotReady(exit),
            None => probe_service(machine, &slot, state, service, watch)?,
        };
        match probe {
            Probe::Ready(detail) => state.services[index].set_health(Health::Ready, detail),
            Probe::NotReady(detail) => state.services[index].set_health(Health::Failed, detail),
        }
    }
    record_denials(machine, &state.services, watch)
}

/// Records the hosts that the services which are ready have been refused all the same.
fn record_denials(machine: &Machine, services: &[ServiceState], watch: Watch) -> Result<()> {
    for service in services {
        if let (Health::Ready, Some(log)) = (&service.health, &service.log) {
            let command = format!("service {}", service.name);
            let job = JobDenials::of_command(&command, true, denials::refused_hosts(log));
            machine.record_denials(watch.subject(), &job)?;
        }
    }
    Ok(())
}

/// Tests a service in the way that its `ready` asks for, or else by connecting to its port.
fn probe_service(
    machine: &Machine,
    slot: &Slot,
    state: &State,
    service: &ServiceState,
    watch: Watch,
) -> Result<Probe> {
    let definition = &state.definitions[&service.name];
    if let Some(path) = definition.ready_path()
        && let Some(port) = service.port
    {
        return Ok(probe::http_get(port, path));
    }
    if let Some(command) = &definition.ready {
        let program = service_program(machine, slot, state, service, command.argv(&[]))?;
        return probe::run_command(machine.host(), command, program, watch);
    }
    Ok(match service.port {
        Some(port) => probe::connect(port),
        None => Probe::Ready("started".into()),
    })
}

/// Describes how a service has exited, or returns `None` if it has not.
fn read_exit(dir: &EnvDir, service: &str) -> Result<Option<String>> {
    let Some(bytes) = files::read(&dir.exit_file(service))? else {
        return Ok(None);
    };
    let mut exit = String::from_utf8_lossy(&bytes).into_owned();
    if exit == "exit code 0" {
        exit.push_str(", but a service has to stay in the foreground");
    }
    Ok(Some(exit))
}

/// Returns a program that runs `argv` in the service's tree, with the service's variables.
fn service_program(
    machine: &Machine,
    slot: &Slot,
    state: &State,
    service: &ServiceState,
    argv: Vec<String>,
) -> Result<Program> {
    let mut program = slot.program(machine.repo(&service.repo)?, argv, Access::Write)?;
    program.env.remove(OsStr::new("PORT"));
    state.access().grant(&mut program);
    program.set_all(&service_variables(state, service));
    Ok(program)
}

/// Returns the variables that `service` gets: the ports, and those of its `env`.
pub(super) fn service_variables(state: &State, service: &ServiceState) -> Vec<(String, String)> {
    let mut ports = state.variables();
    let Some(definition) = state.definitions.get(&service.name) else {
        return ports;
    };
    if definition.port
        && let Some(port) = state.ports.get(&port_variable(&service.name))
    {
        ports.push(("PORT".into(), port.to_string()));
    }
    let mut variables = ports.clone();
    for (name, value) in &definition.env {
        variables.push((name.clone(), expand_ports(value, &ports)));
    }
    variables
}

/// Lets the flow's jobs and the user reach the ports on which `program` listens.
fn offer_ports(program: &mut Program, service: &ServiceState) {
    if let Some(network) = program.network() {
        network.published_ports.extend(service.port);
    }
    if let Some(rules) = &mut program.sandbox
        && let Some(services) = &mut rules.services
    {
        services.is_service = true;
    }
}

/// Replaces each `${NAME}` in `text` that names one of `ports`.
fn expand_ports(text: &str, ports: &[(String, String)]) -> String {
    let mut expanded = text.to_owned();
    for (name, port) in ports {
        expanded = expanded.replace(&format!("${{{name}}}"), port);
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_ports_in_braces_are_expanded() {
        let ports = [("PORT".to_owned(), "4000".to_owned())];
        assert_eq!(
            expand_ports("${PORT} $PORT ${OTHER}", &ports),
            "4000 $PORT ${OTHER}"
        );
    }
}
