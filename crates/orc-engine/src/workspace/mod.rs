//! A workspace: its repos, its configuration and its store.

mod bare;
mod clean_guard;
mod config_backup;
mod detect;
mod in_flight;
mod moved;
mod reload;
mod runner_state;
mod select;
mod settings;
mod trust;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use orc_exec::machine::{Machine, Pool};
use orc_git::{Repo, Repos};
use orc_model::config::Config;
use orc_model::error::{Code, Error, Result};
use orc_model::graph;
use orc_model::names::{Branch, Owner, RepoName, STATE};
use orc_model::roles::{Inputs, Role};
use orc_store::{NewSaved, Presence, Store};
use orc_sys::host::Host;
use orc_sys::sandbox::Sandbox;

pub(crate) use self::config_backup::has_seen_config;
pub use self::detect::{Context, Place};
use self::in_flight::InFlight;
use self::reload::ConfigFiles;
use self::runner_state::Runners;
pub use self::select::RepoChoice;
pub(crate) use self::settings::{ignored_keys, load as load_config, personal_config, read_text};
pub(crate) use self::trust::refuse_untrusted;

pub const CONFIG: &str = "orc.toml";

pub struct Workspace {
    pub place: Place,
    pub(crate) config: Arc<Config>,
    pub(crate) store: Arc<Store>,
    pub(crate) checks_in_flight: InFlight,
    host: Arc<Host>,
    repos: Arc<Repos>,
    machine: OnceLock<Machine>,
    pub(crate) runners: Runners,
    presence: Arc<OnceLock<Presence>>,
    sandbox: OnceLock<Arc<Sandbox>>,
    /// What `config` was read from.
    config_files: ConfigFiles,
    /// The same workspace as it was loaded after the next edit of those files.
    successor: OnceLock<Box<Workspace>>,
}

/// Where `host` is. A member that has work in progress in a store of its own stays on its own until that is done.
pub fn locate(host: &Host) -> Result<Place> {
    let place = Place::detect(&host.cwd)?;
    if let Some((name, checkout)) = place.here.as_ref().filter(|_| !place.lone)
        && let Some(member) = place.members.iter().find(|member| member.name == *name)
        && detect::has_own_work(member)?
    {
        return Ok(Place::lone(member.main(), checkout));
    }
    Ok(place)
}

impl Workspace {
    /// Loads the workspace around the host's folder. Front ends call `ops::open`, which also runs recovery.
    pub(crate) fn load(host: Host) -> Result<Self> {
        let place = locate(&host)?;
        let config_files = ConfigFiles::read(&host, &place);
        let config = settings::load(&host, &place)?;
        let ws = Self {
            config_files,
            ..Self::new(Arc::new(host), place, config)
        };
        for repo in ws.repos() {
            match repo.require_safe_owner() {
                // What stays is in nobody's way yet, and a command that meets such a lock reports it.
                Ok(()) => drop(repo.clear_up_after_dead_processes()),
                // The store and `orc.toml` of a lone repo are that other user's too.
                Err(refusal) if ws.place.lone => return Err(refusal),
                Err(_) => {}
            }
        }
        if ws.store.exists() {
            ws.follow_move()?;
            ws.repos().iter().try_for_each(Repo::relink_worktrees)?;
        }
        Ok(ws)
    }

    /// Opens the workspace as if it had no store, for a command that can do without a damaged one.
    pub fn open_without_store(host: Host) -> Result<Self> {
        let place = locate(&host)?;
        let config = settings::load(&host, &place)?;
        Ok(Self {
            store: Arc::new(Store::bypassed(&place.store_dir())),
            ..Self::new(Arc::new(host), place, config)
        })
    }

    fn new(host: Arc<Host>, place: Place, config: Config) -> Self {
        let mut repos = Vec::new();
        for found in &place.members {
            let mut settings = config.repo(&found.name);
            for gate in &mut settings.gates {
                gate.protected = gate.protected.in_repo(&found.name, !place.lone);
            }
            repos.push(Repo::new(&host, found, settings, config.run.git_timeout.0));
        }
        let lone_repo = place
            .members
            .first()
            .filter(|_| place.lone)
            .map(|repo| &repo.name);
        Self {
            store: Arc::new(Store::at(&place.store_dir()).with_origin(&place.root, lone_repo)),
            repos: Arc::new(Repos::new(place.root.clone(), repos)),
            machine: OnceLock::new(),
            place,
            config: Arc::new(config),
            checks_in_flight: InFlight::default(),
            host,
            runners: Runners::default(),
            presence: Arc::default(),
            sandbox: OnceLock::new(),
            config_files: ConfigFiles::default(),
            successor: OnceLock::new(),
        }
    }

    /// What members set in vain in files of their own.
    pub fn ignored_config_keys(&self) -> impl Iterator<Item = Error> {
        self.config
            .members
            .keys()
            .filter_map(|member| ignored_keys(&self.config, member))
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn root(&self) -> &Path {
        &self.place.root
    }

    pub(crate) fn repos(&self) -> &[Repo] {
        self.repos.all()
    }

    pub(crate) fn repo(&self, name: &RepoName) -> Result<&Repo> {
        self.repos.get(name)
    }

    /// The repos that `repo` needs, and those that they need.
    pub(crate) fn needed_by(&self, repo: &Repo) -> Vec<&Repo> {
        self.repos.needed_by(repo)
    }

    /// `repos` in the order that a plan has `stated`, and beyond that each after those that it needs.
    pub(crate) fn merge_order(&self, repos: &[RepoName], stated: &[RepoName]) -> Vec<RepoName> {
        let needs: HashSet<_> = (repos.iter().flat_map(|name| self.repo(name)))
            .flat_map(|user| {
                self.needed_by(user)
                    .into_iter()
                    .map(|needed| (&user.name, &needed.name))
            })
            .collect();
        graph::needed_first(repos, stated, |user, needed| {
            needs.contains(&(user, needed))
        })
    }

    /// The repo, if it is free to take work from this workspace.
    pub(crate) fn available(&self, name: &RepoName) -> Result<&Repo> {
        let repo = self.repo(name)?;
        for member in self
            .place
            .members
            .iter()
            .filter(|member| member.name == *name && !self.place.lone)
        {
            if detect::has_own_work(member)? {
                return Err(Error::needs_person(
                    Code::OwnStore,
                    format!("`{name}` has work in progress in a store of its own"),
                )
                .hint(format!(
                    "finish it or clean it up first; `orc status` in {} shows it",
                    repo.root.display()
                )));
            }
        }
        Ok(repo)
    }

    /// The repo, for a command that is about to give it work.
    pub(crate) fn register(&self, name: &RepoName) -> Result<&Repo> {
        let repo = self.available(name)?;
        for member in self
            .place
            .members
            .iter()
            .filter(|member| member.name == *name && !self.place.lone)
        {
            if member.root.parent() != Some(self.root()) {
                member.note_workspace(self.root())?;
            }
        }
        Ok(repo)
    }

    /// Takes over the work that members saved when they were used on their own.
    pub(crate) fn adopt_saved(&self) -> Result<()> {
        if self.store.is_bypassed() {
            return Ok(());
        }
        for member in self.place.members.iter().filter(|_| !self.place.lone) {
            let Some(former) =
                detect::former_store(member).filter(|_| self.available(&member.name).is_ok())
            else {
                continue;
            };
            for saved in former.read(|db| db.saved(false))? {
                let (repo, git_ref, commit, reason) =
                    (&member.name, &saved.git_ref, &saved.commit, &saved.reason);
                self.store.write(|db| {
                    db.add_saved(&NewSaved {
                        repo,
                        git_ref,
                        commit,
                        task: None,
                        flow: None,
                        reason,
                        has_asides: false,
                    })
                })?;
                former.write(|db| db.forget_saved(&saved.id))?;
            }
        }
        Ok(())
    }

    pub(crate) fn presence(&self) -> Result<&Presence> {
        if let Some(presence) = self.presence.get() {
            return Ok(presence);
        }
        let presence = Presence::announce(self.store.dir())?;
        Ok(self.presence.get_or_init(|| presence))
    }

    /// This process, as the holder of leases.
    pub(crate) fn owner(&self) -> Result<&Owner> {
        Ok(&self.presence()?.owner)
    }

    pub(crate) fn is_alive(&self, owner: &Owner) -> bool {
        Presence::is_alive(self.store.dir(), owner)
    }

    /// The store's name among all stores, for its pool and its refs.
    pub(crate) fn store_id(&self) -> Result<String> {
        let id = if self.store.exists() {
            self.store.read(|db| db.meta("id"))
        } else {
            self.store.write(|db| db.meta("id"))
        };
        Ok(id?.unwrap_or_default())
    }

    /// The ids of the other stores that have used `repo` and are still there.
    pub(crate) fn other_stores_of(&self, repo: &Repo) -> Vec<String> {
        let stores = self
            .place
            .other_store_dirs(&repo.name)
            .into_iter()
            .map(|dir| Store::at(&dir));
        stores
            .filter(Store::exists)
            .filter_map(|store| store.read(|db| db.meta("id")).ok().flatten())
            .collect()
    }

    /// Opens the store's pool of trees, and makes the store if there is none yet.
    pub fn pool(&self) -> Result<Pool> {
        let store = Arc::clone(&self.store);
        Pool::open(
            &self.host,
            self.store_id()?,
            Box::new(move || store.read(|db| db.reserved_slots())),
        )
    }

    /// Returns what jobs need of this workspace to run on this machine.
    pub(crate) fn machine(&self) -> Result<&Machine> {
        if let Some(machine) = self.machine.get() {
            return Ok(machine);
        }
        let machine = Machine {
            host: Arc::clone(&self.host),
            config: Arc::clone(&self.config),
            root: self.root().into(),
            repos: Arc::clone(&self.repos),
            records_dir: self.store.dir().into(),
            pool: self.pool()?,
            sandbox: self.sandbox().cloned(),
        };
        Ok(self.machine.get_or_init(|| machine))
    }

    /// The ref under which this store saves the work called `name`.
    pub(crate) fn saved_ref(&self, name: &str) -> Result<String> {
        Ok(self.machine()?.pool().saved_ref(name))
    }

    /// Where people's worktrees of `repo` go, from the root.
    pub(crate) fn worktree_path(repo: &RepoName, folder: &str) -> PathBuf {
        [STATE, ".worktrees", repo.as_str(), folder]
            .iter()
            .collect()
    }

    /// Makes a linked worktree for people at `path`, which is from the root.
    pub(crate) fn add_worktree(&self, repo: &Repo, path: &Path, branch: &Branch) -> Result<()> {
        repo.exclude(&format!("/{STATE}/"))?;
        if !self.place.lone {
            orc_sys::files::replace(&self.place.state_dir().join(".gitignore"), "*\n")?;
        }
        repo.add_worktree(&self.root().join(path), branch).map(drop)
    }

    /// What an agent in `role` is told of it.
    pub(crate) fn instructions(&self, role: Role, inputs: &Inputs) -> Result<String> {
        self.config
            .instructions(role, inputs)
            .map_err(|why| Error::usage(Code::Config, why))
    }
}
