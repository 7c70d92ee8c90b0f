//! Opens and updates a flow's linked pull requests. Every repo is checked before any is pushed.

use orc_model::config::{Landing, Style};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, RepoName};
use orc_model::records::{Flow, Phase, Scope};
use orc_model::task::Resolution;
pub use orc_store::LinkedPull;
use orc_sys::parallel;
use orc_sys::progress::Watch;
use serde::Serialize;

use crate::gate;
use crate::pulls::{Forges, Manner, Proposal};
use crate::workspace::{RepoChoice, Workspace};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stacking {
    /// Only what is a stack already.
    #[default]
    AsItIs,
    OverBudget,
    All,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub repos: RepoChoice,
    pub draft: bool,
    pub style: Option<Style>,
    pub max_loc: Option<u32>,
    pub stacking: Stacking,
    /// Why a pull request may be over the size budget.
    pub reason: Option<String>,
    /// Whether a new pull request may take the place of one that a person has closed.
    pub reopen: bool,
    /// Whether commits of the user's local base that orc did not land may be published.
    pub with_local_commits: bool,
}

/// A pull request that shipping would open or update.
#[derive(Debug, Serialize)]
pub struct Planned {
    pub repo: RepoName,
    pub branch: Branch,
    pub base: Branch,
    pub title: String,
    pub size: u32,
    pub commits: usize,
    /// That of the one which is open already.
    pub number: Option<u32>,
    pub pushes: bool,
}

/// What has been checked and is ready to go out.
pub struct Shipment<'a> {
    ws: &'a Workspace,
    flow: &'a Flow,
    proposals: Vec<Proposal<'a>>,
    manner: Manner,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub flow: Flow,
    pub pulls: Vec<LinkedPull>,
}

/// Changes nothing on any remote. Where a person has to choose, the error's code is `over_budget`.
pub fn prepare<'a>(
    ws: &'a Workspace,
    flow: &'a Flow,
    request: &Request,
    watch: Watch,
) -> Result<Shipment<'a>> {
    gate::refuse_unready(ws, flow, gate::Direction::default())?;
    super::qa::objection(ws, flow)?
        .iter()
        .for_each(|objection| watch.notice(&objection.message));
    prepare_as_it_stands(ws, flow, request, watch)
}

/// Has the flow land on the branches to which people have retargeted its pull requests. Gives the flow as it is then.
pub fn follow_new_bases(
    ws: &Workspace,
    flow: &Flow,
    repos: &RepoChoice,
    watch: Watch,
) -> Result<Flow> {
    let (chosen, forges) = (
        ws.choose_within(flow, repos)?,
        Forges::new(ws, watch.cancel),
    );
    forges.refresh(flow)?;
    for part in flow.standing() {
        if chosen.contains(&part.repo) {
            forges.follow_new_base(flow, part)?;
        }
    }
    ws.store.read(|db| db.flow(&flow.id))
}

/// Like [`prepare`], for a flow that has tasks left.
pub(super) fn prepare_as_it_stands<'a>(
    ws: &'a Workspace,
    flow: &'a Flow,
    request: &Request,
    watch: Watch,
) -> Result<Shipment<'a>> {
    ws.with_current_config(|ws| prepare_once(ws, flow, request, watch))
}

fn prepare_once<'a>(
    ws: &'a Workspace,
    flow: &'a Flow,
    request: &Request,
    watch: Watch,
) -> Result<Shipment<'a>> {
    ws.require_config()?;
    let (chosen, forges) = (
        ws.choose_within(flow, &request.repos)?,
        Forges::new(ws, watch.cancel),
    );
    let repos = flow
        .standing()
        .map(|part| ws.repo(&part.repo))
        .collect::<Result<Vec<_>>>()?;
    forges.refresh(flow)?;
    parallel::map(&repos, |repo| repo.refetch(watch.cancel))
        .into_iter()
        .collect::<Result<()>>()?;

    let budget = request.max_loc.unwrap_or(ws.config.ship.max_loc);
    let (mut proposals, planned_stacks) = (Vec::new(), planned_stacks(ws, flow)?);
    for part in flow.standing() {
        let Some(whole) = Proposal::of(ws, flow, part, false, watch.cancel)? else {
            continue;
        };
        let is_planned = planned_stacks.contains(&part.repo)
            && whole.top().known.is_none()
            && request.reason.is_none();
        let stacks = is_planned
            || request.stacking == Stacking::All
            || request.stacking == Stacking::OverBudget && whole.top().size > budget;
        proposals.extend(if stacks && chosen.contains(&part.repo) {
            Proposal::of(ws, flow, part, true, watch.cancel)?
        } else {
            Some(whole)
        });
    }
    let reason = request
        .reason
        .as_ref()
        .map(|reason| reason.split_whitespace().collect::<Vec<_>>().join(" "))
        .filter(|it| !it.is_empty());
    for proposal in proposals
        .iter()
        .filter(|proposal| chosen.contains(&proposal.repo.name))
    {
        let connection = forges.of(&proposal.repo.name)?;
        connection.forge.user()?;
        if proposal.layers.len() > 1 && connection.site.head_owner != connection.site.slug.owner {
            return Err(Error::usage(
                Code::Stack,
                format!(
                    "`{}` is pushed to a fork, and a forge stacks only within one repo",
                    proposal.repo.name
                ),
            )
            .hint(
                "ship it as one pull request, with --reason if it is large or planned as a stack",
            ));
        }
        forges.refuse_undoing(flow, proposal, request.reopen)?;
        forges.safe_to_replace(proposal)?;
        let heads: Vec<_> = proposal.layers.iter().map(|layer| &layer.head).collect();
        proposal.repo.refuse_unpushed_submodules(
            Some(&proposal.upstream),
            &heads,
            &flow.branch,
            watch.cancel,
        )?;
    }
    let outgoing = proposals
        .iter()
        .filter(|proposal| chosen.contains(&proposal.repo.name));
    refuse_local_commits(ws, outgoing, request.with_local_commits, watch)?;
    if reason.is_none() {
        refuse_oversized(
            proposals
                .iter()
                .filter(|proposal| chosen.contains(&proposal.repo.name)),
            budget,
        )?;
    }
    gate::check_proposals(ws, flow, &proposals, watch)?;
    proposals.retain(|proposal| chosen.contains(&proposal.repo.name));
    let manner = Manner {
        draft: request.draft,
        style: request.style,
        size_reason: reason.map(|reason| (budget, reason)),
    };
    Ok(Shipment {
        ws,
        flow,
        proposals,
        manner,
    })
}

/// A flow that was cut from the local base has whatever the user had committed there and not pushed. Unless the user
/// `has_agreed`, it fails with the code `local_commits` if a push would be the first to publish such a commit.
fn refuse_local_commits<'a>(
    ws: &Workspace,
    proposals: impl Iterator<Item = &'a Proposal<'a>>,
    has_agreed: bool,
    watch: Watch,
) -> Result<()> {
    let (mut descriptions, mut notices) = (Vec::new(), Vec::new());
    for proposal in proposals {
        let Proposal {
            repo,
            part,
            upstream,
            source,
            ..
        } = proposal;
        let mut local =
            gate::local_commits(ws, part, Some(upstream), std::slice::from_ref(source))?;
        // Where the base takes only pull requests, nothing of the local one belongs in them, whoever landed it.
        if repo.settings.landing == Landing::Pr {
            local.unrelated.append(&mut local.landed);
        }
        local
            .landed
            .retain(|commit| !proposal.has_published(commit));
        local
            .unrelated
            .retain(|commit| !proposal.has_published(commit));
        if !local.landed.is_empty() {
            notices.push(gate::describe_landed(part, &local.landed));
        }
        if !local.unrelated.is_empty() {
            descriptions.push(gate::describe_unrelated(part, &local.unrelated));
        }
    }
    if !has_agreed && !descriptions.is_empty() {
        return Err(gate::unrelated_error("ship", &descriptions));
    }
    for notice in notices.iter().chain(&descriptions) {
        watch.notice(notice);
    }
    Ok(())
}

/// The repos that have a slice with `ships_as_stack`.
fn planned_stacks(ws: &Workspace, flow: &Flow) -> Result<Vec<RepoName>> {
    let repos: Vec<_> = flow.parts.iter().map(|part| part.repo.clone()).collect();
    let plan = ws
        .store
        .read(|db| db.plan_text(&flow.id))?
        .and_then(|text| orc_model::plan::parse(&text, &repos).ok());
    let slices = plan.into_iter().flat_map(|plan| plan.slices);
    Ok(slices
        .filter(|slice| slice.ships_as_stack)
        .map(|slice| slice.repo)
        .collect())
}

/// The budget is for opening a pull request. One that is under review may grow by what reviewers ask for, and a
/// layer of a stack is as small as its slice allows.
fn refuse_oversized<'a>(
    proposals: impl Iterator<Item = &'a Proposal<'a>>,
    budget: u32,
) -> Result<()> {
    let is_over = |proposal: &&Proposal| {
        proposal.top().place.is_none()
            && proposal.top().known.is_none()
            && proposal.top().size > budget
    };
    let over: Vec<_> = proposals
        .filter(is_over)
        .map(|proposal| format!("{} lines in `{}`", proposal.top().size, proposal.repo.name))
        .collect();
    if over.is_empty() {
        return Ok(());
    }
    Err(Error::needs_person(Code::OverBudget, format!("over the size budget of {budget} lines: {}", over.join(", ")))
        .hint("pass --stack to split it by slice, if it has several, or --reason TEXT to ship it as it is"))
}

impl Shipment<'_> {
    pub fn planned(&self) -> Vec<Planned> {
        let layers = self
            .proposals
            .iter()
            .flat_map(|proposal| proposal.layers.iter().map(move |layer| (proposal, layer)));
        let planned = layers.map(|(proposal, layer)| Planned {
            repo: proposal.repo.name.clone(),
            branch: layer.branch.clone(),
            base: layer.base.clone(),
            title: layer.title.clone(),
            size: layer.size,
            commits: layer.commits.len(),
            number: layer.known.as_ref().map(|pull| pull.number),
            pushes: !layer.is_pushed(),
        });
        planned.collect()
    }

    pub fn ship(&self, watch: Watch) -> Result<Report> {
        let (ws, id) = (self.ws, &self.flow.id);
        let _alone =
            orc_sys::files::Lock::wait_or(&ws.store.dir().join("ship.lock"), watch.cancel)?;
        let proposals: Vec<_> = self.proposals.iter().collect();
        Forges::new(ws, watch.cancel).publish(self.flow, &proposals, &self.manner, watch)?;
        ws.store.write(|db| db.reach(id, Phase::Address))?;
        ws.store.read(|db| {
            Ok(Report {
                flow: db.flow(id)?,
                pulls: db.pulls(id)?,
            })
        })
    }
}

/// `run --ship` must not land anything on a local base by surprise.
pub fn refuse_local_landings(ws: &Workspace, scope: &Scope) -> Result<()> {
    for task in ws
        .store
        .read(|db| db.tasks(scope, false))?
        .iter()
        .filter(|task| task.flow.is_none())
    {
        if let Some(repo) = task.repo.iter().find(|name| {
            ws.repo(name)
                .is_ok_and(|repo| repo.settings.landing != Landing::Pr)
        }) {
            return Err(Error::usage(Code::Config, format!("{} would land on the local base of `{repo}`", task.id))
                .hint(format!(
                    "for a pull request per task, set `landing = \"pr\"` under [repos.{repo}] in orc.toml"
                )));
        }
    }
    Ok(())
}

#[derive(Debug, Default, Serialize)]
pub struct Batch {
    pub shipped: Vec<Report>,
    pub not_shipped: Vec<NotShipped>,
}

#[derive(Debug, Serialize)]
pub struct NotShipped {
    pub flow: Branch,
    pub error: Error,
}

/// Ships every flow in `scope` whose tasks are done and that has no pull request yet. One's failure stops no other.
pub fn ship_finished(ws: &Workspace, scope: &Scope, watch: Watch) -> Result<Batch> {
    let mut batch = Batch::default();
    for flow in ws
        .store
        .read(|db| db.flows())?
        .iter()
        .filter(|flow| flow.is_live() && flow.phase == Phase::Ship)
    {
        let own = Scope {
            flow: Some(flow.id.clone()),
            ..scope.clone()
        };
        let has_landed = ws
            .store
            .read(|db| db.tasks(&own, true))?
            .iter()
            .any(|task| task.state.resolution == Some(Resolution::Landed));
        let in_repos = flow.parts.iter().all(|part| {
            scope
                .repos
                .as_ref()
                .is_none_or(|repos| repos.contains(&part.repo))
        });
        let by_pull = scope.flow.is_some()
            || flow.parts.iter().any(|part| {
                ws.repo(&part.repo)
                    .is_ok_and(|repo| repo.settings.landing == Landing::Pr)
            });
        if has_landed && in_repos && by_pull && scope.flow.as_ref().is_none_or(|id| *id == flow.id)
        {
            let shipped = super::land::refuse_to_ship_incomplete(ws, flow)
                .and_then(|()| prepare(ws, flow, &Request::default(), watch))
                .and_then(|shipment| shipment.ship(watch));
            match shipped {
                Ok(report) => batch.shipped.push(report),
                Err(error) if error.stops_everything() => return Err(error),
                Err(error) => batch.not_shipped.push(NotShipped {
                    flow: flow.branch.clone(),
                    error,
                }),
            }
        }
    }
    Ok(batch)
}
