//! Something that the sandbox has refused a job.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Endpoint;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Denial {
    Host(Endpoint),
    Read(PathBuf),
    Write(PathBuf),
    Variable(String),
}
