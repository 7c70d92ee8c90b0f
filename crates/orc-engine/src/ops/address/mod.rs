//! Turns review comments and failed CI jobs into tasks, runs them, pushes the result, and replies.

mod collect;
mod mark;
mod reply;
mod work;

pub use self::collect::{Collected, Untrusted};
pub use self::reply::Reply;
pub use self::work::{Address, Watching};
