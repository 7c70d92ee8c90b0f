//! Reads a repo's git configuration, and finds the hooks, scripts and rules that it names.

mod entries;
mod exclude;
pub(crate) mod hooks;
pub(crate) mod outside_rules;
mod scripts;
mod settings;

pub(crate) use self::entries::GitConfig;
