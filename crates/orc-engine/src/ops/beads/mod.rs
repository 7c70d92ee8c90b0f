//! Takes tasks from a beads backlog, and gives back what became of them.

mod bd;
mod changes;
mod export;
mod import;
mod placing;
mod reading;
mod send;
mod sync;

use orc_model::beads::Viewer;

pub use self::export::export;
pub use self::import::{Imported, import};
pub use self::reading::{read_file, read_stream};
pub use self::send::{Refusal, Sent};
pub use self::sync::{Synced, sync};
use crate::error::{Error, Result};
use crate::store::Db;

fn viewer(db: &Db) -> Result<Viewer> {
    Ok(Viewer { store: db.meta("id")?.unwrap_or_default(), now: jiff::Timestamp::now() })
}

/// A row that was sound when it was stored is so no longer.
fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::failed("store", format!("orc's copy of a bead cannot be read: {cause}"))
}
