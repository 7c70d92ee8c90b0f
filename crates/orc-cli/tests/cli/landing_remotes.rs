//! `land --push`, and landings that stop between two repos.

use orc_testkit::{Repo, Workspace};

use crate::fixtures::{each, finished_flow, flow_status};
use crate::landing_queue::paused_at;

/// A finished flow, with the remotes of `ui` and `api`. Each notes its pushes, and refuses them when told to.
pub fn with_remotes() -> (Workspace, [Repo; 2]) {
    let ws = finished_flow();
    let remotes = ["ui", "api"].map(|name| {
        let (origin, scratch) = (ws.repo(name).add_origin(), ws.scratch());
        let scratch = scratch.display();
        let hook = format!(
            "#!/bin/sh\ncd '{scratch}'\nif test -e refuse-{name}; then echo 'closed for the night'; exit 1; fi\n\
             echo {name} >> pushes\n"
        );
        origin.write("hooks/pre-receive", &hook);
        ws.program("chmod", "+x").arg(origin.path().join("hooks/pre-receive")).run().succeeds();
        origin.git("config receive.denyNonFastForwards true");
        origin
    });
    (ws, remotes)
}

/// Whether `ui` and `api` have the flow's work on `main`, where each agrees with its remote.
#[track_caller]
pub fn landed(ws: &Workspace, remotes: &[Repo; 2]) -> [bool; 2] {
    [
        ("ui", "t-2.txt", &remotes[0]),
        ("api", "t-1.txt", &remotes[1]),
    ]
    .map(|(name, file, origin)| {
        assert_eq!(
            (ws.repo(name).tip("main"), ws.repo(name).status()),
            (origin.tip("main"), String::new()),
            "{name}"
        );
        origin.has("main", file)
    })
}

fn relent(ws: &Workspace, name: &str) {
    std::fs::remove_file(ws.scratch().join(format!("refuse-{name}"))).unwrap();
}

fn partly_landed() -> (Workspace, [Repo; 2]) {
    let (ws, remotes) = with_remotes();
    ws.raise("refuse-api");
    ws.orc("land --push")
        .exits(3)
        .says("closed for the night")
        .says("partly landed, in `ui`")
        .says("--revert");
    assert_eq!(
        (flow_status(&ws), landed(&ws, &remotes)),
        ("partly_landed".into(), [true, false])
    );
    (ws, remotes)
}

#[test]
fn remotes_move_in_merge_order_and_back_in_the_opposite_one() {
    let (ws, remotes) = with_remotes();
    let report = ws.orc("land --push --json").succeeds().json();
    assert_eq!(
        (
            each(&report["repos"], "repo"),
            &report["repos"][1]["pushed"]
        ),
        (vec!["ui", "api"], &true.into())
    );
    assert_eq!(landed(&ws, &remotes), [true; 2]);
    ws.orc("land --revert").succeeds().says("Reverted");
    assert_eq!(
        (landed(&ws, &remotes), ws.evidence("pushes")),
        ([false; 2], "ui\napi\napi\nui".into())
    );
}

#[test]
fn what_has_landed_locally_can_be_pushed_later_even_after_cleanup() {
    let (ws, remotes) = with_remotes();
    ws.orc("land").succeeds();
    ws.orc("cleanup feat/sso").succeeds();
    ws.orc("land feat/sso --push").succeeds();
    assert_eq!(landed(&ws, &remotes), [true; 2]);
    ws.orc("land feat/sso --revert").succeeds();
    assert_eq!(landed(&ws, &remotes), [false; 2]);
    ws.orc("land feat/sso --push").succeeds();
    assert_eq!(
        (flow_status(&ws), landed(&ws, &remotes)),
        ("completed".into(), [true; 2])
    );
}

#[test]
fn a_conflict_with_the_second_remote_moves_nothing() {
    let (ws, [ui, api]) = with_remotes();
    api.commit_on("main", "t-1.txt", "theirs");
    ws.orc("land --push").exits(3).says("t-1.txt");
    assert!(!ui.has("main", "t-2.txt") && !ws.repo("ui").has("main", "t-2.txt"));
}

#[test]
fn a_remote_that_moves_during_the_checks_is_merged_and_checked_again() {
    for (theirs, lands) in [("harmless", true), ("broken", false)] {
        let (ws, remotes) = with_remotes();
        let mut landing = ws
            .checks([&*paused_at("t-1.txt"), "test ! -e broken"])
            .spawn("land --push");
        landing.until("the checks run", || ws.raised("checking"));
        let commit = remotes[1].commit_on("main", theirs, "");
        ws.raise("go");

        landing
            .wait()
            .exits(i32::from(!lands))
            .says("checking again");

        assert!(remotes[1].contains("main", &commit));
        assert_eq!(
            [
                remotes[0].has("main", "t-2.txt"),
                remotes[1].has("main", "t-1.txt")
            ],
            [lands; 2]
        );
    }
}

#[test]
fn a_refusal_by_the_first_remote_moves_nothing() {
    let (ws, remotes) = with_remotes();
    ws.raise("refuse-ui");
    ws.orc("land --push --json").exits(1).error("push");
    assert_eq!(
        (flow_status(&ws), landed(&ws, &remotes)),
        ("in_progress".into(), [false; 2])
    );
}

#[test]
fn land_and_resume_finish_a_refused_landing() {
    for command in ["land", "resume"] {
        let (ws, remotes) = partly_landed();
        ws.orc(command).exits(3).says("partly landed");
        ws.orc("cleanup feat/sso").fails();
        relent(&ws, "api");
        ws.orc(command).succeeds();
        assert_eq!(
            (flow_status(&ws), landed(&ws, &remotes)),
            ("completed".into(), [true; 2])
        );
        assert_eq!(ws.evidence("pushes"), "ui\napi");
        ws.orc("cleanup feat/sso").succeeds();
    }
}

#[test]
fn a_revert_undoes_a_refused_landing_and_keeps_the_work() {
    let (ws, remotes) = partly_landed();
    ws.orc("land --revert").succeeds();
    assert_eq!(
        (flow_status(&ws), landed(&ws, &remotes)),
        ("in_progress".into(), [false; 2])
    );
    ws.orc("cleanup feat/sso --per-repo")
        .says("Kept branch `feat/sso` of repo `ui`");
    ws.orc("land --revert --json").error("not_landed");
}

#[test]
fn a_part_that_was_cleaned_up_and_then_reverted_lands_again_with_the_rest() {
    let (ws, remotes) = partly_landed();
    ws.orc("cleanup feat/sso --per-repo").succeeds();
    ws.orc("land --revert").succeeds();
    relent(&ws, "api");
    ws.orc("land --push").succeeds();
    assert_eq!(landed(&ws, &remotes), [true; 2]);
}

#[test]
fn half_of_a_flow_that_was_given_up_does_not_land_again() {
    let (ws, _) = partly_landed();
    ws.orc("cleanup feat/sso --per-repo").succeeds();
    ws.orc("land --revert").succeeds();
    ws.orc("cleanup feat/sso --force").succeeds();
    ws.orc("land feat/sso --json").error("flow_gone");
}

#[test]
fn a_refused_revert_is_finished_or_taken_back_on_the_remotes() {
    for (command, lands) in [("resume", false), ("land --revert", false), ("land", true)] {
        let (ws, remotes) = with_remotes();
        ws.orc("land --push").succeeds();
        ws.raise("refuse-ui");
        ws.orc("land --revert")
            .exits(3)
            .says("partly landed, in `ui`");
        relent(&ws, "ui");
        ws.orc(command).succeeds();
        assert_eq!(landed(&ws, &remotes), [lands; 2], "{command}");
    }
}

#[test]
fn a_landing_killed_between_pushes_is_finished_or_undone() {
    for (command, lands) in [("land", true), ("land --revert", false)] {
        let (ws, remotes) = with_remotes();
        let hook = format!(
            "#!/bin/sh\nSCRATCH='{}'\n{}\nexit 1\n",
            ws.scratch().display(),
            paused_at("HEAD")
        );
        remotes[1].write("hooks/pre-receive", &hook);
        let mut landing = ws.spawn("land --push");
        landing.until("the second push is under way", || ws.raised("checking"));
        landing.kill();
        std::fs::remove_file(remotes[1].path().join("hooks/pre-receive")).unwrap();
        ws.raise("go");

        ws.orc(command).succeeds();

        assert_eq!(landed(&ws, &remotes), [lands; 2], "{command}");
    }
}
