//! Makes the branches and worktrees of a flow, and undoes a start that did not finish.
//!
//! A start has two steps. [`survey`] looks at every repo and writes nothing. [`create`] then makes
//! the flow in all of the repos or in none.

mod collision;
mod create;
mod errors;
mod naming;
mod own_flow;
mod roll_back;
mod saved_work;
mod set_up;
mod survey;
pub(crate) mod worktree_files;

pub(crate) use self::collision::own_plan;
pub use self::collision::{Collision, Obstacle};
pub(crate) use self::create::{NewFlow, create};
pub use self::naming::OnCollision;
pub(crate) use self::naming::branch_for_goal;
pub(crate) use self::own_flow::{flow_without_tasks, give_own_flow};
pub(crate) use self::roll_back::roll_back;
pub(crate) use self::saved_work::save;
pub(crate) use self::set_up::{
    report_changed_dependencies, set_up_worktree, set_up_worktrees, tips_of_set_up_worktrees,
};
pub(crate) use self::survey::{Survey, survey};
