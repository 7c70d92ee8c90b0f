//! Finds the slots that a lost store has left behind, which may hold work that was never saved.

use std::path::Path;
use std::sync::Arc;

use orc_git::{Repo, borrowed_objects};
use orc_model::error::Result;
use orc_model::names::{Oid, sanitize};
use orc_sys::files;
use orc_sys::host::Host;
use orc_sys::sandbox::Sandbox;

use super::cache_folders::file_name;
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
    /// Takes the slots with a tree of `repo` that belong to none of the stores `living` and have not been rescued.
    pub fn abandoned(
        host: &Host,
        sandbox: &Result<Arc<Sandbox>>,
        repo: &Repo,
        living: &[String],
    ) -> Result<Vec<Abandoned>> {
        let pools = host.state_home()?.join("pools");
        let objects = repo.git_dir().join("objects");
        let objects = objects.canonicalize().unwrap_or(objects);
        let text_of = |path: &Path| std::fs::read_to_string(path).ok();
        let mut found = Vec::new();
        for pool in files::children(&pools.canonicalize().unwrap_or(pools)) {
            if living.contains(&file_name(&pool)) {
                continue;
            }
            for path in files::children(&pool.join(sanitize(repo.name.as_str()))) {
                let may_hold_work = [Purpose::Work, Purpose::Client]
                    .iter()
                    .any(|purpose| purpose.matches(&path));
                // Another workspace on this machine may have a repo of the same name.
                let lenders = borrowed_objects(&path.join(".orc/control").join(repo.name.as_str()));
                let is_rescued = text_of(&path.join(".orc/rescued")) == Some(last_use(&path));
                if !may_hold_work || lenders.first() != Some(&objects) || is_rescued {
                    continue;
                }
                if let Some(slot) = Self::try_take(&path, &sandbox.clone()?)?
                    && let Some(base) = text_of(&slot.orc_path("base"))
                {
                    let attempt = text_of(&slot.orc_path("attempt"));
                    found.push(Abandoned {
                        slot,
                        store: file_name(&pool),
                        base: Oid::new(base),
                        attempt,
                    });
                }
            }
        }
        Ok(found)
    }
}

impl Abandoned {
    /// Notes that its work is under a ref, so that work which the user then drops does not come back.
    pub fn mark_rescued(&self) -> Result<()> {
        files::write(&self.slot.orc_path("rescued"), last_use(self.slot.path()))
    }
}

/// A text that changes whenever the slot is used, as it may be again if its store comes back from a backup.
fn last_use(slot: &Path) -> String {
    let written = |name: &str| {
        slot.join(".orc")
            .join(name)
            .metadata()
            .and_then(|file| file.modified())
            .ok()
    };
    format!("{:?}", ["base", "attempt"].map(written))
}
