//! What each toolchain needs from the user's home and environment, and what it must not get.
//!
//! To add a toolchain, write one [`Toolchain`] in a file of its own, and list it in `list.rs`.

mod c;
mod common;
mod credentials;
mod dotnet;
mod git;
mod go;
mod hosts;
mod jvm;
mod list;
mod node;
mod others;
mod python;
mod ruby;
mod rust;
mod settings;
mod toolchain;
mod variables;

pub use self::credentials::is_credential;
pub use self::git::{git_setting_for_jobs, names_git_path};
pub use self::hosts::{NamedHost, names_hosts, repo_hosts, variable_hosts};
pub use self::list::all;
pub use self::node::{NPM_CACHE_INDEX, PNPM_STORE_SETTING};
pub use self::rust::CARGO_CEILING_VARIABLE;
pub use self::settings::{Audience, netrc_for_hosts, referenced_variables};
pub use self::toolchain::{Format, SettingsFile, Toolchain, matches_name};
pub use self::variables::{
    is_path_variable, is_proxy_variable, is_unrelated_to_registries, value_for_jobs,
    value_for_setup,
};
