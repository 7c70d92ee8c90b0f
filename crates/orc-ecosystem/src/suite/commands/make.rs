//! Follows a run of `make` or `just` to the commands of its rules.

use std::collections::BTreeSet;

use super::follower::Follower;
use super::reached::MakeRun;
use super::shell_state::Shell;
use crate::suite::makefile::{DEFAULT_GOAL, Makefile};
use crate::suite::paths;
use crate::suite::scripts::Start;

impl Follower<'_> {
    pub(super) fn follow_make(&mut self, file_names: &[&str], arguments: &[String], shell: &Shell) {
        let mut shell = shell.clone();
        let mut file = None;
        let mut goals = BTreeSet::new();
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let attached = ["--directory=", "-C", "--file=", "-f"]
                .iter()
                .find_map(|option| word.strip_prefix(option));
            let mut value = || {
                attached
                    .filter(|value| !value.is_empty())
                    .or_else(|| words.next())
                    .unwrap_or_default()
            };
            if word.starts_with("-C") || word.starts_with("--directory") {
                let Some(folder) = self.folders(value(), &shell).pop() else {
                    return;
                };
                shell.folder = folder;
            } else if word.starts_with("-f") || word.starts_with("--file") || word == "--justfile" {
                file = Some(value());
            } else if !word.starts_with(['-', '$'])
                && !word.contains('=')
                && word.parse::<u32>().is_err()
            {
                goals.insert(word.to_owned());
            }
        }
        if goals.is_empty() {
            goals.insert(DEFAULT_GOAL.to_owned());
        }
        let mut candidates: Vec<String> = match file {
            Some(file) => shell.candidates(file),
            None => file_names
                .iter()
                .map(|name| paths::child(&shell.folder, name))
                .collect(),
        };
        let Some(found) = candidates
            .iter()
            .position(|path| self.sides.suite.has(path))
        else {
            return;
        };
        let run = MakeRun {
            file: candidates.remove(found),
            folder: shell.folder,
        };
        // A file with one of the other names would be read instead.
        self.reached.files.extend(
            candidates
                .into_iter()
                .filter(|path| self.sides.is_added(path)),
        );
        self.follow_goals(run, goals);
    }

    fn follow_goals(&mut self, run: MakeRun, goals: BTreeSet<String>) {
        let known = self.reached.make_goals.entry(run.clone()).or_default();
        if known.is_superset(&goals) {
            return;
        }
        known.extend(goals.iter().cloned());
        let makefile = Makefile::read(self.sides.suite, &run.file, &run.folder);
        let test_targets = makefile.test_targets(&goals);
        self.reached.has_test_commands |= !test_targets.is_empty();
        for rule in makefile.rules_for(&goals) {
            let is_for_tests = makefile
                .words(&rule.targets)
                .iter()
                .any(|target| test_targets.contains(target));
            let shell = Shell::new(
                &run.folder,
                if is_for_tests {
                    Start::AsResult
                } else {
                    Start::ForOutput
                },
            );
            for command in makefile.commands(rule) {
                self.follow_text(&command, &mut shell.clone());
            }
        }
        // A file with the name of a target makes that target count as done.
        for target in &test_targets - &makefile.phony_targets() {
            let path = paths::child(&run.folder, &target);
            if !self.sides.suite.has(&path)
                && !self.sides.suite.has_folder(&path)
                && !makefile.is_justfile
            {
                self.reached
                    .files
                    .extend(self.sides.code.below(&path).map(str::to_owned));
                self.reached.files.insert(path);
            }
        }
    }
}
