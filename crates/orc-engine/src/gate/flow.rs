//! Lands a flow on the bases of its repos, in merge order, once all of them have been merged and checked.

use orc_model::names::{Branch, Oid, RepoName};
use orc_model::policy::Verdict;
use orc_model::suggest;
use serde::Serialize;

use super::Turn;
use super::evaluate::{Candidate, Failure, evaluate};
use super::journal::{self, Landing};
use crate::error::{Error, Result};
use crate::git::Signature;
use crate::parallel;
use crate::progress::Watch;
use crate::records::{Flow, FlowStatus, Part, Scope};
use crate::store::NewPatchSet;
use crate::sync::{self, Target};
use crate::workspace::Workspace;

/// A target that keeps moving under the checks is the user's to settle.
const ROUNDS: usize = 5;

#[derive(Clone, Debug, Serialize)]
pub struct Landed {
    pub repo: RepoName,
    pub branch: Branch,
    pub from: Option<Oid>,
    pub to: Oid,
}

pub fn land_flow(ws: &Workspace, flow: &Flow, watch: Watch) -> Result<Vec<Landed>> {
    let repos = flow.standing().map(|part| ws.repo(&part.repo)).collect::<Result<Vec<_>>>()?;
    refuse_unfinished(ws, flow)?;
    parallel::map(&repos, |repo| repo.fetch(watch.cancel)).into_iter().collect::<Result<()>>()?;
    let turn = Turn::take(ws, &repos, watch.cancel)?;
    let mut landed = Vec::new();
    for _ in 0..ROUNDS {
        let flow = ws.store.read(|db| db.flow(&flow.id))?;
        refuse_unfinished(ws, &flow)?;
        let parts: Vec<_> = flow.standing().collect();
        let candidates =
            parallel::map(&parts, |part| candidate(ws, &flow, part)).into_iter().collect::<Result<Vec<_>>>()?;
        let candidates: Vec<_> = candidates.into_iter().flatten().collect();
        if candidates.is_empty() {
            ws.store.write(|db| db.set_flow_status(&flow.id, FlowStatus::Completed))?;
            return Ok(landed);
        }
        let about = |candidate: &Candidate<'_>| repos.iter().find(|repo| repo.name == candidate.target.repo.name);
        let cleared =
            evaluate(ws, candidates, None, |c| about(c).map_or(watch, |repo| watch.about(repo.name.as_str())))?;
        let cleared = cleared.map_err(|failure| refusal(&flow, &failure))?;
        watch.cancel.check()?;
        let landing = journal::land(ws, &turn, &cleared, Some(&flow.id))?;
        for (Candidate { target, from, commit, cargo }, run) in cleared.parts() {
            for (shipped, _) in cargo {
                ws.store.write(|db| db.attach_checks(shipped.patch_set(), run))?;
                if ws.store.read(|db| db.landed_as(&shipped.patch_set().id))?.is_some() {
                    let (repo, branch) = (target.repo.name.clone(), target.branch.clone());
                    landed.push(Landed { repo, branch, from: from.local.clone(), to: commit.clone() });
                }
            }
        }
        match landing {
            Landing::Made => return Ok(landed),
            Landing::Stale => {}
            Landing::Waits(repo, why) => {
                let done = suggest::quoted(landed.iter().map(|landed| &landed.repo));
                let state = if landed.is_empty() { "nothing has moved".into() } else { format!("{done} has landed") };
                return Err(Error::needs_person("checkout", format!("`{repo}` cannot land: {why}; {state}"))
                    .hint(format!("commit or stash them, then run `orc land {}`", flow.branch)));
            }
        }
    }
    Err(Error::failed("target_moving", "the base keeps moving while the checks run").hint("run `orc land` again"))
}

fn refuse_unfinished(ws: &Workspace, flow: &Flow) -> Result<()> {
    let open = ws.store.read(|db| db.tasks(&Scope { flow: Some(flow.id.clone()), ..Scope::default() }, false))?;
    if open.is_empty() {
        return Ok(());
    }
    let named =
        open.iter().take(8).map(|task| format!("{} ({})", task.id, task.state.status)).collect::<Vec<_>>().join(", ");
    Err(Error::needs_person("unfinished", format!("`{}` has unfinished tasks: {named}", flow.branch))
        .hint(format!("`orc run --flow {}` works on them; `orc task close ID` gives one up", flow.branch)))
}

/// The part merged into its base, unless it has nothing that the base lacks. Asking to land is the decision.
fn candidate<'a>(ws: &'a Workspace, flow: &Flow, part: &Part) -> Result<Option<Candidate<'a>>> {
    let repo = ws.repo(&part.repo)?;
    let target = Target::on_base(repo, &part.base);
    let from = target.synced(Signature::User)?;
    let Some(head) = repo.tip(&part.branch)? else {
        let missing = Error::failed("sync", format!("`{}` has no branch `{}`", repo.name, part.branch));
        return if part.landed.is_some() { Ok(None) } else { Err(missing) };
    };
    let message = format!("Merge {}\n\nOrc-Flow: {}", flow.title.as_deref().unwrap_or(part.branch.as_str()), flow.id);
    let commit = sync::join(repo, &from.commit, &head, &message, Signature::User)?.map_err(|files| {
        let (branch, base, files) = (&part.branch, &part.base, suggest::quoted(files));
        Error::needs_person("conflict", format!("in `{}`, `{branch}` conflicts with `{base}` in {files}", repo.name))
            .hint(format!("merge `{base}` in {}, then land again", ws.root().join(&part.worktree).display()))
    })?;
    if commit == from.commit {
        return Ok(None);
    }
    let changes = repo.git.changes(&from.commit, &commit)?;
    let files: Vec<_> = changes.iter().map(|change| change.path.to_string_lossy().into_owned()).collect();
    let base = &repo.merge_base(&from.commit, &head)?.unwrap_or_else(|| from.commit.clone());
    let shipped = ws.store.write(|db| {
        let (flow, repo, head, files) = (Some(&flow.id), &repo.name, &head, &files);
        let patch_set =
            db.add_patch_set(&NewPatchSet { task: None, flow, attempt: None, repo, base, head, files, summary: "" })?;
        db.decide(&patch_set, Verdict::Ship, &ws.host().user(), "orc land")?;
        db.shipped(&patch_set.id)
    })?;
    Ok(shipped.map(|shipped| Candidate { target, from, commit: commit.clone(), cargo: vec![(shipped, commit)] }))
}

fn refusal(flow: &Flow, failure: &Failure) -> Error {
    let Failure { repo, branch, result, already } = failure;
    if *already {
        let place = format!(" on `{branch}` of `{repo}` already, without the flow");
        return Error::failed("target", result.describe(&place)).hint(format!("mend `{branch}`, then land again"));
    }
    Error::failed("checks", result.describe(&format!(" in `{repo}` once `{}` is merged with `{branch}`", flow.branch)))
        .hint(format!(
            "mend it in the flow's worktree, or with `orc task add TITLE --repo {repo} --flow {}`",
            flow.branch
        ))
}
