//! The worker contract with the real `jq`, and beside the real `bd`.

use orc_testkit::Workspace;
use serde_json::Value;

use crate::beads::{bd, bead, trackers};
use crate::programs::installed;

#[test]
#[ignore = "needs .ci/install-programs"]
fn a_worker_succeeds_fails_and_decomposes_and_the_tracker_hears_of_it() {
    let ws = Workspace::lone();
    ws.repo("app").git("branch -m trunk");
    let _dolt = trackers(&ws, &[(".", "app")]);
    for title in ["Work", "Fail", "Split"] {
        bd(
            &ws,
            ".",
            &format!("create --id app-{} --title {title}", title.to_lowercase()),
        );
    }
    ws.job_env("JQ", installed("bin/jq"));
    ws.worker(&format!(
        "field() {{ \"$JQ\" -r \"$1\"; }}\n{}",
        include_str!("../contract.sh")
    ));

    ws.orc("task sync").succeeds();
    ws.orc("run").exits(3);
    ws.orc("task sync").succeeds();

    assert_eq!(
        ["Work", "Left", "Right"].map(|file| ws.read(file)),
        ["trunk"; 3]
    );
    for id in ["app-work", "app-split", "app-split.1", "app-split.2"] {
        assert_eq!(bead(&ws, ".", id)["status"], "closed", "{id}");
    }
    assert_eq!(bead(&ws, ".", "app-split.1")["description"], "One half");
    assert_eq!(
        bead(&ws, ".", "app-split")["dependencies"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    let failed = bead(&ws, ".", "app-fail");
    assert!(
        failed["status"] == "blocked"
            && failed["notes"].as_str().unwrap().contains("key is missing"),
        "{failed}"
    );
    ws.orc("task sync")
        .succeeds()
        .says("Added 0 tasks")
        .says("Wrote nothing");
}

/// The places at which `ours` has a value of another kind than `real`, or none.
fn differences(real: &Value, ours: &Value, path: &str) -> Vec<String> {
    // orc records no people.
    const LEFT_OUT: [&str; 3] = ["owner", "assignee", "created_by"];
    match (real, ours) {
        (Value::Object(real), Value::Object(_)) => real
            .iter()
            .filter(|(key, _)| !LEFT_OUT.contains(&key.as_str()))
            .flat_map(|(key, value)| differences(value, &ours[key], &format!("{path}.{key}")))
            .collect(),
        (Value::Array(real), Value::Array(ours)) if real.len() == ours.len() => real
            .iter()
            .zip(ours)
            .flat_map(|(real, ours)| differences(real, ours, &format!("{path}[]")))
            .collect(),
        (Value::String(_), Value::String(_)) | (Value::Number(_), Value::Number(_)) => Vec::new(),
        _ if real == ours => Vec::new(),
        _ => vec![format!("{path}: {real}, not {ours}")],
    }
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn answers_have_the_shapes_of_the_real_bd() {
    let lines = [
        "create --title Part --description Half --priority 2",
        "update CHILD --set-metadata size=small",
        "note CHILD Small",
        "dep add app-big CHILD",
        "update app-big --claim",
        "update app-big --status blocked",
        "show CHILD",
        "show app-big",
    ];
    let ws = Workspace::lone();
    let _dolt = trackers(&ws, &[(".", "app")]);
    bd(&ws, ".", "create --id app-big --title Big");
    ws.orc("task sync").succeeds();
    let script = lines
        .iter()
        .enumerate()
        .map(|(n, line)| format!("bd {line} --json > \"$SCRATCH/{n}\"\n"));
    ws.worker(&(script.collect::<String>().replace("CHILD", "app-big.1") + "error"))
        .orc("run")
        .exits(3);

    // The run has claimed the bead, and `bd` refuses a second claim.
    bd(&ws, ".", "update app-big --status open --assignee=");
    let (mut child, mut found) = (String::new(), Vec::new());
    for (n, line) in lines.iter().enumerate() {
        let real = bd(
            &ws,
            ".",
            &format!("{} --json", line.replace("CHILD", &child)),
        )
        .json();
        if n == 0 {
            child = real["id"].as_str().unwrap().into();
        }
        found.extend(differences(
            &real,
            &serde_json::from_str(&ws.evidence(&n.to_string())).unwrap(),
            line,
        ));
    }
    assert!(found.is_empty(), "{found:#?}");
}
