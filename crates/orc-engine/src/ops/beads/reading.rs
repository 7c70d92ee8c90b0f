//! Reads a backlog from a file or a pipe, without going past its limits.

use std::fs::File;
use std::io;
use std::io::{ErrorKind, Read};
use std::path::Path;

use orc_model::beads::{BacklogBuffer, Fault};
use orc_model::error::{Code, Error, Result};
use orc_model::limits;

/// Reads the file at `path`, which errors call `name`.
pub fn read_file(name: &str, path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(|error| unreadable(name, &error))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    limits::BEADS_FILE
        .check(name, size as usize)
        .map_err(too_large)?;
    read_stream(name, file)
}

/// Reads `input` to its end, and stops as soon as it exceeds a limit. Errors call it `name`.
pub fn read_stream(name: &str, mut input: impl Read) -> Result<Vec<u8>> {
    let mut backlog = BacklogBuffer::default();
    let mut chunk = vec![0; 64 << 10];
    loop {
        match input.read(&mut chunk) {
            Ok(0) => return Ok(backlog.into_bytes()),
            Ok(count) => backlog
                .push(&chunk[..count])
                .map_err(|fault| over_limit(name, &fault))?,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(unreadable(name, &error)),
        }
    }
}

pub(super) fn over_limit(name: &str, fault: &Fault) -> Error {
    too_large(format!("{name}, line {}: {}", fault.line, fault.message))
}

fn too_large(message: String) -> Error {
    Error::usage(Code::TooLarge, message)
        .hint("shorten that bead, or import the backlog in parts; nothing was imported")
}

fn unreadable(name: &str, error: &io::Error) -> Error {
    Error::usage(Code::NoFile, format!("cannot read {name}: {error}"))
        .hint("name a file such as .beads/issues.jsonl, or pipe `bd export` to `orc task import -`")
}
