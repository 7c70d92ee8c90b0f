//! The small tables: `[pool]`, `[hooks]`, `[qa]` and `[ship]`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::patterns::Patterns;
use super::values::{CommandLine, Period, Size};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pool {
    /// The disk space that the trees of workers and checks may use. Above it, idle trees are
    /// deleted.
    pub max_size: Size,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            max_size: Size(50_000_000_000),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    /// A command that runs, outside the sandbox, when a task starts to wait for a person, when a
    /// run ends, and when a run with `--watch` runs out of work.
    pub notify: Option<CommandLine>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Qa {
    /// Whether an agent tests the acceptance criteria.
    pub walk: bool,
    /// How many times `orc flow` has workers fix QA failures and runs QA again, before it stops.
    ///
    /// Default: `2`; with `--plan`, `0`.
    pub rounds: Option<u32>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ship {
    /// The size budget: how many lines one pull request may add and delete. `--max-loc` overrides
    /// it.
    pub max_loc: u32,
    /// Files to leave out of that count, in addition to lock files and generated files.
    pub not_counted: Patterns,
    /// The format of the Linked PRs block. `--style` overrides it.
    pub style: Style,
    /// How often `orc land` and `orc address --watch` poll the forge.
    pub poll: Period,
}

impl Default for Ship {
    fn default() -> Self {
        Self {
            max_loc: 300,
            not_counted: Patterns::default(),
            style: Style::Verbose,
            poll: Period(Duration::from_secs(20)),
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, Display, EnumString, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Style {
    Verbose,
    Caveman,
}
