//! Reads the settings of tox.

use serde_json::Value;

use super::ini::ini_section;
use super::requirements::TEST_WORDS;
use crate::propose::commands::{command_line, is_one_of, quote, simple_commands};
use crate::propose::{ProjectFolder, strings};

/// What tox's default environment installs and runs.
///
/// orc runs the commands itself, since tox would install a copy of the project for each check.
#[derive(Default)]
pub(super) struct Tox {
    pub requirements: Vec<String>,
    pub extras_and_groups: Vec<String>,
    pub commands: Vec<Vec<String>>,
    /// The assignments to put before each command, each with a space after it.
    pub variables: String,
}

impl Tox {
    pub fn read(folder: &ProjectFolder, pyproject: &Value) -> Self {
        let in_pyproject = &pyproject["tool"]["tox"];
        let embedded = in_pyproject["legacy_tox_ini"].as_str().unwrap_or_default();
        let ini = [&folder.text("tox.ini"), &folder.text("setup.cfg"), embedded].join("\n");
        let mut settings = ini_section(&ini, "testenv");
        for table in [
            &in_pyproject["env_run_base"],
            &folder.toml("tox.toml")["env_run_base"],
        ] {
            for key in ["deps", "extras", "dependency_groups"] {
                settings.push((key.into(), strings(&table[key])));
            }
            let commands = table["commands"].as_array().into_iter().flatten();
            settings.push((
                "commands".into(),
                commands
                    .map(|words| command_line(&strings(words)))
                    .collect(),
            ));
        }
        let mut tox = Self::default();
        for (key, lines) in settings {
            for line in lines.iter().filter_map(|line| plain_tox_line(line)) {
                tox.add(&key, line);
            }
        }
        tox
    }

    fn add(&mut self, key: &str, line: String) {
        match key {
            "commands" => self.commands.extend(simple_commands(&line)),
            _ if line.contains('{') => {}
            // tox installs the project by itself, and a second install would be a copy.
            "deps" if line.starts_with(".[") => {
                let names = line.trim_matches(['.', '[', ']']).split(',');
                self.extras_and_groups
                    .extend(names.map(|name| name.trim().to_owned()));
            }
            "deps" if line != "." && !line.starts_with("--") => self.requirements.push(line),
            "extras" | "dependency_groups" => {
                self.extras_and_groups
                    .extend(line.split(',').map(|name| name.trim().to_owned()));
            }
            "setenv" | "set_env" => {
                if let Some((name, value)) = line.split_once('=')
                    && is_one_of(name.trim(), "DJANGO_SETTINGS_MODULE PYTHONPATH TZ")
                {
                    self.variables
                        .push_str(&format!("{}={} ", name.trim(), quote(value.trim())));
                }
            }
            _ => {}
        }
    }
}

/// Fills in the placeholders of tox that orc knows. Returns `None` for a line such as
/// `py38: mock`, which is only for some environments.
fn plain_tox_line(line: &str) -> Option<String> {
    let mut line = line;
    if let Some((condition, rest)) = line.split_once(": ")
        && !condition.contains([' ', '='])
    {
        if !condition.starts_with('!') && !is_one_of(condition, TEST_WORDS) {
            return None;
        }
        line = rest.trim();
    }
    let mut line = line
        .replace("{/}", "/")
        .replace("[]", "")
        .replace("{envbindir}/", "");
    for (names, value) in [
        (["{toxinidir}", "{tox_root}"], "."),
        (["{envpython}", "{env_python}"], "python"),
    ] {
        line = line.replace(names[0], value).replace(names[1], value);
    }
    if let Some((before, rest)) = line.split_once("{posargs")
        && let Some((default, after)) = rest.split_once('}')
    {
        return Some(format!(
            "{before}{}{after}",
            default.trim_start_matches(':')
        ));
    }
    Some(line)
}
