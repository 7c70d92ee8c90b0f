//! Works with submodules.
//!
//! `gitmodules` reads their declarations. `objects` finds the repo that holds a submodule's
//! objects, and fetches commits into it. `update` checks them out in a person's worktree, and
//! `unpushed` guards a push.

mod gitmodules;
mod objects;
mod unpushed;
mod update;

pub use self::gitmodules::Submodule;
pub(crate) use self::update::SOURCE_POINTER;
