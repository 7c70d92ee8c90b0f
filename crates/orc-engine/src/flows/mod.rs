//! Makes the branches and worktrees of a flow, and undoes a start that did not finish.

pub(crate) use crate::ops::ship::give_own_flow;
pub(crate) use crate::ops::start::roll_back;
