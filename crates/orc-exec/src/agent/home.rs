//! Gives an agent a private state folder. The user's settings and login go in, and only a refreshed
//! token comes out.

use std::ffi::OsStr;
use std::fs;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use orc_model::agent::Dialect;
use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::host::Host;
use orc_sys::process::Program;

use super::json_file::JsonFile;
use super::layout::{CLAUDE_STATE, StateFolder};
use super::login::{FilePair, Login};
use super::{Agent, layout, seed};

/// The private state folder of one run of an agent.
pub struct Home {
    dialect: Dialect,
    path: PathBuf,
    folders: Vec<PrivateFolder>,
    login: Option<Login>,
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
    /// Fills `folder` from the user's own state folders, unless it holds an earlier state to keep.
    ///
    /// A token that a crashed run had refreshed in `folder` is first written back to the user's
    /// login.
    pub fn seed(agent: &Agent, host: &Host, folder: &Path, earlier: EarlierState) -> Result<Self> {
        let mut host = host.clone();
        for (name, value) in &agent.env {
            host.env.insert(name.into(), value.into());
        }
        let home = Self::locate(agent.dialect, &host, folder);
        if let Some(login) = &home.login {
            login.recover_refresh()?;
        }
        if earlier == EarlierState::Keep && home.has_real_folders() {
            // Missing files are not copied again, since orc would be writing through any links that
            // the worker left.
            home.sync_credentials()?;
        } else {
            home.create(&host)?;
        }
        Ok(home)
    }

    /// Points `program` to the private folders. Call it after setting the agent's `env`, which may
    /// name the user's.
    pub fn apply(&self, program: &mut Program) {
        if self.dialect == Dialect::Plain {
            program.set("ORC_AGENT_HOME", &self.path);
        }
        for folder in &self.folders {
            program.set(folder.layout.variable, &folder.path);
        }
        for variable in layout::of(self.dialect).unset {
            program.env.remove(OsStr::new(variable));
        }
    }

    /// Gives the user a token that the worker has refreshed.
    pub fn write_back(&self) -> Result<()> {
        match &self.login {
            Some(login) => login.write_back(),
            None => Ok(()),
        }
    }

    /// Passes a refreshed token on in either direction. It costs two `stat` calls when neither file
    /// has changed.
    pub fn sync_credentials(&self) -> Result<()> {
        match &self.login {
            Some(login) => login.sync(),
            None => Ok(()),
        }
    }

    /// Works out where each private folder and its original are, and writes nothing.
    fn locate(dialect: Dialect, host: &Host, path: &Path) -> Self {
        let mut folders = Vec::new();
        for layout in layout::of(dialect).folders {
            let original = match (host.var(layout.variable), layout.default) {
                (Some(named), _) => Some(host.cwd.join(named)),
                (None, Some(default)) => host.home().map(|home| home.join(default)),
                (None, None) => continue,
            };
            folders.push(PrivateFolder {
                layout,
                path: path.join(layout.name),
                original,
            });
        }
        let mut home = Self {
            dialect,
            path: path.into(),
            folders,
            login: None,
        };
        home.login = home.locate_login(host);
        home
    }

    /// Returns where the user's and the worker's copies of the agent's login are. Returns `None`
    /// for an agent without a known login file, or if the user's folder is unknown.
    fn locate_login(&self, host: &Host) -> Option<Login> {
        let format = layout::of(self.dialect).login.as_ref()?;
        let folder = self.folders.first()?;
        let original = folder.original.as_ref()?;
        Some(Login::new(format, |file| FilePair {
            user: user_file(host, folder.layout, original, file),
            worker: JsonFile::untrusted(&self.path, Path::new(folder.layout.name).join(file)),
        }))
    }

    /// Tells whether all private folders exist, and no worker has replaced one by a symlink.
    fn has_real_folders(&self) -> bool {
        files::is_real_dir(&self.path)
            && self
                .folders
                .iter()
                .all(|folder| files::is_real_dir(&folder.path))
    }

    /// Replaces the private folders by fresh copies of the user's settings and login.
    fn create(&self, host: &Host) -> Result<()> {
        files::reset_dir(&self.path)?;
        fs::set_permissions(&self.path, Permissions::from_mode(0o700)).at("create", &self.path)?;
        for folder in &self.folders {
            files::create_dir(&folder.path)?;
            let Some(original) = &folder.original else {
                continue;
            };
            seed::fill(folder.layout, original, &folder.path)?;
            if self.dialect == Dialect::Claude {
                copy_claude_state(
                    &user_file(host, folder.layout, original, CLAUDE_STATE),
                    &folder.path,
                )?;
            }
        }
        Ok(())
    }
}

/// Copies Claude Code's state file into `folder`, without the history of the user's own checkouts.
fn copy_claude_state(source: &Path, folder: &Path) -> Result<()> {
    let Some(mut state) = JsonFile::trusted(source).and_then(|file| file.read()) else {
        return Ok(());
    };
    state["projects"] = serde_json::json!({});
    JsonFile::untrusted(folder, CLAUDE_STATE).replace(&state)
}

/// Returns where the user has `file`, which belongs to their state folder `original`.
fn user_file(host: &Host, layout: &StateFolder, original: &Path, file: &str) -> PathBuf {
    if file == CLAUDE_STATE && host.var(layout.variable).is_none() {
        original.with_file_name(file)
    } else {
        original.join(file)
    }
}
