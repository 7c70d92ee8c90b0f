//! Adds, lists and changes tasks, and lets the user stop, take over and revert them.

mod add;
mod answer;
mod change;
mod edit;
mod guards;
mod list;
mod retry;
mod revert;
mod stop;
mod submit;
mod take;
mod user_patch_set;
mod user_work;

pub use orc_store::TaskSelection;

pub(super) use self::add::add_unless_cancelled;
pub use self::add::{Add, add};
pub use self::answer::{AnswerRequest, answer};
pub use self::change::{Closing, add_dependencies, close, note, remove_dependencies};
pub use self::edit::{Edit, Edited, edit};
pub(super) use self::edit::{Editor, edit_as};
pub use self::guards::refuse_long_text;
pub(super) use self::guards::{refuse_while_landing, require_flow_branch};
pub use self::list::{filter, held_by, list, ready, show};
pub(super) use self::retry::retry_for_client;
pub use self::retry::{Left, RetriedAll, retry, retry_all, retry_as_seen, retry_with_commits};
pub use self::revert::{RevertRequest, Reverted, revert};
pub use self::stop::stop;
pub(super) use self::stop::stop_as;
pub use self::submit::{Submitted, submit};
pub use self::take::{Taken, take};
pub(super) use self::user_work::refuse_unsubmitted_work;
pub use self::user_work::remove_finished_worktrees;
