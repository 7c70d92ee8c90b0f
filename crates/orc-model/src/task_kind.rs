//! What a task asks of its worker, where that is more than to implement it.

use serde::{Deserialize, Serialize};

use crate::names::Oid;
use crate::roles::Role;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskKind {
    #[default]
    Implement,
    /// Fix a failure. With `maybe_elsewhere`, its cause may lie in another repo.
    Fix { maybe_elsewhere: bool },
    /// Follow a prompt that was given to several repos, in one of them.
    FanOut,
    /// Run this shell command, which was given to several repos. Its exit code is the result.
    Exec(String),
    /// Write a test under which the checks fail. The task then goes on to `PassTest`.
    WriteTest,
    /// Fix the fault, and keep the test that `head` added to `base`.
    PassTest {
        base: Oid,
        head: Oid,
        /// The names of the tests that failed without a fix, if they were counted.
        #[serde(default)]
        tests: Vec<String>,
    },
}

impl TaskKind {
    /// Returns the role whose instructions the task's worker gets.
    pub fn role(&self) -> Role {
        match self {
            Self::Implement | Self::FanOut | Self::Exec(_) => Role::Implementer,
            Self::WriteTest => Role::TestAuthor,
            Self::Fix { .. } | Self::PassTest { .. } => Role::Fixer,
        }
    }

    /// Returns whether a worker may succeed without changing anything.
    pub fn may_change_nothing(&self) -> bool {
        matches!(
            self,
            Self::FanOut
                | Self::Exec(_)
                | Self::Fix {
                    maybe_elsewhere: true
                }
        )
    }

    /// Returns whether a worker may split the task.
    ///
    /// Children land separately, but a regression test has to land together with its fix.
    pub fn may_split(&self) -> bool {
        !matches!(self, Self::WriteTest | Self::PassTest { .. })
    }
}
