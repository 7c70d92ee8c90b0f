//! Recognizes a script, and lets an agent read a program with the installation that it belongs to.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::finder::Finder;

/// The folders in the user's home into which the agents' own installers put nothing but programs.
const INSTALL_FOLDERS: &[&str] = &[
    ".claude/local",
    ".codex/packages",
    ".local/share/claude",
    ".opencode/bin",
];

/// The extensions of scripts that an interpreter runs, and that therefore need not be executable.
const SCRIPT_EXTENSIONS: &[&str] = &[
    "bash", "cjs", "fish", "jar", "js", "mjs", "php", "pl", "py", "rb", "sh", "ts", "zsh",
];

pub(super) fn is_script(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    SCRIPT_EXTENSIONS.contains(&&*extension)
        || path
            .metadata()
            .is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
}

/// Lets the agent read a program or a script, and the installation that it belongs to.
pub(super) fn allow_program(finder: &mut Finder, program: &Path) {
    finder.read(program);
    if finder.may_be_a_workers(program) {
        return;
    }
    finder.needs.programs.insert(program.into());
    if let Ok(real) = program.canonicalize()
        && let Some(installation) = installation_of(finder, &real)
    {
        finder.read(&installation);
    }
}

/// Returns the folder from which the program at the canonical path `program` loads its parts.
fn installation_of(finder: &Finder, program: &Path) -> Option<PathBuf> {
    let home = finder.host.home()?.canonicalize().ok()?;
    let is_installation = |folder: &&Path| {
        let is_of_an_installer = INSTALL_FOLDERS
            .iter()
            .any(|known| *folder == home.join(known));
        let is_of_a_package_manager = folder.ends_with("node_modules")
            || folder.ends_with(".pnpm")
            || folder.join("pyvenv.cfg").is_file();
        (is_of_an_installer || is_of_a_package_manager) && !home.starts_with(folder)
    };
    // The outermost is the one that holds the packages which the program depends on.
    let outermost = program.ancestors().filter(is_installation).last()?;
    Some(outermost.to_owned())
}
