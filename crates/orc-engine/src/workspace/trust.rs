//! An `orc.toml` that git tracks came from someone else. It loosens the sandbox only once the user has said so.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_exec::machine::sandbox_around;
use orc_git::Repo;
use orc_git::layout::RepoLocation;
use orc_model::config::Config;
use orc_model::error::{Code, Error, Result};
use orc_sys::files;
use orc_sys::host::Host;
use orc_sys::sandbox::Sandbox;
use sha2::{Digest, Sha256};

use super::{CONFIG, Workspace};

impl Workspace {
    /// The sandbox for this workspace's jobs. Where a person has to confirm it first, the code is `untrusted_config`.
    pub(crate) fn sandbox(&self) -> Result<&Arc<Sandbox>> {
        if let Some(sandbox) = self.sandbox.get() {
            return Ok(sandbox);
        }
        refuse_untrusted(&self.host, self.root(), &self.config)?;
        let sandbox = Arc::new(sandbox_around(
            &self.host,
            &self.config,
            self.root(),
            &self.repos,
            self.store.dir(),
        )?);
        Ok(self.sandbox.get_or_init(|| sandbox))
    }

    /// What a person has to accept before anything runs, if there is something.
    pub fn untrusted_config(&self) -> Option<Error> {
        self.sandbox()
            .err()
            .filter(|error| error.code == Code::UntrustedConfig)
    }

    /// Records that the user accepts `orc.toml` as it was when the workspace was opened.
    pub fn trust_config(&self) -> Result<()> {
        let record = trust_record(&self.host, self.root(), &self.config)?;
        files::write(&record, format!("{}\n", self.root().join(CONFIG).display()))
    }
}

pub(crate) fn refuse_untrusted(host: &Arc<Host>, root: &Path, config: &Config) -> Result<()> {
    let (path, asked) = (root.join(CONFIG), &config.loosening);
    if asked.is_empty()
        || trust_record(host, root, config)?.exists()
        || !is_tracked(host, &path, config)
    {
        return Ok(());
    }
    let asked: String = asked.iter().map(|line| format!("\n  {line}")).collect();
    let message = format!(
        "{} comes from git, and has settings that reach outside the sandbox:{asked}",
        path.display()
    );
    Err(Error::needs_person(Code::UntrustedConfig, message)
        .hint("read it, then pass --yes once to accept this content"))
}

/// In the user's own state, where neither a repo nor a worker can put one.
fn trust_record(host: &Host, root: &Path, config: &Config) -> Result<PathBuf> {
    let digest = Sha256::digest(format!("{}\0{}", root.display(), config.source));
    Ok(host.state_home()?.join("trusted").join(hex::encode(digest)))
}

/// A symlink counts as the file that it leads to as well.
fn is_tracked(host: &Arc<Host>, path: &Path, config: &Config) -> bool {
    [&path.canonicalize().unwrap_or_default(), path]
        .iter()
        .any(|path| {
            path.ancestors()
                .skip(1)
                .find_map(RepoLocation::at)
                .is_some_and(|found| {
                    Repo::new(
                        host,
                        &found,
                        config.repo(&found.name),
                        config.run.git_timeout.0,
                    )
                    .tracks(path)
                })
        })
}
