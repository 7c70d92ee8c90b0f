//! Parses a report in the Test Anything Protocol, with its subtests.

use orc_model::test_results::{TestCase, TestResults, TestStatus};

use super::lines::append_line;
use super::runner::case;

/// Deeper subtests make a report malformed, because each level lengthens every name below it.
const MAX_DEPTH: usize = 32;

pub fn is_tap(text: &str) -> bool {
    text.lines().any(|line| {
        line.starts_with("TAP version") || parse_plan(line).is_some() || parse_test(line).is_some()
    })
}

/// Names a subtest `PARENT > NAME`. A report that has fewer tests than its plan, or no plan, was cut short.
pub fn parse(text: &str) -> Result<TestResults, String> {
    let mut parser = Parser::default();
    for line in text.lines() {
        parser.read_line(line)?;
    }
    let planned = parser.planned;
    if planned.is_some_and(|planned| planned < parser.top_level_tests) {
        return Err("it has more tests than its plan says".into());
    }
    Ok(TestResults {
        cases: parser.tests.into_iter().map(|test| test.case).collect(),
        is_cut_short: parser.has_bailed_out || planned != Some(parser.top_level_tests),
        build_failed: false,
    })
}

struct Test {
    case: TestCase,
    /// The indentation of its line, or of that of its outermost parent so far.
    indent: usize,
    depth: usize,
}

#[derive(Default)]
struct Parser {
    tests: Vec<Test>,
    /// The sum of the plans, since a file may hold several reports in a row.
    planned: Option<usize>,
    top_level_tests: usize,
    has_bailed_out: bool,
    follows_test: bool,
    /// The indentation of the YAML block that is being read.
    yaml_indent: Option<usize>,
}

impl Parser {
    fn read_line(&mut self, line: &str) -> Result<(), String> {
        let content = line.trim();
        let indent = line.len() - line.trim_start().len();
        let follows_test = std::mem::take(&mut self.follows_test);
        if let Some(yaml_indent) = self.yaml_indent {
            if indent >= yaml_indent || content.is_empty() {
                if content == "..." && indent == yaml_indent {
                    self.yaml_indent = None;
                } else {
                    self.add_output(line);
                }
                return Ok(());
            }
            self.yaml_indent = None;
        }
        if content == "---" && follows_test && indent > 0 {
            self.yaml_indent = Some(indent);
        } else if let Some(case) = parse_test(content) {
            self.add_test(case, indent)?;
        } else if let Some(count) = parse_plan(line) {
            self.planned = Some(self.planned.unwrap_or(0).saturating_add(count));
        } else if content.starts_with("Bail out!") {
            self.has_bailed_out = true;
        } else if let Some(comment) = content.strip_prefix('#')
            && !comment.starts_with(" Subtest")
        {
            self.add_output(comment.trim_start());
        }
        Ok(())
    }

    /// A test's line comes after those of its subtests, which are indented further.
    fn add_test(&mut self, case: TestCase, indent: usize) -> Result<(), String> {
        for subtest in self.tests.iter_mut().rev() {
            if subtest.indent <= indent {
                break;
            }
            subtest.indent = indent;
            subtest.depth += 1;
            if subtest.depth > MAX_DEPTH {
                return Err(format!(
                    "its subtests are more than {MAX_DEPTH} levels deep"
                ));
            }
            subtest.case.id.name = format!("{} > {}", case.id.name, subtest.case.id.name);
            if case.status == TestStatus::Skipped {
                subtest.case.status = TestStatus::Skipped;
            }
        }
        if indent == 0 {
            self.top_level_tests += 1;
        }
        let depth = 0;
        self.tests.push(Test {
            case,
            indent,
            depth,
        });
        self.follows_test = true;
        Ok(())
    }

    fn add_output(&mut self, line: &str) {
        if let Some(test) = self.tests.last_mut()
            && test.case.status == TestStatus::Failed
        {
            append_line(&mut test.case.output, line);
        }
    }
}

fn parse_plan(line: &str) -> Option<usize> {
    let count = line.strip_prefix("1..")?.split('#').next()?;
    count.trim().parse().ok()
}

/// The name leaves the test's number out, because that changes when a test is added before it.
fn parse_test(line: &str) -> Option<TestCase> {
    let (mut status, rest) = match line.strip_prefix("not ok") {
        Some(rest) => (TestStatus::Failed, rest),
        None => (TestStatus::Passed, line.strip_prefix("ok")?),
    };
    if !rest.is_empty() && !rest.starts_with(' ') {
        return None;
    }
    let rest = rest.trim_start();
    let (first_word, after) = rest.split_once(' ').unwrap_or((rest, ""));
    let is_numbered = first_word.parse::<u64>().is_ok();
    let description = format!(" {}", if is_numbered { after } else { rest });

    let mut pieces = description.split(" #");
    let mut name = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let directive = piece.trim_start().to_ascii_lowercase();
        let is_skip = directive.starts_with("skip") && status == TestStatus::Passed;
        if is_skip || directive.starts_with("todo") {
            status = TestStatus::Skipped;
            break;
        }
        if !directive.starts_with("time=") {
            name = format!("{name} #{piece}");
        }
    }
    let name = name.trim();
    let name = name.strip_prefix("- ").unwrap_or(name).replace("\\#", "#");
    let is_unnamed = name.is_empty() || name == "-";
    Some(case(
        if is_unnamed { "unnamed test" } else { &name },
        status,
        "",
    ))
}

#[cfg(test)]
mod tests {
    use TestStatus::{Failed, Passed, Skipped};

    use super::*;

    #[test]
    fn subtests_directives_and_diagnostics_are_read() {
        let report = "\
TAP version 14
# Subtest: calc
    ok 1 - adds # time=3ms
    not ok 2 - multiplies
      ---
      actual: |
        ok 7 - not a test
      ...
    1..2
not ok 1 - calc
ok 2 later # SKIP no network
not ok 3 - issue #4 # TODO
ok 4
1..4
";
        let results = parse(report).unwrap();
        let cases = &results.cases;
        let found: Vec<_> = cases.iter().map(|c| (&*c.id.name, c.status)).collect();
        let expected = [
            ("calc > adds", Passed),
            ("calc > multiplies", Failed),
            ("calc", Failed),
            ("later", Skipped),
            ("issue #4", Skipped),
            ("unnamed test", Passed),
        ];
        assert_eq!(found, expected);
        assert!(cases[1].output.contains("not a test"));
        assert!(!results.is_cut_short);
    }

    #[test]
    fn a_report_has_to_keep_to_its_plan() {
        for report in ["1..2\nok 1\n", "ok 1\n", "1..1\nok 1\nBail out!\n"] {
            assert!(parse(report).unwrap().is_cut_short, "{report}");
        }
        assert!(parse("1..1\nok 1\nok 2\n").is_err());
        assert!(!parse("1..1\nok 1\n1..1\nok 1\n").unwrap().is_cut_short);
    }
}
