//! The pool of reusable checkouts in which workers, checks and services run.
//!
//! A [`Slot`] is a folder of the pool, and a tree is the checkout of one repo in it. The last job
//! in a slot may have done anything there, so orc follows no symlink in a tree and never trusts the
//! tree's own `.git`. It runs git with a git directory and an index that no job can write. The code
//! calls that git `control`.

mod abandoned;
mod acquire;
mod cache_folders;
mod caches;
mod cargo;
mod cargo_target;
mod change_times;
mod checkout;
mod confine;
mod edits;
mod fast_path;
mod flow_slots;
mod full_checkout;
mod hide;
mod home;
mod ignored;
mod ignored_scan;
mod installed;
mod listing;
mod moved;
mod pool;
mod reads;
mod record;
mod rewrites;
mod scan;
mod service_data;
mod setup;
mod setup_inputs;
mod side_by_side;
mod slot;
mod snapshot;
mod special_files;
mod staging;
mod stat_cache;
mod stat_format;
mod stat_reader;
mod unfinished;

pub use self::abandoned::Abandoned;
pub use self::checkout::TreeSpec;
pub use self::confine::Access;
pub(crate) use self::home::make_parents;
pub use self::moved::RenamedRepo;
pub use self::pool::{TrimOptions, Usage, trim, usage};
pub use self::slot::{Purpose, Slot};
pub use self::snapshot::Snapshot;
