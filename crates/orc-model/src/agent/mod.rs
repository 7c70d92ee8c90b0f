//! Decodes an agent's output as it arrives.
//!
//! [`Decoder`] cuts the stream into JSON events. One `EventReader` for each built-in agent records
//! what the events mean in a `Transcript`.

mod claude;
mod codex;
mod decoder;
mod failure;
mod gemini;
mod json;
#[cfg(test)]
mod limit_tests;
mod lines;
mod opencode;
mod plain;
mod reset;
mod shorten;
#[cfg(test)]
mod tests;
mod transcript;
mod usage;

pub use self::codex::retries_without_end;
pub use self::decoder::{Decoder, Dialect, Report};
pub use self::failure::Failure;
pub use self::reset::Reset;
pub use self::transcript::{Signal, is_session_id};
pub use self::usage::Usage;
