//! Finds the files and the variables that the commands in an agent's settings need.

use std::path::PathBuf;

use serde_json::Value;

use super::finder::Finder;
use super::programs::{allow_program, is_script};
use super::settings_files::{read_text, strings};

/// Lets the agent read the scripts that are named anywhere in `settings`, as by a hook.
///
/// Other files stay hidden, because a hook's arguments may name a key that is not the model's.
pub(super) fn allow_scripts(finder: &mut Finder, settings: &Value) {
    for command in strings(settings) {
        for file in files_in(finder, command) {
            if is_script(&file) {
                allow_program(finder, &file);
            }
        }
    }
}

/// Gives the agent what a command that prints its key needs: the files and the variables that the
/// command names, and those that its scripts name.
pub(super) fn allow_key_helper(finder: &mut Finder, helper: &Value) {
    for command in strings(helper) {
        finder.pass(&variables_in(command));
        for file in files_in(finder, command) {
            allow_program(finder, &file);
            if !is_script(&file) || finder.may_be_a_workers(&file) {
                continue;
            }
            let script = read_text(&file);
            for line in script.lines() {
                if line.trim_start().starts_with('#') {
                    continue;
                }
                finder.pass(&variables_in(line));
                for named in files_in(finder, line) {
                    finder.read(&named);
                }
            }
        }
    }
}

/// Returns the existing files that a shell command names by an absolute path, or from the home
/// folder.
fn files_in(finder: &Finder, command: &str) -> Vec<PathBuf> {
    let mut words = shlex::split(command).unwrap_or_default();
    // These find a path that is one argument with a space in it, and one inside `$(…)`.
    words.push(command.to_owned());
    let unquoted = command.replace(['"', '\''], "");
    let is_separator = |c: char| c.is_whitespace() || "()<>;|&`=".contains(c);
    words.extend(unquoted.split(is_separator).map(str::to_owned));

    let paths = words.iter().map(|word| finder.expand_home(word));
    paths
        .filter(|path| path.is_absolute() && path.is_file())
        .collect()
}

/// Returns the variables that `text` reads, in the ways of a shell, of opencode's settings, and of
/// Python and JavaScript.
pub(super) fn variables_in(text: &str) -> Vec<String> {
    const BEFORE_A_NAME: &[&str] = &[
        "$",
        "{env:",
        "printenv ",
        "process.env.",
        "environ[",
        "environ.get(",
        "getenv(",
    ];
    let mut names = Vec::new();
    for prefix in BEFORE_A_NAME {
        for after in text.split(prefix).skip(1) {
            let name: String = after
                .trim_start_matches(['{', '"', '\''])
                .chars()
                .take_while(|c| c.is_ascii_alphanumeric() || *c == '_')
                .collect();
            if !name.is_empty() {
                names.push(name);
            }
        }
    }
    names
}

/// Gives the agent the variables that any string in `settings` reads.
pub(super) fn pass_variables(finder: &mut Finder, settings: &Value) {
    for text in strings(settings) {
        finder.pass(&variables_in(text));
    }
}
