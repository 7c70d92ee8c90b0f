//! Keeps an agent's program visible in the hidden home folder, with all that it loads.

use orc_sys::files;

use super::finder::Finder;
use super::programs::{allow_program, is_script};
use crate::agent::{layout, seed};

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
        if path.is_absolute() && path.is_file() && is_script(&path) {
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
