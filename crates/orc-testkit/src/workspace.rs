//! A throwaway machine: a workspace, a home and an environment that no other test shares.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;
use toml::Table;

use crate::files::{quote, read, temp_folder, write};
use crate::output::Output;
use crate::process::{Env, Invocation, Running};
use crate::repo::Repo;
use crate::terminal::Terminal;

const GIT_CONFIG: &str = "\
[user]
name = Test
email = test@example.invalid
[init]
defaultBranch = main
[maintenance]
auto = false
";

/// A scratch workspace. By default its worker writes `<task id>.txt` and reports `ok`, and its one
/// check passes.
pub struct Workspace {
    base: PathBuf,
    root: PathBuf,
    env: RefCell<Env>,
    config: RefCell<Table>,
    _folder: TempDir,
}

impl Workspace {
    /// Creates a folder `myapp` of repos, each with a `README.md` committed on `main`.
    pub fn with_repos<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let ws = Self::empty();
        for name in names {
            ws.init_repo(name)
                .commit("README.md", &format!("# {name}\n"));
        }
        ws.config("");
        ws
    }

    /// Creates a workspace whose root is its only repo, `app`.
    pub fn lone() -> Self {
        let ws = Self::named("app");
        let repo = ws.repo_at(ws.root());
        repo.git("init");
        repo.write(".git/info/exclude", "/orc.toml\n");
        repo.commit("README.md", "# app\n");
        ws.config("");
        ws
    }

    /// Creates a folder `myapp` with no repo and no `orc.toml`.
    pub fn empty() -> Self {
        Self::named("myapp")
    }

    fn named(name: &str) -> Self {
        let folder = temp_folder("orc-test-");
        let base = folder.path().canonicalize().unwrap();
        for child in [name, "home", "tmp", "scratch", "outside"] {
            fs::create_dir(base.join(child)).unwrap();
        }
        write(&base.join("home/.gitconfig"), GIT_CONFIG);
        let ws = Self {
            root: base.join(name),
            base,
            env: RefCell::default(),
            config: RefCell::default(),
            _folder: folder,
        };
        ws.env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", ws.home())
            .env("TMPDIR", ws.base.join("tmp"))
            .env("SCRATCH", ws.scratch())
            .env("LANG", "C.UTF-8")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        ws
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> PathBuf {
        self.base.join("home")
    }

    /// Returns the folder in which workers and checks leave evidence and flags. They know it as
    /// `$SCRATCH`.
    pub fn scratch(&self) -> PathBuf {
        self.base.join("scratch")
    }

    /// Sets a variable for every later command.
    pub fn env(&self, key: &str, value: impl AsRef<OsStr>) -> &Self {
        self.env
            .borrow_mut()
            .insert(key.into(), value.as_ref().into());
        self
    }

    /// Sets a variable for every later command, and names it in `sandbox.env`.
    pub fn job_env(&self, key: &str, value: impl AsRef<OsStr>) -> &Self {
        self.configure(Table::new());
        let mut names = self.config.borrow()["sandbox"]["env"]
            .as_array()
            .unwrap()
            .clone();
        names.push(key.into());
        self.configure(toml::toml! { sandbox.env = names })
            .env(key, value)
    }

    /// Writes a file under the root.
    pub fn write(&self, path: &str, content: &str) -> &Self {
        write(&self.root.join(path), content);
        self
    }

    /// Returns a file under the root, without the last newline.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        read(&self.root.join(path))
    }

    /// Merges `toml` over the defaults and what was set before, and writes `orc.toml`.
    #[track_caller]
    pub fn config(&self, toml: &str) -> &Self {
        self.configure(toml.parse().expect("valid TOML"))
    }

    /// Makes a shell script the default agent. It runs under `set -e`, with its prompt in the file `$PROMPT`, and
    /// may call `ok [SUMMARY]`, `error [NOTES]`, `ask QUESTION`, `marker JSON`,
    /// `raise FLAG`, `raised FLAG` and `await FLAG`.
    pub fn worker(&self, script: &str) -> &Self {
        self.agent("scripted", script)
    }

    /// Defines another agent, scripted as for `worker`.
    pub fn agent(&self, name: &str, script: &str) -> &Self {
        let agents = Table::from_iter([(name.to_owned(), self.scripted(script).into())]);
        self.configure(toml::toml! { agents = agents })
    }

    /// Sets the checks of every repo.
    pub fn checks<'a>(&self, commands: impl IntoIterator<Item = &'a str>) -> &Self {
        let commands = Vec::from_iter(commands);
        self.configure(toml::toml! { repo.checks = commands })
    }

    /// Removes `orc.toml`.
    pub fn unconfigured(self) -> Self {
        fs::remove_file(self.root.join("orc.toml")).unwrap();
        self
    }

    /// Returns the settings of an agent that runs `script` after the helpers of `worker.sh`.
    fn scripted(&self, script: &str) -> Table {
        let script = format!(
            "SCRATCH={}\n{}\n{script}",
            quote(self.scratch()),
            include_str!("worker.sh")
        );
        toml::toml! { command = ["sh", "-c", script] hosts = [] }
    }

    fn defaults(&self) -> Table {
        let worker = self.scripted(r#"echo "$ORC_TASK_TITLE" > "$ORC_TASK.txt"; ok"#);
        let writable = vec![self.scratch().display().to_string()];
        toml::toml! {
            sandbox.writable = writable
            sandbox.env = ["SCRATCH"]
            run.agent = "scripted"
            agents.scripted = worker
            repo.checks = ["true"]
        }
    }

    fn configure(&self, change: Table) -> &Self {
        let mut config = self.config.borrow_mut();
        if config.is_empty() {
            *config = self.defaults();
        }
        merge(&mut config, change);
        self.write("orc.toml", &config.to_string())
    }

    /// Runs orc at the root. `args` is split as a shell would, with no expansion.
    #[track_caller]
    pub fn orc(&self, args: &str) -> Output {
        self.command(args).run()
    }

    /// Runs orc in `dir`, absolute or relative to the root.
    #[track_caller]
    pub fn orc_in(&self, dir: impl AsRef<Path>, args: &str) -> Output {
        self.command(args).dir(dir).run()
    }

    #[track_caller]
    pub fn spawn(&self, args: &str) -> Running {
        self.command(args).spawn()
    }

    #[track_caller]
    pub fn terminal(&self, args: &str) -> Terminal {
        self.command(args).terminal(120, 40)
    }

    /// Returns an orc command that can be adjusted before it starts.
    #[track_caller]
    pub fn command(&self, args: &str) -> Invocation {
        // Cargo puts test binaries in `deps`, one level below the programs.
        let tests = std::env::current_exe().unwrap();
        self.program(tests.ancestors().nth(2).unwrap().join("orc"), args)
    }

    /// Returns a command for any other program, in the same folder and environment.
    #[track_caller]
    pub fn program(&self, program: impl AsRef<Path>, args: &str) -> Invocation {
        Invocation::new(program, args, &self.root, &self.env.borrow())
    }

    /// Returns the task as `task show --json` prints it.
    #[track_caller]
    pub fn task(&self, id: &str) -> Value {
        self.orc(&format!("task show {id} --json"))
            .succeeds()
            .json()
    }

    /// Returns a task's status, then its attention code or its resolution if it has one: `open`,
    /// `blocked/sync`, `closed/landed`.
    #[track_caller]
    pub fn state(&self, id: &str) -> String {
        let task = self.task(id);
        let parts = [
            &task["status"],
            &task["attention"]["code"],
            &task["resolution"],
        ];
        parts
            .into_iter()
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
            .join("/")
    }

    /// Returns every start of a scripted worker, in order, as `<task id>#<attempt>`.
    pub fn attempts(&self) -> Vec<String> {
        fs::read_to_string(self.scratch().join("attempts"))
            .unwrap_or_default()
            .lines()
            .map(Into::into)
            .collect()
    }

    /// Returns the last prompt that a scripted worker got for the task.
    #[track_caller]
    pub fn prompt(&self, id: &str) -> String {
        self.evidence(&format!("{id}.prompt"))
    }

    /// Returns a file left in `$SCRATCH`, without the last newline.
    #[track_caller]
    pub fn evidence(&self, name: &str) -> String {
        read(&self.scratch().join(name))
    }

    /// Lets a worker past `await FLAG`.
    pub fn raise(&self, flag: &str) {
        write(&self.scratch().join(flag), "");
    }

    /// Returns whether a worker or the test has raised the flag.
    pub fn raised(&self, flag: &str) -> bool {
        self.scratch().join(flag).exists()
    }

    /// Returns a repo of the workspace, or the lone repo.
    pub fn repo(&self, name: &str) -> Repo {
        if self.root.ends_with(name) && self.root.join(".git").exists() {
            self.repo_at(&self.root)
        } else {
            self.repo_at(name)
        }
    }

    /// Returns the checkout at `path`, which is absolute or relative to the root.
    pub fn repo_at(&self, path: impl AsRef<Path>) -> Repo {
        Repo {
            path: self.root.join(path),
            env: self.env.borrow().clone(),
            outside: self.base.join("outside"),
        }
    }

    /// Returns a flow's linked worktree.
    pub fn worktree(&self, repo: &str, branch: &str) -> Repo {
        self.repo_at(
            Path::new(".orc/.worktrees")
                .join(repo)
                .join(branch.replace('/', "-")),
        )
    }

    /// Adds a repo that has no commit.
    pub fn init_repo(&self, name: &str) -> Repo {
        let repo = self.repo_at(name);
        fs::create_dir_all(repo.path()).unwrap();
        repo.git("init");
        repo
    }
}

/// Merges `change` into `table`. Tables are merged key by key, and any other value is replaced.
fn merge(table: &mut Table, change: Table) {
    for (key, value) in change {
        match (table.get_mut(&key), value) {
            (Some(toml::Value::Table(old)), toml::Value::Table(new)) => merge(old, new),
            (_, value) => {
                table.insert(key, value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_merged_over_the_defaults() {
        let ws = Workspace::lone();
        ws.checks(["make"]).config("run.workers = 2");
        let config: Table = ws.read("orc.toml").parse().unwrap();
        assert_eq!(
            config["run"],
            toml::toml! { agent = "scripted" workers = 2 }.into()
        );
        assert_eq!(config["repo"]["checks"], vec!["make"].into());
        assert_eq!(ws.repo("app").status(), "");
    }

    #[test]
    fn a_commit_reaches_a_branch_wherever_it_is() {
        let ws = Workspace::with_repos(["api", "ui"]);
        let api = ws.repo("api");
        let origin = api.add_origin();
        api.git("branch side");
        for (repo, branch) in [(&api, "main"), (&api, "side"), (&origin, "main")] {
            let commit = repo.commit_on(branch, "a file", branch);
            assert_eq!(
                (repo.tip(branch), repo.show(branch, "a file")),
                (commit, branch.into())
            );
        }
        assert_eq!(api.status(), "");
    }

    #[test]
    fn a_scripted_worker_meets_the_test() {
        let ws = Workspace::empty();
        ws.env("ORC_TASK", "t-1").env("ORC_ATTEMPT", "1");
        let script = ws.scripted("raise here; await go; ok");
        let mut worker = ws
            .program("sh", "-c")
            .arg(script["command"][2].as_str().unwrap())
            .spawn();
        worker.until("it is here", || ws.raised("here"));
        ws.raise("go");
        worker
            .wait()
            .succeeds()
            .says("===RESULT===\n{\"status\":\"ok\"");
        assert_eq!(ws.attempts(), ["t-1#1"]);
    }

    #[test]
    fn a_terminal_has_a_size_and_takes_keys() {
        let ws = Workspace::empty();
        let script = "trap 'exit 3' INT; stty size; read word; echo \"got $word\"; read more";
        let mut terminal = ws.program("sh", "-c").arg(script).terminal(100, 30);
        terminal
            .expect("30 100")
            .send("it\r")
            .expect("got it")
            .send("\x03\r")
            .wait()
            .exits(3);
    }
}
