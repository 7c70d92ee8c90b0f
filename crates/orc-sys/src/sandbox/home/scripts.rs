//! Finds the words of a command that name a program or a script, and not its data.

/// In the workspace, a script is looked for among this many words of a command, not counting flags.
const OPERANDS: usize = 3;

/// The words that may stand before a program or a script, without the digits of a version.
const LAUNCHERS: &[&str] = &[
    "", "!", "{", "bash", "bun", "bundle", "command", "dash", "deno", "do", "elif", "else", "env",
    "exec", "fish", "go", "if", "java", "lua", "nice", "node", "nohup", "npx", "perl", "php",
    "pipefail", "poetry", "pwsh", "python", "ruby", "run", "sh", "source", "stdbuf", "then",
    "time", "timeout", "ts-node", "tsx", "until", "uv", "while", "zsh",
];

/// Returns the first words of a command that are not flags.
pub fn first_operands(argv: &[String]) -> Vec<String> {
    let words = match argv {
        [shell, flag, line, ..] if shell == "sh" && flag == "-c" => {
            shlex::split(line).unwrap_or_default()
        }
        _ => argv.to_vec(),
    };
    words
        .into_iter()
        .filter(|word| !word.starts_with('-'))
        .take(OPERANDS)
        .collect()
}

/// Returns the words with a `/` that a command, or a shell inside it, runs.
pub fn script_words(argv: &[String]) -> Vec<String> {
    let mut scripts = Vec::new();
    let mut is_shell = false;
    for (index, word) in argv.iter().enumerate() {
        if word.starts_with('-') {
            let takes_code = word.ends_with('c') && !word.starts_with("--");
            if is_shell
                && takes_code
                && let Some(line) = argv.get(index + 1)
            {
                scripts.extend(scripts_in_line(line));
                break;
            }
            continue;
        }
        let is_assignment = word
            .split_once('=')
            .is_some_and(|(name, _)| !name.contains('/'));
        let is_duration = index > 0 && word.starts_with(|c: char| c.is_ascii_digit());
        if is_assignment || is_duration {
            continue;
        }
        if word.contains('/') {
            scripts.push(word.trim_end_matches(';').to_owned());
        }
        let name = word.rsplit('/').next().unwrap_or(word);
        let name = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        if !LAUNCHERS.contains(&name) {
            break;
        }
        is_shell |= name.ends_with("sh");
    }
    scripts
}

fn scripts_in_line(line: &str) -> Vec<String> {
    // The whole line comes first, because a separator may stand between quotes.
    let commands = [line]
        .into_iter()
        .chain(line.split(['&', '|', ';', '\n', '(', ')']));
    let mut scripts = Vec::new();
    for command in commands.filter(|command| command.contains('/')) {
        for script in script_words(&shlex::split(command).unwrap_or_default()) {
            if !scripts.contains(&script) {
                scripts.push(script);
            }
        }
    }
    scripts
}

#[cfg(test)]
mod tests {
    use super::script_words;

    #[test]
    fn a_script_is_found_and_the_files_that_it_is_given_are_not() {
        for (line, expected) in [
            ("python3.12 -u ~/agent.py /data", vec!["~/agent.py"]),
            ("make && A=/x timeout 5 /opt/check", vec!["/opt/check"]),
            ("timeout 60s sh ~/agent.sh", vec!["~/agent.sh"]),
            (". $HOME/env; ! cat ~/notes", vec!["$HOME/env"]),
            ("bash -ec '/a/python /b.py'", vec!["/a/python", "/b.py"]),
        ] {
            assert_eq!(
                script_words(&["sh", "-c", line].map(String::from)),
                expected,
                "{line}"
            );
        }
    }
}
