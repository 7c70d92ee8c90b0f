//! Starts, shows and stops a flow's services.

use std::collections::BTreeMap;

use orc_exec::services;
pub use orc_exec::services::{Health, ServiceState, Status};
use orc_exec::services::{NotUp, State};
use orc_git::{Repo, Signature};
use orc_model::config::services::Mode;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName};
use orc_model::records::Flow;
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
    if flow.standing().next().is_none() {
        return Err(Error::usage(
            Code::FlowOver,
            format!("`{}` has been cleaned up", flow.branch),
        )
        .hint("`orc start BRANCH` starts another flow"));
    }
    let outcome = services::up(
        ws.machine()?,
        &flow,
        &commit_of(ws, &flow, watch),
        watch.about("env"),
    );
    watch.about("env").over();
    let (state, changed) = outcome?.map_err(|NotUp { repo, result }| {
        let place = repo.map(|repo| format!(" in `{repo}`")).unwrap_or_default();
        let log = ws.store.dir().join(&result.log);
        Error::failed(Code::NotUp, result.describe(&place)).hint(format!(
            "fix it and run `orc env up {}` again; all its output is in {}",
            flow.branch,
            log.display()
        ))
    })?;
    Ok(Report {
        changed,
        ..Report::of(flow, state)
    })
}

pub fn status(ws: &Workspace, flow: Option<&str>, watch: Watch) -> Result<Report> {
    let flow = ws.flow(flow)?;
    let (state, stale) =
        services::status(ws.machine()?, &flow, &commit_of(ws, &flow, watch), watch)?;
    Ok(Report {
        stale,
        ..Report::of(flow, state)
    })
}

pub fn down(ws: &Workspace, flow: Option<&str>, watch: Watch) -> Result<Report> {
    let flow = ws.flow(flow)?;
    let changed = services::down(ws.machine()?, &flow, watch)?;
    Ok(Report {
        changed,
        ..Report::of(flow, State::default())
    })
}

/// Returns a function that gives the commit that a repo's services run: that of the flow's branch, or that of the
/// base if the flow leaves that repo out.
fn commit_of<'a>(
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
