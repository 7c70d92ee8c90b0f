//! Opens and updates a flow's linked pull requests. Every repo is checked before any is pushed.

mod finished;
mod prepare;
mod refusals;
mod shipment;

pub use orc_store::LinkedPull;

pub use self::finished::{Batch, NotShipped, ShippedRun, run_and_ship};
pub(super) use self::prepare::prepare_unfinished;
pub use self::prepare::{Request, Stacking, follow_new_bases, prepare};
pub use self::shipment::{Planned, Report, Shipment};
