//! Decides what a process in a slot may reach: its own tree, and of the repo only what that tree
//! borrows.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use orc_ecosystem::toolchains::CARGO_CEILING_VARIABLE;
use orc_git::{Git, Repo, borrowed_objects};
use orc_model::error::Result;
use orc_model::names::{TaskId, sanitize};
use orc_model::proof::allow_learned;
use orc_sys::files;
use orc_sys::process::Program;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::slot::Slot;
use crate::machine::Machine;

/// Says whether a program may write its tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
}

impl Slot {
    /// Returns orc's own git for a repo's tree, with an index that no job can write.
    ///
    /// It runs in the sandbox too, because the user's own filters may name a script that the tree
    /// supplies.
    pub(super) fn control(&self, repo: &Repo) -> Git {
        let tree = self.tree(&repo.name);
        let git_dir = self
            .orc_path("control")
            .join(repo.name.as_str())
            .join("git");
        let mut template = self.confined_program(Vec::new(), &tree, Access::Write);
        if self.sandbox.is_on() {
            // It keeps the user's `HOME`, of which it sees only the toolchains. A job could put
            // settings for git in the slot's home, and a filter could put files there for a check.
            let settings = self.control_settings(repo);
            template
                .set("GIT_CONFIG_GLOBAL", &settings)
                .set("XDG_CACHE_HOME", self.temp());
            template.allow(|rules| {
                rules
                    .read([settings])
                    .read(self.paths_for_git(repo))
                    .read(repo.scripts_in_checkout())
            });
        }
        let control = repo
            .git
            .for_tree(&git_dir, &tree)
            .confined(template, self.busy())
            .holding(&self.lock);
        if repo.may_filter() {
            control
        } else {
            control.assume_no_filter()
        }
    }

    /// Returns the file that stands in for the user's global settings in orc's own git.
    fn control_settings(&self, repo: &Repo) -> PathBuf {
        self.orc_path("gitconfig").join(repo.name.as_str())
    }

    pub(super) fn write_control_settings(&self, repo: &Repo) -> Result<()> {
        if !self.sandbox.is_on() {
            return Ok(());
        }
        files::replace(&self.control_settings(repo), repo.global_config_for_jobs()?)
    }

    /// Returns orc's own git for the submodule at `path` in the tree of `parent`.
    pub(super) fn submodule_control(&self, parent: &Git, path: &Path) -> Git {
        let folder: PathBuf = parent.folder().join(path).components().collect();
        let name = hex::encode(&Sha256::digest(folder.as_os_str().as_bytes())[..8]);
        parent.for_tree(&self.orc_path("submodules").join(name).join("git"), &folder)
    }

    /// Returns a sandboxed program that runs in the tree of `repo`.
    pub fn program(&self, repo: &Repo, argv: Vec<String>, access: Access) -> Result<Program> {
        let tree = self.tree(&repo.name);
        let hooks = repo.hook_folders()?;
        let mut trees = files::children(&self.path);
        trees.retain(|path| !path.ends_with(".orc"));

        self.require_settings(repo)?;
        let mut program = self.confined_program(argv.clone(), &tree, access);
        self.give_home(&mut program, Some(repo));
        self.allow_scripts(&mut program, &argv)?;
        program
            .set("ORC_REPO", &repo.name)
            .set("ORC_REPO_PATH", &tree);
        program.allow(|rules| {
            rules
                .read(trees)
                .read([self.orc_path("origin")])
                .read(self.borrowed_paths())
                .read(hooks)
                .read(repo.scripts_in_checkout())
        });
        if let Some(network) = program.network() {
            allow_learned(network, &repo.hosts());
        }
        Ok(program)
    }

    /// Returns the folders outside the trees that git reads when a job runs it in one of them.
    fn borrowed_paths(&self) -> Vec<PathBuf> {
        let mut record_folders = files::children(&self.orc_path("control"));
        record_folders.extend(files::children(&self.orc_path("submodules")));
        let mut paths = Vec::new();
        for folder in &record_folders {
            paths.push(folder.join("origin"));
            paths.push(folder.join("lfs"));
        }
        for folder in &record_folders {
            for objects in borrowed_objects(folder) {
                paths.push(objects.with_file_name("hooks"));
                paths.push(objects);
            }
        }
        paths
    }

    /// Returns the slot of a task with no repo, and a program that runs in its folder. No other
    /// task reuses the slot.
    pub fn scratch(machine: &Machine, task: &TaskId, access: Access) -> Result<(Self, Program)> {
        let name = format!("task-{}", sanitize(task.as_str()));
        let slot = Self::reclaim(machine, &machine.pool().dir().join(".scratch").join(name))?;
        let folder = slot.path.join("work");
        files::create_dir(&folder)?;
        files::reset_dir(&slot.temp())?;
        let mut program = slot.confined_program(Vec::new(), &folder, access);
        let any_repo = machine.repos().first();
        if slot.sandbox.is_on() {
            slot.write_settings(any_repo)?;
        }
        slot.give_home(&mut program, any_repo);
        program.set("ORC_REPO", "").set("ORC_REPO_PATH", "");
        Ok((slot, program))
    }

    /// Returns a sandboxed program that runs the `setup` of `repo` in a person's `worktree`, with
    /// this slot's home. Call [`withdraw_credentials`](Self::withdraw_credentials) after it.
    pub(crate) fn worktree_setup_program(
        &self,
        repo: &Repo,
        argv: Vec<String>,
        worktree: &Path,
    ) -> Result<Program> {
        files::reset_dir(&self.temp())?;
        self.prepare_home(&[repo])?;
        let mut program = self.confined_program(argv.clone(), worktree, Access::Write);
        self.give_home(&mut program, Some(repo));
        self.allow_scripts(&mut program, &argv)?;
        let parent = worktree.parent().unwrap_or(worktree);
        program
            .set("ORC_REPO", &repo.name)
            .set("ORC_REPO_PATH", worktree)
            .set("GIT_CEILING_DIRECTORIES", parent);
        if let Some(network) = program.network() {
            allow_learned(network, &repo.hosts());
            program.set(CARGO_CEILING_VARIABLE, parent);
        }
        self.lend_credentials(repo, &mut program)?;
        Ok(program)
    }

    /// Takes the registries' credentials out of the home again.
    pub(crate) fn withdraw_credentials(&self, repo: &Repo) -> Result<()> {
        self.require_settings(repo)
    }

    /// Makes the slot's home that of `program`, if the sandbox is on.
    fn give_home(&self, program: &mut Program, repo: Option<&Repo>) {
        if !self.sandbox.is_on() {
            return;
        }
        let home = self.home();
        self.sandbox
            .point_at_home(&mut program.env, &home, &self.temp());
        program.allow(|rules| rules.write([home]));
        // Cargo would go on to the settings in the user's home, which encloses the pool.
        program.set(CARGO_CEILING_VARIABLE, &self.path);
        if let Some(repo) = repo {
            program.allow(|rules| rules.read(self.paths_for_git(repo)));
            for name in self.sandbox.required_variables(&repo.root) {
                program.env.entry(name.into()).or_default();
            }
        }
    }

    /// Returns a program that can reach only `folder`, the slot's temp folder and what the sandbox
    /// gives to every job.
    fn confined_program(&self, argv: Vec<String>, folder: &Path, access: Access) -> Program {
        let mut program = Program::new(argv, folder, self.sandbox.env());
        program.sandbox = self.sandbox.rules();
        program.allow(|rules| rules.read([folder]).write([self.temp()]));
        if access == Access::Write {
            program.allow(|rules| rules.write([folder]));
        }
        program.set("PWD", folder).set_temp_folder(&self.temp());
        // In a folder without a `.git`, git would go on to whatever repo encloses the pool.
        program.set("GIT_CEILING_DIRECTORIES", &self.path);
        program
    }
}
