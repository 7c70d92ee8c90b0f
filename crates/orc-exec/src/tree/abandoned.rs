//! Finds the slots that a lost store has left behind, which may hold work that was never saved.

use std::path::Path;
use std::sync::Arc;

use orc_git::{Repo, borrowed_objects};
use orc_model::error::Result;
use orc_model::names::{Oid, sanitize};
use orc_sys::files;
use orc_sys::host::Host;
use orc_sys::sandbox::Sandbox;

use super::slot::{Purpose, Slot};

/// A slot of a worker or of an MCP client, in the pool of a store that is gone.
pub struct Abandoned {
    pub slot: Slot,
    /// The id of that store.
    pub store: String,
    pub base: Oid,
    /// The attempt that last worked there, unless a client did.
    pub attempt: Option<String>,
}

impl Slot {
    /// Takes the slots that have a tree of `repo` and have not been rescued, in the pools of all
    /// stores whose ids are not among `existing_stores`.
    pub fn abandoned(
        host: &Host,
        sandbox: &Result<Arc<Sandbox>>,
        repo: &Repo,
        existing_stores: &[String],
    ) -> Result<Vec<Abandoned>> {
        let pools = host.state_home()?.join("pools");
        let pools = pools.canonicalize().unwrap_or(pools);
        let mut found = Vec::new();
        for pool in files::children(&pools) {
            // A pool is named after its store.
            let store = files::file_name(&pool);
            if existing_stores.contains(&store) {
                continue;
            }
            for path in files::children(&pool.join(sanitize(repo.name.as_str()))) {
                let may_hold_work = Purpose::Work.matches(&path) || Purpose::Client.matches(&path);
                if !may_hold_work || !borrows_from(&path, repo) || is_rescued(&path) {
                    continue;
                }
                let Some(slot) = Self::try_take(&path, &sandbox.clone()?)? else {
                    continue;
                };
                let Some(base) = read_orc_file(&path, "base") else {
                    continue;
                };
                found.push(Abandoned {
                    slot,
                    store: store.clone(),
                    base: Oid::new(base),
                    attempt: read_orc_file(&path, "attempt"),
                });
            }
        }
        Ok(found)
    }
}

impl Abandoned {
    /// Notes that its work is under a ref, so that work which the user then drops does not come
    /// back.
    pub fn mark_rescued(&self) -> Result<()> {
        files::write(&self.slot.orc_path("rescued"), last_use(self.slot.path()))
    }
}

/// Tells whether the slot's tree borrows its objects from `repo`. The name is not enough, because
/// another workspace on this machine may have a repo of the same name.
fn borrows_from(slot: &Path, repo: &Repo) -> bool {
    let objects = repo.git_dir().join("objects");
    let objects = objects.canonicalize().unwrap_or(objects);
    let records = slot.join(".orc/control").join(repo.name.as_str());
    borrowed_objects(&records).first() == Some(&objects)
}

/// Tells whether the slot's work has been rescued since the slot was last used.
fn is_rescued(slot: &Path) -> bool {
    read_orc_file(slot, "rescued") == Some(last_use(slot))
}

fn read_orc_file(slot: &Path, name: &str) -> Option<String> {
    std::fs::read_to_string(slot.join(".orc").join(name)).ok()
}

/// Returns a text that changes whenever the slot is used. That can happen again after a rescue, if
/// the slot's store comes back from a backup.
fn last_use(slot: &Path) -> String {
    let written_at = |name: &str| {
        let metadata = slot.join(".orc").join(name).metadata().ok()?;
        metadata.modified().ok()
    };
    format!("{:?}", [written_at("base"), written_at("attempt")])
}
