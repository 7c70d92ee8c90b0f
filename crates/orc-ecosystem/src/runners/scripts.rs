//! Guesses which files hold the commands that a command or a script runs.

/// Each program that runs named commands, with the files in which it finds them or its options.
const TASK_FILES: &[(&[&str], &[&str])] = &[
    (
        &["make", "gmake", "MAKE"],
        &["GNUmakefile", "Makefile", "makefile"],
    ),
    (
        &["pytest"],
        &[
            "pytest.ini",
            "pytest.toml",
            "pyproject.toml",
            "setup.cfg",
            "tox.ini",
        ],
    ),
    (&["just"], &["justfile", "Justfile"]),
    (&["task"], &["Taskfile.yml", "Taskfile.yaml"]),
    (&["npm", "pnpm", "yarn", "bun"], &["package.json"]),
];

const SCRIPT_EXTENSIONS: &[&str] = &["sh", "bash", "mk", "env"];

/// Returns paths from the top of the tree. Many of them will not exist.
pub fn scripts_named_in(text: &str) -> Vec<String> {
    let is_separator = |c: char| !c.is_alphanumeric() && !"/._-".contains(c);
    let mut paths = Vec::new();
    for word in text.split(is_separator) {
        let name = word.rsplit('/').next().unwrap_or(word);
        if let Some((_, files)) = TASK_FILES.iter().find(|(names, _)| names.contains(&name)) {
            paths.extend(files.iter().map(ToString::to_string));
            continue;
        }
        let is_script = match name.rsplit_once('.') {
            Some((_, extension)) => SCRIPT_EXTENSIONS.contains(&extension),
            None => !name.is_empty() && name != word,
        };
        // A path that starts with a slash may be the rest of one such as `$ROOT/scripts/test.sh`.
        let path = word.trim_start_matches("./").trim_start_matches('/');
        if is_script && !path.contains("venv/") && !path.contains("node_modules/") {
            paths.push(path.to_owned());
        }
    }
    paths
}

/// Tells whether the scripts give `variable` a value only if it has none, which they would not do if orc set it.
pub fn gives_default_to(scripts: &str, variable: &str) -> bool {
    scripts.match_indices(variable).any(|(start, _)| {
        let after = &scripts[start + variable.len()..];
        let in_make = after.trim_start_matches([' ', '\t']).starts_with("?=");
        let default = after.trim_start_matches(':').strip_prefix(['-', '=']);
        let in_shell = scripts[..start].ends_with("${")
            && default.is_some_and(|value| !value.starts_with('}'));
        in_make || in_shell
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_is_told_from_an_assignment() {
        for script in ["OPTS ?= -x", "OPTS=${OPTS:--x}", ": ${OPTS=-x}"] {
            assert!(gives_default_to(script, "OPTS"), "{script}");
        }
        for script in ["OPTS=-x run", "OPTS := -x", "OPTS=\"${OPTS:-} -x\""] {
            assert!(!gives_default_to(script, "OPTS"), "{script}");
        }
    }

    #[test]
    fn scripts_are_told_from_other_words() {
        let command = "./ci/test && sh lint.sh src/a.py; .venv/bin/ruff && npm test";
        assert_eq!(
            scripts_named_in(command),
            ["ci/test", "lint.sh", "package.json"]
        );
    }
}
