//! Reads Gradle's tests from the reports of its test tasks, and the rest from its output.

use super::injection::{Injection, Selection};
use super::jvm::{Build, Layout};
use super::runner::{Reader, Runner, Runs, WrittenFiles};
use super::scripts::gives_default_to;

pub(super) const RUNNER: Runner = Runner {
    prepare,
    reader: Some(|| Box::new(GradleReader::default())),
};

const LAYOUT: Layout = Layout {
    build_files: &[
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ],
    reports: &["**/build/test-results/**/TEST-*.xml"],
    output_folder: "/build/test-results/",
};

/// Both `gradle` and `gradlew` read this variable.
const OPTIONS_VARIABLE: &str = "GRADLE_OPTS";

/// Has Gradle go on after a failed task, as `--continue` does.
fn prepare(injection: &mut Injection) {
    let check = injection.check;
    if check.selection != Selection::AsConfigured
        && !gives_default_to(check.scripts, OPTIONS_VARIABLE)
    {
        injection.prepend(OPTIONS_VARIABLE, "-Dorg.gradle.continue=true", " ");
    }
}

#[derive(Default)]
struct GradleReader(Build);

impl Reader for GradleReader {
    fn read_line(&mut self, line: &str) {
        let build = &mut self.0;
        if let Some(task) = line.strip_prefix("> Task :") {
            build.has_run = true;
            build.found_no_tests |= task.rsplit(':').next() == Some("test NO-SOURCE");
        } else if let Some(rest) = line.strip_prefix("Execution failed for task '") {
            let path = rest.split('\'').next().unwrap_or_default();
            build.has_run = true;
            build.build_failed |= path
                .rsplit(':')
                .next()
                .is_some_and(|task| task.starts_with("compile"));
        } else if line.starts_with("> Process 'Gradle Test Executor ") {
            build.is_cut_short |= line.contains("finished with non-zero exit value");
        } else if line.starts_with("> Test process encountered an unexpected problem") {
            build.is_cut_short = true;
        } else if line.starts_with("BUILD SUCCESSFUL") {
            // Any failure to compile was that of a build which a test has started.
            build.build_failed = false;
        }
    }

    fn finish(self: Box<Self>, files: &dyn WrittenFiles) -> Runs {
        self.0.finish(&LAYOUT, files)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Build {
        let mut reader = GradleReader::default();
        reader.read_line(line);
        reader.0
    }

    #[test]
    fn a_task_that_compiles_is_told_from_one_that_tests() {
        assert!(read("Execution failed for task ':app:compileTestKotlin'.").build_failed);
        assert!(!read("Execution failed for task ':compiler:test'.").build_failed);
        assert!(read("> Task :app:test NO-SOURCE").found_no_tests);
        assert!(!read("> Task :processTestResources NO-SOURCE").found_no_tests);
    }

    #[test]
    fn a_test_process_that_dies_cuts_the_run_short() {
        let line = "> Process 'Gradle Test Executor 2' finished with non-zero exit value 3";
        assert!(read(line).is_cut_short);
    }
}
