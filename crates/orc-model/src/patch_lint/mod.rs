//! Finds things in a patch set that were probably committed by accident, such as secrets, conflict
//! markers and build output.
//!
//! [`find`] looks at one file and needs nothing else. Most patch sets have no findings, and so need
//! no further work. If there are some, the caller reads the base commit and drops those that were
//! there before ([`without_earlier`]) or that the repo keeps on purpose ([`Base::excuses`]).

mod base;
mod conflict_markers;
mod env_files;
mod file;
mod finding;
mod leftovers;
mod links;
mod private_keys;
mod scan;
mod secret_formats;
mod secrets;
#[cfg(test)]
mod tests;
mod tokens;

pub use self::base::{Base, TrackedFile};
pub use self::file::{File, FileKind, MAX_FILE_SIZE};
pub use self::finding::{Fault, Finding, condense, without_earlier};
pub use self::leftovers::{Leftover, LeftoverKind, LeftoverRule, LeftoverRules};
pub use self::links::Surroundings;
pub use self::private_keys::PRIVATE_KEY_LABEL;
pub use self::scan::find;
pub use self::secret_formats::SecretKind;
pub use self::secrets::{Secret, redact};
