//! The rules for a task whose work conflicts with its target: when it gets its turn to be reworked,
//! and what its worker is shown.

mod sides;
mod turns;

pub use self::sides::{
    BothSides, ConflictingFile, LandedCommit, MAX_SHOWN_COMMITS, MAX_SHOWN_FILES,
};
pub use self::turns::{Conflict, Contender, MAX_CONFLICTS, Standing, TurnWait};
