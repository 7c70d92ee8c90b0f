//! Problems in a task's work other than failed checks, and who has been told of them.

use orc_model::error::Result;
use orc_model::evidence::Declaration;
use orc_model::names::{Oid, PatchSetId, TaskId};
use orc_model::unfinished::Unfinished;
use serde::{Deserialize, Serialize};

use crate::Db;
use crate::row::to_json;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    /// The problems that a worker has been told of. If one remains afterwards, a person decides.
    pub reported: Vec<String>,
    pub unfinished: Option<UnfinishedWork>,
    /// The tests that the task's workers say they have changed on purpose.
    pub declared: Declaration,
    /// The patch set that has been through `pre-commit` and was not refused.
    pub pre_commit_passed: Option<PatchSetId>,
    /// The patch set whose refusal by a hook has been shown. A person's `ship` overrides it.
    pub refusal_shown: Option<PatchSetId>,
}

/// A git operation or a stash that was left in one of the task's trees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnfinishedWork {
    pub state: Unfinished,
    /// The saved commit that has all of that tree's commits in its history.
    pub saved: Option<Oid>,
    /// Whether it was seen in the latest tree, and not only in an earlier one.
    pub is_current: bool,
}

fn meta_key(task: &TaskId) -> String {
    format!("findings/{task}")
}

impl Db<'_> {
    pub fn findings(&self, task: &TaskId) -> Result<Findings> {
        let Some(text) = self.meta(&meta_key(task))? else {
            return Ok(Findings::default());
        };
        Ok(serde_json::from_str(&text).unwrap_or_default())
    }

    /// Adds to the tests that the task's workers say they have changed on purpose.
    pub fn declare_changed_tests(&self, task: &TaskId, declared: &Declaration) -> Result<()> {
        self.update_findings(task, |findings| findings.declared.extend(declared))
    }

    /// Changes the findings of a task. Most tasks have none, so only a real change is written.
    pub fn update_findings(&self, task: &TaskId, update: impl FnOnce(&mut Findings)) -> Result<()> {
        let before = self.findings(task)?;
        let mut after = before.clone();
        update(&mut after);
        if after != before {
            self.set_meta(&meta_key(task), &to_json(&after))?;
        }
        Ok(())
    }
}
