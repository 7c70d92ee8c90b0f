//! Everything that a job needs from the machine that it runs on: the user's own, or a node of a
//! cluster.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_git::{Repo, Repos};
use orc_model::config::{Config, NetworkSetting};
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::sandbox::JobDenials;
use orc_sys::files;
use orc_sys::host::Host;
use orc_sys::sandbox::Sandbox;

pub struct Machine {
    pub host: Arc<Host>,
    pub config: Arc<Config>,
    /// The root of the workspace, or of a node's mirror of it.
    pub root: PathBuf,
    pub repos: Arc<Repos>,
    /// The folder that the paths of logs start from.
    pub records_dir: PathBuf,
    pub pool: Pool,
    pub denial_sink: DenialSink,
    /// The sandbox for jobs, or the reason why none may run. Tidying up works without one.
    pub sandbox: Result<Arc<Sandbox>>,
}

/// Keeps the denials of a job. It also gets what the job was for, which may be the id of a task.
pub type DenialSink = Box<dyn Fn(&str, &JobDenials) -> Result<()> + Send + Sync>;

/// The folder of the trees that are recycled for jobs.
pub struct Pool {
    dir: PathBuf,
    id: String,
    reservations: Reservations,
    /// Lists the reserved slots whose work is saved, and whose worker waits for an answer.
    awaiting_answer: Option<Reservations>,
}

/// Lists the slots that hold work which is saved nowhere else, and that no other job may therefore
/// take.
pub type Reservations = Box<dyn Fn() -> Result<Vec<PathBuf>> + Send + Sync>;

impl Pool {
    /// Opens the pool called `id`. It lies outside every checkout, where no tool finds a parent
    /// project and no `git clean` finds the pool.
    pub fn open(host: &Host, id: String, reservations: Reservations) -> Result<Self> {
        let pools = host.state_home()?.join("pools");
        files::create_dir(&pools)?;
        let dir = pools.canonicalize().unwrap_or(pools).join(&id);
        Ok(Self {
            dir,
            id,
            reservations,
            awaiting_answer: None,
        })
    }

    /// Tells the pool how to list the slots whose worker waits for an answer.
    #[must_use]
    pub fn with_slots_awaiting_answer(mut self, list: Reservations) -> Self {
        self.awaiting_answer = Some(list);
        self
    }

    pub(crate) fn slots_awaiting_answer(&self) -> Result<Vec<PathBuf>> {
        match &self.awaiting_answer {
            Some(list) => list(),
            None => Ok(Vec::new()),
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn reserved_slots(&self) -> Result<Vec<PathBuf>> {
        (self.reservations)()
    }

    /// Returns the ref under which work from this pool is saved as `name`.
    pub fn saved_ref(&self, name: &str) -> String {
        format!("refs/orc/saved/{}/{name}", self.id)
    }
}

impl Machine {
    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn repos(&self) -> &[Repo] {
        self.repos.all()
    }

    pub fn repo(&self, name: &RepoName) -> Result<&Repo> {
        self.repos.get(name)
    }

    pub fn records_dir(&self) -> &Path {
        &self.records_dir
    }

    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Has the denials of a job recorded, if it has any.
    pub fn record_denials(&self, subject: &str, job: &JobDenials) -> Result<()> {
        if job.denials.is_empty() {
            return Ok(());
        }
        (self.denial_sink)(subject, job)
    }

    pub fn sandbox(&self) -> Result<&Arc<Sandbox>> {
        let sandbox = self.sandbox.as_ref().map_err(Clone::clone)?;
        require_working_sandbox(&self.host, &self.config)?;
        Ok(sandbox)
    }
}

/// Fails if the sandbox is on, has to be proved on this system before a job may run, and does not
/// hold.
pub fn require_working_sandbox(host: &Host, config: &Config) -> Result<()> {
    if !config.sandbox.enabled {
        return Ok(());
    }
    orc_sys::probe::prove_before_first_job(host, config.sandbox.network == NetworkSetting::Open)
}

/// Makes the sandbox that hides `repos` and the folder of orc's records from jobs.
pub fn sandbox_around(
    host: &Host,
    config: &Config,
    root: &Path,
    repos: &Repos,
    records_dir: &Path,
) -> Result<Sandbox> {
    let mut private = vec![records_dir.to_owned()];
    for repo in repos.all() {
        private.extend([repo.root.clone(), repo.git_dir().to_owned()]);
    }
    Sandbox::new(host, &config.sandbox, root, private)
}

/// Returns the path, from the folder of records, of the file with the output of an attempt, a check
/// or a service.
pub fn log_path(name: impl Display) -> PathBuf {
    format!("logs/{name}.log").into()
}
