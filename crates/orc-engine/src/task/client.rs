//! Judges a patch set that an MCP client has made, exactly as a worker's is judged.

use orc_exec::agent::Agent;
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::policy::Verdict;
use orc_model::records::PatchSet;
use orc_store::Lease;
use orc_sys::progress::Watch;

use super::{StartPoint, TaskRun};
use crate::targets;
use crate::targets::Target;
use crate::workspace::Workspace;

/// Records a decision or holds the task for a person. A `ship` does not queue it: the client asks for the merge.
pub fn evaluate(
    ws: &Workspace,
    lease: &Lease,
    patch_set: &PatchSet,
    autonomy: Autonomy,
    watch: Watch,
) -> Result<()> {
    let (repo, flow) = (
        ws.repo(&patch_set.repo)?,
        targets::flow_of(ws, &lease.task)?,
    );
    let target = Target::of_task(ws, repo, &lease.task, flow.as_ref(), watch.cancel)?;
    let ground = StartPoint {
        target,
        base: patch_set.base.clone(),
        needs: targets::needs(ws, repo, flow.as_ref(), watch.cancel)?,
    };
    let agent = &Agent::named(&ws.config, ws.config.reviewer())?;
    let (setback, laid_ahead) = Default::default();
    let leased = TaskRun {
        ws,
        lease,
        agent,
        autonomy,
        flow,
        for_client: true,
        setback,
        laid_ahead,
        watch,
    };
    leased.judge(patch_set, &ground)?;
    watch.cancel.check()?;
    match leased.setback.take() {
        Some(failure) => {
            Err(Error::failed(Code::Reviewer, failure.to_string()).hint("evaluate it again later"))
        }
        None => Ok(()),
    }
}

impl TaskRun<'_> {
    /// A client picks what it submits, so any edit would otherwise get it past a person who had sent its work back.
    pub(super) fn open_objection(&self) -> Result<Option<String>> {
        if !self.for_client {
            return Ok(None);
        }
        let last = self
            .ws
            .store
            .read(|db| db.decisions(&self.task().id))?
            .into_iter()
            .rfind(|made| made.by_person);
        let objection = last.filter(|made| made.verdict != Verdict::Ship);
        Ok(objection.map(|made| format!("{} sent {} back", made.author, made.patch_set)))
    }
}
