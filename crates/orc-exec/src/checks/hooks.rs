//! Writes the files that make a check's runners report their tests.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use orc_ecosystem::runners::HookFile;
use orc_model::error::Result;
use orc_sys::files::{self, IoContext};

/// Makes `folder` hold exactly `wanted`.
///
/// The files of the slot's last check are nearly always right, and comparing them is quicker than writing them. That
/// check could write the folder, as Python does to cache its bytecode, so everything else is removed.
pub(super) fn write_hooks(folder: &Path, wanted: &BTreeMap<String, HookFile>) -> Result<()> {
    let mut missing: BTreeMap<PathBuf, &HookFile> = BTreeMap::new();
    for (path, file) in wanted {
        missing.insert(folder.join(path), file);
    }
    if is_usable_folder(folder) {
        remove_unwanted(folder, &mut missing)?;
    } else {
        files::reset_dir(folder)?;
    }
    for (path, file) in missing {
        files::write(&path, &file.content)?;
        if file.is_executable {
            fs::set_permissions(&path, Permissions::from_mode(0o755)).at("write", &path)?;
        }
    }
    Ok(())
}

/// Also takes the files that are right out of `missing`.
fn remove_unwanted(folder: &Path, missing: &mut BTreeMap<PathBuf, &HookFile>) -> Result<()> {
    for path in files::children(folder) {
        let holds_wanted = |wanted: &PathBuf| wanted.starts_with(&path) && *wanted != path;
        if missing.get(&path).is_some_and(|file| is_same(&path, file)) {
            missing.remove(&path);
        } else if missing.keys().any(holds_wanted) && is_usable_folder(&path) {
            remove_unwanted(&path, missing)?;
        } else {
            files::remove(&path)?;
        }
    }
    Ok(())
}

fn is_usable_folder(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|found| found.is_dir() && found.permissions().mode() & 0o700 == 0o700)
}

fn is_same(path: &Path, file: &HookFile) -> bool {
    let Ok(found) = path.symlink_metadata() else {
        return false;
    };
    found.is_file()
        && found.len() == file.content.len() as u64
        && (found.permissions().mode() & 0o100 != 0) == file.is_executable
        && fs::read(path).is_ok_and(|content| content == file.content.as_bytes())
}
