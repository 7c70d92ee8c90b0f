//! Names the packs that orc writes, finds them, and removes the `.keep` files that protect them.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_sys::files;

/// The name of each of orc's packs is this prefix, the id of its process, and a random part.
///
/// Git would name a pack by its content. A `git gc` that has decided to delete a pack would then
/// delete a new one with the same content too, kept or not.
pub const PREFIX: &str = "pack-0c0c0c0c";

/// The number of hexadecimal digits in the id of a process.
pub const PROCESS_ID_LENGTH: usize = 16;

/// A file of one of orc's packs.
pub struct PackFile {
    pub path: PathBuf,
    /// The id of the process that wrote it.
    pub owner: String,
}

/// Returns the files of orc's packs whose names end with `extension`.
pub fn find(common_dir: &Path, extension: &str) -> Vec<PackFile> {
    let mut found = Vec::new();
    for path in files::children(&common_dir.join("objects/pack")) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(after_prefix) = name.strip_prefix(PREFIX)
            && let Some(owner) = after_prefix.get(..PROCESS_ID_LENGTH)
            && name.ends_with(extension)
        {
            let owner = owner.to_owned();
            found.push(PackFile { path, owner });
        }
    }
    found
}

/// Leaves the packs of the process `owner` to `git gc`.
pub fn release(common_dir: &Path, owner: &str) -> Result<()> {
    for keep in find(common_dir, ".keep") {
        if keep.owner != owner {
            continue;
        }
        // A pack without an index is one that a crash interrupted, and git would never remove it.
        if !keep.path.with_extension("idx").exists() {
            files::remove(&keep.path.with_extension("pack"))?;
        }
        files::remove(&keep.path)?;
    }
    Ok(())
}
