//! Tells a repo's test suite from its code, and mixes the suite of one commit with the code of another.
//!
//! | Module | Its job |
//! |---|---|
//! | `split` | Puts the steps together |
//! | `dependencies` | Brings back the dependencies that only the tests had |
//! | `whole` | Decides which files belong to the suite as a whole |
//! | `mixed` | Takes apart the files that hold both suite and code, a module for each format |
//! | `configuration`, `usage` | Find the files that a runner's configuration or a test names |
//! | `commands`, `scripts` | Follow the checks to the scripts and runners that they start |
//! | `makefile`, `sources`, `shell` | Read Makefiles, compilers' commands and shell text |
//! | `names`, `paths`, `tree` | Naming conventions, and access to a commit's files |

pub(crate) mod commands;
mod configuration;
mod dependencies;
mod makefile;
mod mixed;
pub(crate) mod names;
pub(crate) mod paths;
mod scripts;
pub(crate) mod shell;
mod sources;
mod split;
#[cfg(test)]
mod tests;
mod tree;
mod usage;
mod whole;

pub use self::split::{Change, Edit, Split, names_known_runner, split};
pub use self::tree::{Blobs, File, Files, Tree};
