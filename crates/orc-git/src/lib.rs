//! The only code in orc that runs git.
//!
//! Three types carry everything. [`Git`] names a git directory and says how git runs there. It
//! builds a `GitCommand`, which is one run of git. [`Repo`] is one of the user's repositories, with
//! its settings. Each is defined in a file of its own, and the other modules add methods to them.
//!
//! | Module | Its job |
//! |---|---|
//! | `pool` | Prepares pooled trees for workers and checks, and takes the results back |
//! | `submodules` | Finds, fetches and checks out submodules, and guards their unpushed commits |
//! | `remote` | Fetches, pushes, publishes branches, and sends packs to other machines |
//! | `checkouts` | Manages worktrees, finds edits, and moves a branch together with its files |
//! | `history` | Reads and writes refs, commits, diffs and merges, and touches no checkout |
//! | `config` | Reads git's configuration, and finds the hooks and scripts that it names |
//! | `probe` | Tries out, for `orc doctor`, what a run will ask of git |
//! | `repo`, `repos` | Defines a repo, and the set of a workspace's repos |
//! | `run` | Builds and runs one git command, with hooks off and with retries |
//! | `locks` | Records the locks that git may take, and removes those of a killed orc |
//! | [`layout`] | Finds repositories by their files, without running git |
//! | `objects`, `parse`, `cache`, `credentials` | Plain data, and parsers of git's output |

mod cache;
mod checkouts;
mod config;
mod credentials;
mod history;
pub mod layout;
mod locks;
mod objects;
mod parse;
mod pool;
mod probe;
mod remote;
mod repo;
mod repos;
mod run;
mod submodules;

pub use self::checkouts::{Advance, Checkout};
pub use self::config::hooks::{
    COMMIT_MSG, HOOK_EVENTS, Hook, PRE_COMMIT, PRE_PUSH, PREPARE_COMMIT_MSG,
};
pub use self::config::outside_rules::OutsideRules;
pub use self::history::{DateAndSubject, Signature, withdrawn};
pub use self::layout::git_dir::borrowed_objects;
pub use self::locks::stale::locks_below;
pub use self::objects::{Changed, Entry, Merge, Rebase};
pub use self::pool::{Role, Staged};
pub use self::remote::mirror::ResultCommits;
pub use self::remote::names::Urls;
pub use self::repo::Repo;
pub use self::repos::Repos;
pub use self::run::Git;
pub use self::submodules::Submodule;
