//! Tells a repo's test suite from its code, and mixes the suite of one commit with the code of another.

mod split;
mod tree;

pub use self::split::{Change, Edit, Split, names_known_runner, split};
pub use self::tree::{Blobs, File, Files, Tree};
