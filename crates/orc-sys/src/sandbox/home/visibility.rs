//! Finds the paths in hidden folders that tools need, without ever uncovering a credential.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::files;

/// The folders on `PATH` that are large, and whose symlinks lead to nothing hidden.
const SYSTEM_PROGRAMS: &[&str] = &["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/nix/store"];

/// The folders beside a `bin` in which its programs keep their code.
const LIBRARIES: &[&str] = &["lib", "lib64", "libexec"];

/// More such folders. Those in `~` and `~/.local` hold the user's own files too.
const RESOURCES: &[&str] = &["include", "share"];

/// A folder with one of these is one installation: a virtual environment, a conda environment, a
/// JDK, Go, or a package of npm.
const INSTALLATION_MARKERS: &[&str] = &[
    "pyvenv.cfg",
    "conda-meta",
    "lib/modules",
    "go.env",
    "package.json",
];

/// How many bytes of a script are searched for the path of its interpreter.
const SHEBANG_BYTES: u64 = 512;

/// The places that decide what may be uncovered. Each path is there as it is written, and also
/// without symlinks.
#[derive(Debug, Default)]
pub struct Boundaries {
    /// The folders in which a job sees only what is granted.
    pub covered: Vec<PathBuf>,
    /// What no tool needs, with all that is below it.
    pub secrets: Vec<PathBuf>,
    /// The folders that are never uncovered as a whole, such as the home or a checkout.
    pub too_wide: Vec<PathBuf>,
    /// The folders in which a commit or a job may have made a symlink.
    pub untrusted: Vec<PathBuf>,
}

impl Boundaries {
    /// Adds the canonical form of each path.
    pub fn with_canonical_paths(mut self) -> Self {
        self.secrets.retain(|path| path.exists());
        for list in [
            &mut self.covered,
            &mut self.secrets,
            &mut self.too_wide,
            &mut self.untrusted,
        ] {
            list.sort();
            list.dedup();
            let existing = list.iter().filter(|path| path.exists());
            let canonical: Vec<_> = existing
                .filter_map(|path| path.canonicalize().ok())
                .collect();
            list.extend(canonical);
            list.sort();
            list.dedup();
        }
        self
    }

    fn is_too_wide(&self, path: &Path) -> bool {
        self.too_wide.iter().any(|folder| folder.starts_with(path))
    }

    /// Tells whether the way to `path` has a symlink that the user may not have made.
    fn has_untrusted_symlink(&self, path: &Path) -> bool {
        let is_untrusted = |step: &&Path| {
            step.parent()
                .is_some_and(|folder| is_within(folder, &self.untrusted))
        };
        path.ancestors()
            .take_while(is_untrusted)
            .any(Path::is_symlink)
    }
}

fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

fn is_executable_file(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// Collects the paths that jobs may read although they lie in a hidden folder.
pub struct VisiblePaths<'a> {
    boundaries: &'a Boundaries,
    paths: BTreeSet<PathBuf>,
    /// The folders of programs, and those around them, that have been examined.
    examined: BTreeSet<PathBuf>,
}

impl<'a> VisiblePaths<'a> {
    pub fn new(boundaries: &'a Boundaries) -> Self {
        Self {
            boundaries,
            paths: BTreeSet::new(),
            examined: BTreeSet::new(),
        }
    }

    /// Returns the paths, without those that lie below another.
    pub fn finish(self) -> Vec<PathBuf> {
        let is_outermost = |path: &&PathBuf| {
            !path
                .ancestors()
                .skip(1)
                .any(|above| self.paths.contains(above))
        };
        self.paths.iter().filter(is_outermost).cloned().collect()
    }

    /// Adds a file or a folder, apart from the secrets in it.
    pub fn add(&mut self, path: &Path) {
        let boundaries = self.boundaries;
        if !path.is_absolute() || !path.exists() || self.paths.contains(path) {
            return;
        }
        let Ok(real) = path.canonicalize() else {
            return;
        };
        let is_refused = is_within(&real, &boundaries.secrets)
            || is_within(path, &boundaries.secrets)
            || boundaries.is_too_wide(&real)
            || boundaries.has_untrusted_symlink(path);
        if is_refused {
            return;
        }
        if boundaries
            .secrets
            .iter()
            .any(|secret| secret.starts_with(&real))
        {
            return self.add_entries(path);
        }
        for form in [path, &real] {
            if is_within(form, &boundaries.covered) && !form.iter().any(|part| part == "..") {
                self.paths.insert(form.into());
            }
        }
    }

    /// Adds the entries of `folder`, apart from files such as `.env`, git's history, and symlinks
    /// to anything but a program.
    fn add_entries(&mut self, folder: &Path) {
        for entry in files::children(folder) {
            let leads_elsewhere = entry.is_symlink() && !is_executable_file(&entry);
            if !is_dot_file(&entry) && !entry.ends_with(".git") && !leads_elsewhere {
                self.add(&entry);
            }
        }
    }

    /// Adds a folder that is on `PATH`, with what its programs need.
    pub fn add_programs_in(&mut self, folder: &Path) {
        let is_system = SYSTEM_PROGRAMS
            .iter()
            .any(|system| folder.starts_with(system));
        if !folder.is_absolute() || is_system || self.boundaries.has_untrusted_symlink(folder) {
            return;
        }
        let Ok(real) = folder.canonicalize() else {
            return;
        };
        if !self.examined.insert(folder.into()) {
            return;
        }
        let is_in_toolchain = folder.ancestors().any(|above| self.paths.contains(above));
        let is_covered = is_within(&real, &self.boundaries.covered);
        let is_too_wide = self.boundaries.is_too_wide(&real);
        let mut has_dot_file = false;
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            let is_symlink = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            if is_dot_file(&path) {
                has_dot_file = true;
            } else if is_symlink {
                self.add_symlink_target(&path);
            } else if is_covered && !is_in_toolchain && is_executable_file(&path) {
                self.add_interpreter_of(&path);
                if is_too_wide {
                    self.add(&path);
                }
            }
        }
        if is_too_wide {
            return;
        }
        if has_dot_file && !is_in_toolchain {
            self.add_entries(folder);
        } else {
            self.add(folder);
        }
        self.add_surroundings(folder);
        self.add_surroundings(&real);
    }

    /// Adds a program or a script, with what it needs.
    pub fn add_program(&mut self, program: &Path) {
        if !program.is_absolute() || !program.is_file() {
            return;
        }
        // The interpreter of a virtual environment is a symlink, and finds the environment by the
        // path that it was started with.
        if let Some(folder) = program.parent() {
            self.add_surroundings(folder);
        }
        self.add(program);
        if program.is_symlink() {
            self.add_symlink_target(program);
        } else if is_within(program, &self.boundaries.covered) {
            self.add_interpreter_of(program);
        }
    }

    fn add_symlink_target(&mut self, link: &Path) {
        if self.boundaries.has_untrusted_symlink(link) || !is_executable_file(link) {
            return;
        }
        let (Some(folder), Ok(target)) = (link.parent(), link.read_link()) else {
            return;
        };
        // A link to its neighbour, as rustup makes many of, needs nothing more.
        if target.iter().count() == 1 && self.paths.contains(folder) {
            return;
        }
        if let Ok(folder) = folder.canonicalize() {
            let target = files::without_dots(&folder.join(target));
            if self.examined.insert(target.clone()) {
                self.add_program(&target);
            }
        }
    }

    fn add_interpreter_of(&mut self, script: &Path) {
        if is_within(script, &self.boundaries.untrusted) {
            return;
        }
        let mut start = Vec::new();
        let Ok(file) = File::open(script) else { return };
        if file.take(SHEBANG_BYTES).read_to_end(&mut start).is_err() {
            return;
        }
        let start = String::from_utf8_lossy(&start);
        if let Some(line) = start.strip_prefix("#!")
            && let Some(interpreter) = line.split_whitespace().next()
            && self.examined.insert(interpreter.into())
        {
            self.add_program(Path::new(interpreter));
        }
    }

    /// Adds the installation around `folder`, which holds a program.
    fn add_surroundings(&mut self, folder: &Path) {
        if !is_within(folder, &self.boundaries.covered) {
            return;
        }
        if let Some(packages) = folder
            .ancestors()
            .filter(|above| above.ends_with("node_modules"))
            .last()
        {
            return self.add(packages);
        }
        let is_bin = ["bin", "sbin", "exe"]
            .iter()
            .any(|name| folder.ends_with(name));
        let top = if is_bin {
            folder.parent().unwrap_or(folder)
        } else {
            folder
        };
        if top.ancestors().any(|above| self.paths.contains(above)) {
            return;
        }
        let is_too_wide = self.boundaries.is_too_wide(top);
        if !is_too_wide
            && INSTALLATION_MARKERS
                .iter()
                .any(|marker| top.join(marker).exists())
        {
            self.add_entries(top);
            if top.join("pyvenv.cfg").exists() {
                self.add_symlink_target(&top.join("bin/python"));
            }
        } else if is_bin {
            let resources = if is_too_wide { &[] } else { RESOURCES };
            for name in LIBRARIES.iter().chain(resources) {
                self.add(&top.join(name));
            }
        }
    }
}

fn is_dot_file(path: &Path) -> bool {
    files::file_name(path).starts_with('.') && !path.is_dir()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_folder_on_path_brings_what_its_programs_need_and_no_secret() {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        let shebang = format!("#!{}/venv/bin/python\n", home.display());
        for program in [
            "run",
            ".ssh/id",
            ".local/bin/script",
            "venv/bin/python",
            "npm/node_modules/a/cli.js",
        ] {
            files::write(&home.join(program), &shebang).unwrap();
            fs::set_permissions(home.join(program), fs::Permissions::from_mode(0o700)).unwrap();
        }
        for file in [
            "notes",
            "venv/pyvenv.cfg",
            "venv/.env",
            ".local/lib/a",
            ".local/share/a",
        ] {
            files::write(&home.join(file), "").unwrap();
        }
        for (link, target) in [
            ("a", "../../npm/node_modules/a/cli.js"),
            ("b", "../../.ssh/id"),
            ("c", "../../notes"),
        ] {
            symlink(target, home.join(".local/bin").join(link)).unwrap();
        }
        let boundaries = Boundaries {
            covered: vec![home.clone()],
            secrets: vec![home.join(".ssh")],
            too_wide: vec![home.join(".local/share")],
            untrusted: Vec::new(),
        };

        let mut visible = VisiblePaths::new(&boundaries);
        visible.add_programs_in(&home);
        visible.add_programs_in(&home.join(".local/bin"));

        let expected = [
            ".local/bin",
            ".local/lib",
            "npm/node_modules",
            "run",
            "venv/bin",
            "venv/pyvenv.cfg",
        ];
        assert_eq!(visible.finish(), expected.map(|path| home.join(path)));
    }
}
