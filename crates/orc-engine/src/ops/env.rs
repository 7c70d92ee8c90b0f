//! Starts, shows and stops a flow's services, reads their logs, and runs a command beside them.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use orc_exec::services;
pub use orc_exec::services::{Exec, ExecPlace, Health, LogLine, ServiceState, Status};
use orc_exec::services::{LogReader, NotUp, Source, Startup, State};
use orc_git::{Checkout, Repo, Signature};
use orc_model::config::services::Mode;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName};
use orc_model::records::Flow;
use orc_store::Store;
use orc_sys::files;
use orc_sys::process::Stream;
use orc_sys::progress::Watch;
use serde::Serialize;

use crate::targets::Target;
use crate::workspace::Workspace;

/// How often `follow_logs` looks for new output.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Debug, Serialize)]
pub struct Report {
    pub flow: Branch,
    pub status: Status,
    pub mode: Option<Mode>,
    /// Whether the flow or the configuration has changed since the services started.
    pub stale: bool,
    /// Whether the command started or stopped anything.
    pub changed: bool,
    pub services: Vec<ServiceState>,
    pub ports: BTreeMap<String, u16>,
    pub commits: BTreeMap<RepoName, Oid>,
}

impl Report {
    /// Returns the report of an environment in this `state`. The caller sets `stale` or `changed`.
    fn of(flow: Flow, state: State) -> Self {
        Self {
            flow: flow.branch,
            status: state.status,
            mode: state.mode,
            stale: false,
            changed: false,
            services: state.services,
            ports: state.ports,
            commits: state.commits,
        }
    }
}

/// Returns the flow that a command means. If none is in progress, that is one that has ended, because
/// its services run on until it is cleaned up.
fn flow_meant(ws: &Workspace, name: Option<&str>) -> Result<Flow> {
    match ws.flow(name) {
        Err(error) if name.is_none() && error.code == Code::NoFlow => {
            let mut flows = ws.store.read(|db| db.flows())?;
            flows.retain(Flow::has_uncleaned_parts);
            ws.only(flows)
        }
        result => result,
    }
}

/// Returns the flow called `name`, unless it has been cleaned up.
fn uncleaned_flow(ws: &Workspace, name: Option<&str>) -> Result<Flow> {
    let flow = flow_meant(ws, name)?;
    if !flow.has_uncleaned_parts() {
        return Err(Error::usage(
            Code::FlowOver,
            format!("flow `{}` has been cleaned up", flow.branch),
        )
        .hint("run `orc start BRANCH` to start another flow"));
    }
    Ok(flow)
}

/// Starts the flow's services, unless they already run its present code.
pub fn up(ws: &Workspace, flow: Option<&str>, watch: Watch) -> Result<Report> {
    let flow = uncleaned_flow(ws, flow)?;
    crate::proof::prepare_flow(ws, &flow, watch)?;
    let outcome = services::up(
        ws.machine()?,
        &flow,
        &source_resolver(ws, &flow, watch),
        watch.about("env"),
    );
    watch.about("env").over();
    let up = match outcome? {
        Startup::Ready(up) => up,
        Startup::Failed(failure) => return Err(start_error(&ws.store, &flow, failure)),
    };
    report_unserved_settings(ws, &flow, &up.state, watch);
    Ok(Report {
        changed: up.was_started,
        ..Report::of(flow, up.state)
    })
}

/// Names each file such as `.env` that a worktree has at its top and its served copy lacks, because
/// git ignores it. Its author expects the services to read it.
fn report_unserved_settings(ws: &Workspace, flow: &Flow, state: &State, watch: Watch) {
    for part in flow.remaining_parts() {
        let Some(tree) = state.tree_of(&part.repo) else {
            continue;
        };
        for file in files::children(&ws.root().join(&part.worktree)) {
            let name = files::file_name(&file);
            let is_settings = (name == ".env" || name.starts_with(".env.")) && file.is_file();
            if is_settings && !tree.join(&name).exists() {
                watch.notice(&format!(
                    "the services do not get `{name}` of repo `{}`, because git ignores it; to \
                     pass it on, list it in `.worktreeinclude` in your own checkout",
                    part.repo
                ));
            }
        }
    }
}

/// Returns the state of the flow's services, and whether they are out of date.
pub fn status(ws: &Workspace, flow: Option<&str>, watch: Watch) -> Result<Report> {
    let flow = flow_meant(ws, flow)?;
    let services::Probed { state, is_stale } = services::status(
        ws.machine()?,
        &flow,
        &source_resolver(ws, &flow, watch),
        watch,
    )?;
    Ok(Report {
        stale: is_stale,
        ..Report::of(flow, state)
    })
}

/// Stops the flow's services.
pub fn down(ws: &Workspace, flow: Option<&str>, watch: Watch) -> Result<Report> {
    let flow = flow_meant(ws, flow)?;
    let changed = services::down(ws.machine()?, &flow, watch)?;
    if !flow.has_uncleaned_parts() {
        // The cleanup may not have reached Docker.
        services::remove(ws.machine()?, &flow, watch)?;
    }
    Ok(Report {
        changed,
        ..Report::of(flow, State::default())
    })
}

#[derive(Debug, Serialize)]
pub struct Logs {
    pub flow: Branch,
    pub lines: Vec<LogLine>,
}

/// Returns what `service`, or else every service, has printed since its last start.
pub fn logs(
    ws: &Workspace,
    flow: Option<&str>,
    service: Option<&str>,
    watch: Watch,
) -> Result<Logs> {
    let flow = uncleaned_flow(ws, flow)?;
    let lines = LogReader::open(ws.machine()?, &flow, service)?.read_new(true, watch)?;
    Ok(Logs {
        flow: flow.branch,
        lines,
    })
}

/// Passes the services' output to `show` as it comes, through restarts, until they are down or the
/// user cancels.
pub fn follow_logs(
    ws: &Workspace,
    flow: Option<&str>,
    service: Option<&str>,
    watch: Watch,
    mut show: impl FnMut(&[LogLine]) -> ControlFlow<()>,
) -> Result<()> {
    let flow = uncleaned_flow(ws, flow)?;
    let mut reader = LogReader::open(ws.machine()?, &flow, service)?;
    loop {
        let is_last = !reader.may_grow();
        let shown = show(&reader.read_new(is_last, watch)?);
        if is_last || shown.is_break() || watch.cancel.sleep(FOLLOW_INTERVAL).is_err() {
            return Ok(());
        }
    }
}

/// Runs `command` in a served tree of the flow, and returns its exit code.
pub fn exec(
    ws: &Workspace,
    flow: Option<&str>,
    command: Exec,
    watch: Watch,
    output: impl FnMut(Stream, &[u8]) -> ControlFlow<()>,
) -> Result<i32> {
    let flow = uncleaned_flow(ws, flow)?;
    let place = match command.place {
        ExecPlace::Implied(None) => ExecPlace::Implied(repo_around_cwd(ws, &flow)),
        place => place,
    };
    Exec { place, ..command }.run(ws.machine()?, &flow, watch, output)
}

/// Returns the repo in whose checkout, or in whose worktree of `flow`, orc was started.
fn repo_around_cwd<'a>(ws: &'a Workspace, flow: &'a Flow) -> Option<&'a RepoName> {
    let cwd = &ws.host().cwd;
    let mut parts = flow.remaining_parts();
    if let Some(part) = parts.find(|part| cwd.starts_with(ws.root().join(&part.worktree))) {
        return Some(&part.repo);
    }
    let repo = ws.repos().iter().find(|repo| cwd.starts_with(&repo.root))?;
    Some(&repo.name)
}

/// Returns a function that gives the code that a repo's services run: the files of the flow's
/// worktree. Without a worktree it is the flow's branch, or the base if the flow leaves the repo out.
fn source_resolver<'a>(
    ws: &'a Workspace,
    flow: &'a Flow,
    watch: Watch<'a>,
) -> impl Fn(&Repo) -> Result<Source> + 'a {
    move |repo| {
        if let Some(part) = flow.part(&repo.name)
            && !part.cleaned
            && let Some(checkout) = repo.checkout_at(&ws.root().join(&part.worktree))?
            && checkout.exists()
        {
            return source_in_worktree(repo, &checkout);
        }
        let target = Target::of(ws, repo, Some(flow), watch.cancel)?;
        Ok(target.synced(Signature::Orc)?.commit.into())
    }
}

fn source_in_worktree(repo: &Repo, checkout: &Checkout) -> Result<Source> {
    let commit = match checkout.git.resolve("HEAD")? {
        Some(head) if checkout.every_edit()?.is_empty() => head,
        _ => checkout.snapshot("Uncommitted edits")?,
    };
    let mut extra_files = Vec::new();
    for path in repo.edited_included(checkout)? {
        let file = checkout.path.join(&path);
        // A symlink could name anything that the user may read.
        if files::open_plain(&checkout.path, &file).is_ok() {
            extra_files.push((path, files::read(&file)?.unwrap_or_default()));
        }
    }
    Ok(Source {
        commit,
        extra_files,
    })
}

/// Returns the error for services that failed to start, with the path of their log.
fn start_error(store: &Store, flow: &Flow, failure: NotUp) -> Error {
    let place = match &failure.repo {
        Some(repo) => format!(" in `{repo}`"),
        None => String::new(),
    };
    match crate::denials::check_error(store, &failure.result, &place) {
        Ok(None) => {}
        Ok(Some(error)) | Err(error) => return error,
    }
    let log = store.dir().join(&failure.result.log);
    let hint = format!(
        "fix it and run `orc env up {}` again; all its output is in {}",
        flow.branch,
        log.display()
    );
    Error::failed(Code::NotUp, failure.result.describe(&place)).hint(hint)
}
