//! Decides for each changed file which part of it belongs to the suite.

use std::collections::{BTreeMap, BTreeSet};

use orc_model::config::{CommandLine, Patterns};

use super::commands::{self, Reached};
use super::configuration::Configured;
use super::dependencies::{self, Restored};
use super::mixed::Mixer;
use super::mixed::mix::Mix;
use super::tree::{File, Sides, Tree};
use super::usage::{self, Reader};
use super::whole::WholeFiles;
use super::{names, paths, scripts, sources};

/// A change from the target's commit to another.
pub struct Change<'a> {
    pub base: Tree<'a>,
    pub head: Tree<'a>,
    /// The paths that differ.
    pub paths: &'a [String],
    pub checks: &'a [CommandLine],
    pub test_paths: &'a Patterns,
}

/// What a mixed tree has at one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    Remove,
    Use(File),
    Write { mode: u32, content: Vec<u8> },
}

/// How a change touches the suite.
#[derive(Debug, Default)]
pub struct Split {
    /// The paths whose part of the suite differs.
    pub files: Vec<String>,
    /// The edits that give the changed tree the target's suite.
    pub old_suite_on_new_code: Vec<(String, Edit)>,
    /// The edits that give the target's tree the changed suite.
    pub new_suite_on_old_code: Vec<(String, Edit)>,
    /// Whether some of the target's tests have no place in the new code.
    pub leaves_tests_out: bool,
    pub target_has_suite: bool,
}

/// Returns `None` if the change leaves the suite alone.
pub fn split(change: &Change) -> Option<Split> {
    let sides = Sides {
        suite: change.base,
        code: change.head,
        changed: change.paths,
    };
    let reached = commands::follow(sides, change.checks);
    let old_suite = mix_trees(sides, &reached, change.test_paths);
    // An answer for which contents are missing is thrown away, so the rest would only load more.
    if old_suite.differing.is_empty() || change.base.blobs.has_missing() {
        return None;
    }
    let swapped = Sides {
        suite: change.head,
        code: change.base,
        changed: change.paths,
    };
    let new_suite = mix_trees(
        swapped,
        &commands::follow(swapped, change.checks),
        change.test_paths,
    );
    Some(Split {
        files: old_suite
            .differing
            .union(&new_suite.differing)
            .cloned()
            .collect(),
        old_suite_on_new_code: old_suite.edits.into_iter().collect(),
        new_suite_on_old_code: new_suite.edits.into_iter().collect(),
        leaves_tests_out: old_suite.leaves_tests_out,
        target_has_suite: has_suite(sides, &reached, change.test_paths),
    })
}

/// Tells whether the checks start a runner whose results orc can read.
pub fn names_known_runner(tree: Tree, checks: &[CommandLine]) -> bool {
    commands::follow_in(tree, checks).has_readable_runner
}

/// The edits that give one side's code the other side's suite.
#[derive(Default)]
struct MixedTree {
    edits: BTreeMap<String, Edit>,
    /// The paths whose part of the suite differs. Other edits only keep the tree building.
    differing: BTreeSet<String>,
    leaves_tests_out: bool,
}

fn mix_trees(sides: Sides, reached: &Reached, test_paths: &Patterns) -> MixedTree {
    let configured = Configured::read(sides, reached);
    let whole_files = WholeFiles {
        sides,
        reached,
        configured: &configured,
        test_paths,
    };
    let (whole, others): (Vec<&String>, Vec<&String>) = sides
        .changed
        .iter()
        .partition(|path| whole_files.contains(path));
    let mixer = Mixer::new(sides, reached, &configured, &whole);

    let mut tree = MixedTree::default();
    for path in &whole {
        tree.add(sides, path, mix_whole_file(sides, reached, path));
    }
    for path in &others {
        tree.add(sides, path, mixer.mix(path));
    }
    if !tree.differing.is_empty() {
        let text_of = |path: &str| match tree.edits.get(path) {
            Some(Edit::Write { content, .. }) => {
                Some(String::from_utf8_lossy(content).into_owned())
            }
            Some(_) => None,
            None => sides.code.text(path).map(String::from),
        };
        for (path, restored) in dependencies::restore(sides, text_of) {
            let edit = match restored {
                Restored::File => suite_version(sides, &path),
                Restored::Text(text) => written(sides, &path, text),
            };
            tree.edits.insert(path, edit);
        }
    }
    tree
}

/// A script that compiles the code has to name the new code's source files.
fn mix_whole_file(sides: Sides, reached: &Reached, path: &str) -> Mix {
    let mode_of = |tree: Tree| {
        tree.files
            .get(path)
            .filter(|file| file.is_regular())
            .map(|file| file.mode)
    };
    let is_script = reached.files.contains(path) || paths::extension(path) == "sh";
    if !is_script || mode_of(sides.suite).is_none() || mode_of(sides.suite) != mode_of(sides.code) {
        return Mix::Suite;
    }
    let (suite, code) = sides.texts(path);
    let adopted = sources::adopt_in_script(&suite, &code);
    if !scripts::is_shell(path, &suite) || adopted == suite {
        Mix::Suite
    } else {
        Mix::from_text(adopted, &code)
    }
}

impl MixedTree {
    fn add(&mut self, sides: Sides, path: &str, mix: Mix) {
        if !matches!(mix, Mix::Code | Mix::Support(_)) {
            self.differing.insert(path.to_owned());
        }
        self.leaves_tests_out |= matches!(mix, Mix::Unreadable | Mix::Gone | Mix::Incomplete(_));
        let edit = match mix {
            Mix::Code | Mix::Gone => return,
            Mix::Suite | Mix::Unreadable => suite_version(sides, path),
            Mix::Both(text) | Mix::Incomplete(text) | Mix::Support(text) => {
                written(sides, path, text)
            }
        };
        self.edits.insert(path.to_owned(), edit);
    }
}

fn suite_version(sides: Sides, path: &str) -> Edit {
    sides
        .suite
        .files
        .get(path)
        .cloned()
        .map_or(Edit::Remove, Edit::Use)
}

fn written(sides: Sides, path: &str, text: String) -> Edit {
    let file = sides.code.files.get(path).filter(|file| file.is_regular());
    Edit::Write {
        mode: file.map_or(0o100_644, |file| file.mode),
        content: text.into_bytes(),
    }
}

fn has_suite(sides: Sides, reached: &Reached, test_paths: &Patterns) -> bool {
    let tree = sides.suite;
    let configured = Configured::read(sides, reached);
    let is_test = |path: &str| {
        names::is_test_file(path)
            || test_paths.matches(path)
            || reached.files.contains(path)
            || configured.names(path)
    };

    if tree.below("").any(is_test)
        || reached.has_test_commands
        || reached.mentions_doctests
        || configured.mentions_doctests
    {
        return true;
    }
    let is_left_out =
        |path: &str| paths::extension(path) != "rs" && !reached.programs.contains(path);
    let is_inline_test = |line: &str| line.contains("test]") || line.contains("assert");
    let has_doctests =
        |path: &str| !is_left_out(path) && tree.text(path).unwrap_or_default().contains("```");
    [Reader::Tests, Reader::Code]
        .into_iter()
        .any(|reader| usage::any_line(tree, reader, "", is_left_out, is_inline_test))
        || tree.below("").any(has_doctests)
}
