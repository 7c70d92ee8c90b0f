//! Works out the phase of a flow.
//!
//! The phase follows from the flow's status, tasks and pull requests. A flow that was started from
//! a request also has a checkpoint: the first phase that it has not finished.

use orc_model::error::Result;
use orc_model::names::FlowId;
use orc_model::records::{EventKind, FlowStatus, Phase};

use crate::row::Columns;
use crate::{Db, Purpose, now};

/// What the store knows of a flow that decides its phase.
#[derive(Clone, Copy)]
struct Facts {
    status: FlowStatus,
    has_tasks: bool,
    has_unfinished_tasks: bool,
    has_pulls: bool,
}

/// Returns the phase that a started flow's status, tasks and pull requests imply. It never returns
/// QA, because none of those shows that QA is due; `limit_to_checkpoint` adds that phase.
fn phase_from_facts(facts: Facts) -> Phase {
    if matches!(facts.status, FlowStatus::Completed | FlowStatus::Abandoned) {
        return Phase::Cleanup;
    }
    if facts.has_pulls {
        return Phase::Address;
    }
    let has_work_to_land = facts.has_tasks || facts.status == FlowStatus::PartlyLanded;
    if has_work_to_land && !facts.has_unfinished_tasks {
        Phase::Ship
    } else {
        Phase::Implement
    }
}

/// Returns `phase`, or the checkpoint if that is earlier.
///
/// The facts do not show that QA is still due, or that shipping stopped halfway. They do show how
/// far a flow is up to QA, so an earlier checkpoint counts as QA.
fn limit_to_checkpoint(phase: Phase, checkpoint: Phase) -> Phase {
    if phase == Phase::Cleanup {
        return phase;
    }
    phase.min(checkpoint.max(Phase::Qa))
}

impl Db<'_> {
    /// Works out the flow's phase again, and stores it.
    ///
    /// If there is new work after QA, the flow's checkpoint goes back to QA.
    pub(crate) fn refresh_phase(&self, id: &FlowId) -> Result<()> {
        let mut phase = self.facts(id)?.map_or(Phase::Start, phase_from_facts);
        if let Some(checkpoint) = self.checkpoint(id)? {
            // New work after QA makes QA due again.
            if checkpoint == Phase::Ship && phase == Phase::Implement && self.has_qa(id)? {
                self.set_checkpoint(id, Phase::Qa)?;
            }
            phase = limit_to_checkpoint(phase, checkpoint);
        }
        let sql = "UPDATE flows SET phase = ?, updated_at = ? WHERE id = ?";
        self.execute(sql, [&phase.to_string(), &now(), id.as_str()])
    }

    /// Records that every phase before `phase` is finished. It does nothing for a flow that was
    /// started without a request.
    pub fn advance_to_phase(&self, id: &FlowId, phase: Phase) -> Result<()> {
        let checkpoint = self.checkpoint(id)?;
        if checkpoint.is_none_or(|checkpoint| checkpoint >= phase) {
            return Ok(());
        }
        self.set_checkpoint(id, phase)?;
        self.refresh_phase(id)?;
        let sql = "SELECT phase FROM flows WHERE id = ?";
        let stored = self.one(sql, [id.as_str()], |row| row.parsed("phase"))?;
        self.flow_event(id, EventKind::Phase, &stored.unwrap_or(phase).to_string())
    }

    /// Reads the facts of a flow. Returns `None` for a flow that so far is only a request.
    fn facts(&self, id: &FlowId) -> Result<Option<Facts>> {
        let sql = "
            SELECT status,
                EXISTS (SELECT 1 FROM tasks WHERE flow = ?1) AS has_tasks,
                EXISTS (SELECT 1 FROM tasks WHERE flow = ?1 AND status != 'closed') AS unfinished,
                EXISTS (SELECT 1 FROM pulls JOIN flow_repos USING (flow, repo)
                        WHERE flow = ?1) AS has_pulls
            FROM flows WHERE id = ?1";
        self.one(sql, [id.as_str()], |row| {
            Ok(Facts {
                status: row.parsed("status")?,
                has_tasks: row.get("has_tasks")?,
                has_unfinished_tasks: row.get("unfinished")?,
                has_pulls: row.get("has_pulls")?,
            })
        })
    }

    /// Returns whether the flow has a QA phase, which every requested flow but a fan-out does.
    fn has_qa(&self, id: &FlowId) -> Result<bool> {
        let request = self.flow_request(id)?;
        Ok(request.is_some_and(|request| request.purpose != Purpose::FanOut))
    }

    fn checkpoint(&self, id: &FlowId) -> Result<Option<Phase>> {
        let sql = "SELECT checkpoint FROM courses WHERE id = ?";
        self.one(sql, [id.as_str()], |row| row.parsed("checkpoint"))
    }

    fn set_checkpoint(&self, id: &FlowId, phase: Phase) -> Result<()> {
        let sql = "UPDATE courses SET checkpoint = ? WHERE id = ?";
        self.execute(sql, [&phase.to_string(), id.as_str()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_phase_advances_with_the_facts() {
        let mut facts = Facts {
            status: FlowStatus::InProgress,
            has_tasks: false,
            has_unfinished_tasks: false,
            has_pulls: false,
        };
        assert_eq!(phase_from_facts(facts), Phase::Implement);
        facts.has_tasks = true;
        assert_eq!(phase_from_facts(facts), Phase::Ship);
        facts.has_unfinished_tasks = true;
        assert_eq!(phase_from_facts(facts), Phase::Implement);
        facts.has_pulls = true;
        assert_eq!(phase_from_facts(facts), Phase::Address);
        facts.status = FlowStatus::Abandoned;
        assert_eq!(phase_from_facts(facts), Phase::Cleanup);
    }

    #[test]
    fn a_checkpoint_holds_a_flow_at_qa_unless_it_is_over() {
        use Phase::{Cleanup, Implement, Plan, Qa, Ship};
        assert_eq!(limit_to_checkpoint(Ship, Implement), Qa);
        assert_eq!(limit_to_checkpoint(Implement, Plan), Implement);
        assert_eq!(limit_to_checkpoint(Cleanup, Qa), Cleanup);
    }
}
