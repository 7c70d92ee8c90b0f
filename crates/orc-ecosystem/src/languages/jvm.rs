//! Java, Kotlin and other JVM languages, with Gradle or Maven.

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};

use crate::ecosystem::Ecosystem;
use crate::propose::{Candidate, ProjectFolder};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    name: "JVM",
    manifests: &[
        "pom.xml",
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ],
    detect,
    covers,
    dependency_files: &["*.lockfile"],
    tests: &["*Test.*"],
    generated: &["*.lockfile"],
    leftovers: &[
        LeftoverRule::Folders(LeftoverKind::ToolOutput, &[".gradle"]),
        LeftoverRule::Files(LeftoverKind::Log, &["hs_err_pid*.log"]),
        LeftoverRule::Files(LeftoverKind::CoreDump, &["*.hprof"]),
        LeftoverRule::Files(LeftoverKind::CompilerOutput, &["*.class"]),
    ],
    ..Ecosystem::EMPTY
};

const GRADLE_FILES: &[&str] = &[
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
];

fn detect(folder: &ProjectFolder) -> Vec<Candidate> {
    let mut candidates = gradle_candidates(folder);
    let maven = maven_candidates(folder);
    let ci_uses_maven = folder.ci_runs(&["mvn"]) || folder.ci_runs(&["./mvnw"]);
    if ci_uses_maven || !folder.has("gradlew") {
        candidates.splice(0..0, maven);
    } else {
        candidates.extend(maven);
    }
    candidates
}

/// Tells whether the build in `folder` includes the one at `path`.
fn covers(folder: &ProjectFolder, path: &str) -> bool {
    let first_name = path.split('/').next().unwrap_or(path);
    let has_own_settings = folder.has(&format!("{path}/settings.gradle"))
        || folder.has(&format!("{path}/settings.gradle.kts"));
    let is_module = folder.mentions("pom.xml", &format!("<module>{first_name}"));
    is_module || first_name == "buildSrc" || (folder.has_any(GRADLE_FILES) && !has_own_settings)
}

/// Returns the wrapper if the repo has one, and the installed program, each with what it starts.
///
/// A wrapper downloads its tool, which may not be possible.
fn launchers(folder: &ProjectFolder, wrapper: &str, program: &str) -> Vec<(String, Candidate)> {
    let mut launchers = Vec::new();
    if folder.has(wrapper) {
        launchers.push((format!("./{wrapper}"), Candidate::using(folder, &["java"])));
    }
    launchers.push((program.to_owned(), Candidate::using(folder, &[program])));
    if folder.has(wrapper) {
        // A wrapper that was committed on Windows is not executable.
        launchers.push((format!("sh {wrapper}"), Candidate::using(folder, &["java"])));
    }
    launchers
}

/// Returns the output folder `name` beside each of the files called `build_file`.
fn output_folders(folder: &ProjectFolder, build_file: &str, name: &str) -> Vec<String> {
    let files = folder.files_named(build_file).into_iter();
    files
        .filter(|path| !path.contains("src/"))
        .map(|path| format!("{}{name}", path.trim_end_matches(build_file)))
        .collect()
}

fn maven_candidates(folder: &ProjectFolder) -> Vec<Candidate> {
    if !folder.has("pom.xml") {
        return Vec::new();
    }
    let pom = folder.text("pom.xml");
    let modules = pom
        .split("<module>")
        .skip(1)
        .filter_map(|rest| rest.split('<').next());
    let needs = folder.siblings(modules.map(str::trim));
    let mut candidates = Vec::new();
    for (maven, mut base) in launchers(folder, "mvnw", "mvn") {
        base.needs = needs.clone();
        for output in output_folders(folder, "pom.xml", "target") {
            base = base.ignoring(folder, &output);
        }
        for (plugin, goal) in [
            ("spotless-maven-plugin", "spotless:check"),
            ("maven-checkstyle-plugin", "checkstyle:check"),
        ] {
            if pom.contains(plugin) {
                base.lints.push(format!("{maven} -B {goal}"));
            }
        }
        if pom.contains("maven-failsafe-plugin") && folder.ci_runs(&["verify"]) {
            candidates.push(base.clone().with_test(format!("{maven} -B verify")));
        }
        let test = format!("{maven} -B test");
        candidates.push(base.clone().with_test(&test));
        if pom.contains("<module>") {
            // A module may need the jar of another.
            candidates.push(base.clone().with_test(format!("{maven} -B package")));
        }
        // Only `setup` gets the credentials of a private repository.
        let download = format!("{maven} -B dependency:go-offline");
        candidates.push(base.with_setup(download).with_test(test));
    }
    candidates
}

fn gradle_candidates(folder: &ProjectFolder) -> Vec<Candidate> {
    if !folder.has_any(GRADLE_FILES) {
        return Vec::new();
    }
    let scripts = String::from_iter(GRADLE_FILES.iter().map(|path| folder.text(path) + "\n"));
    let included_builds = scripts
        .lines()
        .filter(|line| line.trim_start().starts_with("includeBuild"))
        .filter_map(|line| line.split(['"', '\'']).nth(1));
    let needs = folder.siblings(included_builds);
    let mut outputs = vec![".gradle".to_owned()];
    outputs.extend(output_folders(folder, "build.gradle", "build"));
    outputs.extend(output_folders(folder, "build.gradle.kts", "build"));
    // Kotlin Multiplatform has no task called `test`.
    let task = if scripts.contains("multiplatform") {
        "jvmTest"
    } else {
        "test"
    };

    let mut candidates = Vec::new();
    for (gradle, mut base) in launchers(folder, "gradlew", "gradle") {
        // A daemon would outlive the job, and serve the next one from this sandbox.
        let gradle = format!("{gradle} --no-daemon");
        base.needs = needs.clone();
        for output in &outputs {
            base = base.ignoring(folder, output);
        }
        for (plugin, lint) in [("spotless", "spotlessCheck"), ("ktlint", "ktlintCheck")] {
            if scripts.contains(plugin) {
                base.lints.push(format!("{gradle} {lint}"));
            }
        }
        candidates.push(base.clone().with_test(format!("{gradle} {task}")));
        candidates.push(base.with_test(format!("{gradle} check")));
    }
    candidates
}
