//! Builds the trees that have the suite of one commit and the code of another.
//!
//! [`orc_ecosystem::suite`] decides what belongs to the suite. This file reads and writes the
//! objects for it.

use std::collections::HashMap;
use std::path::PathBuf;

use orc_ecosystem::suite::{self, Change, Edit, Tree};
use orc_git::{Entry, Repo};
use orc_model::config::CommandLine;
use orc_model::error::Result;
use orc_model::names::Oid;

use crate::verify::commit_files::{CommitFiles, file_of, path_as_text, with_blobs};

/// How a change touches a repo's suite.
#[derive(Clone, Debug)]
pub struct SuiteChange {
    /// The paths whose part of the suite differs (added, edited or removed).
    pub files: Vec<String>,
    /// The tree with the new code and the target's suite, without the suite files that the change added.
    pub old_suite_on_new_code: Oid,
    /// The tree with the target's code and the change's suite.
    pub new_suite_on_old_code: Oid,
    /// Whether some of the target's tests had no place in that first tree, such as the inline tests of a deleted Rust file.
    pub leaves_tests_out: bool,
    /// Whether the target has any suite at all.
    pub target_has_suite: bool,
}

/// Returns `None` if the change from `base` to `head` leaves the suite alone.
pub fn split(
    repo: &Repo,
    checks: &[CommandLine],
    base: &Oid,
    head: &Oid,
) -> Result<Option<SuiteChange>> {
    let changes = repo.git.changes(base, head)?;
    if changes.is_empty() {
        return Ok(None);
    }
    let base_files = CommitFiles::list(repo, base)?.files;
    let mut head_files = base_files.clone();
    let mut paths = Vec::new();
    let mut real_paths = HashMap::new();
    for change in changes {
        let path = path_as_text(&change.path);
        match change.new {
            Some(entry) => head_files.insert(path.clone(), file_of(entry)),
            None => head_files.remove(&path),
        };
        real_paths.insert(path.clone(), change.path);
        paths.push(path);
    }

    let split = with_blobs(repo, |blobs| {
        suite::split(&Change {
            base: Tree {
                files: &base_files,
                blobs,
            },
            head: Tree {
                files: &head_files,
                blobs,
            },
            paths: &paths,
            checks,
            test_paths: &repo.settings.test_paths,
        })
    })?;
    let Some(split) = split else {
        return Ok(None);
    };
    Ok(Some(SuiteChange {
        old_suite_on_new_code: write_tree(repo, head, &split.old_suite_on_new_code, &real_paths)?,
        new_suite_on_old_code: write_tree(repo, base, &split.new_suite_on_old_code, &real_paths)?,
        files: split.files,
        leaves_tests_out: split.leaves_tests_out,
        target_has_suite: split.target_has_suite,
    }))
}

/// Tells whether the checks at `commit` start a runner that orc can read, directly or through a
/// Makefile, a script of `package.json` or a script file.
pub fn names_known_runner(repo: &Repo, checks: &[CommandLine], commit: &Oid) -> Result<bool> {
    CommitFiles::list(repo, commit)?.ask(|tree| suite::names_known_runner(tree, checks))
}

/// Returns the tree of `commit` with `edits`. `real_paths` undoes [`path_as_text`].
fn write_tree(
    repo: &Repo,
    commit: &Oid,
    edits: &[(String, Edit)],
    real_paths: &HashMap<String, PathBuf>,
) -> Result<Oid> {
    let mut contents = Vec::new();
    for (_, edit) in edits {
        if let Edit::Write { content, .. } = edit {
            contents.push(content.as_slice());
        }
    }
    let mut written = repo.write_blobs(&contents)?.into_iter();

    let mut entries = Vec::new();
    for (text, edit) in edits {
        let path = real_paths.get(text).cloned().unwrap_or_else(|| text.into());
        let mode_and_id = match edit {
            Edit::Remove => None,
            Edit::Use(file) => Some((file.mode, file.id.clone())),
            Edit::Write { mode, .. } => written.next().map(|id| (*mode, id)),
        };
        let entry = mode_and_id.map(|(mode, oid)| Entry {
            path: path.clone(),
            mode,
            oid,
        });
        entries.push((path, entry));
    }
    // Removals go first, because a file may take the place of a folder.
    entries.sort_by_key(|(_, entry)| entry.is_some());
    let edits: Vec<_> = entries
        .iter()
        .map(|(path, entry)| (path.as_path(), entry.as_ref()))
        .collect();
    repo.edit_tree(commit, &edits)
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::sync::Arc;
    use std::time::Duration;

    use orc_git::layout::RepoLocation;
    use orc_model::config::Config;
    use orc_sys::host::Host;
    use tempfile::TempDir;

    use super::*;

    /// A repo with two commits, each made by a shell script.
    struct History {
        _folder: TempDir,
        repo: Repo,
        base: Oid,
        head: Oid,
    }

    impl History {
        #[allow(clippy::disallowed_methods)]
        fn new(base: &str, change: &str) -> Self {
            let folder = tempfile::tempdir().unwrap();
            let env = [
                ("PATH", std::env::var_os("PATH").unwrap()),
                ("HOME", folder.path().into()),
            ]
            .map(|(name, value)| (name.into(), value));
            let commit =
                "git add --all; git -c user.name=a -c user.email=a@example.com commit -q -m x";
            let script = format!("git init -q; {base}; {commit}; {change}; {commit}");
            let mut shell = Command::new("sh");
            shell
                .args(["-ec", &script])
                .current_dir(&folder)
                .env_clear()
                .envs(env.clone());
            assert!(shell.output().unwrap().status.success());

            let host = Arc::new(Host::new(folder.path(), PathBuf::new(), env).unwrap());
            let location = RepoLocation::at(folder.path()).unwrap();
            let settings = Config::default().repo(&location.name);
            let repo = Repo::new(&host, &location, settings, Duration::from_secs(60));
            let [base, head] =
                ["HEAD^", "HEAD"].map(|name| repo.git.resolve(name).unwrap().unwrap());
            Self {
                _folder: folder,
                repo,
                base,
                head,
            }
        }

        fn split(&self, check: &str) -> Option<SuiteChange> {
            split(
                &self.repo,
                &[CommandLine::Shell(check.into())],
                &self.base,
                &self.head,
            )
            .unwrap()
        }

        /// Returns the path, mode and text of each file of a tree.
        fn listing(&self, tree: &Oid) -> Vec<String> {
            let line = |file: Entry| {
                format!(
                    "{} {:o} {}",
                    path_as_text(&file.path),
                    file.mode,
                    self.repo.text_of(&file.oid).unwrap()
                )
            };
            self.repo
                .git
                .entries(tree)
                .unwrap()
                .into_iter()
                .map(line)
                .collect()
        }
    }

    #[test]
    fn each_tree_has_the_suite_of_one_commit_and_the_code_of_the_other() {
        let history = History::new(
            "echo 'fn old() {} #[test] fn t() { 6 }' >lib.rs; echo cargo test >check.sh; chmod +x check.sh",
            "echo 'fn new() {} #[test] fn t() { 5 }' >lib.rs; chmod -x check.sh; echo x >conftest.py",
        );
        let change = history.split("./check.sh").unwrap();
        assert_eq!(change.files, ["check.sh", "conftest.py", "lib.rs"]);
        assert_eq!(
            history.listing(&change.old_suite_on_new_code),
            [
                "check.sh 100755 cargo test",
                "lib.rs 100644 fn new() {} #[test] fn t() { 6 }"
            ]
        );
        assert_eq!(
            history.listing(&change.new_suite_on_old_code),
            [
                "check.sh 100644 cargo test",
                "conftest.py 100644 x",
                "lib.rs 100644 fn old() {} #[test] fn t() { 5 }"
            ]
        );
        let checks = [CommandLine::Shell("./check.sh".into())];
        assert!(names_known_runner(&history.repo, &checks, &history.base).unwrap());
    }

    #[test]
    fn a_folder_of_tests_comes_back_in_place_of_a_symlink_or_a_submodule() {
        let base =
            r#"mkdir tests; echo a >"tests/$(printf '\377')"; echo b >"tests/$(printf '\376')""#;
        let submodule = "git init -q tests; git -C tests -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m x; \
            git rm -qr --cached tests";
        for replacement in ["ln -s elsewhere tests", submodule] {
            let history = History::new(base, &format!("rm -r tests; {replacement}"));
            let change = history.split("pytest").unwrap();
            let tree_of = |commit| history.repo.git.tree_of(commit).unwrap();
            assert_eq!(change.old_suite_on_new_code, tree_of(&history.base));
            assert_eq!(change.new_suite_on_old_code, tree_of(&history.head));
        }
    }

    #[test]
    fn a_new_version_leaves_the_suite_alone() {
        let package = |version| {
            format!(
                r#"echo '{{"version": "{version}", "scripts": {{"test": "jest"}}}}' >package.json"#
            )
        };
        assert!(
            History::new(&package(1), &package(2))
                .split("npm test")
                .is_none()
        );
    }
}
