//! Has each Python process load the hooks for its runners, through a `sitecustomize` module on `PYTHONPATH`.

use super::injection::{Injection, quote};

const FOLDER: &str = "python";
const VARIABLE: &str = "PYTHONPATH";

/// These pass `PYTHONPATH` on to a runner, so a shim can add the hooks to a value that the project has set.
const LAUNCHERS: &[&str] = &[
    "python", "python3", "coverage", "uv", "poetry", "pdm", "pipenv", "hatch",
];

pub fn install_hooks(injection: &mut Injection) {
    let path = format!("{FOLDER}/sitecustomize.py");
    injection.add_file(&path, include_str!("python/sitecustomize.py"));
    add_module(
        injection,
        "__init__",
        include_str!("python/orc_test_hooks/__init__.py"),
    );
    add_module(
        injection,
        "events",
        include_str!("python/orc_test_hooks/events.py"),
    );
    add_module(
        injection,
        "tox_hook",
        include_str!("python/orc_test_hooks/tox_hook.py"),
    );

    let scripts = injection.check.scripts;
    if injection.variable(VARIABLE).is_some() || !depends_on_unset_path(scripts) {
        injection.prepend(VARIABLE, &folder(injection), ":");
    }
    if scripts.contains(VARIABLE) {
        for program in LAUNCHERS {
            add_shim(injection, program);
        }
    }
}

/// Adds a module to the package of hooks.
pub fn add_module(injection: &mut Injection, name: &str, source: &str) {
    injection.add_file(&format!("{FOLDER}/orc_test_hooks/{name}.py"), source);
}

/// Has `program` load the hooks even if the project sets `PYTHONPATH`.
pub fn add_shim(injection: &mut Injection, program: &str) {
    let folder = quote(&folder(injection));
    let code = format!(r#"export {VARIABLE}={folder}"${{{VARIABLE}:+:${VARIABLE}}}""#);
    injection.add_shim(program, &code);
}

fn folder(injection: &Injection) -> String {
    format!("{}/{FOLDER}", injection.check.hooks)
}

/// Tells whether the scripts would compute another path if `PYTHONPATH` had a value.
///
/// `PYTHONPATH ?= src` would lose `src`. `$PYTHONPATH:src` would lose its empty entry, which is the current folder.
fn depends_on_unset_path(scripts: &str) -> bool {
    scripts.match_indices(VARIABLE).any(|(start, _)| {
        let before = scripts[..start].trim_end_matches(['{', '(']);
        let after = scripts[start + VARIABLE.len()..].trim_start_matches(' ');
        let is_read =
            before.ends_with('$') || before.ends_with("ifdef ") || before.ends_with("ifndef ");
        // This is the careful way to extend a list, and its first half is followed by the second.
        let is_extended =
            after.starts_with(":+") || before.ends_with(":+$") || before.ends_with(":+:$");
        (is_read && !is_extended) || after.starts_with("?=") || after.starts_with("+=")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_that_reads_the_path_keeps_it_unset() {
        for script in [
            "PYTHONPATH ?= src",
            "x=${PYTHONPATH:-src}",
            "a=$(PYTHONPATH):src",
        ] {
            assert!(depends_on_unset_path(script), "{script}");
        }
        for script in [
            "PYTHONPATH=src pytest",
            "PYTHONPATH=src${PYTHONPATH:+:$PYTHONPATH}",
        ] {
            assert!(!depends_on_unset_path(script), "{script}");
        }
    }
}
