//! An `orc.toml` that git tracks came from someone else. It loosens the sandbox only once the user has said so.

use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{CONFIG, Workspace};
use crate::error::{Error, Result};
use crate::files;
use crate::git::Repo;
use crate::git::layout::Found;
use crate::sandbox::Sandbox;

impl Workspace {
    /// The sandbox for this workspace's jobs. Where a person has to confirm it first, the code is `untrusted_config`.
    pub(crate) fn sandbox(&self) -> Result<&Arc<Sandbox>> {
        if let Some(sandbox) = self.sandbox.get() {
            return Ok(sandbox);
        }
        let (path, asked) = (self.root().join(CONFIG), &self.config.loosening);
        if !asked.is_empty() && !self.trust_record()?.exists() && self.config_is_tracked() {
            let asked: String = asked.iter().map(|line| format!("\n  {line}")).collect();
            return Err(Error::needs_person(
                "untrusted_config",
                format!("{} comes from git, and loosens the sandbox:{asked}", path.display()),
            )
            .hint("read it, then pass --yes once to accept this content"));
        }
        let sandbox = Arc::new(Sandbox::new(self)?);
        Ok(self.sandbox.get_or_init(|| sandbox))
    }

    /// What a person has to accept before anything runs, if there is something.
    pub fn untrusted_config(&self) -> Option<Error> {
        self.sandbox().err().filter(|error| error.code == "untrusted_config")
    }

    /// Records that the user accepts `orc.toml` as it was when the workspace was opened.
    pub fn trust_config(&self) -> Result<()> {
        files::write(&self.trust_record()?, format!("{}\n", self.root().join(CONFIG).display()))
    }

    /// In the user's own state, where neither a repo nor a worker can put one.
    fn trust_record(&self) -> Result<PathBuf> {
        let digest = Sha256::digest(format!("{}\0{}", self.root().display(), self.config.source));
        Ok(self.host.state_home()?.join("trusted").join(hex::encode(digest)))
    }

    /// A symlink counts as the file that it leads to as well.
    fn config_is_tracked(&self) -> bool {
        let path = self.root().join(CONFIG);
        [path.canonicalize().unwrap_or_default(), path].iter().any(|path| {
            path.ancestors().skip(1).find_map(Found::at).is_some_and(|found| {
                Repo::new(&self.host, &found, self.config.repo(&found.name), self.config.run.git_timeout.0).tracks(path)
            })
        })
    }
}
