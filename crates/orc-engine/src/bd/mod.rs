//! orc's `bd`: the commands of the worker contract, for one attempt, on its task and that task's children.

mod channel;
mod commands;
mod shapes;
mod syntax;

pub(crate) use self::channel::{Answerer, Channel};
pub use self::channel::{COMMAND, Reply, client};
pub(crate) use self::commands::{Desk, limit_reached};
