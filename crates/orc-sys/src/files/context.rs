//! Turns an I/O error into one of orc's, which says what failed.

use std::io::{self, ErrorKind};
use std::path::Path;

use orc_model::error::{Code, Error, Result};

pub trait IoContext<T> {
    /// Names what was being done to which file, as in `at("read", path)`.
    fn at(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn at(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| describe(&error.into(), action, path.as_ref()))
    }
}

/// Returns the error "cannot `action` `path`". A full disk gets a code of its own.
fn describe(error: &io::Error, action: &str, path: &Path) -> Error {
    let what = format!("cannot {action} {}", path.display());
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Error::disk_full(what),
        _ => Error::failed(Code::Io, format!("{what}: {error}")),
    }
}
