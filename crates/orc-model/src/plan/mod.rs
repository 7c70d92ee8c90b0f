//! A plan in Markdown: reading it, checking it, and ordering its slices.
//!
//! [`parse`] classifies the lines (`lines`), divides them at the headings (`outline`), reads each
//! slice's fields (`fields`, `slice`), and then checks the slices against each other (`check`).

mod check;
mod fields;
mod heading;
mod inline;
mod lines;
mod merge_order;
mod order;
mod outline;
mod parse;
mod problem;
#[cfg(test)]
mod properties;
mod slice;
#[cfg(test)]
mod tests;
mod touchpoints;
mod types;

pub use self::parse::{MAX_BYTES, MAX_SLICES, parse};
pub use self::problem::{Problem, ProblemKind};
pub use self::types::{Plan, Slice};
