//! Lands a flow through its pull requests: all green, all checked against the present bases, then merged in order.

use std::time::Instant;

use orc_forge::{Merging, Pull};
use orc_git::Signature;
use orc_model::error::{Code, Error, Result};
use orc_model::policy::Verdict;
use orc_model::readiness::{CheckState, PullState, Reviews};
use orc_model::records::{Flow, FlowStatus};
use orc_model::suggest;
use orc_store::{Author, LandedPatch, LinkedPull, Move, MoveState, NewPatchSet};
use orc_sys::process::Cancel;
use orc_sys::progress::Watch;
use orc_sys::{crash, parallel};

use super::GateLock;
use super::evaluate::{Bound, Candidate, Cleared, entangled, evaluate};
use super::flow::{Direction, Landed, refusal, refuse_unready, summarize};
use super::forge_merges::check_merges;
use crate::pulls::{Forges, Layer, Manner, ORDER_STATUS, Proposal, unchecked_merges};
use crate::targets;
use crate::targets::{Synced, Target};
use crate::workspace::Workspace;

/// Checks the proposals together as they would be once merged, and each layer of a stack as it would be then.
pub fn clear<'a>(
    ws: &'a Workspace,
    flow: &Flow,
    proposals: &[Proposal<'a>],
    watch: Watch,
) -> Result<Cleared<'a>> {
    let check = |lower: Option<(&Proposal, &Layer)>| {
        let candidates = proposals.iter().map(|proposal| {
            let layer = lower
                .filter(|(own, _)| own.repo.name == proposal.repo.name)
                .map_or(proposal.top(), |(_, layer)| layer);
            candidate(ws, proposal, layer)
        });
        let bound = if lower.is_some() {
            Bound::Side(None)
        } else {
            Bound::Bases
        };
        let verdict = evaluate(
            ws,
            candidates.collect::<Result<_>>()?,
            bound,
            watch.about(flow.branch.as_str()),
        );
        watch.about(flow.branch.as_str()).over();
        verdict?.map_err(|failure| refusal(flow, &failure, Direction::default()))
    };
    let cleared = check(None)?;
    for proposal in proposals {
        for layer in &proposal.layers[..proposal.layers.len() - 1] {
            check(Some((proposal, layer))).map_err(|error| Error {
                message: format!("with the stack only up to `{}`, {error}", layer.branch),
                ..error
            })?;
        }
    }
    Ok(cleared)
}

pub(super) fn candidate<'a>(
    ws: &Workspace,
    proposal: &Proposal<'a>,
    layer: &Layer,
) -> Result<Candidate<'a>> {
    let Proposal {
        repo,
        part,
        upstream,
        ..
    } = proposal;
    let commit =
        targets::join(repo, upstream, &layer.head, "Merge", Signature::Orc)?.map_err(|files| {
            let (branch, base, worktree) =
                (&layer.branch, &part.base, ws.root().join(&part.worktree));
            Error::needs_person(
                Code::Conflict,
                format!(
                    "in `{}`, `{branch}` conflicts with the remote's `{base}` in {}",
                    repo.name,
                    suggest::quoted(files)
                ),
            )
            .hint(format!(
                "merge that in {}, then run `orc ship`",
                worktree.display()
            ))
        })?;
    let from = Synced {
        local: None,
        commit: upstream.clone(),
    };
    Ok(Candidate {
        target: Target::on_base(repo, &part.base),
        from,
        commit,
        cargo: Vec::new(),
        push: None,
    })
}

/// Gives the merges that this call made. It waits for the forges for as long as the configured `timeout`.
pub fn land_pulls(ws: &Workspace, flow: &Flow, waits: bool, watch: Watch) -> Result<Vec<Landed>> {
    let (forges, earlier) = (
        Forges::new(ws, watch.cancel),
        ws.store.read(|db| db.moves_of_flow(&flow.id))?.len(),
    );
    let (mut until, mut said) = (Instant::now() + ws.config.run.timeout.0, Vec::new());
    let ended = loop {
        match ws.with_current_config(|ws| round(ws, &forges, &flow.id, watch)) {
            Ok(Round::Done) => break Ok(()),
            Ok(Round::Again) if Instant::now() < until => {}
            Ok(Round::Merged) => until = Instant::now() + ws.config.run.timeout.0,
            Ok(Round::Waits(reasons)) if waits && Instant::now() < until => {
                if reasons != said {
                    watch.notice(&format!("waiting: {}", reasons.join("; ")));
                }
                said = reasons;
                watch.cancel.sleep(ws.config.ship.poll.0)?;
            }
            Ok(Round::Waits(reasons)) => {
                break Err(Error::needs_person(
                    Code::NotReady,
                    format!("not ready to merge: {}", reasons.join("; ")),
                )
                .hint("land again later"));
            }
            Ok(Round::Again) => {
                break Err(Error::failed(
                    Code::TargetMoving,
                    "a base keeps moving while the checks run",
                )
                .hint("land again"));
            }
            Err(error) => break Err(error),
        }
    };
    let (status, moves) = ws
        .store
        .read(|db| Ok((db.flow(&flow.id)?.status, db.moves_of_flow(&flow.id)?)))?;
    match ended {
        Err(error) if status == FlowStatus::PartlyLanded => {
            let message = format!(
                "{error}\n`{0}` is partly landed; `orc land {0}` finishes it",
                flow.branch
            );
            Err(Error {
                hint: error.hint,
                ..Error::needs_person(error.code, message)
            })
        }
        ended => ended.map(|()| summarize(&moves[earlier..])),
    }
}

enum Round {
    Done,
    Merged,
    /// Something has moved, so everything has to be looked at again.
    Again,
    Waits(Vec<String>),
}

fn round(
    ws: &Workspace,
    forges: &Forges,
    id: &orc_model::names::FlowId,
    watch: Watch,
) -> Result<Round> {
    let flow = &ws.store.read(|db| db.flow(id))?;
    refuse_unready(ws, flow, Direction::default())?;
    let seen = forges.refresh(flow)?;
    let repos = flow
        .standing()
        .map(|part| ws.repo(&part.repo))
        .collect::<Result<Vec<_>>>()?;
    parallel::map(&repos, |repo| repo.refetch(watch.cancel))
        .into_iter()
        .collect::<Result<()>>()?;
    let proposals = flow
        .standing()
        .filter_map(|part| Proposal::of(ws, flow, part, false, watch.cancel).transpose())
        .collect::<Result<Vec<_>>>()?;
    check_merges(ws, flow, &proposals, watch)?;
    if proposals.is_empty() {
        return ws
            .store
            .write(|db| db.set_flow_status(id, FlowStatus::Completed))
            .map(|()| Round::Done);
    }

    let (mut reasons, mut restack) = (Vec::new(), Vec::new());
    for proposal in &proposals {
        forges.refuse_undoing(flow, proposal, false)?;
        for layer in &proposal.layers {
            let ship_first = |why: &str| {
                Error::needs_person(
                    Code::NotShipped,
                    format!("`{}` of `{}` {why}", layer.branch, proposal.repo.name),
                )
                .hint(format!("run `orc ship {}`", flow.branch))
            };
            let known = layer
                .known
                .as_ref()
                .ok_or_else(|| ship_first("has no open pull request"))?;
            let on_forge = seen
                .iter()
                .find(|(pull, _)| pull.url == known.url)
                .and_then(|(_, pull)| pull.as_ref())
                .map(|pull| &pull.head);
            if known.source != proposal.source {
                return Err(ship_first("has commits that are not in its pull request"));
            } else if (&known.head, &known.base) != (&layer.head, &layer.base) {
                restack.push(proposal);
                break;
            } else if on_forge != Some(&layer.head) {
                if !layer.is_pushed() {
                    return Err(ship_first("is not on the remote as it was pushed"));
                }
                reasons.push(format!("{} has yet to show the latest push", known.label()));
            }
            reasons.extend(hindrances(flow, known)?);
        }
    }
    if !restack.is_empty() {
        clear(ws, flow, &proposals, watch)?;
        forges.publish(flow, &restack, &Manner::default(), watch)?;
        // What people have pushed, such as a merge of the base, only had to be recorded.
        if restack
            .iter()
            .all(|proposal| proposal.layers.iter().all(Layer::is_pushed))
        {
            return Ok(Round::Again);
        }
        // CI needs a moment to report that it has started on the new heads.
        return Ok(Round::Waits(vec![
            "the stack has been moved onto what has merged".into(),
        ]));
    }
    forges.post_order(flow)?;
    if !reasons.is_empty() {
        return Ok(Round::Waits(reasons));
    }
    let turn = GateLock::take(ws, &entangled(ws, &repos), watch.cancel)?;
    let cleared = clear(ws, flow, &proposals, watch)?;
    watch.cancel.check()?;
    merge_in_order(ws, forges, flow, &proposals, &cleared, &turn)
}

/// What the pull request waits for. What no waiting can fix is an error.
fn hindrances(flow: &Flow, pull: &LinkedPull) -> Result<Vec<String>> {
    let (name, checks) = (
        pull.label(),
        pull.readiness
            .checks
            .iter()
            .filter(|check| check.name != ORDER_STATUS),
    );
    let those = |state| {
        checks
            .clone()
            .filter(move |check| check.state == state)
            .map(|check| &check.name)
    };
    let stuck = |code, why: String| {
        Err(Error::needs_person(code, format!("{name} {why}"))
            .hint(format!("`orc address {}` works on it", flow.branch)))
    };
    if those(CheckState::Failed).next().is_some() {
        return stuck(
            Code::Ci,
            format!("has failed {}", suggest::quoted(those(CheckState::Failed))),
        );
    } else if pull.readiness.reviews == Reviews::ChangesRequested {
        return stuck(Code::Review, "has a review that asks for changes".into());
    } else if pull.draft {
        return Err(
            Error::needs_person(Code::Draft, format!("{name} is a draft"))
                .hint("mark it as ready on the forge"),
        );
    }
    let approval =
        (pull.readiness.reviews == Reviews::Awaited).then(|| format!("{name} needs approval"));
    Ok(those(CheckState::Pending)
        .map(|check| format!("{name} runs `{check}`"))
        .chain(approval)
        .collect())
}

/// Merges up to and including the bottom of the first stack, whose other layers then have to move.
fn merge_in_order(
    ws: &Workspace,
    forges: &Forges,
    flow: &Flow,
    proposals: &[Proposal],
    cleared: &Cleared,
    _turn: &GateLock,
) -> Result<Round> {
    let count = proposals
        .iter()
        .position(|proposal| proposal.layers.len() > 1)
        .map_or(proposals.len(), |stack| stack + 1);
    let stands = |proposal: &Proposal| {
        let (repo, part) = (proposal.repo, proposal.part);
        repo.refetch(&Cancel::new()?)?;
        Ok::<_, Error>(
            repo.upstream(&part.base)?
                .is_some_and(|(_, tip)| tip == proposal.upstream)
                && repo.tip(&part.branch)?.as_ref() == Some(&proposal.source),
        )
    };
    if parallel::map(proposals, stands)
        .into_iter()
        .collect::<Result<Vec<_>>>()?
        .contains(&false)
    {
        return Ok(Round::Again);
    }
    let moves = intend(ws, flow, &proposals[..count], cleared)?;
    let mut outcome = Ok(Round::Merged);
    // The forge may have made the merges before this index. It is known not to have made the others.
    let mut attempted = 0;
    for (index, (step, proposal)) in moves.iter().zip(proposals).enumerate() {
        let number = step.pull.unwrap_or_default();
        let merge = || {
            let forge = &forges.of(&step.repo)?.forge;
            if index > 0 && !stands(proposal)? || forge.pull(number)?.base != step.branch {
                return Ok(Some(Merging::HeadMoved));
            }
            forges.post_order(flow)?;
            let merging = forge.merge(number, &step.new, proposal.repo.settings.strategy)?;
            crash::point();
            let seen = forges.refresh(flow)?;
            if merging == Merging::Merged && !is_merged_as_cleared(ws, flow, step, &seen)? {
                return Ok(None);
            }
            Ok(Some(merging))
        };
        attempted = index + 1;
        match merge() {
            Ok(Some(Merging::Merged)) => continue,
            // The next round looks at what has been merged instead, before it goes on to the next repo.
            Ok(None) => {}
            Ok(Some(Merging::HeadMoved)) => (attempted, outcome) = (index, Ok(Round::Again)),
            Ok(Some(Merging::Refused(why))) => {
                let message = format!("the forge does not merge {}#{number}: {why}", step.repo);
                let error = Error::needs_person(Code::MergeRefused, message)
                    .hint("fix that on the forge, then land again");
                (attempted, outcome) = (index, Err(error));
            }
            Err(error) => outcome = Err(error),
        }
        break;
    }
    // A merge that a person makes later must not be taken for one of these.
    ws.store.write(|db| {
        for step in db.pending_moves()? {
            if moves[attempted..].iter().any(|unmade| unmade.id == step.id) {
                db.settle_move(&step, MoveState::Dropped)?;
            }
        }
        Ok(())
    })?;
    settle(ws, &moves).and(outcome)
}

/// Whether the merge of `step` has reached the base that it was meant for, with the tree that was checked.
fn is_merged_as_cleared(
    ws: &Workspace,
    flow: &Flow,
    step: &Move,
    seen: &[(LinkedPull, Option<Pull>)],
) -> Result<bool> {
    let has_landed = seen.iter().any(|(pull, _)| {
        pull.repo == step.repo && Some(pull.number) == step.pull && pull.state == PullState::Merged
    });
    Ok(has_landed && unchecked_merges(ws, flow, &Cancel::new()?)?.is_empty())
}

fn intend(
    ws: &Workspace,
    flow: &Flow,
    proposals: &[Proposal],
    cleared: &Cleared,
) -> Result<Vec<Move>> {
    let (landing, owner) = (ulid::Ulid::generate().to_string(), ws.owner()?);
    let changed = |proposal: &Proposal| {
        let base = proposal
            .repo
            .merge_base(&proposal.upstream, &proposal.layers[0].head)?
            .unwrap_or_else(|| proposal.upstream.clone());
        let changes = proposal.repo.git.changes(&base, &proposal.layers[0].head)?;
        Ok((
            base,
            changes
                .iter()
                .map(|change| change.path.to_string_lossy().into_owned())
                .collect::<Vec<_>>(),
        ))
    };
    let changed = proposals.iter().map(changed).collect::<Result<Vec<_>>>()?;
    ws.store.write(|db| {
        let mut moves = Vec::new();
        for (
            Proposal {
                repo,
                part,
                upstream,
                layers,
                ..
            },
            (base, files),
        ) in proposals.iter().zip(&changed)
        {
            let (repo, head) = (&repo.name, &layers[0].head);
            let patch_set = db.add_patch_set(&NewPatchSet {
                task: None,
                flow: Some(&flow.id),
                attempt: None,
                repo,
                base,
                head,
                files,
                summary: "",
            })?;
            let decision = db.decide(
                &patch_set,
                Verdict::Ship,
                Author::Person(&ws.host().user()),
                "orc land",
            )?;
            let mut step = Move {
                id: 0,
                landing: landing.clone(),
                owner: owner.clone(),
                flow: Some(flow.id.clone()),
                reverts: false,
                repo: repo.clone(),
                branch: part.base.clone(),
                is_push: true,
                pull: layers[0].known.as_ref().map(|pull| pull.number),
                old: Some(upstream.clone()),
                base: upstream.clone(),
                new: head.clone(),
                checks: cleared.runs().iter().map(|run| run.id.clone()).collect(),
                state: MoveState::Pending,
                cargo: vec![LandedPatch {
                    patch_set: patch_set.id,
                    decision: decision.id,
                    commit: head.clone(),
                }],
            };
            db.intend(&mut step)?;
            moves.push(step);
        }
        Ok(moves)
    })
}

/// Asks the forges what came of `moves`, and closes the journal's entries. Unanswered, the flow counts as partly landed.
pub(super) fn settle(ws: &Workspace, moves: &[Move]) -> Result<()> {
    let pending = || {
        Ok::<_, Error>(
            ws.store
                .read(|db| db.pending_moves())?
                .into_iter()
                .filter(|step| moves.iter().any(|own| own.id == step.id)),
        )
    };
    let Some(id) = pending()?.find_map(|step| step.flow) else {
        return Ok(());
    };
    let seen = Forges::new(ws, &Cancel::new()?).refresh(&ws.store.read(|db| db.flow(&id))?);
    let left: Vec<_> = pending()?.collect();
    ws.store.write(|db| {
        left.iter()
            .try_for_each(|step| db.settle_move(step, MoveState::Unsure))?;
        let is_known = seen.is_ok()
            || db
                .pulls(&id)?
                .iter()
                .all(|pull| pull.state == PullState::Merged);
        if is_known {
            Ok(())
        } else {
            db.set_flow_status(&id, FlowStatus::PartlyLanded)
        }
    })
}
