//! Follows the checks through scripts, Makefiles and `package.json` to the runners that they start.

mod follower;
mod make;
mod packages;
mod programs;
mod reached;
mod runners;
mod shell_state;

pub use self::follower::{follow, follow_in};
pub use self::reached::{MakeRun, Reached};
