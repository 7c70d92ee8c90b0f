//! An agent's private state folder: the user's settings and login go in, and only a refreshed token comes out.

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

use super::confined::Confined;
use super::layout::{CLAUDE_STATE, Root};
use super::login::Login;
use super::{Agent, layout, seed};

pub struct Home {
    dialect: Dialect,
    folder: PathBuf,
    /// Each with the user's folder that it stands in for.
    roots: Vec<(&'static Root, Option<PathBuf>)>,
    login: Option<Login>,
}

impl Home {
    /// With `keep`, what an interrupted attempt left in `folder` stays. Otherwise it starts afresh.
    pub fn seed(agent: &Agent, host: &Host, folder: &Path, keep: bool) -> Result<Self> {
        let mut host = host.clone();
        host.env.extend(
            agent
                .env
                .iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        let home = Self::locate(agent.dialect, &host, folder);
        home.login.iter().try_for_each(Login::rescue)?;

        // A kept folder is not topped up: orc would be writing through whatever links the worker left.
        let mut folders = home
            .roots
            .iter()
            .map(|(root, _)| folder.join(root.name))
            .chain([folder.into()]);
        if keep && folders.all(|folder| files::is_real_dir(&folder)) {
            home.sync_credentials()?;
        } else {
            home.fill(&host)?;
        }
        Ok(home)
    }

    /// To be called after the agent's own `env` is set, which may name the user's folder.
    pub fn apply(&self, program: &mut Program) {
        if self.dialect == Dialect::Plain {
            program.set("ORC_AGENT_HOME", &self.folder);
        }
        for (root, _) in &self.roots {
            program.set(root.variable, self.folder.join(root.name));
        }
        for variable in layout::of(self.dialect).unset {
            program.env.remove(OsStr::new(variable));
        }
    }

    /// Gives the user a token that the worker has refreshed.
    pub fn write_back(&self) -> Result<()> {
        self.login.iter().try_for_each(Login::write_back)
    }

    /// The same in both directions. It costs two `stat` calls when neither file has changed.
    pub fn sync_credentials(&self) -> Result<()> {
        self.login.iter().try_for_each(Login::sync)
    }

    fn locate(dialect: Dialect, host: &Host, folder: &Path) -> Self {
        let layout = layout::of(dialect);
        let users = |root: &Root| match host.var(root.variable) {
            Some(named) => Some(host.cwd.join(named)),
            None => Some(host.home()?.join(root.default?)),
        };
        let in_use = layout
            .roots
            .iter()
            .filter(|root| root.default.is_some() || host.var(root.variable).is_some());
        let roots: Vec<_> = in_use.map(|root| (root, users(root))).collect();
        let login = layout
            .login
            .as_ref()
            .zip(roots.first())
            .and_then(|(format, (root, users))| {
                let users = users.as_ref()?;
                let private = |file: &str| Confined::new(folder, Path::new(root.name).join(file));
                Some(Login::new(format, |file| {
                    (users_file(host, root, users, file), private(file))
                }))
            });
        Self {
            dialect,
            folder: folder.into(),
            roots,
            login,
        }
    }

    fn fill(&self, host: &Host) -> Result<()> {
        files::reset_dir(&self.folder)?;
        fs::set_permissions(&self.folder, Permissions::from_mode(0o700))
            .at("create", &self.folder)?;
        for (root, users) in &self.roots {
            let private = self.folder.join(root.name);
            files::create_dir(&private)?;
            let Some(users) = users else { continue };
            seed::fill(root, users, &private)?;
            if self.dialect == Dialect::Claude
                && let Some(mut state) =
                    Confined::trusted(&users_file(host, root, users, CLAUDE_STATE))
                        .and_then(|file| file.read())
            {
                // The history of the user's own checkouts.
                state["projects"] = serde_json::json!({});
                Confined::new(&private, CLAUDE_STATE).replace(&state)?;
            }
        }
        Ok(())
    }
}

fn users_file(host: &Host, root: &Root, users: &Path, file: &str) -> PathBuf {
    if file == CLAUDE_STATE && host.var(root.variable).is_none() {
        users.with_file_name(file)
    } else {
        users.join(file)
    }
}
