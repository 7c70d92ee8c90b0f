//! Parses a report in JUnit's XML format.

use orc_model::test_results::{TestCase, TestResults, TestStatus};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::lines::{append, append_line};
use super::runner::case;

/// Names each test `CLASS::NAME`. Returns `None` for XML of another kind.
pub fn parse(text: &str) -> Result<Option<TestResults>, String> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut parser = Parser::default();
    loop {
        match reader.read_event().map_err(|error| error.to_string())? {
            Event::Start(element) => parser.open(&element)?,
            Event::End(_) => parser.close(),
            Event::Text(text) => parser.add_text(&text),
            Event::CData(text) => parser.add_text(&text),
            Event::GeneralRef(name) => match name.resolve_char_ref() {
                Ok(Some(character)) => parser.add_text(&character.to_string()),
                _ => parser.add_text(resolve_predefined_entity(&name).unwrap_or_default()),
            },
            Event::Eof => return parser.finish(),
            _ => {}
        }
    }
}

/// An element that has not been closed yet.
enum Element {
    Suite(Suite),
    Case,
    /// The text in it belongs to the test's output.
    Output,
    Other,
}

struct Suite {
    name: String,
    file: Option<String>,
    /// Whether its attributes count a failure or an error.
    claims_failure: bool,
    failures_before: usize,
}

#[derive(Default)]
struct Parser {
    open: Vec<Element>,
    /// The suites that are open, as indices into `open`.
    suites: Vec<usize>,
    case: Option<TestCase>,
    cases: Vec<TestCase>,
    failures: usize,
    has_element: bool,
    has_suite: bool,
}

impl Parser {
    fn open(&mut self, element: &BytesStart) -> Result<(), String> {
        self.has_element = true;
        let tag = element.local_name().into_inner();
        let opened = match (tag, &mut self.case) {
            ("testsuite" | "testsuites", None) => self.open_suite(element)?,
            ("testcase", None) => {
                self.case = Some(self.new_case(element)?);
                Element::Case
            }
            ("failure" | "error", Some(case)) => {
                case.status = TestStatus::Failed;
                if let Some(message) = attribute(element, "message")? {
                    append_line(&mut case.output, &message);
                }
                Element::Output
            }
            ("skipped", Some(case)) if case.status == TestStatus::Passed => {
                case.status = TestStatus::Skipped;
                Element::Other
            }
            ("system-out" | "system-err", Some(_)) => Element::Output,
            _ => Element::Other,
        };
        self.open.push(opened);
        Ok(())
    }

    fn open_suite(&mut self, element: &BytesStart) -> Result<Element, String> {
        self.has_suite = true;
        self.suites.push(self.open.len());
        let counts = [
            attribute(element, "failures")?,
            attribute(element, "errors")?,
        ];
        let is_positive = |count: &String| count.parse::<u64>().is_ok_and(|count| count > 0);
        Ok(Element::Suite(Suite {
            name: attribute(element, "name")?.unwrap_or_default(),
            file: attribute(element, "file")?,
            claims_failure: counts.iter().flatten().any(is_positive),
            failures_before: self.failures,
        }))
    }

    fn new_case(&self, element: &BytesStart) -> Result<TestCase, String> {
        let suite = match self.suites.last().map(|index| &self.open[*index]) {
            Some(Element::Suite(suite)) => Some(suite),
            _ => None,
        };
        let name = attribute(element, "name")?.unwrap_or_default();
        let class = attribute(element, "classname")?;
        let class = class.or_else(|| suite.map(|suite| suite.name.clone()));
        let name = match class {
            Some(class) if !class.is_empty() && class != name => format!("{class}::{name}"),
            _ => name,
        };
        // GoogleTest and CTest say this in an attribute.
        let status = match attribute(element, "status")?.as_deref() {
            Some("notrun" | "disabled" | "skipped") => TestStatus::Skipped,
            Some("fail" | "failed") => TestStatus::Failed,
            _ => TestStatus::Passed,
        };
        let mut case = case(name, status, "");
        case.id.file = attribute(element, "file")?.or_else(|| suite?.file.clone());
        Ok(case)
    }

    fn add_text(&mut self, text: &str) {
        if let (Some(Element::Output), Some(case)) = (self.open.last(), &mut self.case) {
            append(&mut case.output, text);
        }
    }

    fn close(&mut self) {
        self.add_text("\n");
        match self.open.pop() {
            Some(Element::Case) => {
                if let Some(case) = self.case.take() {
                    self.add(case);
                }
            }
            Some(Element::Suite(suite)) => {
                self.suites.pop();
                if suite.claims_failure && self.failures == suite.failures_before {
                    let output = "The report counts a failure in this suite, but names no test.";
                    self.add(case(suite.name, TestStatus::Failed, output));
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, case: TestCase) {
        if case.status == TestStatus::Failed {
            self.failures += 1;
        }
        self.cases.push(case);
    }

    fn finish(self) -> Result<Option<TestResults>, String> {
        if !self.has_element {
            return Err("it is not XML".into());
        }
        if !self.open.is_empty() {
            return Err("it ends in the middle of an element".into());
        }
        Ok(self.has_suite.then(|| TestResults {
            cases: self.cases,
            ..TestResults::default()
        }))
    }
}

/// An empty attribute counts as missing.
fn attribute(element: &BytesStart, name: &str) -> Result<Option<String>, String> {
    let found = element.try_get_attribute(name);
    let Some(found) = found.map_err(|error| error.to_string())? else {
        return Ok(None);
    };
    // Some runners write references that XML forbids, such as one to the null character.
    let value = match found.normalized_value(XmlVersion::Explicit1_0) {
        Ok(value) => value.into_owned(),
        Err(_) => found.value.to_string(),
    };
    Ok(Some(value).filter(|value| !value.is_empty()))
}

#[cfg(test)]
mod tests {
    use TestStatus::{Failed, Passed, Skipped};

    use super::*;

    #[test]
    fn each_kind_of_result_is_read() {
        let report = r#"<?xml version="1.0"?>
            <testsuites><testsuite name="calc" failures="1" file="calc.rb">
              <testcase classname="Calc" name="a &lt; b"/>
              <testcase name="retried"><flakyFailure message="once"/></testcase>
              <testcase name="later"><skipped/></testcase>
              <testcase name="off" status="notrun"/>
              <testcase name="mul"><failure message="wrong">1 &amp;&#32;<![CDATA[<2>]]></failure></testcase>
            </testsuite><testsuite name="unloadable" errors="1"/></testsuites>"#;
        let cases = parse(report).unwrap().unwrap().cases;
        let found: Vec<_> = cases.iter().map(|c| (&*c.id.name, c.status)).collect();
        let expected = [
            ("Calc::a < b", Passed),
            ("calc::retried", Passed),
            ("calc::later", Skipped),
            ("calc::off", Skipped),
            ("calc::mul", Failed),
            ("unloadable", Failed),
        ];
        assert_eq!(found, expected);
        assert_eq!(cases[4].output, "wrong\n1 & <2>\n");
        assert_eq!(cases[4].id.file.as_deref(), Some("calc.rb"));
    }

    #[test]
    fn a_report_that_breaks_off_is_malformed() {
        assert!(parse("<testsuite><testcase name='a'/>").is_err());
        assert!(parse("<testsuite><testcase name='a'></testsuite>").is_err());
        assert!(parse(&"<testsuite>".repeat(100_000)).is_err());
    }
}
