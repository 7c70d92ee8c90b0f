//! Lists, stages and checks out the files of a pooled tree, through its control directory.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::Oid;

use crate::parse::{attribute_values, nul_fields, to_path};
use crate::{Changed, Entry, Git};

/// Half the time of writing a large index goes to its checksum, which only programs other than git
/// look at. A checkout writes the index anew before a job gets a copy of it.
const SKIP_INDEX_CHECKSUM: &str = "index.skipHash=true";

/// What git made of the paths that it was told to stage.
pub enum Staged {
    All,
    /// The ignore rules cover one of the paths themselves.
    AllButIgnored,
    Failed,
}

impl Git {
    /// Returns those of `paths` that the ignore rules cover.
    pub fn ignored(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        // The `./` keeps git from reading a leading colon as pathspec magic.
        let output = self
            .command(["check-ignore", "--no-index", "-z", "--stdin"])
            .stdin_paths(paths.iter().map(|path| Path::new(".").join(path)))
            .expecting(&[0, 1])?;
        Ok(nul_fields(&output.stdout)
            .map(|path| to_path(path.strip_prefix(b"./").unwrap_or(path)))
            .collect())
    }

    /// Returns whether the attributes name a filter for one of `paths`.
    pub fn filters_any(&self, paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<bool> {
        let answers = self
            .command(["check-attr", "-z", "--stdin", "filter"])
            .stdin_paths(paths)
            .bytes()?;
        Ok(attribute_values(&answers).any(|value| value != b"unspecified" && value != b"unset"))
    }

    /// Returns the files that are neither tracked nor ignored. A repo inside the tree appears as
    /// its folder and a slash.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        self.command(["ls-files", "-z", "--others", "--exclude-standard"])
            .path_list()
    }

    /// Returns the files that `index` tracks although the ignore rules cover them.
    pub fn tracked_though_ignored(&self, index: &Path) -> Result<Vec<PathBuf>> {
        self.command(["ls-files", "-z", "--cached"])
            .args(["--ignored", "--exclude-standard"])
            .index_file(index)
            .path_list()
    }

    /// Returns the tracked files that differ from the index, or are gone.
    pub fn modified(&self) -> Result<Vec<PathBuf>> {
        let modified = self.command(["ls-files", "-z", "--modified"]).path_list()?;
        self.without_phantoms(modified)
    }

    /// Returns those of the [`modified`](Self::modified) files that are at or below `paths`.
    pub fn modified_among(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let modified = self
            .command(["ls-files", "-z", "--modified"])
            .limited_to(paths)
            .path_list()?;
        self.without_phantoms(modified)
    }

    /// Stages every change outside `submodules`. In those, git would run under a configuration that
    /// the worker could write.
    pub fn stage_all(&self, submodules: &[&Path]) -> Result<()> {
        let mut add = self.command(["add", "--all", "--", "."]);
        for path in submodules {
            let mut exclusion = OsString::from(":(exclude,literal)");
            exclusion.push(path);
            add = add.arg(exclusion);
        }
        let output = add.expecting(&[0])?;
        self.reject_failed_filter(&output.stderr)?;
        self.unstage_phantoms()
    }

    /// Stages every change at or below `paths`.
    pub fn stage_among(&self, paths: &[PathBuf]) -> Result<Staged> {
        let paths = self.without_phantoms(paths.to_vec())?;
        if paths.is_empty() {
            return Ok(Staged::All);
        }
        let output = self
            .command(["add", "--all"])
            .limited_to(&paths)
            .setting(SKIP_INDEX_CHECKSUM)
            .expecting(&[0, 1, 128])?;
        self.reject_failed_filter(&output.stderr)?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        match output.code {
            Some(0) => Ok(Staged::All),
            // Git stages the other paths, and then complains of those that it ignores.
            Some(1) if stderr.contains("are ignored by") => Ok(Staged::AllButIgnored),
            _ => Ok(Staged::Failed),
        }
    }

    /// Fails if `git add` has reported a failed filter. Unless the filter is marked as required,
    /// git stores the file unfiltered and succeeds.
    fn reject_failed_filter(&self, stderr: &[u8]) -> Result<()> {
        if !String::from_utf8_lossy(stderr).contains("external filter") {
            return Ok(());
        }
        // The next `git add` would otherwise find the file staged, and not run the filter again.
        self.command(["read-tree", "HEAD"]).run()?;
        Err(self.failure("add", stderr))
    }

    pub fn stage_gitlink(&self, path: &Path, commit: &Oid) -> Result<()> {
        self.command(["update-index", "--add", "--replace"])
            .args(["--cacheinfo", "160000", commit.as_str()])
            .arg(path)
            .run()
    }

    /// Stages exactly these files, even ignored ones.
    pub fn stage(&self, paths: &[PathBuf]) -> Result<()> {
        self.update_index(&["--add", "--replace"], paths)
    }

    /// Removes `paths` from the index, and leaves their files.
    pub fn unstage(&self, paths: &[PathBuf]) -> Result<()> {
        self.update_index(&["--force-remove"], paths)
    }

    /// Puts the old side of each change back into the index.
    pub fn unstage_changes(&self, changes: &[Changed]) -> Result<()> {
        let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
        self.unstage(&paths)?;
        let old_sides = changes.iter().filter_map(|change| change.old.as_ref());
        self.command(["update-index", "-z", "--index-info"])
            .stdin_paths(old_sides.map(Entry::index_info))
            .run()
    }

    /// Runs `git update-index` with `flags` on `paths`. With no paths, it starts no process.
    fn update_index(&self, flags: &[&str], paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.command(["update-index"])
            .args(flags)
            .args(["-z", "--stdin"])
            .stdin_paths(paths)
            .run()
    }

    /// Makes `paths` what they are in `commit`, both in the index and in the work tree.
    pub fn check_out(&self, commit: &Oid, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.command(["checkout", "--quiet", "--no-overlay", commit.as_str()])
            .limited_to(paths)
            .run()
    }

    /// Makes the index that of `commit`, and leaves the files.
    pub fn read_tree(&self, commit: &Oid) -> Result<()> {
        self.command(["read-tree"]).arg(commit).run()
    }

    pub fn write_tree(&self) -> Result<Oid> {
        self.command(["write-tree"])
            .setting(SKIP_INDEX_CHECKSUM)
            .oid()
    }
}
