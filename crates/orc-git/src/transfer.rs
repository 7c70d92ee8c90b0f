//! Moves commits between a repo and its mirror on another machine, as packs.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::host::Host;
use orc_sys::process::Input;

use crate::known::is_object_id;
use crate::{Git, Repo};

const RECEIVED: &str = "refs/orc/received";
/// How many of the commits that a mirror has received keep a ref, and are named to the next sender.
const TIPS: usize = 64;
/// A smaller pack is unpacked, so that a mirror does not collect one for each job.
const LARGE: u64 = 1 << 20;

impl Repo {
    /// Makes an empty repo at `root`, whole or not at all.
    pub fn create_mirror(host: &Host, root: &Path, object_format: &str) -> Result<()> {
        let parent = root.parent().unwrap_or(root);
        files::create_dir(parent)?;
        let staged = tempfile::tempdir_in(parent).at("write in", parent)?;
        let git =
            Git::new(&Arc::new(host.clone()), &staged.path().join(".git")).in_folder(staged.path());
        git.command([
            "init",
            "--quiet",
            "--template=",
            "--object-format",
            object_format,
        ])
        .run()?;
        std::fs::rename(staged.path(), root)
            .or_else(|error| if root.exists() { Ok(()) } else { Err(error) })
            .at("create", root)
    }

    /// Why a mirror of its commits alone would not give the trees that this machine gives, if that is so.
    pub fn why_not_mirrorable(&self) -> Option<&'static str> {
        let attributes = [
            self.root.join(".gitattributes"),
            self.git_dir().join("info/attributes"),
        ];
        let has_filter =
            |file| std::fs::read_to_string(file).is_ok_and(|text| text.contains("filter="));
        [
            (self.root.join(".gitmodules").exists(), "has submodules"),
            (
                self.root.join(".worktreeinclude").exists(),
                "has a .worktreeinclude",
            ),
            (attributes.iter().any(has_filter), "uses a filter"),
            (
                self.git_dir().join("shallow").exists()
                    || self.promisor().is_ok_and(|it| it.is_some()),
                "is no full clone",
            ),
        ]
        .into_iter()
        .find_map(|(holds, why)| holds.then_some(why))
    }

    /// The commits that a mirror has received lately.
    pub fn received(&self) -> Result<Vec<Oid>> {
        Ok(self
            .git
            .refs(&[RECEIVED])?
            .into_iter()
            .map(|(_, commit)| commit)
            .take(TIPS)
            .collect())
    }

    pub fn note_received(&self, commits: &[Oid]) -> Result<()> {
        let admin = self.admin_lock()?;
        let known = self.git.refs(&[RECEIVED])?;
        let new = commits
            .iter()
            .filter(|commit| known.iter().all(|(_, own)| own != *commit));
        let old = known
            .iter()
            .skip(TIPS)
            .filter(|(_, own)| !commits.contains(own))
            .map(|(name, _)| format!("delete {name}\n"));
        let updates: String = new
            .map(|commit| format!("update {RECEIVED}/{commit} {commit}\n"))
            .chain(old)
            .collect();
        let updated = (!updates.is_empty()).then(|| {
            self.git
                .command(["update-ref", "--stdin"])
                .input(Input::Bytes(updates.into()))
                .run()
        });
        drop(admin);
        updated.unwrap_or(Ok(()))
    }

    /// A pack of what `wanted` has and `theirs` lacks, in a file with no name. `None` if that is nothing.
    pub fn pack(&self, wanted: &[Oid], theirs: &[Oid]) -> Result<Option<File>> {
        if wanted.iter().all(|commit| theirs.contains(commit)) {
            return Ok(None);
        }
        let lines = |commits: &[Oid]| {
            commits
                .iter()
                .filter(|id| is_object_id(id.as_str()))
                .map(|id| format!("{id}\n"))
                .collect::<String>()
        };
        let known = self
            .git
            .command(["cat-file", "--batch-check=^%(objectname)"])
            .input(Input::Bytes(lines(theirs).into()))
            .text()?;
        let shared: String = known
            .lines()
            .filter(|line| line.starts_with('^'))
            .map(|line| format!("{line}\n"))
            .collect();
        let folder = tempfile::tempdir_in(self.git_dir()).at("write in", self.git_dir())?;
        let pack = self
            .git
            .command(["pack-objects", "--quiet", "--revs", "--delta-base-offset"])
            .arg(folder.path().join("out"));
        let name = pack
            .setting("pack.packSizeLimit=0")
            .input(Input::Bytes((lines(wanted) + &shared).into()))
            .text()?;
        let path = folder.path().join(format!("out-{name}.pack"));
        File::open(&path).map(Some).at("read", &path)
    }

    /// Takes in history that the sender's own git has accepted, odd old commits included.
    pub fn unpack(&self, pack: File) -> Result<()> {
        let is_large = pack.metadata().is_ok_and(|file| file.len() > LARGE);
        self.git
            .command(if is_large {
                ["index-pack", "--stdin"]
            } else {
                ["unpack-objects", "-q"]
            })
            .input(Input::File(pack))
            .run()
    }

    /// Takes in a worker's result, verified, and names `kept` as `name`. `head` must be a child of `base` in it.
    pub fn unpack_result(
        &self,
        pack: File,
        [base, kept]: [&Oid; 2],
        head: Option<&Oid>,
        name: &str,
    ) -> Result<()> {
        let broken = || {
            Error::failed(
                Code::Node,
                "the node has sent commits that are not what it says",
            )
        };
        [base, kept]
            .into_iter()
            .chain(head)
            .all(|id| is_object_id(id.as_str()))
            .then_some(())
            .ok_or_else(broken)?;
        self.git.receive_pack(pack)?;
        self.git.set_ref(name, kept)?;
        match head {
            Some(head)
                if self.git.resolve(&format!("{head}^"))?.as_ref() != Some(base)
                    || !self.contains(kept, head)? =>
            {
                Err(broken())
            }
            _ => Ok(()),
        }
    }
}
