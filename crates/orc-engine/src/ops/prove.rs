//! Proves a repo's checks with settings that are not in an `orc.toml` yet.

use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::proof::Proof;
use orc_sys::host::Host;
use orc_sys::progress::Watch;

use crate::proof;
use crate::workspace::{Place, Workspace, config_with_text};

/// Proves the checks of `repo` as if the `orc.toml` of `place` held `settings`.
///
/// What is wrong with the checks is in the proof, and is no error. The repo's latest proof is
/// stored, so `orc run` does not repeat it if the same settings are then written.
pub fn prove_settings(
    host: &Host,
    place: &Place,
    settings: &str,
    repo: &RepoName,
    watch: Watch,
) -> Result<Proof> {
    let ws = Workspace::with_config(host, place, config_with_text(host, place, settings)?);
    proof::prove(&ws, ws.repo(repo)?, watch)
}
