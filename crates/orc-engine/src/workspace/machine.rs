//! Gives jobs what they need of a workspace: its pool of trees, and the id of its store.

use std::sync::Arc;

use orc_exec::machine::{Machine, Pool};
use orc_git::Repo;
use orc_model::error::Result;
use orc_store::Store;

use super::Workspace;

impl Workspace {
    /// Returns the id that sets this store's pool and refs apart from those of other stores.
    ///
    /// It creates the store if there is none yet.
    pub(crate) fn store_id(&self) -> Result<String> {
        let id = if self.store.exists() {
            self.store.read(|db| db.meta("id"))?
        } else {
            self.store.write(|db| db.meta("id"))?
        };
        Ok(id.unwrap_or_default())
    }

    /// Returns the ids of the other stores that have used `repo` and still exist.
    pub(crate) fn other_stores_of(&self, repo: &Repo) -> Vec<String> {
        let mut ids = Vec::new();
        for dir in self.place.other_store_dirs(&repo.name) {
            let store = Store::at(&dir);
            if store.exists()
                && let Ok(Some(id)) = store.read(|db| db.meta("id"))
            {
                ids.push(id);
            }
        }
        ids
    }

    /// Opens the store's pool of trees, and creates the store if there is none yet.
    pub fn pool(&self) -> Result<Pool> {
        let store = Arc::clone(&self.store);
        let same_store = Arc::clone(&store);
        let awaiting_answer = move || same_store.read(|db| db.slots_awaiting_answer());
        let reserved_slots = move || store.read(|db| db.reserved_slots());
        let pool = Pool::open(&self.host, self.store_id()?, Box::new(reserved_slots))?;
        Ok(pool.with_slots_awaiting_answer(Box::new(awaiting_answer)))
    }

    /// Returns what jobs need of this workspace to run on this machine.
    pub fn machine(&self) -> Result<&Machine> {
        if let Some(machine) = self.machine.get() {
            return Ok(machine);
        }
        let store = Arc::clone(&self.store);
        let machine = Machine {
            host: Arc::clone(&self.host),
            config: Arc::clone(&self.config),
            root: self.root().into(),
            repos: Arc::clone(&self.repos),
            records_dir: self.store.dir().into(),
            pool: self.pool()?,
            denial_sink: Box::new(move |subject, job| {
                store.write(|db| db.record_denials(subject, job))
            }),
            sandbox: self.sandbox().cloned(),
        };
        let mut proofs = Vec::new();
        for repo in self.repos() {
            proofs.push((repo, self.store.read(|db| db.proof(&repo.name))?));
        }
        Ok(self.machine.get_or_init(|| {
            for (repo, stored) in proofs {
                if let Some(stored) = stored
                    && repo.hosts().is_empty()
                {
                    repo.set_hosts(stored.proof.hosts);
                }
            }
            machine
        }))
    }

    /// Returns the ref under which this store saves the work called `name`.
    pub(crate) fn saved_ref(&self, name: &str) -> Result<String> {
        Ok(self.machine()?.pool().saved_ref(name))
    }
}
