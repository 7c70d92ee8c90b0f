//! Sets a course, finds one again, and finds what would stop it before anything is paid for.

use std::path::PathBuf;

use orc_exec::agent::Agent;
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, FlowId, Oid, RepoName, slug};
use orc_model::records::{Flow, FlowStatus, Part, Phase};
use orc_model::roles::Role;
use orc_model::suggest;
use orc_store::{FlowRequest, now};
use orc_sys::progress::Watch;

use super::{FlowDriver, Purpose, Until};
use crate::ops::plan::PlanFile;
use crate::ops::{run, start};
use crate::pulls::{Forges, has_pulls};
use crate::workspace::Workspace;

#[derive(Debug)]
pub struct Request {
    pub purpose: Purpose,
    /// The goal, the symptom or the prompt.
    pub goal: String,
    pub exec: Option<String>,
    /// A plan to follow; for `orc plan`, where the accepted one goes.
    pub plan_file: Option<PathBuf>,
    /// By default made from the goal.
    pub branch: Option<Branch>,
    pub repos: Vec<RepoName>,
    pub until: Option<Until>,
    pub rfc: bool,
}

impl Request {
    pub fn new(purpose: Purpose, goal: String) -> Self {
        Self {
            purpose,
            goal,
            exec: None,
            plan_file: None,
            branch: None,
            repos: Vec::new(),
            until: None,
            rfc: false,
        }
    }
}

impl<'a> FlowDriver<'a> {
    /// The same request a second time carries the first on.
    pub fn begin(ws: &'a Workspace, request: Request) -> Result<Self> {
        let Request {
            purpose,
            goal,
            exec,
            plan_file,
            branch,
            repos,
            until,
            rfc,
        } = request;
        let mut goal = orc_model::text::plain(goal.trim());
        let given = plan_file.as_ref().filter(|_| purpose != Purpose::Plan);
        if let Some(file) = given
            .map(|path| PlanFile::load(ws, path, &repos))
            .transpose()?
            .filter(|_| goal.is_empty())
        {
            goal = file
                .plan
                .title
                .unwrap_or_else(|| file.plan.slices[0].title.clone());
        }
        if exec
            .as_ref()
            .map_or(goal.is_empty(), |command| command.trim().is_empty())
        {
            return Err(Error::usage(Code::Usage, "there is nothing to do")
                .hint("say what you want, in quotes"));
        }
        let (id, plan_file) = (
            FlowId::new(ulid::Ulid::generate().to_string()),
            plan_file.map(|path| ws.host().cwd.join(path)),
        );
        let (flows, drafts) = ws.store.read(|db| Ok((db.flows()?, db.drafts()?)))?;
        let mut known = drafts.clone();
        for flow in flows.iter().filter(|flow| flow.standing().next().is_some()) {
            known.extend(
                ws.store
                    .read(|db| db.flow_request(&flow.id))?
                    .filter(|course| is_unfinished(flow, course)),
            );
        }
        // A collision may have given the flow another name than the course has.
        let is_named = |course: &FlowRequest, name: &Branch| {
            course.branch == *name
                || flows
                    .iter()
                    .any(|flow| flow.id == course.id && flow.branch == *name)
        };
        let is_same = |course: &FlowRequest| {
            course.purpose == purpose
                && branch
                    .as_ref()
                    .is_none_or(|branch| is_named(course, branch))
                && (purpose == Purpose::FanOut || course.goal == goal)
                && (purpose == Purpose::Plan || course.plan_file == plan_file)
        };
        if let Some(course) = known.into_iter().rfind(is_same) {
            let mut drive = Self::take(ws, course)?;
            if purpose == Purpose::FanOut {
                drive.fan_out_again(goal, exec, repos)?;
            } else {
                drive.ask_again(repos, rfc)?;
            }
            if purpose == Purpose::Plan {
                drive.course.plan_file = plan_file;
            }
            return drive.going(until);
        }

        let is_free = |name: &Branch| {
            flows
                .iter()
                .all(|flow| flow.branch != *name || !flow.is_live())
                && drafts.iter().all(|draft| draft.branch != *name)
        };
        let own = Branch::new(format!(
            "{}/{}",
            if purpose == Purpose::Debug {
                "fix"
            } else {
                "feat"
            },
            slug(&goal)
        ));
        let branch = match branch {
            Some(name) if !is_free(&name) => {
                return Err(Error::usage(
                    Code::FlowExists,
                    format!("the flow `{name}` is in progress already"),
                )
                .hint(format!(
                    "`orc resume {name}` carries it on; `orc cleanup {name} --force` gives it up"
                )));
            }
            Some(name) => name,
            None => [own.clone()]
                .into_iter()
                .chain((2..).map(|number| own.with_suffix(number)))
                .find(is_free)
                .unwrap_or(own),
        };
        let course = FlowRequest {
            exec,
            plan_file,
            wants_rfc: rfc,
            ..blank(id, purpose, branch, repos, goal)
        };
        Self::take(ws, course)?.going(until)
    }

    /// The course of the flow that is meant. One that `orc start` made has none until `until` gives it one.
    pub fn find(
        ws: &'a Workspace,
        name: Option<&str>,
        until: Option<Until>,
    ) -> Result<Option<Self>> {
        let course = match (name, ws.flow(name)) {
            (Some(name), _) if let Some(draft) = draft_named(ws, name)? => Some(draft),
            (None, found)
                if ws.flow_here()?.is_none()
                    && let Some(course) = only_unstarted_or_landed(ws, &found)? =>
            {
                Some(course)
            }
            (_, Err(_)) => None,
            (_, Ok(flow)) => match ws.store.read(|db| db.flow_request(&flow.id))? {
                None if until.is_some() && flow.is_live() => {
                    let repos = flow.parts.iter().map(|part| part.repo.clone()).collect();
                    let checkpoint = if has_pulls(ws, &flow)? {
                        Phase::Address
                    } else {
                        Phase::Qa
                    };
                    Some(FlowRequest {
                        checkpoint,
                        ..blank(flow.id, Purpose::Flow, flow.branch, repos, String::new())
                    })
                }
                course => course,
            },
        };
        course
            .map(|course| Self::take(ws, course)?.going(until))
            .transpose()
    }

    /// Another choice of repos, or an RFC after all, is taken while no answer depends on the first request.
    fn ask_again(&mut self, repos: Vec<RepoName>, rfc: bool) -> Result<()> {
        let (name, course) = (self.name()?, &mut self.course);
        let is_known = repos
            .iter()
            .all(|repo| course.chosen.contains(repo) || course.repos.contains(repo));
        let (has_all, adds_rfc) = (
            course.repos.iter().all(|repo| repos.contains(repo)),
            rfc && !course.wants_rfc,
        );
        let is_drafting = course.checkpoint <= Phase::Plan;
        if is_known && has_all && !adds_rfc {
            return Ok(());
        } else if is_drafting && course.diagnosis.is_some() && repos.len() == 1 {
            course.repos = repos;
            return Ok(());
        } else if is_drafting
            && course.rfc.is_none()
            && course.plan.is_none()
            && course.diagnosis.is_none()
        {
            (course.chosen, course.repos, course.wants_rfc) = (repos.clone(), repos, rfc);
            course.checkpoint = Phase::Triage;
            // A course that is known would keep its checkpoint.
            return self.ws.store.write(|db| {
                db.drop_flow_request(&course.id)
                    .and_then(|()| db.put_flow_request(course))
            });
        }
        let how = if adds_rfc {
            "without an RFC".into()
        } else {
            format!("in {}", suggest::quoted(&course.repos))
        };
        Err(Error::usage(
            Code::FlowExists,
            format!("`{name}` is at work on this already, {how}"),
        )
        .hint(format!(
            "`orc resume {name}` carries it on; `orc cleanup {name} --force` gives it up"
        )))
    }

    fn going(mut self, until: Option<Until>) -> Result<Self> {
        self.course.until = until.unwrap_or(self.course.until);
        self.ws
            .store
            .write(|db| db.put_flow_request(&self.course))?;
        Ok(self)
    }

    /// A course that cannot work is dropped, so that it leaves nothing behind.
    pub(super) fn triage(&self, options: &run::Options, watch: Watch) -> Result<()> {
        let FlowRequest {
            purpose,
            wants_rfc,
            plan_file,
            ..
        } = &self.course;
        if let Err(error) = self.look_ahead(options, watch) {
            if !error.stops_everything() {
                self.ws
                    .store
                    .write(|db| db.drop_flow_request(&self.course.id))?;
            }
            return Err(error);
        }
        self.checkpoint(match purpose {
            Purpose::FanOut => Phase::Start,
            Purpose::Flow if plan_file.is_some() => Phase::Start,
            _ if *wants_rfc => Phase::Rfc,
            _ => Phase::Plan,
        })
    }

    fn look_ahead(&self, options: &run::Options, watch: Watch) -> Result<()> {
        let (ws, course) = (self.ws, &self.course);
        let autonomy = options.autonomy.unwrap_or(ws.config.run.autonomy);
        crate::task::refuse_idle(ws, autonomy)?;
        ws.sandbox()?;
        if autonomy < Autonomy::L2 && (course.purpose == Purpose::Debug || course.exec.is_some()) {
            return Err(Error::usage(
                Code::Autonomy,
                format!(
                    "`orc {}` has to write in its trees, which {autonomy} forbids",
                    course.purpose
                ),
            )
            .hint("pass --autonomy L2: the result still waits for your decision"));
        }
        let roles: &[_] = match course.purpose {
            Purpose::Plan => &[Role::Planner],
            Purpose::Flow if course.plan_file.is_some() => &[],
            Purpose::Flow => &[Role::Planner, Role::Implementer],
            Purpose::Debug => &[Role::Investigator, Role::TestAuthor, Role::Fixer],
            Purpose::FanOut if course.exec.is_some() => &[],
            Purpose::FanOut => &[Role::Implementer],
        };
        crate::runners::choose(ws, options.runner)?;
        let runs_here = |role: &&Role| {
            !crate::runners::is_remote(ws)
                || matches!(role, Role::Planner | Role::Investigator | Role::Qa)
        };
        for name in roles.iter().filter(runs_here).map(|role| {
            options
                .agent
                .as_deref()
                .unwrap_or(ws.config.agent_for(*role))
        }) {
            Agent::installed(&ws.config, ws.host(), ws.root(), name)?;
        }
        if course.purpose == Purpose::Flow && ws.config.qa.walk {
            Agent::installed(
                &ws.config,
                ws.host(),
                ws.root(),
                ws.config.agent_for(Role::Qa),
            )?;
        }
        let repos = course
            .repos
            .iter()
            .map(|name| ws.repo(name))
            .collect::<Result<Vec<_>>>()?;
        if course.purpose == Purpose::Debug
            && repos.iter().all(|repo| repo.settings.checks.is_empty())
        {
            return Err(super::drafting::no_checks(&course.repos));
        }
        if course.until == Until::Shipped {
            let forges = Forges::new(ws, watch.cancel);
            course
                .repos
                .iter()
                .try_for_each(|name| forges.of(name).map(drop))?;
        }
        start::survey(ws, &course.branch, None, &course.repos, watch).map(drop)
    }

    /// Gives the course up before its flow has started. Its drafts stay where they are.
    pub fn cancel(self) -> Result<()> {
        self.ws
            .store
            .write(|db| db.drop_flow_request(&self.course.id))
    }
}

fn blank(
    id: FlowId,
    purpose: Purpose,
    branch: Branch,
    repos: Vec<RepoName>,
    goal: String,
) -> FlowRequest {
    FlowRequest {
        id,
        purpose,
        branch,
        chosen: repos.clone(),
        repos,
        goal,
        exec: None,
        plan_file: None,
        until: Until::Verified,
        checkpoint: Phase::Triage,
        wants_rfc: false,
        rfc: None,
        plan: None,
        diagnosis: None,
        consulted: Vec::new(),
        created_at: now(),
    }
}

/// A flow that has landed on its course still owes its cleanup.
fn is_unfinished(flow: &Flow, course: &FlowRequest) -> bool {
    flow.is_live() || flow.status == FlowStatus::Completed && course.until != Until::Verified
}

/// For `resume` with no name: the course that is meant, where that is none of the flows in progress.
fn only_unstarted_or_landed(
    ws: &Workspace,
    in_progress: &Result<Flow>,
) -> Result<Option<FlowRequest>> {
    let (flows, mut courses) = ws.store.read(|db| Ok((db.flows()?, db.drafts()?)))?;
    let none_in_progress = in_progress
        .as_ref()
        .is_err_and(|error| error.code == Code::NoFlow);
    for flow in flows
        .iter()
        .filter(|flow| none_in_progress && flow.standing().next().is_some())
    {
        courses.extend(
            ws.store
                .read(|db| db.flow_request(&flow.id))?
                .filter(|course| is_unfinished(flow, course)),
        );
    }
    courses.retain(|course| {
        ws.place
            .here
            .as_ref()
            .is_none_or(|(here, _)| course.repos.contains(here))
    });
    if courses.len() > usize::from(none_in_progress) {
        let live = flows
            .iter()
            .filter(|flow| flow.is_live() && ws.reaches(flow))
            .map(|flow| &flow.branch);
        let names = suggest::quoted(live.chain(courses.iter().map(|course| &course.branch)));
        return Err(
            Error::usage(Code::ChooseFlow, "more than one flow could be meant")
                .hint(format!("name one of {names}")),
        );
    }
    Ok(courses.pop())
}

/// The course with this branch or id, if its flow has not started.
pub fn draft_named(ws: &Workspace, name: &str) -> Result<Option<FlowRequest>> {
    let is_named = |draft: &FlowRequest| {
        draft.branch.as_str() == name || draft.id.as_str().eq_ignore_ascii_case(name)
    };
    Ok(ws.store.read(|db| db.drafts())?.into_iter().find(is_named))
}

/// Gives up the flow of this name if it has not started, and says whether there was one.
pub fn drop_draft(ws: &Workspace, name: &str, force: bool, dry_run: bool) -> Result<bool> {
    let Some(draft) = draft_named(ws, name)? else {
        return Ok(false);
    };
    if !force && !dry_run {
        return Err(Error::needs_person(
            Code::Unlanded,
            format!(
                "`{name}` has not started: its phase is {}",
                draft.checkpoint
            ),
        )
        .hint(format!(
            "`orc resume {name}` carries it on; pass --force to give it up"
        )));
    } else if !dry_run {
        FlowDriver::take(ws, draft)?.cancel()?;
    }
    Ok(true)
}

/// For listing it among the flows. No part of it stands yet.
pub fn draft_as_flow(draft: FlowRequest) -> Flow {
    let part = |repo| Part {
        repo,
        branch: draft.branch.clone(),
        base: Branch::new(""),
        worktree: PathBuf::new(),
        start: Oid::new(""),
        adopted: None,
        landed: None,
        reverted: false,
        cleaned: true,
    };
    Flow {
        parts: draft.repos.iter().cloned().map(part).collect(),
        id: draft.id,
        branch: draft.branch,
        status: FlowStatus::InProgress,
        phase: draft.checkpoint,
        title: Some(orc_model::text::headline(&draft.goal).into()),
        contract_hash: None,
        updated_at: draft.created_at.clone(),
        created_at: draft.created_at,
        suffix: None,
        folder: String::new(),
        starter: None,
        context: String::new(),
        contract: None,
    }
}
