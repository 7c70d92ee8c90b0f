//! Java, Kotlin and other JVM languages, with Gradle or Maven.

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};

use crate::ecosystem::CacheEntry::Folder;
use crate::ecosystem::{Commands, Ecosystem, PackageCache, RepoFiles};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    detect,
    dependency_files: &["*.lockfile"],
    tests: &["*Test.*"],
    generated: &["*.lockfile"],
    package_caches: &[PackageCache {
        programs: &["mvn"],
        variable: "MAVEN_USER_HOME",
        default_folder: ".m2",
        entries: &[Folder("repository")],
    }],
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

fn detect(repo: &RepoFiles) -> Option<Commands> {
    let check = if repo.has("gradlew") {
        "./gradlew test"
    } else if repo.has("mvnw") {
        "./mvnw -B test"
    } else if repo.has("pom.xml") {
        "mvn -B test"
    } else if repo.has_any(GRADLE_FILES) {
        "gradle test"
    } else {
        return None;
    };
    Some(Commands::check(check))
}
