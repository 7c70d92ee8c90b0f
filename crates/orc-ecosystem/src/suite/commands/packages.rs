//! Follows npm and its like to the scripts of `package.json`.

use serde_json::Value;

use super::follower::Follower;
use super::shell_state::Shell;
use crate::suite::scripts::Start;
use crate::suite::{names, paths};

impl Follower<'_> {
    pub(super) fn follow_package_manager(
        &mut self,
        program: &str,
        arguments: &[String],
        shell: &Shell,
    ) {
        let mut folder = shell.folder.clone();
        let mut covers_workspaces = matches!(program, "turbo" | "lerna" | "nx");
        let mut scripts = Vec::new();
        let mut words = arguments.iter().enumerate();
        while let Some((index, word)) = words.next() {
            let (option, value) = word
                .split_once('=')
                .map_or((word.as_str(), None), |(option, value)| {
                    (option, Some(value))
                });
            match option {
                "--prefix" | "--cwd" | "--dir" | "-C" => {
                    let value = value
                        .or_else(|| words.next().map(|(_, word)| word.as_str()))
                        .unwrap_or_default();
                    folder = self.folders(value, shell).pop().unwrap_or(folder);
                }
                "--workspaces" | "-ws" | "--ws" | "--workspace" | "-w" | "-r" | "--recursive"
                | "--filter" | "-F" | "workspace" | "workspaces" => covers_workspaces = true,
                "--" => {
                    self.follow_options(&arguments[index..], shell);
                    break;
                }
                "install" | "add" | "ci"
                    if scripts.is_empty() && index == 0 && program == "npm" =>
                {
                    return;
                }
                "exec" | "dlx" => return self.follow_wrapped(&arguments[index + 1..], shell),
                // Bun also runs a file, as Node does.
                _ if program == "bun"
                    && scripts.iter().all(|script| *script == "run")
                    && names::is_source(word)
                    && !self.files(word, shell).is_empty() =>
                {
                    return self.follow_interpreter(&arguments[index..], shell);
                }
                "t" | "tst" => scripts.push("test"),
                _ if names::is_runner(word) => {
                    self.follow_words(&arguments[index..], &mut shell.clone());
                    scripts.push(word);
                }
                _ if word.contains(' ') => self.follow_text(word, &mut shell.clone()),
                _ => scripts.push(word.trim_start_matches("npm:")),
            }
        }
        let mut folders = vec![folder.clone()];
        if covers_workspaces {
            let manifests =
                self.sides.suite.below(&folder).filter(|path| {
                    path.ends_with("/package.json") && !path.contains("node_modules/")
                });
            folders.extend(manifests.map(|path| paths::folder(path).to_owned()));
        }
        for folder in &folders {
            for script in &scripts {
                self.follow_package_script(folder, script);
            }
        }
    }

    /// Follows the scripts that `pattern` names, with their hooks, in the package around `folder`.
    pub(super) fn follow_package_script(&mut self, folder: &str, pattern: &str) {
        let inside = paths::child(folder, "package.json");
        let mut manifests =
            paths::ancestors(&inside).map(|folder| paths::child(folder, "package.json"));
        let Some(path) = manifests.find(|path| self.sides.suite.has(path)) else {
            return;
        };
        let package: Value =
            serde_json::from_str(&self.sides.suite.text(&path).unwrap_or_default())
                .unwrap_or_default();
        let mut wanted = vec![pattern.to_owned()];
        if let Some((prefix, _)) = pattern.split_once('*') {
            wanted.clear();
            let added: Value =
                serde_json::from_str(&self.sides.code.text(&path).unwrap_or_default())
                    .unwrap_or_default();
            for scripts in [&package, &added]
                .into_iter()
                .filter_map(|package| package["scripts"].as_object())
            {
                wanted.extend(
                    scripts
                        .keys()
                        .filter(|name| name.starts_with(prefix))
                        .cloned(),
                );
            }
        } else if !package["scripts"][pattern].is_string() {
            return;
        }
        for script in wanted {
            for name in [
                format!("pre{script}"),
                script.clone(),
                format!("post{script}"),
            ] {
                let is_new = self
                    .reached
                    .package_scripts
                    .entry(path.clone())
                    .or_default()
                    .insert(name.clone());
                if is_new && let Some(command) = package["scripts"][&name].as_str() {
                    // `npm init` writes a `test` script that only fails.
                    self.reached.has_test_commands |= !command.contains("no test specified");
                    let start = if names::is_for_building(&name) {
                        Start::ForOutput
                    } else {
                        Start::AsResult
                    };
                    self.follow_text(command, &mut Shell::new(paths::folder(&path), start));
                }
            }
        }
    }
}
