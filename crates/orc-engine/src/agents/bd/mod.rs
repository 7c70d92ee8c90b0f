//! orc's `bd`: the commands of the worker contract, for one attempt, on its task and that task's children.

mod commands;
mod shapes;
mod syntax;

pub(crate) use self::commands::{BdHandler, limit_reached};
