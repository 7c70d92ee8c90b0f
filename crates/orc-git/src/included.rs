//! The ignored files that `.worktreeinclude` names, which every tree gets a copy of.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use globset::Glob;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_sys::files;
use sha2::{Digest, Sha256};

use crate::command::{fields, path};
use crate::layout::RepoLocation;
use crate::{Checkout, Git, Repo};

const LIST: &str = ".worktreeinclude";
/// In a worktree's git directory: a digest, a space and a path for each file that it was given.
const COPIES: &str = "orc-included";

struct Patterns {
    set: Gitignore,
    lines: Vec<String>,
}

impl Patterns {
    fn read(root: &Path) -> Result<Option<Self>> {
        let file = root.join(LIST);
        let Some(text) = files::read(&file)? else {
            return Ok(None);
        };
        let text = orc_model::text::decode(&text).map_err(|error| {
            let message = format!("{}, line {}: {error}", file.display(), error.line);
            Error::usage(Code::Config, message).hint("save the file as UTF-8")
        })?;
        let lines: Vec<_> = text.lines().map(str::to_owned).collect();
        let invalid = |error| {
            Error::usage(
                Code::Config,
                format!("cannot read {}: {error}", file.display()),
            )
            .hint("write its patterns as in .gitignore")
        };
        let mut set = GitignoreBuilder::new(".");
        lines
            .iter()
            .try_for_each(|line| set.add_line(None, line).map(drop))
            .map_err(invalid)?;
        Ok(Some(Self {
            set: set.build().map_err(invalid)?,
            lines,
        }))
    }

    fn covers(&self, path: &Path, is_dir: bool) -> bool {
        self.set
            .matched_path_or_any_parents(path, is_dir)
            .is_ignore()
    }

    /// Whether a pattern can match below `folder`. One that matches at any depth counts only if `anywhere`.
    fn reach_into(&self, folder: &Path, anywhere: bool) -> bool {
        let reaches = |pattern: &str| {
            if !pattern.contains('/') {
                return anywhere;
            }
            let mut parts = pattern.trim_start_matches('/').split('/');
            for (depth, name) in folder.iter().enumerate() {
                match parts.next() {
                    Some("**") => return anywhere || depth > 0,
                    Some(part)
                        if Glob::new(part)
                            .is_ok_and(|glob| glob.compile_matcher().is_match(name)) => {}
                    _ => return false,
                }
            }
            true
        };
        let patterns = self
            .lines
            .iter()
            .map(|line| line.trim_end().trim_end_matches('/'));
        patterns
            .filter(|line| !line.is_empty() && !line.starts_with(['#', '!']))
            .any(reaches)
    }
}

impl Repo {
    /// The included files of the user's checkout.
    pub fn included(&self) -> Result<Vec<PathBuf>> {
        match (Patterns::read(&self.root)?, RepoLocation::at(&self.root)) {
            (Some(patterns), Some(own)) => {
                self.matching(&patterns, &self.git.for_tree(&own.git_dir, &own.root))
            }
            _ => Ok(Vec::new()),
        }
    }

    fn matching(&self, patterns: &Patterns, tree: &Git) -> Result<Vec<PathBuf>> {
        // Git names an ignored folder without entering it.
        let flags = [
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ];
        let (mut pending, mut found) = (tree.command(["ls-files"]).args(flags).list()?, Vec::new());
        while let Some(path) = pending.pop() {
            let (path, full) = (
                path.components().collect::<PathBuf>(),
                tree.folder().join(&path),
            );
            if !files::is_real_dir(&full) {
                found.extend((full.is_file() && patterns.covers(&path, false)).then_some(path));
            } else if path != Path::new(orc_model::names::STATE) && !full.join(".git").exists() {
                let is_cache = self.settings.cache.matches(&path)
                    || path.iter().any(|name| name == "node_modules")
                    || path
                        .ancestors()
                        .any(|folder| tree.folder().join(folder).join("CACHEDIR.TAG").exists());
                if patterns.covers(&path, true) || patterns.reach_into(&path, !is_cache) {
                    pending.extend(
                        files::children(&full)
                            .iter()
                            .filter_map(|c| Some(path.join(c.file_name()?))),
                    );
                }
            }
        }
        found.sort();
        found.dedup();
        Ok(found)
    }

    /// Returns a test of whether `.worktreeinclude` matches a file, which the user's checkout need not have.
    pub fn include_matcher(&self) -> Result<impl Fn(&Path) -> bool> {
        let patterns = Patterns::read(&self.root)?;
        Ok(move |path: &Path| {
            patterns
                .as_ref()
                .is_some_and(|patterns| patterns.covers(path, false))
        })
    }

    /// Changes with any included file. Empty when there are none.
    pub fn included_digest(&self) -> Result<Vec<u8>> {
        record(&self.root, &self.included()?)
    }

    /// Copies the included files into `tree`, except where it has something `tracked`, and gives their paths.
    pub fn include_in(&self, tree: &Path, tracked: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
        copy_files(
            &self.root,
            tree,
            self.included()?.into_iter().filter(|path| !tracked(path)),
        )
    }

    /// Gives a new worktree its included files, and notes them so that an edit can be told later.
    pub(super) fn include_in_worktree(&self, checkout: &Checkout) -> Result<()> {
        let copied = self.include_in(&checkout.path, |path| {
            checkout.path.join(path).symlink_metadata().is_ok()
        })?;
        if copied.is_empty() {
            return Ok(());
        }
        files::write(
            &checkout.git.dir().join(COPIES),
            record(&checkout.path, &copied)?,
        )
    }

    /// The included files of a worktree that are neither as it got them nor as the user's checkout has them.
    pub fn edited_included(&self, checkout: &Checkout) -> Result<Vec<PathBuf>> {
        let given = checkout.git.included_copies()?;
        let mut paths = match Patterns::read(&self.root)? {
            Some(patterns) => self.matching(&patterns, &checkout.git)?,
            None => Vec::new(),
        };
        paths.extend(given.keys().cloned());
        paths.sort();
        paths.dedup();
        let mut edited = Vec::new();
        for path in paths {
            let Some(now) = digest(&checkout.path.join(&path))? else {
                continue;
            };
            if given.get(&path) != Some(&now) && digest(&self.root.join(&path))? != Some(now) {
                edited.push(path);
            }
        }
        Ok(edited)
    }

    /// Included files are never committed, so edits to them are kept in a folder beside the saved commit.
    fn shelf(&self, saved: &Oid) -> PathBuf {
        self.own_file("included").join(saved.as_str())
    }

    pub fn shelve_included(&self, checkout: &Checkout, saved: &Oid) -> Result<()> {
        let edited = self.edited_included(checkout)?;
        if edited.is_empty() {
            return Ok(());
        }
        let shelved = copy_files(&checkout.path, &self.shelf(saved).join("files"), edited)?;
        let list = shelved
            .iter()
            .flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat());
        files::write(&self.shelf(saved).join("list"), list.collect::<Vec<_>>())
    }

    pub fn unshelve_included(&self, saved: &Oid, tree: &Path) -> Result<()> {
        let list = files::read(&self.shelf(saved).join("list"))?.unwrap_or_default();
        copy_files(
            &self.shelf(saved).join("files"),
            tree,
            fields(&list).map(path),
        )
        .map(drop)
    }

    pub fn drop_shelf(&self, saved: &Oid) -> Result<()> {
        files::remove(&self.shelf(saved))
    }
}

impl Git {
    /// The included files that this worktree was given, with the digest that each had.
    pub(super) fn included_copies(&self) -> Result<BTreeMap<PathBuf, String>> {
        let listed = files::read(&self.dir().join(COPIES))?.unwrap_or_default();
        let entry = |field: &[u8]| {
            let gap = field.iter().position(|byte| *byte == b' ')?;
            Some((
                path(&field[gap + 1..]),
                String::from_utf8_lossy(&field[..gap]).into_owned(),
            ))
        };
        Ok(fields(&listed).filter_map(entry).collect())
    }
}

fn digest(file: &Path) -> Result<Option<String>> {
    let content = if file.is_file() {
        files::read(file)?
    } else {
        None
    };
    Ok(content.map(|content| hex::encode(Sha256::digest(content))))
}

fn record(top: &Path, paths: &[PathBuf]) -> Result<Vec<u8>> {
    let mut record = Vec::new();
    for path in paths {
        let digest = digest(&top.join(path))?.unwrap_or_default();
        record.extend([digest.as_bytes(), b" ", path.as_os_str().as_bytes(), b"\0"].concat());
    }
    Ok(record)
}

/// Gives the paths that it copied. It passes over one that a symlink in `to` would lead elsewhere.
fn copy_files(
    from: &Path,
    to: &Path,
    paths: impl IntoIterator<Item = PathBuf>,
) -> Result<Vec<PathBuf>> {
    let is_plain = |folder: &Path| {
        !to.join(folder)
            .symlink_metadata()
            .is_ok_and(|found| !found.is_dir())
    };
    let paths: Vec<_> = paths
        .into_iter()
        .filter(|path| path.ancestors().skip(1).all(is_plain))
        .collect();
    for path in &paths {
        files::remove(&to.join(path))?;
        files::copy(&from.join(path), &to.join(path))?;
    }
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_entered_only_for_a_pattern_that_can_match_there() {
        let reaches = |line: &str, folder: &str, anywhere| {
            Patterns {
                set: Gitignore::empty(),
                lines: vec![line.into()],
            }
            .reach_into(Path::new(folder), anywhere)
        };
        assert!(
            reaches("target/*/key", "target/debug", false)
                && reaches("target/**/key", "target/a/b", false)
        );
        assert!(reaches(".env", "local", true) && reaches("**/a/.env", "local", true));
        assert!(!reaches(".env", "target", false) && !reaches("**/.env", "target", false));
        assert!(!reaches("/.env", "local", true) && !reaches("config/*.pem", "local", true));
    }
}
