//! Parses the output of `cargo test`, in which cargo names each test binary and the binary then lists its tests.

use orc_model::limits;
use orc_model::test_results::{TestCase, TestResults};

use super::libtest::BinaryRun;
use super::runner::Runs;
use super::wrapper::Source;

/// Output that announces more test binaries than this is no longer read.
const MAX_BINARIES: usize = limits::TESTS.max;

#[derive(Default)]
pub struct CargoOutput {
    /// The names of the binaries that cargo has announced, in order.
    announced: Vec<String>,
    /// The binary whose tests come next. Doctests have an empty name.
    next: Option<String>,
    /// How many times cargo has finished a build, which tells one call of it from the next.
    builds: usize,
    binaries: Vec<Binary>,
    /// The binaries that have not printed their summary, as indices.
    open: Vec<usize>,
    has_two_streams: bool,
    pub has_compile_error: bool,
}

struct Binary {
    name: Option<String>,
    build: usize,
    run: BinaryRun,
}

impl CargoOutput {
    pub fn read_line(&mut self, source: Source, line: &str) {
        self.has_two_streams |= source != Source::Both;
        if source != Source::Stdout {
            self.read_cargo_line(line);
        }
        if source != Source::Stderr {
            self.read_binary_line(line);
        }
    }

    /// Takes the end of stdout, if that has no line break. It names the test in which the last binary has exited.
    pub fn read_last_line(&mut self, line: &str) {
        self.read_binary_line(line);
    }

    fn read_cargo_line(&mut self, line: &str) {
        if let Some(name) = announced_binary(line) {
            if self.announced.len() < MAX_BINARIES {
                self.announced.push(name.to_owned());
            }
            self.next = Some(name.to_owned());
        } else if line.contains("   Doc-tests ") {
            self.next = Some(String::new());
        } else if line.starts_with("    Finished ") && self.open.is_empty() {
            self.builds += 1;
            self.next = None;
        } else if line.starts_with("error: could not compile ") && self.binaries.is_empty() {
            self.has_compile_error = true;
        }
    }

    fn read_binary_line(&mut self, line: &str) {
        if let Some(run) = BinaryRun::begin(line) {
            // Doctests may come in several runs. Any other program's `running 3 tests` is not cargo's.
            let is_doctests = self.next.as_deref() == Some("");
            let name = if is_doctests {
                self.next.clone()
            } else {
                self.next.take()
            };
            let is_cargos = name.is_some() || self.has_two_streams || !self.open.is_empty();
            if is_cargos && self.binaries.len() < MAX_BINARIES {
                self.open.push(self.binaries.len());
                let build = self.builds;
                self.binaries.push(Binary { name, build, run });
            }
            return;
        }
        let Some(&index) = self.open.last() else {
            return;
        };
        self.binaries[index].run.read_line(line);
        if self.binaries[index].run.has_ended() {
            self.open.pop();
            // Whatever began while this binary ran was started by one of its tests. Had the binary been cut short,
            // the same runs would be the next ones of cargo, so this is known only now.
            for nested in self.binaries.split_off(index + 1) {
                self.binaries[index].run.reclaim_from(nested.run);
            }
        }
    }

    /// Tells whether cargo has started any test binary.
    pub fn has_binaries(&self) -> bool {
        !self.announced.is_empty() || !self.binaries.is_empty()
    }

    /// Returns a run for each call of cargo. A test is named `BINARY::PATH`, and a doctest `FILE - ITEM`.
    pub fn finish(self) -> Runs {
        let mut runs: Vec<TestResults> = Vec::new();
        let mut doctests: Vec<Vec<(usize, TestCase)>> = Vec::new();
        let mut last_build = None;
        for (index, binary) in self.binaries.into_iter().enumerate() {
            // Two streams arrive in no certain order, so only counting can pair a binary with its name.
            let (name, build) = match self.has_two_streams {
                true => (self.announced.get(index).cloned(), 0),
                false => (binary.name, binary.build),
            };
            if last_build.replace(build) != Some(build) {
                runs.push(TestResults::default());
                doctests.push(Vec::new());
            }
            let last = runs.len() - 1;
            let results = binary.run.finish()?;
            runs[last].is_cut_short |= results.is_cut_short;
            for mut case in results.cases {
                if let Some((item, line)) = split_doctest(&case.id.name) {
                    case.id.name = item;
                    doctests[last].push((line, case));
                    continue;
                }
                if let Some(binary) = &name {
                    case.id.name = format!("{binary}::{}", case.id.name);
                }
                runs[last].cases.push(case);
            }
        }
        for (run, doctests) in runs.iter_mut().zip(doctests) {
            add_doctests(run, doctests);
        }
        Ok(runs)
    }
}

/// The examples of one item get their numbers in the order of their lines.
fn add_doctests(run: &mut TestResults, mut doctests: Vec<(usize, TestCase)>) {
    doctests.sort_by_key(|(line, _)| *line);
    for (_, case) in doctests {
        if case.output.contains("Couldn't compile the test.") {
            run.build_failed = true;
        } else {
            run.cases.push(case);
        }
    }
}

/// Splits `src/lib.rs - add (line 3)` into the name without the line, and the line.
fn split_doctest(name: &str) -> Option<(String, usize)> {
    let (item, line) = name.strip_suffix(')')?.rsplit_once("(line ")?;
    Some((item.trim_end().to_owned(), line.parse().ok()?))
}

/// Returns `calc` for `Running unittests src/lib.rs (target/debug/deps/calc-0123456789abcdef)`.
fn announced_binary(line: &str) -> Option<&str> {
    let (_, command) = line.split_once("     Running ")?;
    if command.contains("--crate-name") {
        return None;
    }
    command.split([' ', '(', ')', '`', '\'']).find_map(|word| {
        let file = word.rsplit('/').next()?.split('.').next()?;
        let (name, hash) = file.rsplit_once('-')?;
        (hash.len() == 16 && hash.bytes().all(|b| b.is_ascii_hexdigit())).then_some(name)
    })
}

#[cfg(test)]
mod tests {
    use orc_model::test_results::TestStatus::{self, Failed, Passed, Skipped};

    use super::*;

    const LIB: &str =
        "     Running unittests src/lib.rs (target/debug/deps/calc-7a3dc1c7412f43dd)\n";

    fn parse(text: &str) -> Runs {
        let mut output = CargoOutput::default();
        for line in text.lines() {
            output.read_line(Source::Both, line);
        }
        output.finish()
    }

    fn statuses(run: &TestResults) -> Vec<(&str, TestStatus)> {
        run.cases.iter().map(|c| (&*c.id.name, c.status)).collect()
    }

    #[test]
    fn the_output_of_tests_does_not_hide_their_results() {
        let text = "\
running 4 tests
test bad ... out
thread 'bad' (28609) panicked at src/lib.rs:14:92:
wrong
noiseFAILED
test later ... ignored, why
test tests/ui/a.rs ... ok
noisetest fine ... noiseok
test panics - should panic ... ok

failures:

failures:
    bad

test result: FAILED. 2 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.01s";
        let runs = parse(&[LIB, text].concat()).unwrap();
        let expected = [
            ("calc::bad", Failed),
            ("calc::fine", Passed),
            ("calc::later", Skipped),
            ("calc::panics", Passed),
        ];
        assert_eq!(statuses(&runs[0]), expected);
        assert!(runs[0].cases[0].output.contains("wrong"));
    }

    #[test]
    fn a_nested_run_is_told_from_the_run_after_an_exit() {
        let inner = "     Running tests/it.rs (target/debug/deps/it-bcf4c161a629aff1)
running 1 test
test inner ... ok
test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out
";
        let end = "ok\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out";
        let start = [LIB, "running 1 test\ntest outer ... ", inner].concat();

        let nested = parse(&[&start, end].concat()).unwrap();
        assert_eq!(statuses(&nested[0]), [("calc::outer", Passed)]);
        assert!(!nested[0].is_cut_short);

        let exited = parse(&start).unwrap();
        assert_eq!(
            statuses(&exited[0]),
            [("calc::outer", Failed), ("it::inner", Passed)]
        );
        assert!(exited[0].is_cut_short);
    }

    #[test]
    fn dots_are_unreadable_and_other_programs_are_ignored() {
        let dots = "running 2 tests\n..\ntest result: ok. 2 passed; 0 failed; 0 ignored";
        assert!(parse(&[LIB, dots].concat()).is_err());
        assert_eq!(parse("running 2 tests\ndone"), Ok(Vec::new()));
    }
}
