//! Adds, lists and changes tasks.

mod add;
mod answer;
mod change;
mod guards;
mod list;
mod retry;

pub use orc_store::TaskSelection;

pub(super) use self::add::add_unless_cancelled;
pub use self::add::{Add, add};
pub use self::answer::{AnswerRequest, answer};
pub use self::change::{Closing, add_dependencies, close, note, remove_dependencies};
pub use self::guards::refuse_long_text;
pub(super) use self::guards::{refuse_while_landing, require_flow_branch};
pub use self::list::{filter, held_by, list, ready, show};
pub use self::retry::{retry, retry_as_seen};
