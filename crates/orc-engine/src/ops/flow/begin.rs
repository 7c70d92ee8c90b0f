//! Turns a command into a flow request, or finds the request that the same command made before.

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, FlowId, RepoName};
use orc_model::records::{Flow, Phase};
use orc_model::suggest;
use orc_store::{FlowRequest, Purpose, Until};

use super::driver::FlowDriver;
use super::find::{new_request, unfinished_requests};
use crate::flows::branch_for_goal;
use crate::ops::plan::PlanFile;
use crate::workspace::Workspace;

/// The arguments of `orc flow`, `orc plan`, `orc debug` or `orc fan-out`.
#[derive(Debug)]
pub struct Request {
    pub purpose: Purpose,
    /// The goal, the symptom or the prompt.
    pub goal: String,
    /// The command that a fan-out runs in place of an agent.
    pub exec: Option<String>,
    /// A plan to follow. For `orc plan`, the file that the accepted plan is written to.
    pub plan_file: Option<PathBuf>,
    /// By default, the name is made from the goal.
    pub branch: Option<Branch>,
    pub repos: Vec<RepoName>,
    pub until: Option<Until>,
    pub rfc: bool,
}

impl Request {
    /// Returns a request with only a goal. The caller fills in the repos and the options.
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

    /// Cleans the goal or takes it from the plan, and makes the plan's path absolute. Fails if
    /// nothing is asked.
    fn normalize(&mut self, ws: &Workspace) -> Result<()> {
        self.goal = orc_model::text::plain(self.goal.trim());
        if let Some(path) = &self.plan_file
            && self.purpose != Purpose::Plan
        {
            let plan = PlanFile::load(ws, path, &self.repos)?.plan;
            if self.goal.is_empty() {
                // The goal has to stay the same when slices are ticked off.
                let slices = plan.slices.into_iter().chain(plan.done);
                let first = slices.min_by_key(|slice| slice.line);
                let first_title = first.map(|slice| slice.title);
                self.goal = plan.title.or(first_title).unwrap_or_default();
            }
        }
        let is_empty = match &self.exec {
            Some(command) => command.trim().is_empty(),
            None => self.goal.is_empty(),
        };
        if is_empty {
            return Err(Error::usage(Code::Usage, "there is nothing to do")
                .hint("describe the goal, in quotes"));
        }
        if let Some(path) = &mut self.plan_file {
            *path = ws.host().cwd.join(&*path);
        }
        Ok(())
    }

    /// Returns whether this asks for the same thing as `earlier`.
    fn repeats(&self, earlier: &FlowRequest, flows: &[Flow]) -> bool {
        // A collision may have given the flow another name than its request has.
        let has_name = |name: &Branch| {
            earlier.branch == *name
                || flows
                    .iter()
                    .any(|flow| flow.id == earlier.id && flow.branch == *name)
        };
        earlier.purpose == self.purpose
            && self.branch.as_ref().is_none_or(has_name)
            && (self.purpose == Purpose::FanOut || earlier.goal == self.goal)
            && (self.purpose == Purpose::Plan || earlier.plan_file == self.plan_file)
    }

    /// Returns the branch that was asked for, or else makes one from the goal.
    fn choose_branch(&self, flows: &[Flow], drafts: &[FlowRequest]) -> Result<Branch> {
        let is_free = |name: &Branch| {
            !flows
                .iter()
                .any(|flow| flow.branch == *name && flow.is_live())
                && !drafts.iter().any(|draft| draft.branch == *name)
        };
        if let Some(name) = &self.branch {
            if !is_free(name) {
                let message = format!("the flow `{name}` is in progress already");
                return Err(flow_exists(name.as_str(), message));
            }
            return Ok(name.clone());
        }
        Ok(branch_for_goal(self.purpose, &self.goal, is_free))
    }
}

impl<'a> FlowDriver<'a> {
    /// Begins a flow. If the same request was made before and is unfinished, this continues that
    /// flow instead.
    pub fn begin(ws: &'a Workspace, mut request: Request) -> Result<Self> {
        request.normalize(ws)?;
        let until = request.until;
        let (flows, drafts) = ws.store.read(|db| Ok((db.flows()?, db.drafts()?)))?;
        let mut known = drafts.clone();
        known.extend(unfinished_requests(&ws.store, &flows)?);
        let earlier = known
            .into_iter()
            .rfind(|earlier| request.repeats(earlier, &flows));

        let mut driver;
        if let Some(earlier) = earlier {
            driver = Self::lock(ws, earlier)?;
            driver.repeat(request)?;
        } else {
            let id = FlowId::new(ulid::Ulid::generate().to_string());
            let branch = request.choose_branch(&flows, &drafts)?;
            let new = FlowRequest {
                goal: request.goal,
                exec: request.exec,
                plan_file: request.plan_file,
                wants_rfc: request.rfc,
                ..new_request(id, request.purpose, branch, request.repos)
            };
            driver = Self::lock(ws, new)?;
        }
        driver.store_request(until)?;
        Ok(driver)
    }

    /// Applies what differs in a repeated request to the stored one.
    fn repeat(&mut self, repeated: Request) -> Result<()> {
        if repeated.purpose == Purpose::FanOut {
            return self.fan_out_again(repeated.goal, repeated.exec, repeated.repos);
        }
        self.change_repos_or_rfc(&repeated)?;
        if repeated.purpose == Purpose::Plan {
            self.request.plan_file = repeated.plan_file;
        }
        Ok(())
    }

    /// Accepts another choice of repos, or an RFC after all, while no agent's answer depends on the
    /// first request.
    fn change_repos_or_rfc(&mut self, repeated: &Request) -> Result<()> {
        let name = self.name()?;
        let stored = &mut self.request;
        let repos = &repeated.repos;
        let adds_repo = repos
            .iter()
            .any(|repo| !stored.chosen.contains(repo) && !stored.repos.contains(repo));
        let drops_repo = stored.repos.iter().any(|repo| !repos.contains(repo));
        let adds_rfc = repeated.rfc && !stored.wants_rfc;
        if !adds_repo && !drops_repo && !adds_rfc {
            return Ok(());
        }

        let is_drafting = stored.checkpoint <= Phase::Plan;
        if is_drafting && stored.diagnosis.is_some() && repos.len() == 1 {
            // The user names the repo at fault, which the investigator did not.
            stored.repos = repos.clone();
            return Ok(());
        }
        let has_answer =
            stored.rfc.is_some() || stored.plan.is_some() || stored.diagnosis.is_some();
        if is_drafting && !has_answer {
            stored.chosen = repos.clone();
            stored.repos = repos.clone();
            stored.wants_rfc = repeated.rfc;
            stored.checkpoint = Phase::Triage;
            // Storing over an existing request would keep its checkpoint.
            return self.ws.store.write(|db| {
                db.drop_flow_request(&stored.id)?;
                db.put_flow_request(stored)
            });
        }
        let difference = if adds_rfc {
            "without an RFC".to_owned()
        } else {
            format!("in {}", suggest::quoted(&stored.repos))
        };
        Err(flow_exists(
            &name,
            format!("`{name}` is at work on this already, {difference}"),
        ))
    }
}

fn flow_exists(name: &str, message: String) -> Error {
    Error::usage(Code::FlowExists, message).hint(format!(
        "run `orc resume {name}` to continue it, or `orc cleanup {name} --force` to give it up"
    ))
}
