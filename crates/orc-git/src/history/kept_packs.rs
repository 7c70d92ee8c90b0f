//! Brings orc's commits into a repo in a way that a `git gc --prune=now` beside it cannot undo.
//!
//! `git gc` first works out what is reachable and deletes the rest later, so even a ref that is
//! written right after its objects can end up naming nothing. It never deletes a pack that has a
//! `.keep` file, or one that was not there when it started. Therefore:
//!
//! - Git writes orc's blobs, trees and commits to the object folder of this process, where `git gc`
//!   does not look.
//! - Each commit then enters the repo as a kept pack, with all that it adds to its parents. That
//!   includes objects which the repo has already, because they may be unreachable there.
//! - The `.keep` files go when the process ends. By then a ref names whatever is still wanted.
//!   A process that stays up removes its old ones whenever it is idle.
//!
//! Small packs are merged from time to time, so that their number does not slow git down.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::Lock;
use orc_sys::process::Input;

use crate::Git;
use crate::locks::pack_files::{self, PREFIX};
use crate::locks::process_dir;
use crate::run::{GitCommand, quote_alternate};

/// Packs are merged when there are this many small ones. `git gc --auto` starts at 50 packs.
const MIN_PACKS_TO_MERGE: usize = 24;

/// The largest few are left out of a merge, so that the same objects are not copied every time.
const PACKS_LEFT_UNMERGED: usize = 4;

/// A pack of this many bytes is not small.
const LARGE_PACK_BYTES: u64 = 8 << 20;

/// A pack that may be merged with others. Packs are ordered by their size.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SmallPack {
    bytes: u64,
    index: PathBuf,
}

impl GitCommand<'_> {
    /// Has the command write its objects where `git gc` cannot delete them. Only the commands of
    /// this process see them there, until [`Git::keep_commit`] brings them into the repo.
    pub fn writing_objects(self) -> Result<Self> {
        // A pooled tree has an object folder of its own.
        if self.git().is_confined() {
            return Ok(self);
        }
        let objects = self.git().process_dir()?.objects();
        Ok(self.env("GIT_OBJECT_DIRECTORY", objects))
    }

    /// Has the command write one pack and its index, and nothing beside them.
    fn writing_one_pack(self) -> Self {
        self.setting("pack.packSizeLimit=0")
            .setting("pack.writeReverseIndex=false")
    }

    /// Waits for the disk only as git does for loose objects, which these small packs stand in for.
    fn syncing_like_loose_objects(self) -> Result<Self> {
        let config = self.git().repo_config()?;
        if config.get("core.fsync").is_some() || config.is_on("core.fsyncobjectfiles") {
            return Ok(self);
        }
        Ok(self.setting("core.fsync=none"))
    }
}

impl Git {
    /// Brings `commit`, with all that it adds to `bases`, into the repo as a pack that `git gc`
    /// leaves alone until this process ends. From then on a ref may name it. In a pooled tree it
    /// does nothing.
    pub(crate) fn keep_commit(&self, commit: &Oid, bases: &[&Oid]) -> Result<()> {
        if self.is_confined() {
            return Ok(());
        }
        let mut revisions = format!("{commit}\n");
        for base in bases {
            revisions += &format!("^{base}\n");
        }
        let folder = self.process_dir()?.temp_dir()?;
        let hash = self
            .command(["pack-objects", "--quiet", "--revs"])
            .args(["--window=0", "--missing=allow-promisor"])
            .arg(folder.path().join("new"))
            .writing_objects()?
            .writing_one_pack()
            .syncing_like_loose_objects()?
            .stdin(revisions)
            .text()?;
        self.add_pack(&folder.path().join(format!("new-{hash}.pack")), hash.len())
    }

    /// Does for the objects that this process wrote more than `age` ago what the end of the process
    /// would do. Call it only while no thread is about to give one of them a ref.
    pub fn release_objects_older_than(&self, age: Duration) -> Result<()> {
        match self.existing_process_dir() {
            Some(process) => process.release_older_than(age),
            None => Ok(()),
        }
    }

    /// Keeps a fetched commit that no branch need have, such as the head of a pull request from a
    /// fork.
    pub(crate) fn keep_unless_on_a_branch(&self, commit: &Oid) -> Result<()> {
        let branches = self.refs(&["refs/heads", "refs/remotes"])?;
        let tips: Vec<&Oid> = branches.iter().map(|(_, tip)| tip).collect();
        // The remote may have moved the ref between listing it and sending it.
        if tips.contains(&commit) || self.resolve(commit.as_str())?.is_none() {
            return Ok(());
        }
        self.keep_commit(commit, &tips)
    }

    /// Verifies a pack that someone else has written, and brings it into the repo.
    pub(crate) fn receive_pack(&self, pack: File) -> Result<()> {
        let folder = self.process_dir()?.temp_dir()?;
        // The pack may rely only on what the repo itself has.
        let repo_objects = quote_alternate(&self.common_dir().join("objects"));
        let output = self
            .command(["index-pack", "--strict", "--stdin"])
            .writing_one_pack()
            .env("GIT_OBJECT_DIRECTORY", folder.path())
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", repo_objects)
            .syncing_like_loose_objects()?
            .input(Input::File(pack))
            .text()?;
        let first_line = output.lines().next().unwrap_or_default();
        let hash = first_line.trim_start_matches("pack\t");
        let staged = folder.path().join(format!("pack/pack-{hash}.pack"));
        self.add_pack(&staged, hash.len())
    }

    /// Installs the pack at `staged`, and merges the repo's small packs if there are many.
    fn add_pack(&self, staged: &Path, hash_length: usize) -> Result<()> {
        self.install_pack(staged, hash_length)?;
        // Merging only saves time later, and fails when `git gc` has just done the same.
        let _ = self.merge_small_packs();
        Ok(())
    }

    /// Moves the pack at `staged` and its index into the repo. Git sees a pack once its index is
    /// there, so that is last.
    fn install_pack(&self, staged: &Path, hash_length: usize) -> Result<()> {
        // Random digits fill the name up to the length of git's own, which is `pack-<hash>`.
        let start = format!("{PREFIX}{}", self.process_dir()?.id);
        let name_length = "pack-".len() + hash_length;
        let random = process_dir::random_hex(name_length.saturating_sub(start.len()))?;
        let pack_folder = self.common_dir().join("objects/pack");
        let installed = pack_folder.join(format!("{start}{random}"));
        files::write(
            &installed.with_extension("keep"),
            "orc keeps this pack until its present command has ended.\n",
        )?;
        files::relocate(staged, &installed.with_extension("pack"))?;
        files::relocate(
            &staged.with_extension("idx"),
            &installed.with_extension("idx"),
        )
    }

    /// Replaces small packs of this process, and of those that have ended, by one pack with all
    /// their objects.
    fn merge_small_packs(&self) -> Result<()> {
        let common_dir = self.common_dir();
        let process = self.process_dir()?;
        let mut packs = pack_files::find(common_dir, ".idx");
        // A multi-pack index names its packs. The `git maintenance` that writes one also merges
        // them.
        let is_maintained = ["multi-pack-index", "multi-pack-index.d"]
            .iter()
            .any(|name| common_dir.join("objects/pack").join(name).exists());
        if packs.len() < MIN_PACKS_TO_MERGE || is_maintained {
            return Ok(());
        }
        let Some(_merging) = Lock::try_take(&common_dir.join("orc/merging-packs.lock"))? else {
            return Ok(());
        };
        packs.retain(|pack| {
            pack.owner == process.id || !process_dir::is_alive(common_dir, &pack.owner)
        });
        let mut small = Vec::new();
        for pack in packs {
            if let Ok(file) = pack.path.with_extension("pack").metadata()
                && file.len() < LARGE_PACK_BYTES
            {
                small.push(SmallPack {
                    bytes: file.len(),
                    index: pack.path,
                });
            }
        }
        if small.len() < MIN_PACKS_TO_MERGE {
            return Ok(());
        }
        small.sort();
        small.truncate(small.len() - PACKS_LEFT_UNMERGED);
        let indexes: Vec<PathBuf> = small.into_iter().map(|pack| pack.index).collect();
        self.replace_packs(&indexes)
    }

    /// Writes one pack with the objects of the packs that have these `indexes`, and removes those.
    fn replace_packs(&self, indexes: &[PathBuf]) -> Result<()> {
        // In an object folder with nothing but these packs, git can list their objects without
        // walking any history.
        let folder = self.process_dir()?.temp_dir()?;
        let pack_folder = folder.path().join("pack");
        files::create_dir(&pack_folder)?;
        for index in indexes {
            for file in [index.clone(), index.with_extension("pack")] {
                let link = pack_folder.join(file.file_name().unwrap_or_default());
                if std::fs::hard_link(&file, &link).is_err() {
                    files::copy(&file, &link)?;
                }
            }
        }
        let command = |args: &[&str]| {
            self.command(args)
                .env("GIT_OBJECT_DIRECTORY", folder.path())
                .unset("GIT_ALTERNATE_OBJECT_DIRECTORIES")
        };
        let objects = command(&["cat-file", "--batch-all-objects"])
            .arg("--batch-check=%(objectname)")
            .bytes()?;
        let hash = command(&["pack-objects", "--quiet", "--delta-base-offset"])
            .arg(folder.path().join("new"))
            .writing_one_pack()
            .stdin(objects)
            .text()?;
        self.install_pack(&folder.path().join(format!("new-{hash}.pack")), hash.len())?;
        for index in indexes {
            for extension in ["idx", "pack", "keep"] {
                files::remove(&index.with_extension(extension))?;
            }
        }
        Ok(())
    }
}
