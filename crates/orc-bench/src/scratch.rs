//! A scratch workspace with a home folder of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::timing::{Cost, cost};

/// A worker script that writes one file, named after its task.
pub const ONE_FILE_WORKER: &str = "echo $ORC_TASK >$ORC_TASK.txt";

const MARKER: &str = r#"printf '===RESULT===\n{"status":"ok"}\n'"#;

pub struct Scratch {
    folder: TempDir,
    orc: PathBuf,
}

impl Scratch {
    pub fn new(orc: &Path) -> Self {
        let mut folder = tempfile::Builder::new();
        // The temp folder may be in memory, where files cost less than they do for users.
        let beside_the_build = std::env::current_exe()
            .unwrap()
            .parent()
            .unwrap()
            .to_owned();
        let parent = std::env::var_os("ORC_BENCH_DIR").map_or(beside_the_build, PathBuf::from);
        let folder = folder
            .prefix("bench-")
            .disable_cleanup(std::env::var_os("ORC_BENCH_KEEP").is_some())
            .tempdir_in(parent);
        let scratch = Self {
            folder: folder.unwrap(),
            orc: orc.into(),
        };
        let git = "[user]\nname = Bench\nemail = bench@example.invalid\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n";
        scratch.write("home/.gitconfig", git);
        fs::create_dir(scratch.path("work")).unwrap();
        scratch
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    /// Returns a command that runs in `dir`, with the scratch home and a cleared environment.
    pub fn command(&self, dir: &str, program: impl AsRef<Path>) -> Command {
        let real_home = std::env::home_dir().unwrap();
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.path(dir))
            .env_clear()
            .env("HOME", self.path("home"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("CARGO_HOME", real_home.join(".cargo"))
            .env("RUSTUP_HOME", real_home.join(".rustup"))
            .envs(std::env::vars().filter(|(name, _)| is_inherited(name)));
        command
    }

    /// Adds `count` independent tasks in `dir`.
    pub fn add_tasks(&self, dir: &str, count: usize) {
        for _ in 0..count {
            self.orc(dir, "task add Task");
        }
    }

    pub fn sh(&self, dir: &str, script: &str) -> Cost {
        cost(self.command(dir, "sh").args(["-ec", script]))
    }

    pub fn orc_command(&self, dir: &str, args: &str) -> Command {
        let mut command = self.command(dir, &self.orc);
        command.args(args.split(' '));
        command
    }

    pub fn orc(&self, dir: &str, args: &str) -> Cost {
        cost(&mut self.orc_command(dir, args))
    }

    /// Creates a repo of `files` files, a hundred to a folder, with a remote on the same disk.
    pub fn repo(&self, dir: &str, files: usize) {
        for number in 0..files {
            let text = format!("file {number}\n").repeat(40);
            self.write(
                &format!("{dir}/m{}/d{}/f{number}.txt", number / 2000, number / 100),
                text,
            );
        }
        self.commit_all(dir);
    }

    /// Makes `dir` a repo with one commit of all its files, and gives it a bare `origin`.
    pub fn commit_all(&self, dir: &str) {
        let remote = self.path("remotes").join(dir.replace('/', "-"));
        let script = format!(
            "git init -q; echo /orc.toml >.git/info/exclude; git add .; git commit -qm start; git gc -q
             git clone -q --bare . '{0}'; git remote add origin '{0}'; git fetch -q; git remote set-head origin main",
            remote.display()
        );
        self.sh(dir, &script);
    }

    /// Writes an `orc.toml` with the shell script `worker` as its agent. The sandbox stays on.
    pub fn configure(&self, dir: &str, worker: &str, check: &str) {
        self.configure_with(dir, worker, &format!("repo.checks = ['{check}']"));
    }

    /// Writes an `orc.toml` with the shell script `worker` as its agent, and these `settings`.
    pub fn configure_with(&self, dir: &str, worker: &str, settings: &str) {
        let toml = format!(
            "run.agent = 'bench'\nagents.bench.command = '''{worker}; {MARKER} '''\n{settings}\n"
        );
        self.write(&format!("{dir}/orc.toml"), toml);
    }
}

/// Returns whether commands need this variable to find programs, or cargo needs it to fetch crates.
fn is_inherited(name: &str) -> bool {
    ["PATH", "CARGO_HOME", "RUSTUP_HOME"].contains(&name)
        || name.to_lowercase().ends_with("_proxy")
        || name.starts_with("CARGO_HTTP")
        || name.starts_with("SSL_")
}
