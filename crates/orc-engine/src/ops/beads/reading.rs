//! Reads a beads backlog from a file or a pipe, and refuses one that is too large before it can
//! fill the memory.

use std::fs::File;
use std::io;
use std::io::{ErrorKind, Read};
use std::path::Path;

use orc_model::beads::BacklogBuffer;
use orc_model::error::{Code, Error, Result};
use orc_model::limits;

use crate::tracker::{over_limit_error, too_large_error};

/// How many bytes are read at a time, and so how far past a limit the reading can go.
const CHUNK_SIZE: usize = 64 * 1024;

/// Reads the backlog in the file at `path`. `name` is what error messages call the file.
pub fn read_file(name: &str, path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(|error| read_error(name, &error))?;
    // A file that is known to be too large is not read at all. A pipe has no size, and is checked
    // as it is read.
    if let Ok(metadata) = file.metadata()
        && let Err(message) = limits::BEADS_FILE.check(name, metadata.len() as usize)
    {
        return Err(too_large_error(message));
    }
    read_stream(name, file)
}

/// Reads the backlog in `input`. `name` is what error messages call it.
///
/// Fails as soon as one line, or the whole backlog, is over its limit.
pub fn read_stream(name: &str, mut input: impl Read) -> Result<Vec<u8>> {
    let mut backlog = BacklogBuffer::default();
    let mut chunk = vec![0; CHUNK_SIZE];
    loop {
        let bytes_read = match input.read(&mut chunk) {
            Ok(bytes_read) => bytes_read,
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => return Err(read_error(name, &error)),
        };
        if bytes_read == 0 {
            return Ok(backlog.into_bytes());
        }
        if let Err(fault) = backlog.push(&chunk[..bytes_read]) {
            return Err(over_limit_error(name, &fault));
        }
    }
}

fn read_error(name: &str, error: &io::Error) -> Error {
    Error::usage(Code::NoFile, format!("cannot read {name}: {error}"))
        .hint("name a file such as .beads/issues.jsonl, or pipe `bd export` to `orc task import -`")
}
