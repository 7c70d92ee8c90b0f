//! Defines how orc runs a runner that takes no hook. A shim hands the call to orc's own binary, which adds
//! arguments, reads the runner's output, and prints what the runner would have printed without them.

use orc_model::test_results::TestId;

use super::injection::{Injection, quote};
use super::runner::Runs;

/// The first argument that makes the `orc` binary a wrapper. The program's name, path and arguments follow.
pub const WRAPPER_COMMAND: &str = "__run-tests";

/// More selected tests than this would make a command line too long, so all tests run instead.
const MAX_FILTERS: usize = 500;

/// A call of a program that has a shim.
pub struct Call {
    pub arguments: Vec<String>,
    pub keeps_going: bool,
    /// The only tests that matter. If it is empty, all do.
    pub only: Vec<TestId>,
}

impl Call {
    /// Returns what `filter` makes of each selected test, or nothing if it cannot select one of them.
    pub(super) fn filters<'a>(&'a self, filter: fn(&'a str) -> Option<&'a str>) -> Vec<String> {
        let filters = self.only.iter().map(|test| filter(&test.name));
        let mut filters = filters.collect::<Option<Vec<_>>>().unwrap_or_default();
        filters.sort_unstable();
        filters.dedup();
        if filters.len() > MAX_FILTERS {
            return Vec::new();
        }
        filters.into_iter().map(str::to_owned).collect()
    }
}

/// The call as orc makes it.
pub struct Wrapped {
    /// The start of the name of its file of events.
    pub name: &'static str,
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, &'static str)>,
    pub output: Box<dyn WrappedOutput>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Stdout,
    Stderr,
    /// The two go to one place, so they are read as one stream, in their exact order.
    Both,
}

pub trait WrappedOutput {
    /// Reads a piece of output, and returns what to print in its place.
    fn read(&mut self, source: Source, bytes: &[u8]) -> Vec<u8>;

    /// Returns what is left to print on stdout, and the results.
    fn finish(self: Box<Self>, ended: &dyn Ended) -> (Vec<u8>, Runs);
}

/// The wrapped program, once it has ended.
pub trait Ended {
    fn has_succeeded(&self) -> bool;

    /// Runs the program again with other arguments, and returns its stdout.
    fn ask(&self, arguments: &[&str]) -> String;

    /// Returns the text of the files in `folder` whose names end in `suffix`.
    fn read_files(&self, folder: &str, suffix: &str) -> Vec<String>;
}

/// Has orc wrap the calls of `program` that have one of `words` among their arguments.
pub(super) fn add_shim(injection: &mut Injection, program: &str, words: &[&str]) {
    let patterns: Vec<String> = words.iter().map(|word| format!("*' {word} '*")).collect();
    let patterns = patterns.join(" | ");
    let orc = quote(injection.check.orc);
    let code = format!(
        r#"case " $* " in {patterns}) [ -x {orc} ] && exec {orc} {WRAPPER_COMMAND} {program} "$orc_program" "$@" ;; esac"#
    );
    injection.add_shim(program, &code);
}

/// Removes an option that takes a value, whether that follows an `=` or is the next argument.
pub(super) fn remove_option(arguments: &mut Vec<String>, option: &str) {
    while let Some(index) = arguments.iter().position(|argument| argument == option) {
        arguments.drain(index..arguments.len().min(index + 2));
    }
    arguments.retain(|argument| !argument.starts_with(&format!("{option}=")));
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Returns a call that goes on after failures.
    pub fn call(line: &str, only: &[&str]) -> Call {
        let id = |name: &&str| TestId {
            name: (*name).to_owned(),
            file: None,
        };
        Call {
            arguments: line.split(' ').map(str::to_owned).collect(),
            keeps_going: true,
            only: only.iter().map(id).collect(),
        }
    }
}
