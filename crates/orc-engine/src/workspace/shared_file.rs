//! Reads the JSON files that orc shares with the orc plugin.
//!
//! A damaged file may hold what others wrote, so orc never replaces it. Work goes on, since the
//! store has all that orc itself needs.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use orc_model::error::{Code, Error, Result};
use orc_model::json_file::Fault;
use orc_model::limits;
use orc_sys::files::IoContext;

pub(crate) struct SharedFile<T> {
    pub parsed: T,
    pub bytes: Vec<u8>,
}

/// Reads and parses the file. Returns `None` if it is missing or blank.
pub(crate) fn read<T>(
    path: &Path,
    parse: fn(&[u8]) -> Result<Option<T>, Fault>,
) -> Result<Option<SharedFile<T>>> {
    let file = match File::open(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        opened => opened.at("read", path)?,
    };
    let name = path.display().to_string();
    let size = file.metadata().at("read", path)?.len();
    let limit = limits::REGISTRY_FILE;
    limit.check(&name, size as usize).map_err(damaged)?;

    let mut bytes = Vec::new();
    let mut limited = file.take(limit.max as u64);
    limited.read_to_end(&mut bytes).at("read", path)?;
    let parsed = parse(&bytes)
        .map_err(|fault| damaged(format!("{name}, line {}: {}", fault.line, fault.message)))?;
    Ok(parsed.map(|parsed| SharedFile { parsed, bytes }))
}

fn damaged(message: String) -> Error {
    Error::usage(Code::DamagedFile, message)
        .hint("fix the file or move it away; until then orc neither reads nor updates it")
}
