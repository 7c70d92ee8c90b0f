//! Finds the program without which a check cannot start, from its text alone.

use orc_model::config::CommandLine;

use crate::suite::shell;

/// The words that a shell knows by itself, apart from those that are also installed as programs.
const SHELL_WORDS: &[&str] = &[
    "alias", "case", "cd", "command", "eval", "exec", "exit", "export", "for", "function",
    "getopts", "hash", "if", "read", "readonly", "set", "shift", "source", "time", "trap", "type",
    "ulimit", "umask", "unset", "until", "wait", "while",
];

/// Returns the name of the program that `check` starts first, if that has to be on `PATH`.
pub fn first_program(check: &CommandLine) -> Option<String> {
    let text = check.to_string();
    // Such a check may do without the program, look elsewhere for it, or define it as a function.
    if ["||", "PATH=", "()"].iter().any(|it| text.contains(it)) {
        return None;
    }
    let mut commands = shell::parse(&text).into_iter();
    let first = commands.find(|command| command.words.first().is_none_or(|word| word != "cd"))?;
    let mut words = first.words.into_iter();
    let program = words.find(|word| shell::assignment(word).is_none())?;
    let is_name = program.starts_with(|c: char| c.is_ascii_alphabetic())
        && !program.contains(['/', '$', '`']);
    (is_name && !SHELL_WORDS.contains(&program.as_str())).then_some(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_program_that_has_to_be_on_path_is_found() {
        for (check, expected) in [
            ("nosuchtool test", Some("nosuchtool")),
            ("cd ui && CI=1 playwright test", Some("playwright")),
            ("ui/e2e.sh", None),
            (". api/.venv/bin/activate && pytest", None),
            ("PATH=ui/bin:$PATH tool", None),
            ("tool || true", None),
            ("for repo in *; do true; done", None),
        ] {
            let found = first_program(&CommandLine::Shell(check.into()));
            assert_eq!(found.as_deref(), expected, "{check}");
        }
    }
}
