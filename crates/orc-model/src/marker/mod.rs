//! The result marker with which a worker ends its output: a sentinel line, then one JSON object.

mod escapes;
mod payload;
mod quotation;
mod scanner;
#[cfg(test)]
mod tests;

pub use self::payload::{
    EXAMPLE_CHANGED_TESTS, EXAMPLE_DECOMPOSED, EXAMPLE_ERROR, EXAMPLE_OK, EXAMPLE_QUESTION, Marker,
    NoMarker,
};
pub use self::quotation::{Sighting, last_unquoted_marker};
pub use self::scanner::{SENTINEL, Scanner, defuse};
