//! The proof that a repo's checks can run and can fail, and the hosts that it has taught orc.

mod handed_over;
mod hosts;
mod problem;
mod record;

pub use self::handed_over::{Commit, newest_commit_before};
pub use self::hosts::{HostSource, LearnedHost, allow_learned, learn_hosts};
pub use self::problem::{CopyKind, InstalledCopy, Missing, Problem};
pub use self::record::{CheckProof, OnSpoiledSources, Proof};
