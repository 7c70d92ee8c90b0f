//! Finds what no person would commit in the files of a patch set.
//!
//! [`find`] looks at one file and needs nothing else. Most patch sets end there. Only for a finding
//! does the caller have to look at the base, with [`without_earlier`] and [`Base::excuses`].

mod base;
mod conflict_markers;
mod env_files;
mod file;
mod finding;
mod leftovers;
mod links;
mod scan;
mod secrets;
#[cfg(test)]
mod tests;

pub use self::base::{Base, TrackedFile};
pub use self::file::{File, FileKind, MAX_FILE_SIZE};
pub use self::finding::{Fault, Finding, condense, without_earlier};
pub use self::leftovers::{Leftover, LeftoverKind, LeftoverRule, LeftoverRules};
pub use self::links::Surroundings;
pub use self::scan::find;
pub use self::secrets::{PRIVATE_KEY_LABEL, Secret, SecretKind, redact};
