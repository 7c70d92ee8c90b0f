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
use orc_model::error::{Code, Error, Result};
use orc_store::Db;

pub use self::export::export;
pub use self::import::{Imported, import};
pub use self::reading::{read_file, read_stream};
pub use self::send::{Refusal, Sent};
pub use self::sync::{Synced, sync};

fn viewer(db: &Db) -> Result<Viewer> {
    Ok(Viewer {
        store: db.meta("id")?.unwrap_or_default(),
        now: jiff::Timestamp::now(),
    })
}

/// A row that was sound when it was stored is so no longer.
fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::failed(
        Code::Store,
        format!("orc's copy of a bead cannot be read: {cause}"),
    )
}
