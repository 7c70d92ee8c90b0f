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

use crate::parse::{is_object_id, one_per_line};
use crate::{Git, Repo};

const RECEIVED_REFS: &str = "refs/orc/received";

/// How many of the commits that a mirror has received keep a ref, and are named to the next sender.
const MAX_RECEIVED: usize = 64;

/// A pack of up to this size is unpacked, so that a mirror does not collect one for each job.
const MAX_UNPACKED_BYTES: u64 = 1 << 20;

/// The commits that a node reports as a worker's result.
#[derive(Clone, Copy)]
pub struct ResultCommits<'a> {
    /// The commit that the worker started from.
    pub base: &'a Oid,
    /// The change, if there is one. It must be a child of `base`, and in the history of `kept`.
    pub head: Option<&'a Oid>,
    /// The commit whose history has all that was saved.
    pub kept: &'a Oid,
}

impl Repo {
    /// Creates an empty repo at `root`, completely or not at all.
    pub fn create_mirror(host: &Host, root: &Path, object_format: &str) -> Result<()> {
        let parent = root.parent().unwrap_or(root);
        files::create_dir(parent)?;
        let staged = tempfile::tempdir_in(parent).at("write in", parent)?;
        let host = Arc::new(host.clone());
        let git = Git::new(&host, &staged.path().join(".git")).in_folder(staged.path());
        git.command(["init", "--quiet", "--template="])
            .args(["--object-format", object_format])
            .run()?;
        match std::fs::rename(staged.path(), root) {
            // Another job has created the mirror in the meantime.
            Err(_) if root.exists() => Ok(()),
            renamed => renamed.at("create", root),
        }
    }

    /// Returns why a mirror of the repo's commits would not give the trees that this machine gives.
    /// The text goes after the name of the repo.
    pub fn why_not_mirrorable(&self) -> Option<&'static str> {
        let names_filter =
            |file: &Path| std::fs::read_to_string(file).is_ok_and(|text| text.contains("filter="));
        if self.root.join(".gitmodules").exists() {
            Some("has submodules")
        } else if self.root.join(".worktreeinclude").exists() {
            Some("has a .worktreeinclude")
        } else if names_filter(&self.root.join(".gitattributes"))
            || names_filter(&self.git_dir().join("info/attributes"))
        {
            Some("uses a filter")
        } else if self.git_dir().join("shallow").exists() || matches!(self.promisor(), Ok(Some(_)))
        {
            Some("is a shallow or partial clone")
        } else {
            None
        }
    }

    /// Returns the commits that this mirror has received lately.
    pub fn received(&self) -> Result<Vec<Oid>> {
        let refs = self.git.refs(&[RECEIVED_REFS])?;
        Ok(refs
            .into_iter()
            .map(|(_, commit)| commit)
            .take(MAX_RECEIVED)
            .collect())
    }

    /// Gives each of `commits` a ref in this mirror, and deletes the oldest such refs.
    pub fn note_received(&self, commits: &[Oid]) -> Result<()> {
        let _admin = self.admin_lock()?;
        let refs = self.git.refs(&[RECEIVED_REFS])?;
        let mut updates = String::new();
        for commit in commits {
            if !refs.iter().any(|(_, received)| received == commit) {
                updates += &format!("update {RECEIVED_REFS}/{commit} {commit}\n");
            }
        }
        for (name, received) in refs.iter().skip(MAX_RECEIVED) {
            if !commits.contains(received) {
                updates += &format!("delete {name}\n");
            }
        }
        if updates.is_empty() {
            return Ok(());
        }
        self.git
            .command(["update-ref", "--stdin"])
            .stdin(updates)
            .run()
    }

    /// Deletes this mirror's objects that no ref names and that are a week old. Other jobs may be
    /// at work meanwhile, and what they have written or received is younger.
    pub fn collect_garbage_of_mirror(&self) -> Result<()> {
        self.git
            .command(["gc", "--quiet", "--prune=1.week.ago"])
            // Packing refs would take the locks that those jobs need.
            .setting("gc.packRefs=false")
            .run()
    }

    /// Returns a pack of what `wanted` has and `theirs` lacks, in a file that is already deleted.
    /// Returns `None` if there is nothing to send.
    pub fn pack(&self, wanted: &[Oid], theirs: &[Oid]) -> Result<Option<File>> {
        if wanted.iter().all(|commit| theirs.contains(commit)) {
            return Ok(None);
        }
        // `pack-objects` fails on a commit that this repo lacks. Only the others get a `^` here.
        let checked = self
            .git
            .command(["cat-file", "--batch-check=^%(objectname)"])
            .stdin(id_lines(theirs))
            .text()?;
        let exclusions = one_per_line(checked.lines().filter(|line| line.starts_with('^')));
        let folder = tempfile::tempdir_in(self.git_dir()).at("write in", self.git_dir())?;
        let hash = self
            .git
            .command(["pack-objects", "--quiet", "--revs", "--delta-base-offset"])
            .arg(folder.path().join("out"))
            .setting("pack.packSizeLimit=0")
            .stdin(id_lines(wanted) + &exclusions)
            .text()?;
        let path = folder.path().join(format!("out-{hash}.pack"));
        Ok(Some(File::open(&path).at("read", &path)?))
    }

    /// Adds a pack of the sender's history. It is not checked strictly, because the sender's own
    /// git has accepted it, odd old commits included.
    pub fn unpack(&self, pack: File) -> Result<()> {
        let is_large = pack
            .metadata()
            .is_ok_and(|file| file.len() > MAX_UNPACKED_BYTES);
        let args = if is_large {
            ["index-pack", "--stdin"]
        } else {
            ["unpack-objects", "-q"]
        };
        self.git.command(args).input(Input::File(pack)).run()
    }

    /// Verifies and adds the pack with a worker's result, and points the ref `name` at
    /// `commits.kept`.
    pub fn unpack_result(&self, pack: File, commits: ResultCommits, name: &str) -> Result<()> {
        let ResultCommits { base, head, kept } = commits;
        let mismatch = || {
            Error::failed(
                Code::Node,
                "the commits that the node sent do not match its report",
            )
        };
        let is_id = |commit: &Oid| is_object_id(commit.as_str());
        if !is_id(base) || !is_id(kept) || !head.is_none_or(is_id) {
            return Err(mismatch());
        }
        self.git.receive_pack(pack)?;
        self.git.set_ref(name, kept)?;
        if let Some(head) = head {
            let parent = self.git.resolve(&format!("{head}^"))?;
            if parent.as_ref() != Some(base) || !self.contains(kept, head)? {
                return Err(mismatch());
            }
        }
        Ok(())
    }
}

/// Puts each commit on a line. The ids come from another machine, so anything else is left out.
fn id_lines(commits: &[Oid]) -> String {
    one_per_line(commits.iter().filter(|id| is_object_id(id.as_str())))
}
