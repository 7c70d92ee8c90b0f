//! A workspace that can be put back as it was, and what must hold in it whatever has happened.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use orc_testkit::{Repo, Workspace, wait_until};

pub const REPOS: [&str; 2] = ["api", "ui"];

const PLAN: &str = "\
# Single sign-on

Merge order: ui → api

### Slice 1 — Token endpoint
- repo: api

### Slice 2 — Login form
- repo: ui
- depends_on: [1]
";

/// Every start of it makes an edit of its own, and then says so outside the workspace.
const WORKER: &str = r#"
    echo "$PWD" > "$SCRATCH/$ORC_TASK.tree"
    echo "edit $$" >> "$ORC_TASK.txt"
    echo "edit $$" >> "$SCRATCH/$ORC_TASK.edits"
    ok"#;

/// Two repos, each with a remote, `main` checked out, and edits of the user's that have nothing to do with the plan.
pub struct World {
    pub ws: Workspace,
    pub origins: [Repo; 2],
}

impl World {
    pub fn new() -> Self {
        let ws = Workspace::with_repos(REPOS);
        ws.worker(WORKER).write("plan.md", PLAN);
        let origins = REPOS.map(|name| {
            let repo = ws.repo(name);
            repo.write("README.md", "edited");
            repo.write("staged", "staged");
            repo.git("add staged");
            repo.add_origin()
        });
        Self { ws, origins }
    }

    /// The folders that orc, git and the workers write to.
    fn folders(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        let folders = [self.ws.root().into(), self.ws.home(), self.ws.scratch()];
        let origins = self.origins.iter().map(|origin| origin.path().into());
        folders
            .into_iter()
            .chain(origins)
            .enumerate()
            .map(|(n, path)| (path, base(&self.ws).join(format!("saved-{n}"))))
    }

    pub fn save(&self) {
        self.folders()
            .for_each(|(folder, saved)| copy_into(&folder, &saved));
    }

    /// In the same place, as git and the store hold absolute paths.
    pub fn put_back(&self) {
        for (folder, saved) in self.folders() {
            for child in children(&folder) {
                if child.is_dir() {
                    fs::remove_dir_all(child)
                } else {
                    fs::remove_file(child)
                }
                .unwrap();
            }
            copy_into(&saved, &folder);
        }
    }

    pub fn assert_sound(&self) {
        assert_sound(&self.ws);
        for (name, origin) in REPOS.iter().zip(&self.origins) {
            let repo = self.ws.repo(name);
            assert_eq!(
                repo.status(),
                " M README.md\nA  staged",
                "the checkout of `{name}`"
            );
            assert_eq!(
                [repo.read("README.md"), repo.read("staged")],
                ["edited", "staged"]
            );
            repo.git("fsck --strict");
            origin.git("fsck --strict");
        }
    }
}

/// No process and no lock is left, and the store is whole.
pub fn assert_sound(ws: &Workspace) {
    wait_until("every process of this test has ended", || {
        !has_processes(ws)
    });
    let is_litter = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        // The locks in `.git/orc` are the system's to release, and their files stay.
        let is_gits =
            path.iter().any(|part| part == ".git") && !path.parent().unwrap().ends_with(".git/orc");
        is_gits && (name.ends_with(".lock") || name == "index.orc" || name == "locked")
    };
    assert_eq!(
        files_below(ws.root())
            .into_iter()
            .filter(is_litter)
            .collect::<Vec<_>>(),
        [] as [PathBuf; 0]
    );
    let answer = |sql| {
        store(ws)
            .query_row(sql, [], |row| row.get::<_, String>(0))
            .unwrap()
    };
    assert_eq!(answer("PRAGMA integrity_check"), "ok");
    let loose_ends = "SELECT format('%d %d %d', (SELECT count(*) FROM pragma_foreign_key_check),
                                                (SELECT count(*) FROM moves WHERE state = 'pending'),
                                                (SELECT count(*) FROM attempts WHERE unsaved OR outcome IS NULL))";
    assert_eq!(
        answer(loose_ends),
        "0 0 0",
        "dangling rows, pending moves, unsettled attempts"
    );
}

/// The tasks that the commits of `revision` name, sorted.
pub fn landed_tasks(repo: &Repo, revision: &str) -> Vec<String> {
    let trailers = repo.git(&format!(
        "log --format=%(trailers:key=Orc-Task,valueonly) {revision} --"
    ));
    let mut tasks: Vec<String> = trailers.split_whitespace().map(Into::into).collect();
    tasks.sort();
    tasks
}

pub fn store(ws: &Workspace) -> rusqlite::Connection {
    rusqlite::Connection::open_with_flags(
        ws.root().join(".orc/orc.db"),
        rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE,
    )
    .unwrap()
}

fn base(ws: &Workspace) -> &Path {
    ws.root().parent().unwrap()
}

/// Whatever a test starts has the test's own folder in its environment.
fn has_processes(ws: &Workspace) -> bool {
    let marker = base(ws).as_os_str().as_bytes();
    let is_ours = |process: &PathBuf| {
        fs::read(process.join("environ"))
            .is_ok_and(|environ| environ.windows(marker.len()).any(|part| part == marker))
    };
    children(Path::new("/proc")).iter().any(is_ours)
}

pub fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect()
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    children(folder)
        .into_iter()
        .flat_map(|path| {
            if path.is_dir() {
                files_below(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

fn copy_into(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for source in children(from) {
        let target = to.join(source.file_name().unwrap());
        match fs::read_link(&source) {
            Ok(destination) => std::os::unix::fs::symlink(destination, target).unwrap(),
            Err(_) if source.is_dir() => copy_into(&source, &target),
            Err(_) => drop(
                fs::copy(&source, &target)
                    .unwrap_or_else(|error| panic!("{}: {error}", source.display())),
            ),
        }
    }
}
