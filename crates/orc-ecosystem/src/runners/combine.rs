//! Combines the runs of one check into results in which each test has one stable name.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use orc_model::test_results::{TestCase, TestId, TestResults, TestStatus};
use orc_model::{limits, text};

use super::lines::shorten;

const MAX_NAME_BYTES: usize = 1000;

/// Once the failed tests have this much output together, the remaining ones keep none.
const MAX_TOTAL_OUTPUT_BYTES: usize = 8 << 20;

/// The second test with one name gets this and a `2` after it.
const NUMBER_MARK: &str = " #";

/// `tops` are the spellings of the folder in which the check ran, which differs from one run to the next.
pub fn combine(runs: Vec<TestResults>, tops: &[String]) -> Result<TestResults, String> {
    let mut combined = TestResults::default();
    let mut positions: HashMap<(TestId, usize), usize> = HashMap::new();
    for run in runs {
        combined.is_cut_short |= run.is_cut_short;
        combined.build_failed |= run.build_failed;
        let mut occurrences: HashMap<TestId, usize> = HashMap::new();
        for case in run.cases {
            let case = normalize(case, tops);
            let occurrence = occurrences.entry(case.id.clone()).or_default();
            *occurrence += 1;
            match positions.entry((case.id.clone(), *occurrence)) {
                Entry::Vacant(entry) => {
                    entry.insert(combined.cases.len());
                    combined.cases.push(case);
                }
                Entry::Occupied(entry) => {
                    let earlier = &mut combined.cases[*entry.get()];
                    if precedence(case.status) > precedence(earlier.status) {
                        *earlier = case;
                    }
                }
            }
        }
        limits::TESTS.check("the number of tests", combined.cases.len())?;
    }
    // Runs may finish in any order, so their order must not decide which test gets which number.
    combined.cases.sort_by(|a, b| a.id.cmp(&b.id));
    number_duplicates(&mut combined.cases);
    limit_total_output(&mut combined.cases);
    Ok(combined)
}

/// A test that ran several times has failed if it ever failed, and is skipped only if it never ran.
fn precedence(status: TestStatus) -> u8 {
    match status {
        TestStatus::Skipped => 0,
        TestStatus::Passed => 1,
        TestStatus::Failed => 2,
    }
}

fn normalize(case: TestCase, tops: &[String]) -> TestCase {
    let mut name = text::plain(&without_tops(case.id.name, tops)).replace('\n', " ");
    name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
    let file = case.id.file.map(|file| without_tops(file, tops));
    let file = file
        .map(|file| file.trim_start_matches("./").to_owned())
        .filter(|file| !file.is_empty() && !file.starts_with('/') && !file.starts_with("../"));
    let output = match case.status {
        TestStatus::Failed => shorten(text::plain(&without_tops(case.output, tops)).trim()),
        TestStatus::Passed | TestStatus::Skipped => String::new(),
    };
    TestCase {
        id: TestId { name, file },
        status: case.status,
        output,
    }
}

fn without_tops(mut text: String, tops: &[String]) -> String {
    for top in tops {
        if text.contains(top) {
            text = text.replace(&format!("{top}/"), "").replace(top, ".");
        }
    }
    text
}

fn number_duplicates(sorted: &mut [TestCase]) {
    let mut taken: HashSet<String> = sorted.iter().map(|case| case.id.name.clone()).collect();
    for same_name in sorted.chunk_by_mut(|a, b| a.id.name == b.id.name) {
        let mut number = 1;
        for case in &mut same_name[1..] {
            loop {
                number += 1;
                let name = format!("{}{NUMBER_MARK}{number}", case.id.name);
                if taken.insert(name.clone()) {
                    case.id.name = name;
                    break;
                }
            }
        }
    }
}

/// Returns a test's name without the number that tells it from others of that name.
///
/// A name that ends like that by itself loses its end too, so a hook should also match by prefix.
pub fn without_number(name: &str) -> &str {
    match name.rsplit_once(NUMBER_MARK) {
        Some((start, number)) if number.parse::<usize>().is_ok() => start,
        _ => name,
    }
}

fn limit_total_output(cases: &mut [TestCase]) {
    let mut total = 0;
    for case in cases {
        total += case.output.len();
        if total > MAX_TOTAL_OUTPUT_BYTES {
            case.output = String::new();
        }
    }
}

#[cfg(test)]
mod tests {
    use TestStatus::{Failed, Passed, Skipped};

    use super::super::runner::case;
    use super::*;

    fn run(cases: &[(&str, TestStatus)]) -> TestResults {
        TestResults {
            cases: cases
                .iter()
                .map(|(n, status)| case(*n, *status, ""))
                .collect(),
            ..TestResults::default()
        }
    }

    #[test]
    fn one_name_is_two_tests_within_a_run_and_one_test_across_runs() {
        let first = run(&[
            ("a", Passed),
            ("a", Failed),
            ("a #2", Passed),
            ("b", Skipped),
        ]);
        let second = run(&[("b", Passed), ("a", Passed), ("a", Passed)]);
        assert_eq!(
            combine(vec![first, second], &[]).unwrap(),
            run(&[
                ("a", Passed),
                ("a #3", Failed),
                ("a #2", Passed),
                ("b", Passed)
            ])
        );
    }

    #[test]
    fn nothing_depends_on_where_the_tree_lies() {
        let mut results = run(&[("reads[/pool/app/a.txt]", Failed), ("z", Passed)]);
        results.cases[0].id.file = Some("/pool/app/t.py".into());
        results.cases[0].output = "\x1b[31m/pool/app/t.py:3\x1b[0m\n".into();
        results.cases[1].id.file = Some("/usr/lib/t.py".into());
        let cases = combine(vec![results], &["/pool/app".into()]).unwrap().cases;
        assert_eq!(cases[0].id.name, "reads[a.txt]");
        assert_eq!(cases[0].id.file.as_deref(), Some("t.py"));
        assert_eq!(cases[0].output, "t.py:3");
        assert_eq!(cases[1].id.file, None);
    }
}
