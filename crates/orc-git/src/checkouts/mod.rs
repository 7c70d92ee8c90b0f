//! Works on a repo's checkouts: the user's own, and linked worktrees.
//!
//! - `checkout` finds them, and `worktrees` adds, repairs and removes them.
//! - `create` makes a new repo with its first checkout.
//! - `edits`, `phantom_edits` and `nested` find the work in one that no commit has.
//! - `included` copies the files that `include_patterns` selects.
//! - `setup_output` remembers the files that `setup` has made in a worktree.
//! - `advance` moves a branch together with its checkout. It takes `branch_locks`, looks for
//!   `obstacles`, and writes files through `update_files`.

mod advance;
mod branch_locks;
mod checkout;
mod create;
mod edits;
mod include_patterns;
mod included;
mod index_lock;
mod nested;
mod obstacles;
mod phantom_edits;
mod setup_output;
mod switching;
mod update_files;
mod worktrees;

pub use self::advance::Advance;
pub use self::checkout::Checkout;
