//! A workspace: its repos, its configuration and its store.
//!
//! `detect` finds the [`Place`] of a workspace from a folder, and `load` opens the [`Workspace`]
//! there. The other modules each add the methods for one subject.

mod bare;
mod check_mutexes;
mod clean_guard;
mod config_backup;
mod config_files;
mod detect;
pub(crate) mod link_file;
mod load;
mod lone_store;
mod machine;
mod members;
mod moved;
mod place;
mod reload;
mod repos;
mod rewrite;
mod runner_state;
mod same_suites;
mod saved_work;
mod select;
mod settings;
pub(crate) mod shared_file;
mod state;
mod trust;

pub(crate) use self::config_backup::has_seen_config;
pub use self::detect::locate;
pub use self::place::{CONFIG, Context, Place};
pub(crate) use self::same_suites::ChangeKey;
pub use self::select::RepoChoice;
pub(crate) use self::settings::{
    config_with_text, ignored_keys, load_config, personal_config, read_text,
};
pub use self::state::Workspace;
pub(crate) use self::trust::refuse_untrusted;
