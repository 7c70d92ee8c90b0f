//! What a process in a slot may reach: its own tree, and of the repo only what that tree borrows.

use std::path::{Path, PathBuf};

use orc_git::{Git, Repo, borrowed_objects};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{TaskId, sanitize};
use orc_sys::files;
use orc_sys::process::Program;
use serde::{Deserialize, Serialize};

use super::Slot;
use crate::machine::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
}

impl Slot {
    /// orc's own git for a repo's tree, with an index that whoever works there cannot write.
    ///
    /// It runs in the sandbox too: the user's own filters may name a script that the tree supplies.
    pub(super) fn control(&self, repo: &Repo) -> Git {
        let tree = self.tree(&repo.name);
        let mut model = self.confine(Vec::new(), &tree, Access::Write);
        model.allow(|rules| rules.read(repo.scripts_in_checkout()));
        repo.git
            .for_tree(
                &self.own("control").join(repo.name.as_str()).join("git"),
                &tree,
            )
            .confined(model, self.busy())
            .holding(&self.held)
            .inert(!repo.may_filter())
    }

    /// Whether `folder` is still one of the slot's, and not somewhere that a symlink leads.
    pub(super) fn holds(&self, folder: &Path) -> bool {
        files::is_plain_folder(&self.path, folder)
    }

    /// Like [`holds`](Self::holds), for a folder that orc is about to write in.
    pub(super) fn must_hold(&self, folder: &Path) -> Result<()> {
        let replaced = || {
            Error::failed(
                Code::TreeLost,
                format!("{} is no longer a folder of its tree", folder.display()),
            )
        };
        self.holds(folder).then_some(()).ok_or_else(replaced)
    }

    /// A program that runs in the tree of `repo`.
    pub fn program(&self, repo: &Repo, argv: Vec<String>, access: Access) -> Result<Program> {
        let (tree, scripts, hooks) = (
            self.tree(&repo.name),
            self.sandbox.scripts(&argv),
            repo.hook_folders()?,
        );
        let mut program = self.confine(argv, &tree, access);
        program
            .set("ORC_REPO", &repo.name)
            .set("ORC_REPO_PATH", &tree);
        let records = [
            files::children(&self.own("control")),
            files::children(&self.own("submodules")),
        ]
        .concat();
        let borrowed = records.iter().flat_map(|records| borrowed_objects(records));
        let borrowed = borrowed.flat_map(|objects| [objects.with_file_name("hooks"), objects]);
        let lent = records
            .iter()
            .flat_map(|records| [records.join("origin"), records.join("lfs")])
            .chain(borrowed);
        let beside = files::children(&self.path)
            .into_iter()
            .filter(|path| !path.ends_with(".orc"));
        program.allow(|rules| {
            rules
                .read(beside)
                .read([self.own("origin")])
                .read(lent)
                .read(scripts)
                .read(hooks)
                .read(repo.scripts_in_checkout())
        });
        Ok(program)
    }

    /// The slot of a task with no repo, which is never recycled, and a program that runs in its folder.
    pub fn scratch(machine: &Machine, task: &TaskId, access: Access) -> Result<(Self, Program)> {
        let slot = Self::reclaim(
            machine,
            &machine
                .pool()
                .dir()
                .join(".scratch")
                .join(format!("task-{}", sanitize(task.as_str()))),
        )?;
        let folder = slot.path.join("work");
        files::create_dir(&folder)?;
        files::reset_dir(&slot.temp())?;
        let mut program = slot.confine(Vec::new(), &folder, access);
        program.set("ORC_REPO", "").set("ORC_REPO_PATH", "");
        Ok((slot, program))
    }

    /// Where a worker that cannot write its tree puts the diff that it proposes.
    pub fn proposal(&self) -> PathBuf {
        self.temp().join("proposal.diff")
    }

    fn confine(&self, argv: Vec<String>, folder: &Path, access: Access) -> Program {
        let mut program = Program {
            sandbox: self.sandbox.rules(),
            ..Program::new(argv, folder, self.sandbox.env())
        };
        program.allow(|rules| {
            rules
                .read([folder])
                .write([self.temp()])
                .write((access == Access::Write).then_some(folder))
        });
        // Without its own `.git`, git would go on to whatever repo encloses the pool.
        program
            .set("PWD", folder)
            .set("TMPDIR", self.temp())
            .set("GIT_CEILING_DIRECTORIES", &self.path);
        program
    }
}
