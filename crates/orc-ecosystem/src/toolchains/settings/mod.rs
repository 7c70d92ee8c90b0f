//! Reads the package managers' settings, and makes the copies that jobs get.

mod copy;
mod filter;
mod lines;
mod netrc;
mod script;
mod tables;
mod xml;

pub(super) use self::copy::entries;
pub use self::copy::referenced_variables;
pub use self::filter::Audience;
pub(super) use self::filter::Entry;
pub use self::netrc::netrc_for_hosts;
