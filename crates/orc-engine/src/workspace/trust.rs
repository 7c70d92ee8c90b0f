//! Lets a tracked `orc.toml` loosen the sandbox only once the user has accepted it.
//!
//! A file that git tracks may have come from someone else.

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
    /// Returns the sandbox for this workspace's jobs. It fails with `untrusted_config` if a person
    /// has to accept the configuration first.
    pub(crate) fn sandbox(&self) -> Result<&Arc<Sandbox>> {
        if let Some(sandbox) = self.sandbox.get() {
            return Ok(sandbox);
        }
        refuse_untrusted(&self.host, self.root(), &self.config)?;
        let sandbox = sandbox_around(
            &self.host,
            &self.config,
            self.root(),
            &self.repos,
            self.store.dir(),
        )?;
        Ok(self.sandbox.get_or_init(|| Arc::new(sandbox)))
    }

    /// Returns the error that lists what a person has to accept before anything runs, if any.
    pub fn untrusted_config(&self) -> Option<Error> {
        match self.sandbox() {
            Err(error) if error.code == Code::UntrustedConfig => Some(error),
            _ => None,
        }
    }

    /// Records that the user accepts `orc.toml` as it was when the workspace was opened.
    pub fn trust_config(&self) -> Result<()> {
        self.trust_text(&self.config.source)
    }

    /// Carries the user's trust in a tracked `orc.toml` over to `text`, which is their own edit of
    /// it. It fails if they have not accepted the file as it is.
    pub(super) fn trust_edited_config(&self, text: &str) -> Result<()> {
        refuse_untrusted(&self.host, self.root(), &self.config)?;
        if !comes_from_git(&self.host, self.root(), &self.config) {
            return Ok(());
        }
        self.trust_text(text)
    }

    fn trust_text(&self, text: &str) -> Result<()> {
        let record = trust_record(&self.host, self.root(), text)?;
        files::write(&record, format!("{}\n", self.root().join(CONFIG).display()))
    }
}

/// Fails if the `orc.toml` at `root` loosens the sandbox, is tracked, and has not been accepted.
pub(crate) fn refuse_untrusted(host: &Arc<Host>, root: &Path, config: &Config) -> Result<()> {
    let path = root.join(CONFIG);
    if config.loosening.is_empty() || trust_record(host, root, &config.source)?.exists() {
        return Ok(());
    }
    if !comes_from_git(host, root, config) {
        return Ok(());
    }
    let mut message = format!(
        "{} comes from git, and has settings that reach outside the sandbox:",
        path.display()
    );
    for setting in &config.loosening {
        message += &format!("\n  {setting}");
    }
    Err(Error::needs_person(Code::UntrustedConfig, message)
        .hint("read it, then pass --yes once to accept this content"))
}

/// Returns the file whose existence says that the user has accepted this content at this root.
///
/// It is in the user's own state folder, where neither a repo nor a worker can put one.
fn trust_record(host: &Host, root: &Path, text: &str) -> Result<PathBuf> {
    let digest = Sha256::digest(format!("{}\0{text}", root.display()));
    Ok(host.state_home()?.join("trusted").join(hex::encode(digest)))
}

/// Returns whether git tracks the `orc.toml` at `root`. A symlink also counts as the file that it
/// leads to.
fn comes_from_git(host: &Arc<Host>, root: &Path, config: &Config) -> bool {
    let path = root.join(CONFIG);
    let target = path.canonicalize().unwrap_or_default();
    is_tracked(host, &target, config) || is_tracked(host, &path, config)
}

/// Returns whether the nearest repo above `path` tracks it.
fn is_tracked(host: &Arc<Host>, path: &Path, config: &Config) -> bool {
    let Some(location) = path.ancestors().skip(1).find_map(RepoLocation::at) else {
        return false;
    };
    let settings = config.repo(&location.name);
    Repo::new(host, &location, settings, config.run.git_timeout.0).tracks(path)
}
