//! Proves that a repo's checks can run and can fail, and learns the hosts that the repo needs.
//!
//! | Function | Who calls it |
//! |---|---|
//! | [`prove`] | `init` and `doctor`, which always want a new proof |
//! | [`prove_again`] | `init`, for each further choice of commands |
//! | [`require`] | Whatever is about to pay an agent |
//! | [`prepare`] | Whatever else starts a repo's jobs, which need its hosts |
//! | [`require_for_landing`] | The gate |

mod gate_checks;
mod handed_over;
mod landing;
mod stored;
mod trial;

pub use self::gate_checks::require_gate_programs;
pub use self::landing::require_for_landing;
pub use self::stored::{
    hosts_without_trial, prepare, prepare_flow, prove, prove_again, require, store,
};
