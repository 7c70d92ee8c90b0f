//! Finds repositories by their files. That is quicker than asking git, and never finds an enclosing
//! repo by mistake.

mod bare;
pub(crate) mod git_dir;
mod location;

pub use self::location::RepoLocation;
