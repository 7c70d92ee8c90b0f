//! A flow's linked pull requests: what they should be, making them so, and what has become of them.

mod layers;
mod publish;
mod text;

use std::collections::HashMap;
use std::sync::Arc;

use orc_model::names::RepoName;
use parking_lot::Mutex;

pub use self::layers::{LAYER, Layer, Proposal};
pub use self::publish::{Manner, ORDER_STATUS};
use crate::error::{Error, Result};
use crate::forge::{Forge, Pull, PullState, Readiness, Site};
use crate::process::Cancel;
use crate::records::{Flow, FlowStatus, Part, Scope};
use crate::store::{LinkedPull, MoveState};
use crate::workspace::Workspace;

pub struct Connection {
    pub site: Site,
    pub forge: Arc<dyn Forge>,
}

/// The forges of a workspace's repos, each connected when it is first needed.
pub struct Forges<'a> {
    ws: &'a Workspace,
    cancel: &'a Cancel,
    connected: Mutex<HashMap<RepoName, Arc<Connection>>>,
}

impl<'a> Forges<'a> {
    pub fn new(ws: &'a Workspace, cancel: &'a Cancel) -> Self {
        Self { ws, cancel, connected: Mutex::default() }
    }

    pub fn of(&self, repo: &RepoName) -> Result<Arc<Connection>> {
        let mut connected = self.connected.lock();
        if let Some(connection) = connected.get(repo) {
            return Ok(Arc::clone(connection));
        }
        // The configuration says where the token goes.
        self.ws.untrusted_config().map_or(Ok(()), Err)?;
        let site = Site::of(self.ws.repo(repo)?)?;
        let forge = site.connect(self.ws.host(), self.cancel)?;
        Ok(Arc::clone(connected.entry(repo.clone()).or_insert(Arc::new(Connection { site, forge }))))
    }

    /// Asks after every pull request that has not merged, and has the flow's status follow, whoever did the merging.
    /// Gives each as it is recorded, and as the forge has it unless it was known to be merged.
    pub fn refresh(&self, flow: &Flow) -> Result<Vec<(LinkedPull, Option<Pull>)>> {
        let ws = self.ws;
        self.adopt_listed(flow)?;
        let seen = crate::parallel::map(&ws.store.read(|db| db.pulls(&flow.id))?, |known| {
            if known.state == PullState::Merged {
                return Ok((known.clone(), None));
            }
            let forge = &self.of(&known.repo)?.forge;
            let pull = forge.pull(known.number)?;
            let readiness =
                if pull.state == PullState::Open { forge.readiness(&pull)? } else { known.readiness.clone() };
            let (state, draft, base, merged_as) = (pull.state, pull.draft, pull.base.clone(), pull.merged_as.clone());
            Ok((LinkedPull { state, draft, base, merged_as, readiness, ..known.clone() }, Some(pull)))
        });
        let mut seen = seen.into_iter().collect::<Result<Vec<_>>>()?;
        for index in 0..seen.len() {
            let (before, rest) = seen.split_at_mut(index);
            if let (known, Some(pull)) = &mut rest[0]
                && pull.state == PullState::Merged
            {
                self.weigh_merge(flow, known, pull, before)?;
            }
        }
        let pulls: Vec<_> = seen.iter().map(|(pull, _)| pull).collect();
        let merged: Vec<_> = seen.iter().filter(|(pull, _)| pull.state == PullState::Merged).collect();
        let mut all_in = !merged.is_empty();
        for part in flow.standing() {
            all_in = all_in && self.is_merged(part, &pulls)?;
        }
        ws.store.write(|db| {
            // Another orc may have pushed since the reading; what it recorded is the newer.
            let now = db.pulls(&flow.id)?;
            let is_current = |pull: &&&LinkedPull| {
                now.iter().any(|it| (&it.url, &it.head) == (&pull.url, &pull.head) && it.state != PullState::Merged)
            };
            pulls.iter().filter(is_current).try_for_each(|pull| db.put_pull(&flow.id, pull))?;
            for (pull, _) in merged.iter().filter(|(_, fresh)| fresh.is_some()) {
                db.part_landed(&flow.id, &pull.repo, &pull.source)?;
                let own = db
                    .moves_of_flow(&flow.id)?
                    .into_iter()
                    .rfind(|step| step.repo == pull.repo && step.pull == Some(pull.number));
                let begun = own.filter(|step| matches!(step.state, MoveState::Pending | MoveState::Unsure));
                begun.iter().try_for_each(|step| db.merge_made(step, pull.merged_as.as_ref().unwrap_or(&pull.head)))?;
            }
            let all_in =
                all_in && db.tasks(&Scope { flow: Some(flow.id.clone()), ..Scope::default() }, false)?.is_empty();
            match (merged.is_empty(), all_in) {
                _ if pulls.is_empty() || !db.flow(&flow.id)?.is_live() => Ok(()),
                (true, _) => db.set_flow_status(&flow.id, FlowStatus::InProgress),
                (_, true) => db.set_flow_status(&flow.id, FlowStatus::Completed),
                _ => db.set_flow_status(&flow.id, FlowStatus::PartlyLanded),
            }
        })?;
        Ok(seen)
    }

    /// Has the record claim no more than the merge brought to the base, since cleanup deletes on its word.
    fn weigh_merge(
        &self,
        flow: &Flow,
        known: &mut LinkedPull,
        pull: &Pull,
        before: &[(LinkedPull, Option<Pull>)],
    ) -> Result<()> {
        let repo = self.ws.repo(&known.repo)?;
        // Merged into the layer below, it reaches the base only if that layer takes it along.
        if let Some((below, _)) = before.iter().find(|(it, _)| it.repo == known.repo && it.branch == pull.base) {
            let carrier =
                if below.state == PullState::Merged { repo.pull_head(below.number, self.cancel)? } else { None };
            let made = pull.merged_as.as_ref().unwrap_or(&pull.head);
            let is_here = repo.git.resolve(made.as_str())?.is_some();
            if carrier.filter(|_| is_here).map(|head| repo.contains(&head, made)).transpose()? != Some(true) {
                known.state = PullState::Closed;
                return Ok(());
            }
            known.merged_as.clone_from(&below.merged_as);
        } else if flow.part(&known.repo).is_some_and(|part| part.base != pull.base) {
            known.state = PullState::Closed;
            return Ok(());
        }
        if pull.head != known.head {
            let merged = repo.pull_head(known.number, self.cancel)?.unwrap_or_else(|| pull.head.clone());
            let missing = repo.unlanded(&known.head, &merged)?;
            if !missing.is_empty() {
                // A layer's commits are copies of the flow's, with other ids.
                let is_missing =
                    |message: String| missing.iter().any(|(_, subject)| message.lines().next() == Some(subject));
                known.commits.retain(|commit| repo.message(commit).is_ok_and(|message| !is_missing(message)));
                known.source = merged;
            }
        }
        Ok(())
    }

    /// Whether all that the part's branch holds has merged.
    fn is_merged(&self, part: &Part, pulls: &[&LinkedPull]) -> Result<bool> {
        let (repo, own) =
            (self.ws.repo(&part.repo)?, Vec::from_iter(pulls.iter().filter(|pull| pull.repo == part.repo)));
        let Some(tip) = repo.tip(&part.branch)? else {
            return Ok(own.iter().all(|pull| pull.state == PullState::Merged));
        };
        Ok(match own.last() {
            Some(last) => {
                own.iter().all(|pull| pull.state == PullState::Merged) && repo.contains(&last.source, &tip)?
            }
            None => {
                tip == part.start
                    || repo.upstream(&part.base)?.map(|(_, base)| repo.contains(&base, &tip)).transpose()? == Some(true)
            }
        })
    }

    /// Takes in the pull requests that someone else has listed for the flow in the registry, as `{repo, url}`.
    fn adopt_listed(&self, flow: &Flow) -> Result<()> {
        let known = self.ws.store.read(|db| db.pulls(&flow.id))?;
        for listed in crate::views::listed_pulls(self.ws, flow)? {
            let part = flow
                .standing()
                .find(|part| part.repo.as_str() == listed.repo && known.iter().all(|pull| pull.repo != part.repo));
            let (Some(part), Some(number)) = (part, number_in(&listed.url)) else { continue };
            let pull = self.of(&part.repo)?.forge.pull(number)?;
            if pull.head_branch == part.branch && pull.state != PullState::Closed {
                self.ws.repo(&part.repo)?.pull_head(number, self.cancel)?;
                // As open, so that the look which follows notices if it has merged.
                let linked = LinkedPull { state: PullState::Open, ..linked(&part.repo, &pull) };
                self.ws.store.write(|db| db.put_pull(&flow.id, &linked))?;
            }
        }
        Ok(())
    }

    /// Like [`refresh`](Self::refresh), for a command that can do with what was last seen. Gives what went wrong.
    pub fn refresh_if_possible(&self, flows: &[Flow]) -> Result<Vec<Error>> {
        let mut faults: Vec<Error> = Vec::new();
        for flow in flows.iter().filter(|flow| flow.is_live()) {
            // One forge that is away would be waited for again and again.
            if faults.is_empty() && has_pulls(self.ws, flow)? {
                faults.extend(self.refresh(flow).err());
            }
        }
        self.cancel.check().map(|()| faults)
    }
}

pub fn has_pulls(ws: &Workspace, flow: &Flow) -> Result<bool> {
    Ok(!ws.store.read(|db| db.pulls(&flow.id))?.is_empty() || !crate::views::listed_pulls(ws, flow)?.is_empty())
}

/// The number in a pull request's URL.
pub fn number_in(url: &str) -> Option<u32> {
    let mut after = url.split(['/', '#', '?']).collect::<Vec<_>>().into_iter().rev().peekable();
    std::iter::from_fn(|| Some((after.next()?, *after.peek()?)))
        .find(|(_, before)| ["pull", "pulls"].contains(before))?
        .0
        .parse()
        .ok()
}

fn linked(repo: &RepoName, pull: &Pull) -> LinkedPull {
    LinkedPull {
        repo: repo.clone(),
        number: pull.number,
        url: pull.url.clone(),
        branch: pull.head_branch.clone(),
        base: pull.base.clone(),
        stack_position: None,
        head: pull.head.clone(),
        state: pull.state,
        draft: pull.draft,
        merged_as: pull.merged_as.clone(),
        readiness: Readiness::default(),
        size_reason: None,
        layer: None,
        commits: Vec::new(),
        source: pull.head.clone(),
    }
}
