//! Tells a test that shows a reported fault from one that fails for some other reason.

/// What a test raises when it is itself broken: it names, imports or calls something that is not there.
const SIGNS_OF_A_BROKEN_TEST: &[&str] = &[
    "ImportError",
    "IndentationError",
    "ModuleNotFoundError",
    "NameError",
    "ReferenceError",
    "SyntaxError",
    "Cannot find module",
    "ERR_MODULE_NOT_FOUND",
    "is not a function",
    "not found in fixtures",
    "fixture '",
    "AttributeError: module",
];

/// What the assertions of the common runners print.
const SIGNS_OF_AN_ASSERTION: &[&str] = &["Assertion", "DID NOT RAISE", "ComparisonFailure"];

/// Returns the error with which a test has failed, if that is clearly not the fault that `report` describes.
///
/// A failed assertion always counts as the fault, since only a reader could say otherwise.
pub fn unrelated_error<'a>(output: &'a str, report: &str) -> Option<&'a str> {
    if SIGNS_OF_AN_ASSERTION
        .iter()
        .any(|sign| output.contains(sign))
    {
        return None;
    }
    let raised: Vec<&str> = error_names(output).collect();
    let reported: Vec<&str> = error_names(report).collect();
    if raised.iter().any(|name| reported.contains(name)) {
        return None;
    }
    let is_broken = SIGNS_OF_A_BROKEN_TEST
        .iter()
        .any(|sign| output.contains(sign) && !report.contains(sign));
    if is_broken {
        return raised.last().copied().or(Some("an error of its own"));
    }
    // The report names an error, and the test raises another.
    reported.first().and(raised.last().copied())
}

/// Returns the names of error types in `text`, such as `KeyError` or `NullPointerException`.
fn error_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric())
        .filter(|word| word.starts_with(char::is_uppercase))
        .filter(|word| {
            let kind = word
                .strip_suffix("Error")
                .or(word.strip_suffix("Exception"));
            kind.is_some_and(|kind| !kind.is_empty())
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_assertion_or_the_reported_error_shows_the_fault() {
        let report = "mean([]) raises ZeroDivisionError";
        assert_eq!(unrelated_error("AssertionError: 1 != 2", report), None);
        assert_eq!(unrelated_error("ZeroDivisionError: by zero", report), None);
        assert_eq!(unrelated_error("KeyError: 'a'", "mean crashes"), None);
        assert_eq!(unrelated_error("got 3, want 4", "mean is wrong"), None);
        assert_eq!(
            unrelated_error("NameError: 'x'", "it raises NameError"),
            None
        );
    }

    #[test]
    fn a_broken_test_or_another_error_does_not() {
        let name_error = "NameError: name 'meen' is not defined";
        assert_eq!(
            unrelated_error(name_error, "mean is wrong"),
            Some("NameError")
        );
        let not_a_function = "TypeError: calc.meen is not a function";
        assert_eq!(
            unrelated_error(not_a_function, "mean is wrong"),
            Some("TypeError")
        );
        assert_eq!(
            unrelated_error("KeyError: 'a'", "mean([]) raises ZeroDivisionError"),
            Some("KeyError")
        );
    }
}
