//! Starts, shows and stops a flow's services.

use std::collections::BTreeMap;

use orc_exec::services;
pub use orc_exec::services::{Health, ServiceState, Status};
use orc_exec::services::{NotUp, Startup, State};
use orc_git::{Repo, Signature};
use orc_model::config::services::Mode;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName};
use orc_model::records::Flow;
use orc_store::Store;
use orc_sys::progress::Watch;
use serde::Serialize;

use crate::targets::Target;
use crate::workspace::Workspace;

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

/// Starts the flow's services, unless they already run at its present commits.
pub fn up(ws: &Workspace, flow: Option<&str>, watch: Watch) -> Result<Report> {
    let flow = ws.flow(flow)?;
    if !flow.has_uncleaned_parts() {
        return Err(Error::usage(
            Code::FlowOver,
            format!("flow `{}` has been cleaned up", flow.branch),
        )
        .hint("run `orc start BRANCH` to start another flow"));
    }
    crate::proof::prepare_flow(ws, &flow, watch)?;
    let outcome = services::up(
        ws.machine()?,
        &flow,
        &service_commit_resolver(ws, &flow, watch),
        watch.about("env"),
    );
    watch.about("env").over();
    let up = match outcome? {
        Startup::Ready(up) => up,
        Startup::Failed(failure) => return Err(start_error(&ws.store, &flow, failure)),
    };
    Ok(Report {
        changed: up.was_started,
        ..Report::of(flow, up.state)
    })
}

/// Returns the state of the flow's services, and whether they are out of date.
pub fn status(ws: &Workspace, flow: Option<&str>, watch: Watch) -> Result<Report> {
    let flow = ws.flow(flow)?;
    let services::Probed { state, is_stale } = services::status(
        ws.machine()?,
        &flow,
        &service_commit_resolver(ws, &flow, watch),
        watch,
    )?;
    Ok(Report {
        stale: is_stale,
        ..Report::of(flow, state)
    })
}

/// Stops the flow's services.
pub fn down(ws: &Workspace, flow: Option<&str>, watch: Watch) -> Result<Report> {
    let flow = ws.flow(flow)?;
    let changed = services::down(ws.machine()?, &flow, watch)?;
    Ok(Report {
        changed,
        ..Report::of(flow, State::default())
    })
}

/// Returns a function that gives the commit that a repo's services run: that of the flow's branch,
/// or that of the base if the flow leaves that repo out.
fn service_commit_resolver<'a>(
    ws: &'a Workspace,
    flow: &'a Flow,
    watch: Watch<'a>,
) -> impl Fn(&Repo) -> Result<Oid> + 'a {
    move |repo| {
        Ok(Target::of(ws, repo, Some(flow), watch.cancel)?
            .synced(Signature::Orc)?
            .commit)
    }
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
