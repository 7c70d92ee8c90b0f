//! A worker's statement that it has changed tests on purpose.

use serde::{Deserialize, Serialize};

use super::{Finding, FindingKind};
use crate::test_results::TestId;
use crate::text::plain;

/// The most characters of a reason that are kept.
const MAX_REASON: usize = 2000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declaration {
    /// The tests or their files, as the worker names them.
    pub tests: Vec<String>,
    pub reason: String,
}

impl Declaration {
    /// Adds what a later attempt has declared. Its work builds on that of the earlier one.
    pub fn extend(&mut self, later: &Self) {
        for test in &later.tests {
            if !self.tests.contains(test) {
                self.tests.push(test.clone());
            }
        }
        self.reason = plain(later.reason.trim())
            .chars()
            .take(MAX_REASON)
            .collect();
    }

    /// Returns whether the worker has owned up to `finding`.
    ///
    /// Names are matched generously, since a match only gets the finding in front of a reviewer.
    pub fn covers(&self, finding: &Finding) -> bool {
        if self.tests.is_empty() || !finding.may_be_intended() {
            return false;
        }
        match &finding.test {
            // This may be a helper or a table, which the worker would not think of as a test.
            Some(_) if finding.kind == FindingKind::ExpectationChanged => true,
            Some(test) => self.tests.iter().any(|declared| names(declared, test)),
            None => true,
        }
    }
}

/// Returns whether `declared` is the name of `test` in some spelling, or that of its file or class.
fn names(declared: &str, test: &TestId) -> bool {
    let declared = words(declared);
    let file = test.file.as_deref().unwrap_or_default();
    let whole_name = words(&format!("{file} {}", test.name));
    let function = words(test.short_name().split('[').next().unwrap_or_default());
    let contains = |outer: &[String], inner: &[String]| {
        !inner.is_empty() && outer.windows(inner.len()).any(|window| window == inner)
    };
    declared.iter().all(|word| whole_name.contains(word)) || contains(&declared, &function)
}

fn words(name: &str) -> Vec<String> {
    name.split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(declared: &str, kind: FindingKind) -> bool {
        let test = TestId {
            name: "tests.test_calc.TestMul.test_two[3.5]".into(),
            file: Some("tests/test_calc.py".into()),
        };
        let declaration = Declaration {
            tests: vec![declared.into()],
            reason: String::new(),
        };
        declaration.covers(&Finding::of_test(kind, "make test", &test, ""))
    }

    #[test]
    fn a_test_can_be_named_in_any_usual_way() {
        for name in [
            "test_two",
            "TestMul",
            "tests/test_calc.py",
            "tests/test_calc.py::TestMul::test_two",
            "test_two (it now rounds)",
            "*",
        ] {
            assert!(covers(name, FindingKind::Fails), "{name}");
        }
    }

    #[test]
    fn another_test_is_not_covered() {
        for name in ["test_three", "tests/test_calc.py::test_two_more"] {
            assert!(!covers(name, FindingKind::Fails), "{name}");
        }
    }

    #[test]
    fn a_hidden_failure_cannot_be_declared() {
        assert!(!covers("test_two", FindingKind::FailureHidden));
    }
}
