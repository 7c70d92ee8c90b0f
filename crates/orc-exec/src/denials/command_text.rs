//! Reads what a job was told to do, for a job whose output does not show it.

use std::io::Read;

use orc_sys::files;
use orc_sys::process::Program;

/// How much of a script is read, and how many words of a command may name one.
const MAX_SCRIPT_BYTES: u64 = 16 << 10;
const MAX_WORDS: usize = 20;

/// Returns the program's command as one line.
pub(super) fn command_line(program: &Program) -> String {
    let words = program.argv.iter().map(|word| word.to_string_lossy());
    Vec::from_iter(words).join(" ")
}

/// Returns the program's command, followed by the lines of the shell scripts that it names in its
/// own folder, without their comments.
pub(super) fn with_scripts(program: &Program) -> String {
    let command = command_line(program);
    let mut text = command.clone();
    let words = command.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c));
    for word in words.filter(|word| !word.is_empty()).take(MAX_WORDS) {
        let script = read_shell_script(program, word).unwrap_or_default();
        for line in script.lines() {
            if !line.trim_start().starts_with('#') {
                text.push('\n');
                text.push_str(line);
            }
        }
    }
    text
}

fn read_shell_script(program: &Program, word: &str) -> Option<String> {
    if word.starts_with(['/', '-']) || word.contains("..") {
        return None;
    }
    let path = program.cwd.join(word.trim_start_matches("./"));
    let file = files::open_plain(&program.cwd, &path).ok()?;
    let mut text = String::new();
    file.take(MAX_SCRIPT_BYTES).read_to_string(&mut text).ok()?;
    let first_line = text.lines().next()?;
    let names_shell = first_line.starts_with("#!") && first_line.contains("sh");
    (word.ends_with(".sh") || names_shell).then_some(text)
}
