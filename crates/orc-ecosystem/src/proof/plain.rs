//! Recognises a check that a trial run could teach nothing about.
//!
//! Such a check uses only the shell and a few standard tools, on paths that it may use. So it
//! cannot lack a tool, reach a host, be refused anything, or run the repo's code.

use std::path::{Component, Path, PathBuf};

use orc_model::config::CommandLine;

use crate::suite::shell;
use crate::toolchains::matches_name;

/// The shell's own commands, and the standard tools that start no other program.
const PLAIN_PROGRAMS: &[&str] = &[
    ":", "[", "cat", "cd", "cmp", "cp", "diff", "echo", "exit", "false", "grep", "head", "ls",
    "mkdir", "printf", "rm", "sleep", "stat", "tail", "test", "touch", "true", "wc",
];

const PLAIN_GIT_COMMANDS: &[&str] = &["diff", "grep", "log", "ls-files", "rev-parse", "status"];

/// These can make a standard tool load other code, or make git read other settings.
const VARIABLES_THAT_CHOOSE_CODE: &[&str] =
    &["*PATH", "DYLD_*", "GIT_*", "HOME", "LD_*", "PAGER", "XDG_*"];

const KEYWORDS: &[&str] = &[
    "!", "(", ")", "{", "}", "do", "done", "elif", "else", "fi", "if", "then", "until", "while",
];

/// What a job finds around it.
pub struct Surroundings<'a> {
    /// Returns the value that a job gets for a variable.
    pub variable: &'a dyn Fn(&str) -> Option<&'a str>,
    /// The folders that the user lets jobs write.
    pub writable: &'a [PathBuf],
}

pub fn is_plain(check: &CommandLine, surroundings: &Surroundings) -> bool {
    let text = check.to_string();
    let mut words = text.split(|c: char| c.is_whitespace() || ";&|<>()=".contains(c));
    shell::parse(&text)
        .iter()
        .all(|command| is_plain_command(&command.words))
        && words.all(|word| stays_within_reach(word, surroundings))
}

fn is_plain_command(words: &[String]) -> bool {
    let mut words = words
        .iter()
        .map(String::as_str)
        .skip_while(|word| KEYWORDS.contains(word) || is_harmless_assignment(word));
    match words.next() {
        None => true,
        Some("git") => words
            .next()
            .is_some_and(|word| PLAIN_GIT_COMMANDS.contains(&word)),
        Some(program) => PLAIN_PROGRAMS.contains(&program),
    }
}

/// Tells whether a word sets a variable that does not choose which code runs.
fn is_harmless_assignment(word: &str) -> bool {
    shell::assignment(word).is_some_and(|(name, _)| {
        let mut patterns = VARIABLES_THAT_CHOOSE_CODE.iter();
        !patterns.any(|pattern| matches_name(pattern, name))
    })
}

/// Tells whether a word needs no variable that a job lacks, and names no path that it may not use.
fn stays_within_reach(word: &str, surroundings: &Surroundings) -> bool {
    // A lone `$` is what is left of `$(`, whose commands are judged by themselves.
    let mut word = word.replace(['"', '\''], "");
    if word == "$" {
        return true;
    }
    if let Some(rest) = word.strip_prefix('$') {
        let (name, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        match (surroundings.variable)(name.trim_matches(['{', '}'])) {
            Some(value) if name != "HOME" => word = format!("{value}{rest}"),
            _ => return false,
        }
    }
    let path = Path::new(&word);
    let steps_up = path
        .components()
        .filter(|part| *part == Component::ParentDir)
        .count();
    if word.contains('$') || word.starts_with('~') {
        false
    } else if path.is_absolute() {
        let mut writable = surroundings.writable.iter();
        word == "/dev/null" || (steps_up == 0 && writable.any(|folder| path.starts_with(folder)))
    } else {
        // The repos that this one needs lie one step up.
        steps_up <= 1
    }
}
