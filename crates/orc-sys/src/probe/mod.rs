//! Proves the sandbox on this machine, with a real job that tries what it must and must not be able
//! to do. The job aims only at dummy files and at listeners that orc has opened for it.

mod attempts;
mod run;

pub use self::attempts::{COMMAND, main};
pub use self::run::{prove, prove_before_first_job};
