//! Gives the pre-commit framework a folder that it can write.
//!
//! The framework writes to its home on every run. The user's own holds programs that later run with the user's rights,
//! so no job may write there.

use std::path::PathBuf;

use orc_exec::tree::Slot;
use orc_model::error::Result;
use orc_sys::files;
use orc_sys::host::Host;

pub(super) const VARIABLE: &str = "PRE_COMMIT_HOME";

/// The framework's list of the environments that it has installed, with their absolute paths.
const DATABASE: &str = "db.db";

/// Readies the slot's own home. It starts with the user's list, so that only what the user lacks is installed again.
pub(super) fn prepare(host: &Host, slot: &Slot) -> Result<PathBuf> {
    let home = slot.orc_path("pre-commit");
    let stamp = slot.orc_path("pre-commit-seed");
    let default_home = || Some(host.folder("XDG_CACHE_HOME", ".cache")?.join("pre-commit"));
    let users_home = host.var(VARIABLE).map(PathBuf::from).or_else(default_home);
    let users_list = users_home
        .map(|folder| folder.join(DATABASE))
        .filter(|list| files::is_real_file(list));

    let version = format!(
        "{:?}",
        users_list
            .as_ref()
            .and_then(|list| list.metadata().ok()?.modified().ok())
    );
    if files::is_real_dir(&home) && files::read(&stamp)?.as_deref() == Some(version.as_bytes()) {
        return Ok(home);
    }
    files::reset_dir(&home)?;
    if let Some(list) = users_list {
        files::copy(&list, &home.join(DATABASE))?;
    }
    files::write(&stamp, version)?;
    Ok(home)
}
