//! Finds what belongs only to work that landed long ago, and so need not be kept.
//!
//! Each query takes a `cutoff`, in the form of [`now`](crate::now). A task has landed before it if
//! its commit was on its target by then, its flow had landed as a whole, and neither is reverted.

use orc_model::error::Result;
use orc_model::names::{AttemptId, Branch, FlowId, Oid};
use orc_model::records::Saved;

use crate::Db;
use crate::row::Columns;
use crate::saved::read_saved;

/// Defines the flows and the tasks that have landed before `?1`, and the patch sets of all others.
const WITH_LANDED: &str = "
    WITH landed_flows AS (
        SELECT id FROM flows WHERE status = 'completed'
        AND id NOT IN (SELECT flow FROM moves WHERE flow IS NOT NULL AND at >= ?1)
        AND id NOT IN (SELECT flow FROM flow_repos WHERE reverted)
    ), landed_tasks AS (
        SELECT tasks.id, cargo.commit_id, coalesce(flow_repos.base, moves.branch) AS base
        FROM tasks
        JOIN cargo USING (patch_set)
        JOIN moves ON moves.id = cargo.move
        LEFT JOIN flow_repos ON flow_repos.flow = tasks.flow AND flow_repos.repo = tasks.repo
        WHERE resolution = 'landed' AND NOT tasks.reverted AND state = 'made' AND moves.at < ?1
        AND (tasks.flow IS NULL OR (tasks.flow IN landed_flows AND flow_repos.landed IS NOT NULL))
    ), other_patch_sets AS (
        SELECT id, checks FROM patch_sets
        WHERE CASE WHEN task IS NOT NULL THEN task NOT IN (SELECT id FROM landed_tasks)
                   ELSE flow IS NULL OR flow NOT IN landed_flows END
    )";

/// Saved work of a task that has landed.
pub struct LandedSaved {
    pub saved: Saved,
    /// The commit with which the task landed.
    pub commit: Oid,
    /// The branch that should have that commit.
    pub base: Branch,
}

impl Db<'_> {
    /// Returns the saved work of the tasks that landed before `cutoff`, except that which has
    /// stashes or other work that no patch set held.
    pub fn saved_of_tasks_landed_before(&self, cutoff: &str) -> Result<Vec<LandedSaved>> {
        let sql = format!(
            "{WITH_LANDED}
             SELECT saved.*, landed_tasks.commit_id AS landed_as, base FROM saved
             JOIN landed_tasks ON landed_tasks.id = task
             WHERE NOT has_asides GROUP BY saved.id"
        );
        self.all(&sql, [cutoff], |row| {
            Ok(LandedSaved {
                saved: read_saved(row)?,
                commit: row.text("landed_as")?,
                base: row.text("base")?,
            })
        })
    }

    pub fn attempts_of_tasks_landed_before(&self, cutoff: &str) -> Result<Vec<AttemptId>> {
        let sql = format!(
            "{WITH_LANDED} SELECT id FROM attempts WHERE task IN (SELECT id FROM landed_tasks)"
        );
        self.names(&sql, [cutoff])
    }

    pub fn flows_landed_before(&self, cutoff: &str) -> Result<Vec<FlowId>> {
        self.names(
            &format!("{WITH_LANDED} SELECT id FROM landed_flows"),
            [cutoff],
        )
    }

    /// Returns the paths of the logs of the checks on all work that had not landed before `cutoff`.
    pub fn check_logs_in_use(&self, cutoff: &str) -> Result<Vec<String>> {
        let sql = format!(
            "{WITH_LANDED}
             SELECT value ->> 'log' FROM check_runs, json_each(results)
             WHERE value ->> 'log' IS NOT NULL AND check_runs.id IN (
                 SELECT checks FROM other_patch_sets
                 UNION SELECT run.value FROM moves, json_each(moves.checks) run
                 WHERE moves.id IN (SELECT move FROM cargo
                                    WHERE patch_set IN (SELECT id FROM other_patch_sets)))"
        );
        self.names(&sql, [cutoff])
    }

    /// Returns the messages with which tasks wait. One may name a log.
    pub fn attention_messages(&self) -> Result<Vec<String>> {
        let sql = "SELECT coalesce(attention_message, '') FROM tasks
                   WHERE attention_code IS NOT NULL";
        self.names(sql, [])
    }

    /// Deletes the runs of checks from before `cutoff` that were kept only for reuse.
    pub fn forget_unused_check_runs(&self, cutoff: &str) -> Result<()> {
        let sql = "DELETE FROM check_runs WHERE at < ?
                   AND id NOT IN (SELECT checks FROM patch_sets WHERE checks IS NOT NULL)
                   AND id NOT IN (SELECT run FROM test_reports)
                   AND id NOT IN (SELECT value FROM moves, json_each(moves.checks))";
        self.execute(sql, [cutoff])
    }
}
