//! Resets a folder that a job may have changed to a known set of files.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_model::error::Result;

use super::{children, remove, write};

/// The bits of a file's mode that apply to its owner.
const OWNER_BITS: u32 = 0o700;

/// Makes `dir` hold the files `wanted`, each a relative path with its content, and nothing else
/// except `spared`.
///
/// A file that is right already stays, since reading a file is much cheaper than creating one.
pub fn mirror(dir: &Path, wanted: &[(PathBuf, Vec<u8>)], spared: Option<&Path>) -> Result<()> {
    let mut pending = vec![dir.to_owned()];
    let mut intact = Vec::new();
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else {
            continue;
        };
        let name = path.strip_prefix(dir).unwrap_or(&path);
        if is_usable_folder(&found) && holds_wanted_file(name, wanted) {
            pending.extend(children(&path));
        } else if let Some((_, content)) = wanted.iter().find(|(file, _)| file == name)
            && is_intact(&path, &found, content)
        {
            intact.push(name.to_owned());
        } else if Some(name) != spared {
            remove(&path)?;
        }
    }
    for (file, content) in wanted {
        if !intact.contains(file) {
            write(&dir.join(file), content)?;
        }
    }
    Ok(())
}

/// Returns whether `found` is a folder that its owner may list, enter and change.
fn is_usable_folder(found: &Metadata) -> bool {
    found.is_dir() && found.mode() & OWNER_BITS == 0o700
}

fn holds_wanted_file(folder: &Path, wanted: &[(PathBuf, Vec<u8>)]) -> bool {
    wanted
        .iter()
        .any(|(file, _)| file != folder && file.starts_with(folder))
}

/// Returns whether `path` is a regular file with `content`, the usual mode, and no other hard link.
fn is_intact(path: &Path, found: &Metadata, content: &[u8]) -> bool {
    found.is_file()
        && found.nlink() == 1
        && found.mode() & OWNER_BITS == 0o600
        && found.len() == content.len() as u64
        && fs::read(path).is_ok_and(|bytes| bytes == content)
}
