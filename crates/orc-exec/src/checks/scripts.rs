//! Gathers the text of the scripts that a check appears to run.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use orc_ecosystem::runners::scripts_named_in;
use orc_sys::files;

/// A check that is about to run should not wait for more than this many files to be looked for.
const MAX_LOOKUPS: usize = 64;
const MAX_SCRIPT_BYTES: u64 = 128 << 10;

/// Returns `command`, followed by the scripts below `top` that it names, and by those that they name.
pub(super) fn text_of_scripts(top: &Path, command: &str) -> String {
    let mut texts = vec![command.to_owned()];
    let mut seen = HashSet::new();
    let mut next = 0;
    while let Some(text) = texts.get(next) {
        for name in scripts_named_in(text) {
            if seen.len() < MAX_LOOKUPS && seen.insert(name.clone()) {
                texts.extend(read_script(top, &top.join(name)));
            }
        }
        next += 1;
    }
    texts.join("\n")
}

fn read_script(top: &Path, path: &Path) -> Option<String> {
    let file = files::open_plain(top, path).ok()?;
    let mut text = String::new();
    file.take(MAX_SCRIPT_BYTES).read_to_string(&mut text).ok()?;
    Some(text)
}
