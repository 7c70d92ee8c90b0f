//! The files under `.orc` that show the store to people and to the orc plugin.
//!
//! Each of them can be written again from the store, which [`refresh`] does.

mod evidence;
mod link;
mod pages;
mod paths;
mod plugin;
mod registry;
mod registry_file;
mod snapshot;
mod update;

pub use self::evidence::qa_evidence;
pub use self::paths::{pages_dir, plan_path};
pub use self::plugin::{PluginSession, damaged_files, evict, listed_pulls, read_plugin_sessions};
pub use self::update::{are_stale, refresh};
