//! Reads the results of `cargo test` by wrapping it, or from the check's output if the call gets past the shim.

use orc_model::test_results::TestResults;

use super::cargo_arguments::CargoArguments;
use super::cargo_output::CargoOutput;
use super::injection::Injection;
use super::libtest::split_test_line;
use super::lines::{LineSplitter, print_line};
use super::runner::{Reader, Runner, Runs, WrittenFiles};
use super::wrapper::{self, Call, Ended, Source, Wrapped, WrappedOutput, remove_option};

pub const RUNNER: Runner = Runner {
    prepare,
    reader: Some(|| Box::new(CargoOutput::default())),
};

const QUIET: &[&str] = &["-q", "--quiet"];

/// With one of these, no test runs.
const LISTING: &[&str] = &["--no-run", "--list", "--help", "-h"];

/// These begin the lines that `--quiet` would have left out.
const STATUS_WORDS: &[&str] = &[
    "   Compiling ",
    "    Finished ",
    "     Running ",
    "   Doc-tests ",
];

fn prepare(injection: &mut Injection) {
    wrapper::add_shim(injection, "cargo", &["test", "t", "nextest"]);
}

impl Reader for CargoOutput {
    fn read_line(&mut self, line: &str) {
        CargoOutput::read_line(self, Source::Both, line);
    }

    fn finish(self: Box<Self>, files: &dyn WrittenFiles) -> Runs {
        // The wrapper has seen all of the output, of which the check may have printed only a part.
        if !self.has_binaries() || files.has_results("cargo-test") {
            return Ok(Vec::new());
        }
        CargoOutput::finish(*self)
    }
}

pub fn wrap(call: &Call) -> Option<Wrapped> {
    let mut arguments = CargoArguments::parse(&call.arguments)?;
    if !matches!(&*arguments.subcommand, "test" | "t") || arguments.has_any(LISTING) {
        return None;
    }
    let mut is_quiet = arguments.has_any(QUIET);
    arguments.remove(QUIET);
    if arguments.has_any(&["terse", "--format=terse"]) {
        is_quiet = true;
        remove_option(&mut arguments.for_tests, "--format");
    }
    // Whoever asks for another format is going to parse it.
    if arguments
        .for_tests
        .iter()
        .any(|a| a.starts_with("--format"))
        && !arguments.has_any(&["pretty", "--format=pretty"])
    {
        return None;
    }
    if call.keeps_going && !arguments.has_any(&["--no-fail-fast"]) {
        arguments.options.insert(0, "--no-fail-fast".into());
    }
    arguments.for_tests.extend(call.filters(path_in_binary));
    let output = Output {
        is_quiet,
        // A project may define `t` as something else.
        is_surely_cargo_test: arguments.subcommand == "test",
        ..Output::default()
    };
    Some(Wrapped {
        name: "cargo-test",
        arguments: arguments.join(),
        variables: vec![("CARGO_TERM_QUIET", "false")],
        output: Box::new(output),
    })
}

/// A doctest cannot be selected, because its filter would need its line.
fn path_in_binary(name: &str) -> Option<&str> {
    let (_, path) = name.split_once("::")?;
    (!name.contains(' ')).then_some(path)
}

#[derive(Default)]
struct Output {
    is_quiet: bool,
    is_surely_cargo_test: bool,
    stdout: LineSplitter,
    stderr: LineSplitter,
    parser: CargoOutput,
}

impl WrappedOutput for Output {
    fn read(&mut self, source: Source, bytes: &[u8]) -> Vec<u8> {
        let mut quiet_output = Vec::new();
        let lines = match source {
            Source::Stderr => &mut self.stderr,
            Source::Stdout | Source::Both => &mut self.stdout,
        };
        lines.push(bytes, &mut |line| {
            self.parser.read_line(source, line);
            if self.is_quiet && !is_progress(line) {
                print_line(&mut quiet_output, line);
            }
        });
        if self.is_quiet {
            quiet_output
        } else {
            bytes.to_vec()
        }
    }

    fn finish(self: Box<Self>, ended: &dyn Ended) -> (Vec<u8>, Runs) {
        let mut parser = self.parser;
        let mut rest = Vec::new();
        self.stdout.finish(&mut |line| {
            parser.read_last_line(line);
            if self.is_quiet {
                print_line(&mut rest, line);
            }
        });
        let build_failed = parser.has_compile_error;
        let has_no_tests =
            self.is_surely_cargo_test && ended.has_succeeded() && !parser.has_binaries();
        if build_failed || has_no_tests {
            let results = TestResults {
                build_failed,
                ..TestResults::default()
            };
            return (rest, Ok(vec![results]));
        }
        (rest, parser.finish())
    }
}

fn is_progress(line: &str) -> bool {
    STATUS_WORDS.iter().any(|word| line.starts_with(word))
        || split_test_line(line).is_some_and(|(_, status)| status == "ok")
}

#[cfg(test)]
mod tests {
    use super::super::wrapper::tests::call;
    use super::*;

    #[test]
    fn arguments_are_changed_only_as_far_as_needed() {
        let wrapped = |line, only| wrap(&call(line, only)).map(|w| w.arguments.join(" "));
        assert_eq!(
            wrapped(
                "+stable -q --config a test -p b -- --format terse",
                &["b::m::one"]
            )
            .unwrap(),
            "+stable --config a test --no-fail-fast -p b -- m::one"
        );
        assert_eq!(
            wrapped("test --no-fail-fast", &["b::one", "src/lib.rs - A::new"]).unwrap(),
            "test --no-fail-fast"
        );
        for line in [
            "build --test test",
            "test --no-run",
            "test -- --format json",
        ] {
            assert_eq!(wrapped(line, &[]), None, "{line}");
        }
    }
}
