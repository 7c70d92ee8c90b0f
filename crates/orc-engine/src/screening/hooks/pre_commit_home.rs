//! Gives the pre-commit framework a folder that it can write.
//!
//! The framework writes to its home on every run. The user's own home holds programs that later run
//! with the user's rights, so no job may write there.

use std::path::{Path, PathBuf};

use orc_exec::tree::Slot;
use orc_model::error::Result;
use orc_sys::files;
use orc_sys::host::Host;
use orc_sys::process::Program;

/// The environment variable that tells the framework where its home is.
const VARIABLE: &str = "PRE_COMMIT_HOME";

/// The framework's list of the environments that it has installed, with their absolute paths.
const DATABASE: &str = "db.db";

/// Gives `program` a home for the framework.
///
/// It starts with a copy of the user's database, so that only what the user lacks is installed
/// again. In the sandbox it lasts for one use of the slot, since a hook may run a worker's code.
pub(super) fn give(host: &Host, slot: &Slot, program: &mut Program) -> Result<()> {
    if program.sandbox.is_none() {
        program.set(VARIABLE, prepare_lasting(host, slot)?);
        return Ok(());
    }
    let home = slot.temp().join("pre-commit");
    let database = users_database(host);
    if !files::is_real_dir(&home) {
        files::reset_dir(&home)?;
        if let Some(database) = &database {
            files::copy(database, &home.join(DATABASE))?;
        }
    }
    program.set(VARIABLE, home);
    // The environments that the database lists lie beside it.
    program.allow(|rules| rules.read(database.as_deref().and_then(Path::parent)));
    Ok(())
}

/// Prepares a home that the slot keeps until the user's database changes, and returns its path.
fn prepare_lasting(host: &Host, slot: &Slot) -> Result<PathBuf> {
    let home = slot.orc_path("pre-commit");
    let version_file = slot.orc_path("pre-commit-seed");
    let database = users_database(host);

    let modified = database
        .as_ref()
        .and_then(|path| path.metadata().ok()?.modified().ok());
    let version = format!("{modified:?}");
    let is_up_to_date = files::is_real_dir(&home)
        && files::read(&version_file)?.as_deref() == Some(version.as_bytes());
    if is_up_to_date {
        return Ok(home);
    }
    files::reset_dir(&home)?;
    if let Some(database) = database {
        files::copy(&database, &home.join(DATABASE))?;
    }
    files::write(&version_file, version)?;
    Ok(home)
}

/// Returns the path of the database in the user's own home of the framework, if there is one.
fn users_database(host: &Host) -> Option<PathBuf> {
    let home = match host.var(VARIABLE) {
        Some(folder) => PathBuf::from(folder),
        None => host.folder("XDG_CACHE_HOME", ".cache")?.join("pre-commit"),
    };
    let database = home.join(DATABASE);
    files::is_real_file(&database).then_some(database)
}
