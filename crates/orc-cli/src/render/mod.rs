//! Turns the engine's reports into text, where several commands show the same thing.

pub mod checks;
pub mod denials;
pub mod flow;
pub mod landing;
pub mod plan;
pub mod pulls;
pub mod qa;
pub mod report;
pub mod run;
pub mod task;
