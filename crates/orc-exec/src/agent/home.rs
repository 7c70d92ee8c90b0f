//! Gives an agent a private state folder. The user's settings and login go in, and nothing comes
//! out.

use std::ffi::OsStr;
use std::fs;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use orc_ecosystem::toolchains::is_proxy_variable;
use orc_model::agent::Dialect;
use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::host::Host;
use orc_sys::process::Program;
use orc_sys::progress::Watch;
use serde_json::Value;

use super::credential_store::CredentialStore;
use super::json_file::JsonFile;
use super::keychain::{KeychainItem, SECURITY};
use super::layout::{CLAUDE_STATE, StateFolder, claude_state_file};
use super::login::Login;
use super::{Agent, Needs, layout, seed};

/// The private state folder of one run of an agent.
pub struct Home {
    agent_name: String,
    dialect: Dialect,
    /// The user's environment, with the agent's own variables on top.
    host: Host,
    path: PathBuf,
    folders: Vec<PrivateFolder>,
    /// The program that reads the Keychain, on a system that has one.
    security: Option<PathBuf>,
    pub(super) login: Option<Login>,
    has_reported_failed_refresh: bool,
}

/// The private replacement of one of the agent's state folders.
struct PrivateFolder {
    layout: &'static StateFolder,
    path: PathBuf,
    /// The user's folder that it replaces. It is `None` for a user with no home.
    original: Option<PathBuf>,
}

/// Says what becomes of the files that an earlier run of an agent left in the private folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EarlierState {
    /// They stay, because this run continues that one.
    Keep,
    Discard,
}

impl Home {
    /// Works out where each private folder below `path` and its original are, and writes nothing.
    pub fn new(agent: &Agent, host: &Host, path: &Path) -> Self {
        let security = cfg!(target_os = "macos").then(|| SECURITY.into());
        Self::with_keychain(agent, host, path, security)
    }

    pub(super) fn with_keychain(
        agent: &Agent,
        host: &Host,
        path: &Path,
        security: Option<PathBuf>,
    ) -> Self {
        let host = agent.host_with_env(host);
        let mut folders = Vec::new();
        for layout in layout::of(agent.dialect).folders {
            let original = layout.original(&host);
            if original.is_some() || layout.default.is_some() {
                folders.push(PrivateFolder {
                    layout,
                    path: path.join(layout.name),
                    original,
                });
            }
        }
        let mut home = Self {
            agent_name: agent.name.clone(),
            dialect: agent.dialect,
            host,
            path: path.into(),
            folders,
            security,
            login: None,
            has_reported_failed_refresh: false,
        };
        home.login = home.locate_login();
        home
    }

    /// Fills the private folders from the user's, unless they hold an earlier state to keep, and
    /// points `program` to them. The login is always the user's current one.
    ///
    /// Call it after setting the agent's `env`, which may name the user's folders.
    pub fn seed(&mut self, earlier: EarlierState, program: &mut Program) -> Result<()> {
        // Missing files are not copied again, since orc would be writing through any links that the
        // worker left.
        let is_kept =
            earlier == EarlierState::Keep && self.has_real_folders() && self.copy_login().is_ok();
        if !is_kept {
            self.create(program)?;
            self.login = self.locate_login();
            self.copy_login()?;
        }
        if self.dialect == Dialect::Plain {
            program.set("ORC_AGENT_HOME", &self.path);
        }
        for folder in &self.folders {
            program.set(folder.layout.variable, &folder.path);
        }
        for variable in layout::of(self.dialect).unset {
            program.env.remove(OsStr::new(variable));
        }
        Ok(())
    }

    /// Refreshes the user's login if it expires soon, and gives the worker the current one.
    ///
    /// A failure does not stop the run, since the token may last long enough.
    pub fn keep_login_fresh(&mut self, needs: &Needs, watch: Watch) {
        if let Some(login) = &mut self.login
            && let Err(error) = login.keep_fresh(&self.host, needs.issuer_url.as_deref())
            && !self.has_reported_failed_refresh
        {
            self.has_reported_failed_refresh = true;
            let name = &self.agent_name;
            watch.notice(&format!(
                "cannot refresh your login to `{name}`: {error}; if the agent is refused, start \
                 `{name}` yourself and sign in"
            ));
        }
    }

    /// Tells the user if the worker has left tokens of its own, whose refresh may have voided theirs.
    pub fn report_changed_login(&self, watch: Watch) {
        if let Some(login) = &self.login
            && login.worker_has_other_tokens()
        {
            let name = &self.agent_name;
            watch.notice(&format!(
                "the agent `{name}` has changed its login, and orc has discarded those tokens \
                 because it cannot tell that they are yours; if `{name}` now says that you are \
                 signed out, sign in again"
            ));
        }
    }

    fn copy_login(&mut self) -> Result<()> {
        match &mut self.login {
            Some(login) => login.copy_to_worker(),
            None => Ok(()),
        }
    }

    /// Returns where the user's and the worker's copies of the agent's login are. Returns `None`
    /// for an agent without a known login file, or if the user's folder is unknown.
    fn locate_login(&self) -> Option<Login> {
        let format = layout::of(self.dialect).login.as_ref()?;
        let folder = self.folders.first()?;
        let security = self.security.clone();
        let store = CredentialStore {
            file: folder.original.as_ref()?.join(format.file),
            keychain: match security {
                Some(security) if self.dialect == Dialect::Claude => {
                    Some(KeychainItem::claude_login(&self.host, security))
                }
                _ => None,
            },
        };
        let relative = Path::new(folder.layout.name).join(format.file);
        let worker = JsonFile::untrusted(&self.path, relative);
        Some(Login::new(store, worker, format.subscription))
    }

    /// Tells whether all private folders exist, and no worker has replaced one by a symlink.
    fn has_real_folders(&self) -> bool {
        files::is_real_dir(&self.path)
            && self
                .folders
                .iter()
                .all(|folder| files::is_real_dir(&folder.path))
    }

    /// Replaces the private folders by fresh copies of the user's settings.
    fn create(&self, program: &mut Program) -> Result<()> {
        files::reset_dir(&self.path)?;
        fs::set_permissions(&self.path, Permissions::from_mode(0o700)).at("create", &self.path)?;
        for folder in &self.folders {
            files::create_dir(&folder.path)?;
            seed::link_shared_entries(folder.layout, &program.env, &folder.path)?;
            let Some(original) = &folder.original else {
                continue;
            };
            seed::fill(folder.layout, original, &folder.path)?;
            if self.dialect == Dialect::Claude {
                self.copy_claude_state(&folder.path)?;
                if program.network().is_some_and(|network| !network.is_open) {
                    remove_proxy_settings(&folder.path)?;
                }
            }
        }
        if let Some(format) = &layout::of(self.dialect).login
            && let Some(folder) = self.folders.first()
        {
            // A pattern may have matched the user's credentials, which only `Login` may copy.
            let copy = folder.path.join(format.file);
            files::create_parent(&copy)?;
            files::remove(&copy)?;
        }
        Ok(())
    }

    /// Copies Claude Code's state file into `folder`, without the history of the user's own
    /// checkouts.
    fn copy_claude_state(&self, folder: &Path) -> Result<()> {
        let source = claude_state_file(&self.host).and_then(|file| JsonFile::trusted(&file));
        let Some(mut state) = source.and_then(|file| file.read()) else {
            return Ok(());
        };
        state["projects"] = serde_json::json!({});
        // This is where Claude Code looks for the key when it finds none in the Keychain.
        if let Some(security) = self.security.clone()
            && let Some(key) = KeychainItem::claude_api_key(&self.host, security).read()
        {
            state["primaryApiKey"] = key.into();
        }
        JsonFile::untrusted(folder, CLAUDE_STATE).replace(&state)
    }
}

/// Removes any proxy from the copy of Claude Code's settings in `folder`. It would replace orc's
/// proxy, which is the only way out of the sandbox.
fn remove_proxy_settings(folder: &Path) -> Result<()> {
    let file = JsonFile::untrusted(folder, "settings.json");
    let mut settings = file.read().unwrap_or_default();
    let Some(Value::Object(variables)) = settings.get_mut("env") else {
        return Ok(());
    };
    let count = variables.len();
    variables.retain(|name, _| !is_proxy_variable(name));
    if variables.len() == count {
        return Ok(());
    }
    file.replace(&settings)
}
