//! A plan in Markdown: reading it, checking it, and ordering its slices.
//!
//! [`parse`] classifies the lines (`lines`), finds those that open a slice (`openings`), divides
//! the plan there (`outline`), reads each slice's fields (`fields`, `slice`), dependencies
//! (`dependencies`) and ticks (`done`), and then checks the slices against each other (`check`).
//! Last, it lists the lines that may mean more than it has read (`warnings`).

mod check;
mod dependencies;
mod done;
mod fields;
mod heading;
mod inline;
mod label;
mod lines;
mod merge_order;
mod openings;
mod order;
mod outline;
mod parse;
mod problem;
#[cfg(test)]
mod properties;
mod references;
mod slice;
#[cfg(test)]
mod style_tests;
#[cfg(test)]
mod tests;
mod touchpoints;
mod types;
mod warnings;

pub use self::parse::{MAX_BYTES, MAX_SLICES, parse};
pub use self::problem::{Problem, ProblemKind};
pub use self::types::{Plan, Slice};
