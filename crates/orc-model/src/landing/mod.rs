//! The rules by which a flow lands. Those of the queue in which single tasks land are in [`crate::queue`].

pub mod consent;
pub mod merge_rules;
pub mod pull;
pub mod rounds;
