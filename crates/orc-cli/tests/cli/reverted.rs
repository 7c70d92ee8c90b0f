//! What the tasks and the history say after `land --revert`.

use crate::fixtures::{assert_mentions, each, finished_flow};

#[test]
fn tasks_read_reverted_until_their_flow_lands_again() {
    let ws = finished_flow();
    ws.orc("land").succeeds();
    ws.orc("task add Later --flow feat/sso --repo api")
        .succeeds();
    ws.orc("run").succeeds();
    ws.orc("land --revert").succeeds();

    // The third task has never been on the base, so there was nothing of it to revert.
    let resolutions = || each(&ws.orc("task list --all --json").json(), "resolution").join(" ");
    assert_eq!(resolutions(), "reverted reverted landed");
    ws.orc("task show t-1").says("closed (reverted)");
    ws.orc("task list --all").says("closed (reverted)");
    let revert = ws.repo("api").tip("main");
    ws.orc("log t-1").says(&format!(
        "Reverted with its flow, on `main` of `api` as {}",
        &revert[..7]
    ));
    ws.orc("task retry t-1").fails();

    ws.orc("land").succeeds();
    assert_eq!(resolutions(), "landed landed landed");
    ws.orc("log t-1")
        .says("landed again")
        .omits("Reverted with");
}

#[test]
fn the_revert_names_its_commits_as_git_does() {
    for strategy in ["merge", "squash", "rebase"] {
        let ws = finished_flow();
        let api = ws.repo("api");
        api.commit_on("feat/sso", "by-hand", "");
        let before = api.commit("meanwhile", "");
        ws.config(&format!("repo.strategy = '{strategy}'"))
            .orc("land")
            .succeeds();
        let (landing, commits) = (
            api.tip("main"),
            api.git(&format!("rev-list --no-merges {before}..main")),
        );

        ws.orc("land --revert").succeeds();

        let message = api.git("log -1 --format=%B main");
        for commit in commits.lines() {
            assert_mentions(&message, &[&format!("\nThis reverts commit {commit}.\n")]);
        }
        let of_merge =
            format!("This reverts commit {landing}, reversing\nchanges made to {before}.");
        assert_eq!(
            message.contains(&of_merge),
            strategy == "merge",
            "{message}"
        );
    }
}
