//! Gathers the variables and the files that make a check's runners report their tests.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use orc_model::test_results::TestId;
use serde_json::json;

use super::combine::without_number;

/// Names the folder in which hooks write their events.
///
/// A hook removes this variable while its tests run, so that a runner that a test starts is not counted.
pub const RESULTS_VARIABLE: &str = "ORC_TEST_RESULTS";

/// Names the folder that the paths of tests start from.
const TOP_VARIABLE: &str = "ORC_TEST_TOP";

/// Is set if the runners should go on after a failure.
pub const KEEP_GOING_VARIABLE: &str = "ORC_TEST_KEEP_GOING";

/// Names a file with the only tests that matter, as a JSON array of objects with `name` and `file`.
pub const ONLY_VARIABLE: &str = "ORC_TEST_ONLY";

/// Says which of one check's tests should run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection<'a> {
    AsConfigured,
    All,
    Only(&'a [TestId]),
}

/// A check that is about to run. The paths are absolute and hold no `:`, but they may hold spaces.
pub struct Check<'a> {
    /// The folder in which it runs.
    pub top: &'a str,
    /// The folder for the injected files. Its path is the same for each check in a slot, which keeps caches valid.
    pub hooks: &'a str,
    /// An empty folder that the check may write.
    pub results: &'a str,
    /// The `orc` binary.
    pub orc: &'a str,
    pub selection: Selection<'a>,
    pub env: &'a BTreeMap<OsString, OsString>,
    /// The text of the command, and of the Makefile and the scripts that it appears to run.
    pub scripts: &'a str,
    /// Returns the path of a program on the check's `PATH`.
    pub find_program: &'a dyn Fn(&str) -> Option<String>,
}

pub struct HookFile {
    pub content: String,
    pub is_executable: bool,
}

pub struct Injection<'a> {
    pub check: &'a Check<'a>,
    pub variables: BTreeMap<String, OsString>,
    /// The files, by their paths from the hooks folder.
    pub files: BTreeMap<String, HookFile>,
}

impl<'a> Injection<'a> {
    pub(super) fn new(check: &'a Check<'a>) -> Self {
        let mut injection = Self {
            check,
            variables: BTreeMap::new(),
            files: BTreeMap::new(),
        };
        injection.set(RESULTS_VARIABLE, check.results);
        injection.set(TOP_VARIABLE, check.top);
        if check.selection != Selection::AsConfigured {
            injection.set(KEEP_GOING_VARIABLE, "1");
        }
        if let Selection::Only(tests) = check.selection {
            let tests: Vec<_> = tests
                .iter()
                .map(|test| json!({"name": without_number(&test.name), "file": test.file}))
                .collect();
            let path = injection.add_file("only.json", json!(tests).to_string());
            injection.set(ONLY_VARIABLE, path);
        }
        injection
    }

    /// Returns the value that a variable has so far. An empty one counts as unset.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(name);
        let value = value.or_else(|| self.check.env.get(OsStr::new(name)))?;
        if value.is_empty() { None } else { Some(value) }
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.to_owned(), value.into());
    }

    /// Puts `item` at the start of a variable that holds a list.
    pub fn prepend(&mut self, name: &str, item: &str, separator: &str) {
        let mut value = OsString::from(item);
        if let Some(rest) = self.variable(name) {
            value.push(separator);
            value.push(rest);
        }
        self.set(name, value);
    }

    /// Adds a file at `path` in the hooks folder, and returns its absolute path.
    pub fn add_file(&mut self, path: &str, content: impl Into<String>) -> String {
        let file = HookFile {
            content: content.into(),
            is_executable: false,
        };
        self.files.insert(path.to_owned(), file);
        format!("{}/{path}", self.check.hooks)
    }

    /// Puts a script on `PATH` in front of `program`, if that is installed.
    ///
    /// The script runs the shell code `before` while orc is counting tests, and then the program. That code finds the
    /// program's path in `$orc_program`.
    pub fn add_shim(&mut self, program: &str, before: &str) {
        let Some(real) = (self.check.find_program)(program) else {
            return;
        };
        let folder = format!("{}/shims/{program}", self.check.hooks);
        let file = HookFile {
            content: shim_script(&folder, &real, before),
            is_executable: true,
        };
        let path = format!("shims/{program}/{program}");
        self.files.insert(path, file);
        self.prepend("PATH", &folder, ":");
    }
}

/// The script takes its own folder off `PATH`. Otherwise a version manager's shim, such as pyenv's, could find it
/// again, and the two would call each other for ever.
fn shim_script(folder: &str, real: &str, before: &str) -> String {
    let entry = quote(&format!(":{folder}:"));
    let real = quote(real);
    format!(
        r#"#!/bin/sh
orc_program={real}
orc_entry={entry}
orc_path=:$PATH:
while [ "${{orc_path#*"$orc_entry"}}" != "$orc_path" ]; do
    orc_path=${{orc_path%%"$orc_entry"*}}:${{orc_path#*"$orc_entry"}}
done
orc_path=${{orc_path#:}}
PATH=${{orc_path%:}}
if [ -n "${RESULTS_VARIABLE}" ]; then
    {before}
fi
exec "$orc_program" "$@"
"#
    )
}

/// Returns `text` as one word for `sh`.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
