//! The settings of `orc.toml`, with their defaults.
//!
//! The comments on keys are the configuration reference. A default that is not a plain value goes
//! in a last paragraph that starts with `Default:`.

mod agent_access;
mod gate;
mod ignored_keys;
mod invalid;
mod layer;
mod loosening;
pub mod nomad;
mod patterns;
mod prices;
mod protected;
mod repo;
mod root;
mod run;
mod sandbox;
mod schema;
pub mod services;
mod tables;
mod values;

pub use self::agent_access::variable_reference;
pub use self::gate::{Approval, Gate, OnConflict, TestGuard};
pub use self::invalid::Invalid;
pub use self::layer::{Layer, merge};
pub use self::patterns::Patterns;
pub use self::prices::Prices;
pub use self::protected::ProtectedPaths;
pub use self::repo::{ForgeKind, Landing, RepoSettings, Strategy};
pub use self::root::Config;
pub use self::run::{Agent, Autonomy, RoleKeys, Run};
pub use self::sandbox::{NetworkSetting, Sandbox};
pub use self::schema::schema;
pub use self::tables::{Hooks, Pool, Qa, Ship, Style};
pub use self::values::{CommandLine, Dollars, Period, Size};
