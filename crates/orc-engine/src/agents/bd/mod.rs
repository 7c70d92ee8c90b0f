//! Implements orc's own `bd`: the commands that a worker may run during one attempt, on its task
//! and that task's children.

mod children;
mod commands;
mod handler;
mod output;
mod scope;
mod syntax;
mod update;

pub(crate) use self::children::limit_reached;
pub(crate) use self::handler::BdHandler;
