//! A protected path is protected however it is spelt, or else the setting is refused.

use orc_testkit::Workspace;

use crate::fixtures::{one_task, text, two_repos};

const MIGRATES: &str = "mkdir -p db/migrations; echo drop > db/migrations/1.sql; ok";

fn migrating_in_both_repos(pattern: &str) -> Workspace {
    let ws = two_repos();
    ws.orc("task add Migrate --repo api").succeeds();
    ws.orc("task add Migrate --repo ui").succeeds();
    ws.config(&format!("gate.protected = ['{pattern}']"))
        .worker(MIGRATES);
    ws
}

#[test]
fn a_path_that_starts_with_a_repos_name_protects_that_repo_alone() {
    for pattern in ["api/db/migrations", "./API/DB/", "api"] {
        let ws = migrating_in_both_repos(pattern);
        ws.orc("run --all-repos")
            .exits(3)
            .says("db/migrations/1.sql");
        assert_eq!(
            [ws.state("t-1"), ws.state("t-2")],
            ["review/decision", "closed/landed"],
            "{pattern}"
        );
    }
}

#[test]
fn letter_case_and_the_name_of_a_lone_repo_make_no_difference() {
    for pattern in ["DB/Migrations", "app/db/migrations", "*.SQL"] {
        let ws = one_task();
        ws.config(&format!("gate.protected = ['{pattern}']"))
            .worker(MIGRATES)
            .orc("run")
            .exits(3);
        assert_eq!(ws.state("t-1"), "review/decision", "{pattern}");
    }
}

#[test]
fn a_full_path_is_refused_with_the_right_spelling() {
    let ws = two_repos();
    ws.config(&format!(
        "gate.protected = ['{}/api/db']",
        ws.root().display()
    ));
    ws.orc("run --all-repos --json")
        .exits(2)
        .says("write it as `/api/db`")
        .error("config");
}

#[test]
fn a_pattern_that_cannot_match_is_refused() {
    for pattern in [
        "../api/db",
        "~/myapp/api/db",
        "db//migrations",
        "db, deploy",
    ] {
        migrating_in_both_repos(pattern)
            .orc("run --all-repos --json")
            .exits(2)
            .says(pattern)
            .error("config");
    }
}

#[test]
fn the_doctor_warns_of_a_pattern_that_matches_no_file_in_any_repo() {
    let ws = two_repos();
    ws.repo("api")
        .commit_on("main", "db/migrations/1.sql", "create");
    ws.config("gate.protected = ['db/migratoins', 'api/db', '*.SQL']");

    let report = ws.orc("doctor --json").succeeds().json();

    let checks = report["checks"].as_array().unwrap();
    let warnings: Vec<_> = checks
        .iter()
        .filter(|finding| finding["name"] == "protected")
        .collect();
    assert_eq!(warnings.len(), 1, "{report:#}");
    assert_eq!(warnings[0]["status"], "warn");
    assert!(text(&warnings[0]["message"]).contains("`db/migratoins`"));
    assert!(text(&warnings[0]["hint"]).contains("did you mean `db/migrations`?"));
}
