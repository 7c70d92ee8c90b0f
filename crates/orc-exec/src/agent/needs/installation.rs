//! Keeps an agent's program visible in the hidden home folder, with all that it loads.

use std::path::{Path, PathBuf};

use orc_sys::files;

use super::commands;
use super::finder::Finder;
use crate::agent::{layout, seed};

/// The folders in the user's home into which the agents' own installers put nothing but programs.
const INSTALL_FOLDERS: &[&str] = &[
    ".claude/local",
    ".codex/packages",
    ".local/share/claude",
    ".opencode/bin",
];

/// Lets the agent read its program, and the originals of the folders in its settings.
///
/// A private folder links to those that are large, and settings name files in them by full paths.
pub(super) fn find(finder: &mut Finder) {
    let mut programs: Vec<String> = finder.words.first().cloned().into_iter().collect();
    if finder.agent.is_built_in() {
        // A `command` may be a wrapper that starts the real program.
        programs.push(finder.agent.name.clone());
    }
    for program in programs {
        if let Some(path) = finder.host.find(finder.expand_home(&program), finder.root) {
            allow_program(finder, &path);
        }
    }
    // A script may come after an interpreter or a wrapper, as in `timeout 1h node /path/cli.js`.
    for word in finder.words.clone() {
        let path = finder.expand_home(&word);
        if path.is_absolute() && path.is_file() && commands::is_script(&path) {
            allow_program(finder, &path);
        }
    }
    for folder in layout::of(finder.agent.dialect).folders {
        let Some(original) = folder.original(&finder.host) else {
            continue;
        };
        for source in seed::sources(folder, &original) {
            if source.is_dir() {
                finder.read(&source);
                // The user may keep a skill or a plugin elsewhere, and only link to it.
                for child in files::children(&source) {
                    if child.is_symlink() {
                        finder.read(&child);
                    }
                }
            }
        }
    }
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
