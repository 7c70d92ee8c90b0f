//! Holds a backlog that has been read, and parses the copies of beads that the store keeps.

use std::fmt::Display;

use orc_model::beads::{self, Bead, Row};
use orc_model::error::{Code, Error, Result};
use orc_store::BeadCopy;

pub(super) struct Backlog {
    /// What error messages call the backlog.
    pub name: String,
    pub rows: Vec<Row>,
    /// The tracker that this is a full export of. A backlog from a file has none.
    pub tracker: Option<String>,
}

impl Backlog {
    /// Parses a backlog in beads' JSONL format. `name` is what errors call it, and `tracker` names
    /// the tracker that it came from, unless it is a plain file.
    pub fn parse(name: &str, content: &[u8], tracker: Option<String>) -> Result<Self> {
        let rows = beads::read(content).map_err(|fault| {
            let message = format!("{name}, line {}: {}", fault.line, fault.message);
            let hint =
                "fix that line, or write the file again with `bd export`; nothing was imported";
            Error::usage(Code::BadBead, message).hint(hint)
        })?;
        Ok(Self {
            name: name.into(),
            rows,
            tracker,
        })
    }

    pub fn beads(&self) -> impl Iterator<Item = &Bead> {
        self.rows.iter().filter_map(|row| row.bead.as_ref())
    }
}

pub(super) fn parse_copy(copy: &BeadCopy) -> Result<Bead> {
    Bead::parse(&copy.text).map_err(damaged)
}

/// Returns the error for a row that was valid when it was stored, and no longer is.
pub(super) fn damaged(cause: impl Display) -> Error {
    Error::failed(
        Code::Store,
        format!("orc's copy of a bead cannot be read: {cause}"),
    )
}
