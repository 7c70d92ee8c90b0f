//! What changes in the store when its workspace has been moved, renamed or copied.

use orc_model::error::Result;
use orc_model::names::{RepoName, TaskId};
use orc_model::task::Change;

use crate::Db;

const TABLES_WITH_REPO: &[&str] = &[
    "bases",
    "flow_repos",
    "tasks",
    "patch_sets",
    "saved",
    "moves",
    "pulls",
    "feedback",
    "flow_evidence",
    "flaky_tests",
    "proofs",
    "task_worktrees",
];

impl Db<'_> {
    /// Changes the name of a repo in each of `TABLES_WITH_REPO`.
    pub fn rename_repo(&self, old: &RepoName, new: &RepoName) -> Result<()> {
        for table in TABLES_WITH_REPO {
            let sql = format!("UPDATE {table} SET repo = ? WHERE repo = ?");
            self.execute(&sql, [new.as_str(), old.as_str()])?;
        }
        Ok(())
    }

    /// Gives a copy of a store a new id, and with it a pool of its own.
    ///
    /// The old pool, with the worktrees and the unsaved work in it, stays with the original.
    pub fn leave_pool(&self) -> Result<()> {
        let worked_on_by_clients = "
            SELECT id FROM tasks
            WHERE status = 'in_progress' AND id IN (SELECT task FROM worktrees WHERE NOT cleaned)";
        let tasks: Vec<TaskId> = self.names(worked_on_by_clients, [])?;
        let statements = [
            "UPDATE meta SET value = lower(hex(randomblob(5))) WHERE key = 'id'",
            "UPDATE worktrees SET cleaned = 1",
            "UPDATE attempts SET slot = NULL, unsaved = 0",
        ];
        for sql in statements {
            self.execute(sql, [])?;
        }
        // This comes last, because a task that still had its worktree would go back to the client.
        for task in &tasks {
            let why = "the workspace was copied, and the task's worktree stays with the original";
            self.change(task, &Change::Release, why)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use orc_model::config::Autonomy;
    use orc_model::names::{Oid, WorktreeId};
    use orc_model::task::State;

    use super::*;
    use crate::{NewTask, NewWorktree, Store};

    #[test]
    fn a_copy_frees_the_tasks_that_clients_work_on() {
        let dir = tempfile::tempdir().unwrap();
        let state_in_copy = Store::at(dir.path()).write(|db| {
            let task = db.add_task(&NewTask {
                repo: Some(RepoName::new("app")),
                ..NewTask::default()
            })?;
            db.add_worktree(&NewWorktree {
                id: &WorktreeId::new("wt-1"),
                task: &task,
                owns_task: false,
                reference: None,
                slot: Path::new("client-1"),
                base: &Oid::new("abc"),
                autonomy: Autonomy::L2,
            })?;
            db.leave_pool()?;
            Ok(db.task(&task)?.state)
        });
        assert_eq!(state_in_copy.unwrap(), State::OPEN);
    }
}
