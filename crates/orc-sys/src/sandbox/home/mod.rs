//! Decides what jobs get of the user's home folder and environment.

pub(super) mod layout;
mod links;
mod registries;
mod scripts;
mod variables;
mod visibility;

pub(super) use self::layout::UserHome;
pub use self::links::HomeLink;
pub(super) use self::links::{installed_links, links_to};
pub(super) use self::registries::Registries;
pub use self::registries::{HomeFile, RegistryCredentials};
pub(super) use self::scripts::{first_operands, script_words};
pub(super) use self::variables::{add_to_path, point_at_home, split_environment};
pub(super) use self::visibility::{Boundaries, VisiblePaths};
