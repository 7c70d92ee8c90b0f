//! Reads the JUnit reports that Maven and Gradle write, which have the same form.

use std::collections::HashMap;

use orc_model::config::Patterns;
use orc_model::test_results::TestResults;

use super::junit;
use super::runner::{Runs, WrittenFiles};

/// The folders of source files in a module, each with the extension of its files.
const SOURCE_FOLDERS: &[(&str, &str)] = &[
    ("src/test/java", "java"),
    ("src/test/kotlin", "kt"),
    ("src/test/java", "kt"),
    ("src/test/groovy", "groovy"),
    ("src/test/scala", "scala"),
    ("src/integrationTest/java", "java"),
    ("src/integrationTest/kotlin", "kt"),
];

/// A project in one of these folders is the data of a test, which has built it.
const FIXTURE_FOLDERS: &[&str] = &["/target/", "/build/", "/src/test/", "/src/it/"];

/// What the output of a build has shown.
#[derive(Default)]
pub(super) struct Build {
    /// Whether the build tool has run. It may also run and print nothing.
    pub has_run: bool,
    /// Whether it looked for tests in a module that has none.
    pub found_no_tests: bool,
    pub is_cut_short: bool,
    pub build_failed: bool,
}

/// Says where a build tool keeps its files.
pub(super) struct Layout {
    /// One of these lies at the top of a tree that the tool builds.
    pub build_files: &'static [&'static str],
    /// The patterns of the reports.
    pub reports: &'static [&'static str],
    /// The part of a report's path that follows the folder of its module.
    pub output_folder: &'static str,
}

impl Build {
    /// Returns a run for each report that the check has written, and one for what only the output shows.
    pub fn finish(self, layout: &Layout, files: &dyn WrittenFiles) -> Runs {
        let mut runs = Vec::new();
        if self.has_run || layout.build_files.iter().any(|name| files.is_in_tree(name)) {
            runs = read_reports(layout, files)?;
        }
        if self.found_no_tests || self.is_cut_short || self.build_failed {
            runs.push(TestResults {
                cases: Vec::new(),
                is_cut_short: self.is_cut_short,
                build_failed: self.build_failed,
            });
        }
        Ok(runs)
    }
}

fn read_reports(layout: &Layout, files: &dyn WrittenFiles) -> Runs {
    let patterns = Patterns::builtin(layout.reports);
    let mut runs = Vec::new();
    for file in files.in_tree(&patterns)? {
        let path = &file.path;
        let Some(module) = module_of(path, layout.output_folder) else {
            continue;
        };
        let parsed = junit::parse(&file.text);
        let parsed = parsed.map_err(|why| format!("the report `{path}` is malformed: {why}"))?;
        let mut run = parsed.ok_or_else(|| format!("the report `{path}` has no test suite"))?;
        let mut sources: HashMap<String, Option<String>> = HashMap::new();
        for case in &mut run.cases {
            let class = case.id.name.split([':', '$']).next().unwrap_or_default();
            let source = sources
                .entry(class.to_owned())
                .or_insert_with(|| find_source(module, class, files));
            case.id.file = source.clone();
            case.id.name = qualified(module, &without_addresses(&case.id.name));
            case.output = without_framework_frames(&case.output);
        }
        runs.push(run);
    }
    Ok(runs)
}

/// Returns the folder of a report's module with its last slash, or `None` if the report is that of a test's own build.
fn module_of<'a>(report: &'a str, output_folder: &str) -> Option<&'a str> {
    let module = &report[..format!("/{report}").rfind(output_folder)?];
    let from_top = format!("/{module}");
    let is_fixture = FIXTURE_FOLDERS.iter().any(|name| from_top.contains(name));
    if is_fixture { None } else { Some(module) }
}

fn find_source(module: &str, class: &str, files: &dyn WrittenFiles) -> Option<String> {
    let class = class.replace('.', "/");
    SOURCE_FOLDERS
        .iter()
        .map(|(folder, extension)| format!("{module}{folder}/{class}.{extension}"))
        .find(|path| files.is_in_tree(path))
}

fn qualified(module: &str, name: &str) -> String {
    match module.strip_suffix('/') {
        Some(folder) => format!("{folder} > {name}"),
        None => name.to_owned(),
    }
}

/// Removes what differs between runs from the arguments in a test's name, as in `Object@f58853c` or `$$Lambda$4/0x7f`.
fn without_addresses(name: &str) -> String {
    let mut stable = String::new();
    let mut rest = name;
    while let Some(character) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix("$$Lambda") {
            stable.push_str("$$Lambda");
            rest = after.trim_start_matches(|c: char| c.is_ascii_hexdigit() || "$/x".contains(c));
            continue;
        }
        rest = &rest[character.len_utf8()..];
        if character == '@' {
            let after = rest.trim_start_matches(|c| matches!(c, '0'..='9' | 'a'..='f'));
            let is_hash = (4..=8).contains(&(rest.len() - after.len()));
            if is_hash && !after.starts_with(|c: char| c.is_alphanumeric() || c == '.') {
                rest = after;
                continue;
            }
        }
        stable.push(character);
    }
    stable
}

/// Drops the stack frames of JUnit, the JDK and the build tool, which would crowd out the test's own.
fn without_framework_frames(output: &str) -> String {
    const PACKAGES: &[&str] = &[
        "java.",
        "jdk.",
        "sun.",
        "org.junit.",
        "org.testng.",
        "org.gradle.",
        "worker.org.gradle.",
        "org.apache.maven.",
    ];
    let is_framework = |line: &str| {
        let frame = line.trim_start().strip_prefix("at ").unwrap_or_default();
        let frame = frame.trim_start_matches("app//");
        PACKAGES.iter().any(|package| frame.starts_with(package))
    };
    let lines = output.split_inclusive('\n');
    lines.filter(|line| !is_framework(line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_belongs_to_its_module_unless_a_test_has_built_it() {
        let module = |path| module_of(path, "/target/");
        assert_eq!(module("target/surefire-reports/TEST-A.xml"), Some(""));
        assert_eq!(
            module("a/b/target/surefire-reports/TEST-A.xml"),
            Some("a/b/")
        );
        assert_eq!(
            module("target/it/x/target/surefire-reports/TEST-A.xml"),
            None
        );
        assert_eq!(
            module("a/src/test/x/target/surefire-reports/TEST-A.xml"),
            None
        );
        assert_eq!(qualified("a/b/", "A::adds"), "a/b > A::adds");
    }

    #[test]
    fn a_name_loses_the_addresses_of_its_arguments() {
        for (name, stable) in [
            ("[1] java.lang.Object@f58853c, 2", "[1] java.lang.Object, 2"),
            (
                "[2] A$$Lambda$415/0x00007fe40814a838@352ff4da",
                "[2] A$$Lambda",
            ),
            ("[3] é@cafe.org @Test", "[3] é@cafe.org @Test"),
        ] {
            assert_eq!(without_addresses(name), stable);
        }
    }

    #[test]
    fn a_failure_keeps_only_the_frames_of_the_project() {
        let output = "wrong\n\tat app//org.junit.Assert.fail(Assert.java:1)\n\tat app.ATest.adds(ATest.java:8)\n";
        assert_eq!(
            without_framework_frames(output),
            "wrong\n\tat app.ATest.adds(ATest.java:8)\n"
        );
    }
}
