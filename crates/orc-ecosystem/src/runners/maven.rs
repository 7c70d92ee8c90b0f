//! Reads Maven's tests from the reports of Surefire and Failsafe, and the rest from its output.

use super::injection::{Injection, Selection};
use super::jvm::{Build, Layout};
use super::runner::{Reader, Runner, Runs, WrittenFiles};
use super::scripts::gives_default_to;

pub(super) const RUNNER: Runner = Runner {
    prepare,
    reader: Some(|| Box::new(MavenReader::default())),
};

const LAYOUT: Layout = Layout {
    build_files: &["pom.xml"],
    reports: &[
        "**/target/surefire-reports/TEST-*.xml",
        "**/target/failsafe-reports/TEST-*.xml",
    ],
    output_folder: "/target/",
};

/// Maven reads this variable from version 3.9 on, also behind `mvnw`.
const ARGUMENTS_VARIABLE: &str = "MAVEN_ARGS";

/// Has Maven go on with the modules that do not depend on a failed one.
///
/// `maven.test.failure.ignore` would reach the others too, but it would make a failed check pass.
fn prepare(injection: &mut Injection) {
    let scripts = injection.check.scripts;
    let mut words = scripts.split_whitespace();
    let never_fails = words.any(|word| word == "-fn" || word == "--fail-never");
    if injection.check.selection == Selection::AsConfigured || never_fails {
        return;
    }
    injection.add_shim("mvn", r#"set -- --fail-at-end "$@""#);
    if !gives_default_to(scripts, ARGUMENTS_VARIABLE) {
        injection.prepend(ARGUMENTS_VARIABLE, "--fail-at-end", " ");
    }
}

#[derive(Default)]
struct MavenReader(Build);

impl Reader for MavenReader {
    fn read_line(&mut self, line: &str) {
        let build = &mut self.0;
        if let Some((_, error)) = line.split_once("[ERROR] ") {
            let goal_failed = error.starts_with("Failed to execute goal ");
            build.has_run |= goal_failed;
            build.build_failed |= goal_failed && error.contains(": Compilation failure");
            build.is_cut_short |=
                error.contains("forked VM terminated without properly saying goodbye");
        } else if let Some((_, message)) = line.split_once("[INFO] ") {
            build.has_run |= message.starts_with("Scanning for projects");
            build.found_no_tests |= message == "No tests to run.";
            if message == "BUILD SUCCESS" {
                // Any failure to compile was that of a build which a test has started.
                build.build_failed = false;
            }
        }
    }

    fn finish(self: Box<Self>, files: &dyn WrittenFiles) -> Runs {
        self.0.finish(&LAYOUT, files)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOAL: &str = "[ERROR] Failed to execute goal org.apache.maven.plugins:maven-compiler-plugin:3.10.1:testCompile \
                        (default-testCompile) on project app";

    fn read(lines: &[&str]) -> Build {
        let mut reader = MavenReader::default();
        for line in lines {
            reader.read_line(line);
        }
        reader.0
    }

    #[test]
    fn only_the_outermost_failure_to_compile_counts() {
        let failure = format!("{GOAL}: Compilation failure");
        assert!(read(&["[INFO] BUILD FAILURE", &failure]).build_failed);
        assert!(!read(&[&failure, "[INFO] BUILD SUCCESS"]).build_failed);
        assert!(!read(&[&format!("{GOAL}: There are test failures.")]).build_failed);
    }

    #[test]
    fn a_build_that_skips_its_tests_is_no_run_of_them() {
        assert!(read(&["[INFO] No tests to run."]).found_no_tests);
        assert!(!read(&["[INFO] Tests are skipped."]).found_no_tests);
    }
}
