//! Records the locks that orc's git commands may take, and cleans up after an orc that was killed.

mod holders;
pub(crate) mod pack_files;
pub(crate) mod process_dir;
pub(crate) mod records;
mod repo_locks;
pub(crate) mod stale;

pub(crate) use self::process_dir::ProcessDir;
