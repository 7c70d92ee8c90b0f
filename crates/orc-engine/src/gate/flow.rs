//! Lands a flow on the bases of its repos, or takes it off them, once all of them have been prepared and checked.

use std::collections::HashSet;

use orc_git::Signature;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName};
use orc_model::policy::Verdict;
use orc_model::records::{Flow, FlowStatus, Part, Scope, Task};
use orc_model::text::count;
use orc_model::{config, suggest};
use orc_store::{Author, Db, Move, MoveState, NewPatchSet};
use orc_sys::parallel;
use orc_sys::progress::Watch;
use serde::Serialize;

use super::evaluate::{Bound, Candidate, Failure, entangled, evaluate};
use super::hooks::{FlowLanding, reword_flow_commit, run_pre_push};
use super::integrate::Integration;
use super::journal::{Intent, Landing};
use super::unrelated::{describe_unrelated, local_commits, unrelated_error};
use super::{GateLock, journal};
use crate::targets::{REPLAY_HINT, Target};
use crate::workspace::Workspace;

/// A target that keeps moving under the checks is the user's to settle.
const ROUNDS: usize = 5;

#[derive(Clone, Copy, Debug, Default)]
pub struct Direction {
    pub push: bool,
    pub revert: bool,
    /// Stop, rather than wait for the CI and the reviews of pull requests.
    pub no_wait: bool,
    /// First rebuild the branches without the commits that a remote has withdrawn.
    pub replay: bool,
    /// Let a push publish the commits of the local base that orc did not land.
    pub with_local_commits: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Landed {
    pub repo: RepoName,
    pub branch: Branch,
    pub from: Option<Oid>,
    pub to: Oid,
    pub pushed: bool,
}

/// Gives the moves that this call made, in order.
pub fn land_flow(
    ws: &Workspace,
    flow: &Flow,
    mut direction: Direction,
    watch: Watch,
) -> Result<Vec<Landed>> {
    let earlier = ws.store.read(|db| db.moves_of_flow(&flow.id))?;
    // What was begun on the remotes is finished there, whichever way it was going. A revert finds its own pushes.
    let last = earlier
        .iter()
        .filter(|step| Some(&step.landing) == earlier.last().map(|last| &last.landing));
    direction.push |= flow.status == FlowStatus::PartlyLanded
        && last
            .into_iter()
            .any(|step| step.is_push && (step.reverts || !direction.revert));

    let result =
        ws.with_current_config(|ws| rounds(ws, flow, direction, watch.about(flow.branch.as_str())));
    watch.about(flow.branch.as_str()).over();
    let (status, moves) = ws
        .store
        .read(|db| Ok((db.flow(&flow.id)?.status, db.moves_of_flow(&flow.id)?)))?;
    match result {
        Ok(()) => Ok(summarize(&moves[earlier.len()..])),
        Err(error) if status == FlowStatus::PartlyLanded => {
            let (name, done) = (&flow.branch, ws.store.read(|db| db.flow(&flow.id))?.parts);
            let done = suggest::quoted(
                done.iter()
                    .filter(|part| part.landed.is_some() && !part.reverted)
                    .map(|part| &part.repo),
            );
            let done = if done.is_empty() {
                done
            } else {
                format!(", in {done}")
            };
            let hint = error
                .hint
                .iter()
                .map(|hint| format!("{hint}. "))
                .collect::<String>();
            let hint = format!(
                "{hint}`orc land {name}` lands it in every repo, and `orc land {name} --revert` takes it out of all"
            );
            Err(Error::needs_person(
                error.code,
                format!("{error}\n`{name}` is partly landed{done}"),
            )
            .hint(hint))
        }
        Err(error) => Err(error),
    }
}

fn rounds(ws: &Workspace, flow: &Flow, direction: Direction, watch: Watch) -> Result<()> {
    let repos = parts(flow, direction)
        .iter()
        .map(|part| ws.repo(&part.repo))
        .collect::<Result<Vec<_>>>()?;
    refuse_unready(ws, flow, direction)?;
    let dropped = given_up(ws, flow)?;
    parallel::map(&repos, |repo| repo.fetch(watch.cancel))
        .into_iter()
        .collect::<Result<()>>()?;
    let turn = GateLock::take(ws, &entangled(ws, &repos), watch.cancel)?;
    if !direction.revert && given_up(ws, flow)? != dropped {
        return Err(Error::needs_person(
            Code::Changed,
            format!("a part of `{}` has just been given up", flow.branch),
        )
        .hint("land again if the rest is to go without it"));
    }
    let mut agreed = None;
    for _ in 0..ROUNDS {
        let flow = &ws.store.read(|db| db.flow(&flow.id))?;
        refuse_unready(ws, flow, direction)?;
        let heads_before = heads(ws, flow, direction)?;
        let candidates = parallel::map(&parts(flow, direction), |part| {
            candidate(ws, flow, part, direction, watch)
        });
        let candidates: Vec<_> = candidates
            .into_iter()
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        if candidates.is_empty() {
            if direction.revert && flow.status != FlowStatus::PartlyLanded {
                return Err(Error::usage(
                    Code::NotLanded,
                    format!("nothing of `{}` is on its bases", flow.branch),
                ));
            }
            return ws
                .store
                .write(|db| journal::conclude(db, &flow.id, direction.revert));
        }
        refuse_superseded(flow, &candidates)?;
        refuse_unrelated(ws, flow, &candidates, direction, &mut agreed, watch)?;
        for Candidate {
            target,
            commit,
            push,
            ..
        } in &candidates
        {
            if let Some(theirs) = push {
                target.repo.refuse_unpushed_submodules(
                    theirs.as_ref(),
                    &[commit],
                    &flow.branch,
                    watch.cancel,
                )?;
            }
        }
        let cleared = evaluate(ws, candidates, Bound::Bases, watch)?
            .map_err(|failure| refusal(flow, &failure, direction))?;
        run_pre_push(ws, flow, cleared.candidates(), watch)?;
        watch.cancel.check()?;

        for (candidate, run) in cleared.candidates().iter().zip(cleared.runs()) {
            ws.store
                .write(|db| db.attach_checks(candidate.cargo[0].0.patch_set(), run))?;
        }
        let heads_stand = heads(ws, flow, direction)? == heads_before;
        let still_wanted = |db: &Db| Ok(heads_stand && unfinished(db, flow, direction)?.is_empty());
        match journal::land(
            ws,
            &turn,
            &cleared,
            &Intent {
                flow: Some(&flow.id),
                reverts: direction.revert,
                still_wanted: &still_wanted,
            },
        )? {
            Landing::Made => return Ok(()),
            Landing::Stale => {
                watch.notice("a branch has moved in the meantime; merging and checking again")
            }
            Landing::Waits {
                repo,
                why,
                is_push: true,
            } => {
                return Err(Error::failed(Code::Push, format!("in `{repo}`, {why}")));
            }
            Landing::Waits { repo, why, .. } => {
                return Err(Error::needs_person(
                    Code::Checkout,
                    format!("`{repo}` cannot move: {why}"),
                )
                .hint("commit or stash them, then land again"));
            }
        }
    }
    Err(Error::failed(
        Code::TargetMoving,
        "a base keeps moving while the checks run",
    )
    .hint("run `orc land` again"))
}

/// A commit that the remote has only rebased or reworded may be merged locally, but is never pushed again.
fn refuse_superseded(flow: &Flow, candidates: &[Candidate]) -> Result<()> {
    for Candidate {
        target,
        from,
        commit,
        ..
    } in candidates
        .iter()
        .filter(|candidate| candidate.push.is_some())
    {
        let Some(remote) = target.repo.upstream_with_past(&target.branch)? else {
            continue;
        };
        for (holder, head) in [(&target.branch, &from.commit), (&flow.branch, commit)] {
            let withdrawn = target.repo.withdrawn(&remote, head)?;
            if !withdrawn.is_empty() {
                return Err(withdrawn.error(target.repo, holder).hint(REPLAY_HINT));
            }
        }
    }
    Ok(())
}

/// Refuses to push the user's own commits without their consent, and names them where they have given it.
///
/// The consent covers the commits of the first round, which are kept in `agreed`, and none that is made during the checks.
fn refuse_unrelated(
    ws: &Workspace,
    flow: &Flow,
    candidates: &[Candidate],
    direction: Direction,
    agreed: &mut Option<HashSet<Oid>>,
    watch: Watch,
) -> Result<()> {
    let (mut ids, mut descriptions, mut notices) = (HashSet::new(), Vec::new(), Vec::new());
    for Candidate {
        target,
        from,
        commit,
        cargo,
        push,
    } in candidates
    {
        let (Some(upstream), Some(part)) = (push, flow.part(&target.repo.name)) else {
            continue;
        };
        // A squash or a rebase has the changes of the flow's head without its commits.
        let mut heads = vec![from.commit.clone()];
        if *commit != from.commit {
            heads.push(cargo[0].0.patch_set().head.clone());
        }
        let local = local_commits(ws, part, upstream.as_ref(), &heads)?;
        if !local.landed.is_empty() {
            let (commits, base) = (count(local.landed.len(), "commit"), &part.base);
            notices.push(format!(
                "in `{}`, the push includes {commits} that orc landed on `{base}` earlier",
                part.repo
            ));
        }
        if !local.unrelated.is_empty() {
            descriptions.push(describe_unrelated(part, &local.unrelated));
            ids.extend(local.unrelated.into_iter().map(|commit| commit.id));
        }
    }
    let is_agreed = match agreed {
        Some(agreed) => ids.is_subset(agreed),
        None => direction.with_local_commits || ids.is_empty(),
    };
    if !is_agreed {
        return Err(unrelated_error("land", &descriptions));
    }
    if agreed.is_none() {
        for notice in notices.iter().chain(&descriptions) {
            watch.notice(notice);
        }
        *agreed = Some(ids);
    }
    Ok(())
}

/// In merge order; a revert goes the other way, so that nothing is ever left without what it needs.
fn parts(flow: &Flow, direction: Direction) -> Vec<&Part> {
    let mut parts: Vec<_> = flow
        .parts
        .iter()
        .filter(|part| !part.cleaned || part.landed.is_some())
        .collect();
    if direction.revert {
        parts.reverse();
    }
    parts
}

/// Those of repos with nothing to land count too: a commit there may be the other half of the change.
fn heads(ws: &Workspace, flow: &Flow, direction: Direction) -> Result<Vec<Option<Oid>>> {
    flow.standing()
        .filter(|_| !direction.revert)
        .map(|part| ws.repo(&part.repo)?.tip(&part.branch))
        .collect()
}

/// The repos whose work a person has dropped from the flow.
fn given_up(ws: &Workspace, flow: &Flow) -> Result<Vec<RepoName>> {
    ws.store.read(|db| db.dropped_repos(&flow.id))
}

/// Whether the part was cleaned up as landed and reverted afterwards, so that only the base's history has its work.
fn comes_back(ws: &Workspace, flow: &Flow, part: &Part) -> Result<bool> {
    Ok(part.cleaned && part.reverted && !given_up(ws, flow)?.contains(&part.repo))
}

fn unfinished(db: &Db, flow: &Flow, direction: Direction) -> Result<Vec<Task>> {
    if direction.revert {
        Ok(Vec::new())
    } else {
        db.tasks(
            &Scope {
                flow: Some(flow.id.clone()),
                ..Scope::default()
            },
            false,
        )
    }
}

pub fn refuse_unready(ws: &Workspace, flow: &Flow, direction: Direction) -> Result<()> {
    // A revert after cleanup leaves a flow abandoned too, but whole.
    let is_whole = flow.parts.iter().any(|part| part.reverted) && given_up(ws, flow)?.is_empty();
    if flow.status == FlowStatus::Abandoned && !direction.revert && !is_whole {
        return Err(
            Error::usage(Code::FlowGone, format!("`{}` was abandoned", flow.branch))
                .hint("`orc restore` lists its saved work"),
        );
    }
    let open = ws.store.read(|db| unfinished(db, flow, direction))?;
    if open.is_empty() {
        return Ok(());
    }
    let named = open
        .iter()
        .take(8)
        .map(|task| format!("{} ({})", task.id, task.state.status))
        .collect::<Vec<_>>()
        .join(", ");
    Err(Error::needs_person(
        Code::Unfinished,
        format!("`{}` has unfinished tasks: {named}", flow.branch),
    )
    .hint(format!(
        "`orc run --flow {}` works on them; `orc task close ID` gives one up",
        flow.branch
    )))
}

/// What the part's base is to become, unless that is what it is. Asking for it is the decision.
fn candidate<'a>(
    ws: &'a Workspace,
    flow: &Flow,
    part: &Part,
    direction: Direction,
    watch: Watch,
) -> Result<Option<Candidate<'a>>> {
    let repo = ws.repo(&part.repo)?;
    let target = Target::on_base(repo, &part.base);
    let from = target.synced(Signature::User)?;
    let integration = Integration::new(ws, flow, part, &from.commit)?;
    let (head, commit) = if direction.revert {
        integration
            .revert()
            .map(|commit| (commit.clone(), commit))?
    } else {
        // A branch that has been cleaned up has nothing new, but what it landed may still have to be pushed.
        let tip = if part.cleaned {
            None
        } else {
            repo.tip(&part.branch)?
        };
        let missing = || {
            Error::failed(
                Code::Sync,
                format!("`{}` has no branch `{}`", repo.name, part.branch),
            )
        };
        let head = tip.or_else(|| part.landed.clone()).ok_or_else(missing)?;
        let is_spent = part.cleaned && !comes_back(ws, flow, part)?;
        (
            head.clone(),
            if is_spent {
                from.commit.clone()
            } else {
                integration.land(&head)?
            },
        )
    };
    let flow_head = if direction.revert {
        part.landed.as_ref()
    } else {
        Some(&head)
    };
    let landing = FlowLanding {
        flow,
        target: &target,
        from: &from.commit,
        head: flow_head,
        reverts: direction.revert,
    };
    let commit = reword_flow_commit(ws, &landing, commit, watch)?;
    let head = if direction.revert {
        commit.clone()
    } else {
        head
    };
    // What went out by a push is taken back by one.
    let pushes = (direction.push || direction.revert && integration.was_pushed())
        && repo.remote()?.is_some();
    let push = pushes
        .then(|| repo.upstream(&part.base))
        .transpose()?
        .map(|seen| seen.map(|(_, tip)| tip));
    let lags = |seen: &Option<Oid>| seen.as_ref() != Some(&commit);
    let is_unfinished = integration.has_begun(direction.revert)
        && (push.as_ref().is_some_and(lags)
            || flow.status == FlowStatus::PartlyLanded && lags(&from.local));
    if commit == from.commit && !is_unfinished {
        return Ok(None);
    } else if repo.settings.landing == config::Landing::Pr {
        return Err(Error::usage(
            Code::NotShipped,
            format!("the base of `{}` takes only pull requests", repo.name),
        )
        .hint(format!(
            "`orc ship {0}` opens them, and `orc land {0}` then merges them",
            flow.branch
        )));
    }

    let files: Vec<_> = repo
        .git
        .changes(&from.commit, &commit)?
        .iter()
        .map(|change| change.path.to_string_lossy().into_owned())
        .collect();
    let base = &repo
        .merge_base(&from.commit, &head)?
        .unwrap_or_else(|| from.commit.clone());
    let shipped = ws.store.write(|db| {
        let (flow, repo, head, files) = (Some(&flow.id), &repo.name, &head, &files);
        let patch_set = db.add_patch_set(&NewPatchSet {
            task: None,
            flow,
            attempt: None,
            repo,
            base,
            head,
            files,
            summary: "",
        })?;
        let why = if direction.revert {
            "orc land --revert"
        } else {
            "orc land"
        };
        db.decide(
            &patch_set,
            Verdict::Ship,
            Author::Person(&ws.host().user()),
            why,
        )?;
        db.shipped(&patch_set.id)
    })?;
    Ok(shipped.map(|shipped| Candidate {
        target,
        commit: commit.clone(),
        cargo: vec![(shipped, commit)],
        push,
        from: from.clone(),
    }))
}

/// A line for each repo that has moved.
pub(super) fn summarize(moves: &[Move]) -> Vec<Landed> {
    let mut landed: Vec<Landed> = Vec::new();
    for step in moves.iter().filter(|step| step.state == MoveState::Made) {
        if landed.iter().all(|known| known.repo != step.repo) {
            let (repo, branch) = (step.repo.clone(), step.branch.clone());
            landed.push(Landed {
                repo,
                branch,
                from: step.old.clone(),
                to: step.new.clone(),
                pushed: false,
            });
        }
        for known in landed.iter_mut().filter(|known| known.repo == step.repo) {
            known.to = step.new.clone();
            known.pushed |= step.is_push;
        }
    }
    landed
}

pub(super) fn refusal(flow: &Flow, failure: &Failure, direction: Direction) -> Error {
    let (place, name) = (failure.place(None), &flow.branch);
    if failure.already {
        return Error::failed(
            Code::Target,
            failure
                .result
                .describe(&format!("{place}, and does so already without `{name}`")),
        )
        .hint("mend the base, then land again");
    } else if direction.revert {
        return Error::failed(
            Code::Checks,
            failure
                .result
                .describe(&format!("{place} once `{name}` is taken out")),
        )
        .hint("later work builds on it; revert or mend that first");
    }
    Error::failed(
        Code::Checks,
        failure
            .result
            .describe(&format!("{place} once `{name}` is merged")),
    )
    .hint(format!(
        "mend it in the flow's worktree, or with `orc task add TITLE --flow {name} --repo NAME`"
    ))
}
