//! Reads the JSON files that orc shares with the orc plugin, and finds those that are damaged.
//!
//! A damaged file may hold what others wrote, so orc never replaces it. Work goes on, since the store has all that
//! orc itself needs.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use orc_model::error::{Code, Error, Result};
use orc_model::json_file::Fault;
use orc_model::limits;
use orc_sys::files::IoContext;

use super::{link, registry};
use crate::workspace::Place;

/// What `parse` makes of the file, with its bytes. `None` if it is missing or blank.
pub(super) fn read<T>(
    path: &Path,
    parse: fn(&[u8]) -> Result<Option<T>, Fault>,
) -> Result<Option<(T, Vec<u8>)>> {
    let damaged = |message: String| {
        Error::usage(Code::DamagedFile, message)
            .hint("fix the file or move it away; until then orc neither reads nor updates it")
    };
    let file = match File::open(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        opened => opened.at("read", path)?,
    };
    let (limit, name) = (limits::REGISTRY_FILE, path.display().to_string());
    limit
        .check(&name, file.metadata().at("read", path)?.len() as usize)
        .map_err(damaged)?;
    let mut bytes = Vec::new();
    file.take(limit.max as u64)
        .read_to_end(&mut bytes)
        .at("read", path)?;
    match parse(&bytes) {
        Ok(parsed) => Ok(parsed.map(|parsed| (parsed, bytes))),
        Err(fault) => Err(damaged(format!(
            "{name}, line {}: {}",
            fault.line, fault.message
        ))),
    }
}

/// What is wrong with each shared file that cannot be read.
pub fn damaged_files(place: &Place) -> Vec<Error> {
    let mut faults = Vec::new();
    faults.extend(registry::read(&place.root).err());
    if !place.lone {
        for member in &place.members {
            faults.extend(registry::read(&member.root).err());
            faults.extend(link::faults(&member.root));
        }
    }
    faults
}
