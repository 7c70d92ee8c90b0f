//! Reads the results of `go test` by wrapping it and adding `-json`.

use super::go_events::{GoEvent, GoEvents, is_build_failure};
use super::go_verbose::VerboseOutput;
use super::injection::Injection;
use super::lines::{LineSplitter, print_line};
use super::runner::{Runner, Runs};
use super::wrapper::{self, Call, Ended, Source, Wrapped, WrappedOutput};

pub const RUNNER: Runner = Runner {
    prepare,
    reader: Some(|| Box::new(VerboseOutput::default())),
};

/// With one of these flags, the command is not there to run tests, and its output may be parsed.
const OTHER_PURPOSES: &[&str] = &["c", "n", "h", "help", "list", "bench", "fuzz"];

fn prepare(injection: &mut Injection) {
    wrapper::add_shim(injection, "go", &["test"]);
    // A call by path gets past the shim. Unlike `-json`, this flag leaves the stdout of other subcommands alone.
    if injection.check.scripts.contains("bin/go test") {
        injection.prepend("GOFLAGS", "-v", " ");
    }
}

pub fn wrap(call: &Call) -> Option<Wrapped> {
    let subcommand = skip_folder_flag(&call.arguments, 0);
    if call.arguments.get(subcommand)? != "test" {
        return None;
    }
    let (start, rest) = call
        .arguments
        .split_at_checked(skip_folder_flag(&call.arguments, subcommand + 1))?;
    let end = rest
        .iter()
        .position(|argument| flag_name(argument) == Some("args"));
    let (own, for_tests) = rest.split_at(end.unwrap_or(rest.len()));
    let has_flag = |name: &str| {
        own.iter()
            .any(|argument| flag_name(argument) == Some(name) && !argument.ends_with("=false"))
    };
    if OTHER_PURPOSES.iter().any(|name| has_flag(name))
        || own.iter().any(|a| a.ends_with("-json=false"))
    {
        return None;
    }

    let mut arguments = start.to_vec();
    let style = if has_flag("json") {
        Style::Json
    } else {
        arguments.push("-json".into());
        if has_flag("v") {
            Style::Verbose
        } else {
            Style::Plain
        }
    };
    let functions = call.filters(test_function);
    if !functions.is_empty() && !has_flag("run") {
        arguments.push(format!("-run=^({})$", functions.join("|")));
    }
    // A later `-v` would replace the form of output that `-json` asks the test binary for.
    let is_dropped = |argument: &str| match flag_name(argument) {
        Some("v") => true,
        Some("failfast") => call.keeps_going,
        _ => false,
    };
    arguments.extend(own.iter().filter(|argument| !is_dropped(argument)).cloned());
    arguments.extend_from_slice(for_tests);

    let mut events = GoEvents::default();
    events.is_local = !own.iter().any(|argument| is_package(argument));
    Some(Wrapped {
        name: "go-test",
        arguments,
        variables: Vec::new(),
        output: Box::new(Output {
            style,
            start: start.to_vec(),
            lines: LineSplitter::default(),
            events,
            has_events: false,
        }),
    })
}

/// Returns the index after the `-C FOLDER` at `index`, if that is there. Go wants it before all other flags.
fn skip_folder_flag(arguments: &[String], index: usize) -> usize {
    match arguments.get(index) {
        Some(flag) if flag_name(flag) == Some("C") => {
            index + if flag.contains('=') { 1 } else { 2 }
        }
        _ => index,
    }
}

/// Returns `run` for `-run`, `--run=x` and `-test.run`.
fn flag_name(argument: &str) -> Option<&str> {
    let name = argument
        .strip_prefix('-')?
        .trim_start_matches('-')
        .split('=')
        .next()?;
    Some(name.strip_prefix("test.").unwrap_or(name))
}

fn is_package(argument: &str) -> bool {
    !argument.starts_with('-')
        && (argument.starts_with('.') || argument.contains('/') || argument == "all")
}

/// Returns `TestAdd` for `example.com/calc.TestAdd/small`.
fn test_function(name: &str) -> Option<&str> {
    let mut parts = name
        .split('/')
        .filter_map(|part| Some(part.rsplit_once('.')?.1));
    parts.find(|function| {
        ["Test", "Example", "Fuzz"]
            .iter()
            .any(|kind| function.starts_with(kind))
            && function.chars().all(|c| c.is_alphanumeric() || c == '_')
    })
}

/// The output that the command asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Plain,
    Verbose,
    Json,
}

struct Output {
    style: Style,
    /// The arguments up to the subcommand, with any `-C`.
    start: Vec<String>,
    lines: LineSplitter,
    events: GoEvents,
    has_events: bool,
}

impl Output {
    fn read_line(&mut self, line: &str, printed: &mut Vec<u8>) {
        let Ok(event) = serde_json::from_str::<GoEvent>(line) else {
            // Before Go 1.24, a failure to build is not an event.
            self.events.results.build_failed |= is_build_failure(line);
            print_line(printed, line);
            return;
        };
        self.has_events = true;
        if self.style == Style::Verbose {
            printed.extend(event.output.as_bytes());
        }
        let plain = self.events.read(event);
        if self.style == Style::Plain {
            printed.extend(plain.as_bytes());
        }
    }

    /// Tells whether a package that passed in silence should have run tests. A `TestMain` may decide to run none.
    fn has_exited_before_tests(&self, package: &str, ended: &dyn Ended) -> bool {
        let start = self.start.iter().map(String::as_str);
        let mut arguments: Vec<&str> = start
            .map(|a| if a == "test" { "list" } else { a })
            .collect();
        arguments.extend(["-f", "{{.Dir}}", package]);
        let sources = ended.read_files(ended.ask(&arguments).trim(), "_test.go");
        !sources.is_empty() && !sources.iter().any(|text| text.contains("func TestMain("))
    }
}

impl WrappedOutput for Output {
    fn read(&mut self, source: Source, bytes: &[u8]) -> Vec<u8> {
        if source == Source::Stderr {
            return bytes.to_vec();
        }
        let mut printed = Vec::new();
        let mut lines = std::mem::take(&mut self.lines);
        lines.push(bytes, &mut |line| self.read_line(line, &mut printed));
        self.lines = lines;
        if self.style == Style::Json {
            bytes.to_vec()
        } else {
            printed
        }
    }

    fn finish(mut self: Box<Self>, ended: &dyn Ended) -> (Vec<u8>, Runs) {
        let mut rest = Vec::new();
        std::mem::take(&mut self.lines).finish(&mut |line| self.read_line(line, &mut rest));
        let unfinished = self.events.end_all();
        match self.style {
            Style::Plain => rest.extend(unfinished.as_bytes()),
            Style::Verbose => {}
            Style::Json => rest.clear(),
        }
        if !self.has_events && !self.events.results.build_failed && !ended.has_succeeded() {
            return (rest, Ok(Vec::new()));
        }
        let mut silent = self.events.silent_packages.iter();
        let has_early_exit = silent.any(|package| self.has_exited_before_tests(package, ended));
        self.events.results.is_cut_short |= has_early_exit;
        (rest, Ok(vec![self.events.results]))
    }
}

#[cfg(test)]
mod tests {
    use super::super::wrapper::tests::call;
    use super::*;

    #[test]
    fn arguments_are_changed_only_as_far_as_needed() {
        let wrapped = |line, only| wrap(&call(line, only)).map(|w| w.arguments.join(" "));
        let only = ["gopkg.in/calc.v2.TestAdd/1.5", "calc.ExampleMul"];
        assert_eq!(
            wrapped("test -C api -v -failfast ./... -args -v", &only).unwrap(),
            "test -C api -json -run=^(ExampleMul|TestAdd)$ ./... -args -v"
        );
        assert_eq!(
            wrapped("test -json", &["example.com/calc"]).unwrap(),
            "test -json"
        );
        for line in ["vet test", "test -c", "test -bench=. ./...", "test -C"] {
            assert_eq!(wrapped(line, &[]), None, "{line}");
        }
    }
}
