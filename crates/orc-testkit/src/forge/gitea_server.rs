//! Installs and runs a real Gitea in a scratch folder.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::test_forge::{ORC_USER, OWNER};
use crate::files::{temp_folder, write};
use crate::process::{Env, Invocation, Running};
use crate::repo::Repo;

/// The user who administers the site, and so may act as anyone.
pub const ADMIN: &str = "operator";

const SETTINGS: &str = "\
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
";

/// A Gitea process with two users: the administrator and orc's. It stops on drop.
pub struct Server {
    pub port: u16,
    pub admin_token: String,
    pub orc_token: String,
    program: PathBuf,
    _process: Running,
    folder: TempDir,
    env: Env,
}

impl Server {
    /// Starts Gitea, and waits until it answers a request from `agent`.
    pub fn start(program: &Path, agent: &ureq::Agent) -> Self {
        let folder = temp_folder("orc-gitea-");
        let dir = folder.path();
        let env = environment(dir);
        // The listener stays open until the last moment, so that no other test is given the port.
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let settings = dir.join("app.ini");
        write(&settings, &SETTINGS.replace("{port}", &port.to_string()));

        let gitea = |args: &str| {
            Invocation::new(program, args, dir, &env)
                .arg("--config")
                .arg(&settings)
        };
        gitea("migrate").run().succeeds();
        let admin_token = create_user(&gitea, ADMIN, "--admin");
        let orc_token = create_user(&gitea, ORC_USER, "");
        drop(listener);

        let mut process = gitea("web").spawn();
        let version_url = format!("http://127.0.0.1:{port}/api/v1/version");
        process.until("Gitea answers", || {
            agent.get(version_url.as_str()).call().is_ok()
        });
        Self {
            port,
            admin_token,
            orc_token,
            program: program.into(),
            _process: process,
            folder,
            env,
        }
    }

    /// Returns a new token of `user`, with `scopes` separated by commas.
    pub fn new_token(&self, user: &str, scopes: &str) -> String {
        let args = format!(
            "admin user generate-access-token --username {user} --token-name {scopes} \
             --scopes {scopes} --raw"
        );
        let dir = self.folder.path();
        let command = Invocation::new(self.program.as_path(), args.as_str(), dir, &self.env);
        let output = command
            .arg("--config")
            .arg(dir.join("app.ini"))
            .run()
            .succeeds();
        output.stdout.lines().last().unwrap().to_owned()
    }

    /// Returns the bare repo in which Gitea stores `repo`. Tests only read it, because the API's
    /// view of branches lags behind a push.
    pub fn bare_repo(&self, repo: &str) -> Repo {
        let path = format!(
            "data/gitea-repositories/{OWNER}/{}.git",
            repo.to_lowercase()
        );
        Repo {
            path: self.folder.path().join(path),
            env: self.env.clone(),
            outside: self.folder.path().into(),
        }
    }
}

fn environment(dir: &Path) -> Env {
    Env::from([
        ("PATH".into(), std::env::var_os("PATH").unwrap_or_default()),
        ("HOME".into(), dir.into()),
        ("TMPDIR".into(), dir.into()),
        ("USER".into(), "git".into()),
        ("GITEA_WORK_DIR".into(), dir.into()),
        ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
    ])
}

/// Creates a user through Gitea's CLI, and returns an access token for that user.
fn create_user(gitea: &dyn Fn(&str) -> Invocation, user: &str, flags: &str) -> String {
    let create = format!(
        "admin user create --username {user} --email {user}@example.invalid \
         --random-password --must-change-password=false {flags}"
    );
    gitea(&create).run().succeeds();
    let generate = format!("admin user generate-access-token --username {user} --scopes all --raw");
    let output = gitea(&generate).run().succeeds();
    output.stdout.lines().last().unwrap().to_owned()
}
