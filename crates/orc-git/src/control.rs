//! What orc asks of its own git for a pooled tree: checking out, staging, and gathering a worker's commits.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;

use crate::command::{GitCommand, fields, path};
use crate::history::{Changed, Entry};
use crate::{Git, stale_locks};

/// What git made of the paths that it was told to stage.
pub enum Staged {
    All,
    /// The ignore rules cover one of the paths themselves.
    AllButIgnored,
    Failed,
}

impl Git {
    /// Those of `paths` that the ignore rules cover.
    pub fn ignored(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let literal = paths.iter().map(|path| Path::new(".").join(path));
        let output = self
            .command(["check-ignore", "--no-index", "-z", "--stdin"])
            .paths(literal)
            .expecting(&[0, 1])?;
        Ok(fields(&output.stdout)
            .map(|field| path(field.strip_prefix(b"./").unwrap_or(field)))
            .collect())
    }

    /// Whether the attributes name a filter for one of `paths`.
    pub fn filters_any(&self, paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<bool> {
        let listed = self
            .command(["check-attr", "-z", "--stdin", "filter"])
            .paths(paths)
            .bytes()?;
        let mut values = listed.split(|byte| *byte == 0).skip(2).step_by(3);
        Ok(values.any(|value| value != b"unspecified" && value != b"unset"))
    }

    /// The files that are neither tracked nor ignored. A repo inside the tree appears as its folder and a slash.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        self.command(["ls-files", "-z", "--others", "--exclude-standard"])
            .list()
    }

    /// The files that `index` tracks although the ignore rules cover them.
    pub fn tracked_though_ignored(&self, index: &Path) -> Result<Vec<PathBuf>> {
        self.command([
            "ls-files",
            "-z",
            "--cached",
            "--ignored",
            "--exclude-standard",
        ])
        .env("GIT_INDEX_FILE", index)
        .list()
    }

    /// Stages every change outside `submodules`, in which git would otherwise run under their own configuration.
    pub fn stage_all(&self, submodules: &[&Path]) -> Result<()> {
        let exclusion =
            |path: &&Path| [":(exclude,literal)".as_ref(), path.as_os_str()].join(OsStr::new(""));
        let output = self
            .command(["add", "--all", "--", "."])
            .args(submodules.iter().map(exclusion))
            .expecting(&[0])?;
        self.refuse_unfiltered(&output.stderr)?;
        self.unstage_phantoms()
    }

    /// Fails if `git add` has staged a file unfiltered, as it does when a filter that is not marked as required fails.
    fn refuse_unfiltered(&self, stderr: &[u8]) -> Result<()> {
        if !String::from_utf8_lossy(stderr).contains("external filter") {
            return Ok(());
        }
        // The next `git add` would otherwise find the file staged already, and not run the filter again.
        self.command(["read-tree", "HEAD"]).run()?;
        Err(self.failure("add", stderr))
    }

    /// Puts the old side of each change back into the index.
    pub fn unstage_changes(&self, changes: &[Changed]) -> Result<()> {
        self.unstage(
            &changes
                .iter()
                .map(|change| change.path.clone())
                .collect::<Vec<_>>(),
        )?;
        let line = |old: &Entry| {
            [
                format!("{:o} {}\t", old.mode, old.oid).as_ref(),
                old.path.as_os_str(),
            ]
            .join(OsStr::new(""))
        };
        self.command(["update-index", "-z", "--index-info"])
            .paths(changes.iter().flat_map(|change| &change.old).map(line))
            .run()
    }

    /// The tracked files that differ from the index, or are gone.
    pub fn modified(&self) -> Result<Vec<PathBuf>> {
        self.without_phantoms(self.command(["ls-files", "-z", "--modified"]).list()?)
    }

    pub fn modified_among(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        self.without_phantoms(
            self.command(["ls-files", "-z", "--modified"])
                .among(paths)
                .list()?,
        )
    }

    /// Stages every change at or below `paths`.
    pub fn stage_among(&self, paths: &[PathBuf]) -> Result<Staged> {
        let paths = &self.without_phantoms(paths.to_vec())?;
        if paths.is_empty() {
            return Ok(Staged::All);
        }
        let output = self
            .command(["add", "--all"])
            .among(paths)
            .setting(UNSHARED_INDEX)
            .expecting(&[0, 1, 128])?;
        self.refuse_unfiltered(&output.stderr)?;
        let said = String::from_utf8_lossy(&output.stderr);
        Ok(match output.code {
            Some(0) => Staged::All,
            // Git stages the rest, and then complains of those that it ignores.
            Some(1) if said.contains("are ignored by") => Staged::AllButIgnored,
            _ => Staged::Failed,
        })
    }

    pub fn stage_gitlink(&self, path: &Path, commit: &Oid) -> Result<()> {
        self.command([
            "update-index",
            "--add",
            "--replace",
            "--cacheinfo",
            "160000",
        ])
        .arg(commit)
        .arg(path)
        .run()
    }

    /// Makes `paths` what they are in `commit`, in the index and among the files.
    pub fn check_out(&self, commit: &Oid, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.command(["checkout", "--quiet", "--no-overlay", commit.as_str()])
            .among(paths)
            .run()
    }

    /// Makes the index that of `commit`, and leaves the files.
    pub fn read_tree(&self, commit: &Oid) -> Result<()> {
        self.command(["read-tree"]).arg(commit).run()
    }

    /// Whether a commit after `start` and up to `tip` has one of `paths`.
    pub fn touches(&self, start: &Oid, tip: &Oid, paths: &[PathBuf]) -> Result<bool> {
        for batch in paths.chunks(500) {
            let list = self.command([
                "rev-list",
                "-1",
                "--full-history",
                &format!("{start}..{tip}"),
                "--",
            ]);
            if !list
                .args(batch)
                .env("GIT_LITERAL_PATHSPECS", "1")
                .text()?
                .is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Where `HEAD` was in the git directory that [`gather`](Self::gather) read.
    pub fn gathered_head(&self) -> Result<Option<Oid>> {
        self.resolve("refs/left/HEAD")
    }

    pub fn stage(&self, paths: &[PathBuf]) -> Result<()> {
        self.update_index(&["--add", "--replace"], paths)
    }

    pub fn unstage(&self, paths: &[PathBuf]) -> Result<()> {
        self.update_index(&["--force-remove"], paths)
    }

    fn update_index(&self, flags: &[&str], paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            Ok(())
        } else {
            self.command(["update-index"])
                .args(flags)
                .args(["-z", "--stdin"])
                .paths(paths)
                .run()
        }
    }

    pub fn write_tree(&self) -> Result<Oid> {
        self.command(["write-tree"]).setting(UNSHARED_INDEX).oid()
    }

    /// Fetches the `HEAD`, branches and stashes of the git directory `other`, and gives those that `start` lacks.
    pub fn gather(&self, other: &Path, start: &Oid) -> Result<Vec<Oid>> {
        // Only the holder of the slot runs git here, so these are the locks of one that was killed.
        for lock in stale_locks::locks_below(&self.dir().join("refs")) {
            files::remove(&lock)?;
        }
        // Stashes below the top one are only in the reflog, where no fetch reaches.
        let (file, mut reflog) = (
            files::open_plain(self.folder(), &other.join("logs/refs/stash")),
            Vec::new(),
        );
        let _ = file.and_then(|file| file.take(MAX_REFLOG).read_to_end(&mut reflog));
        let reflog = String::from_utf8_lossy(&reflog);
        let is_oid = |word: &&str| {
            word.len() == start.as_str().len() && word.bytes().all(|b| b.is_ascii_hexdigit())
        };
        let stashes = reflog
            .lines()
            .filter_map(|line| line.split(' ').nth(1))
            .filter(is_oid);
        let fetch = self
            .fetch_left(other)
            .arg("+refs/heads/*:refs/left/heads/*");
        fetch
            .args(stashes.map(|stash| format!("+{stash}:refs/left/stash/{stash}")))
            .run()?;
        let listed = self
            .command(["for-each-ref", "--format=%(objectname)", "--no-merged"])
            .arg(start)
            .arg("refs/left");
        let mut tips: Vec<_> = listed.text()?.lines().map(Oid::new).collect();
        tips.sort();
        tips.dedup();
        Ok(tips)
    }

    /// Fetches the `HEAD` of the git directory `other`, which may be shallow, and makes it this one's.
    pub fn take_over(&self, other: &Path) -> Result<()> {
        self.fetch_left(other).arg("--update-shallow").run()?;
        self.command(["update-ref", "--no-deref", "HEAD", "refs/left/HEAD"])
            .run()
    }

    pub(super) fn fetch_left(&self, other: &Path) -> GitCommand<'_> {
        let fetch = self.command([
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
        ]);
        let fetch = fetch.arg(other).arg("+HEAD:refs/left/HEAD");
        fetch
            .setting("protocol.file.allow=always")
            .setting("protocol.version=2")
            .within(GATHER_LIMIT, None)
    }
}

/// Half the time of writing a large index is its checksum, which only other programs than git look at. Laying a tree
/// writes the index anew before a job gets a copy.
const UNSHARED_INDEX: &str = "index.skipHash=true";

const MAX_REFLOG: u64 = 1 << 20;

/// A git directory that someone else wrote can make a reader wait for ever, with a FIFO for a file.
pub(super) const GATHER_LIMIT: std::time::Duration = std::time::Duration::from_secs(120);
