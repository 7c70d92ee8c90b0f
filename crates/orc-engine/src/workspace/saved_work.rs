//! Deletes saved work.

use orc_model::error::Result;
use orc_model::records::Saved;

use super::state::Workspace;

impl Workspace {
    /// Deletes the ref of saved work, its shelved files and its record.
    pub(crate) fn forget_saved(&self, saved: &Saved) -> Result<()> {
        let repo = self.repo(&saved.repo)?;
        repo.delete_ref(&saved.git_ref, None)?;
        repo.delete_included_edits(&saved.commit)?;
        if self.store.exists() {
            self.store.write(|db| db.forget_saved(&saved.id))?;
        }
        Ok(())
    }
}
