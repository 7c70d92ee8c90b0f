//! A flow over three repos, from `ship` to `cleanup`.

use orc_testkit::Workspace;
use orc_testkit::forge::{By, Gitea, TestForge};

use crate::forge_contract::validated_github;
use crate::programs::installed;

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn three_repos_go_through_gitea_also_when_orc_is_killed() {
    both_stories(&Gitea::start(&installed("bin/gitea")));
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn three_repos_go_through_github_also_when_orc_is_killed() {
    both_stories(&validated_github());
}

fn both_stories(forge: &dyn TestForge) {
    story(forge, ["web", "core", "guide"], true);
    story(forge, ["ui", "api", "docs"], false);
}

/// Kills orc at one place after another, until it has died with the forge in the wanted state.
fn kill_until(ws: &Workspace, args: &str, wanted: impl Fn() -> bool) {
    for place in 1.. {
        let output = ws
            .command(args)
            .env("ORC_CRASH_AT", place.to_string())
            .run();
        if output.code().is_some() {
            output.succeeds();
            panic!("`{args}` ended before it was killed in the wanted state");
        } else if wanted() {
            return;
        }
    }
}

/// `repos` are in merge order, which is neither that of the slices nor that of the alphabet.
fn story(forge: &dyn TestForge, repos: [&str; 3], kills: bool) {
    let ([first, second, third], ws) = (repos, Workspace::with_repos(repos));
    repos.iter().for_each(|repo| forge.host(&ws, repo));
    let slice = |(number, repo)| format!("### Slice {number}: Work in {repo}\n- repo: {repo}\n");
    let slices: String = (1..).zip([second, third, first]).map(slice).collect();
    let plan = format!(
        "# Single sign-on\n\n## Repo touchpoints\n\nMerge order: {}\n\n{slices}",
        repos.join(" → ")
    );
    ws.config("ship.poll = '50ms'")
        .write("plan.md", &plan)
        .orc("start feat/sso --plan plan.md --all-repos")
        .succeeds();
    ws.orc("run").succeeds();
    let only = |repo: &str| <[_; 1]>::try_from(forge.pulls(repo)).unwrap()[0].clone();
    let are_linked = || repos.map(|repo| only(repo).body.contains("Linked PRs"));
    let states = || repos.map(|repo| only(repo).state);

    if kills {
        kill_until(&ws, "ship --yes", || {
            repos.iter().all(|repo| !forge.pulls(repo).is_empty())
        });
        assert_eq!(are_linked(), [false; 3]);
    }
    ws.orc("ship --yes").succeeds();
    assert_eq!(are_linked(), [true; 3]);
    for other in [first, third] {
        assert!(
            only(second).body.contains(&format!("acme/{other}#1")),
            "{}",
            only(second).body
        );
    }
    let order = repos.map(|repo| forge.statuses(repo, &only(repo).head)["orc/merge-order"].clone());
    assert_eq!(order, ["success", "pending", "pending"]);

    forge.comment(second, 1, By::Writer, "t-1.txt", 1, "Say more");
    ws.orc("address --yes")
        .succeeds()
        .says("answered 1 comment");
    ws.orc("address --yes").succeeds().says("No review comment");
    assert_eq!(
        forge
            .comments(second, 1)
            .iter()
            .filter(|text| text.starts_with("Addressed."))
            .count(),
        1
    );

    // The forge itself now refuses a merge that is out of turn.
    repos
        .iter()
        .for_each(|repo| forge.protect(repo, 0, &["orc/merge-order"]));
    let mut early = None;
    if kills {
        kill_until(&ws, "land --yes", || only(first).state == "merged");
        assert_eq!(states(), ["merged", "open", "open"]);
        early = Some(forge.tip(first, "main"));
    }
    ws.orc("land --yes").succeeds();
    assert_eq!(states(), ["merged"; 3]);
    assert!(early.is_none_or(|tip| tip == forge.tip(first, "main")));

    ws.orc("cleanup feat/sso --yes").succeeds();
    for (repo, files) in
        repos
            .into_iter()
            .zip([&["t-3.txt"][..], &["t-1.txt", "t-4.txt"], &["t-2.txt"]])
    {
        let local = ws.repo(repo);
        local.git("fetch origin");
        assert_eq!(local.files("origin/main")[1..], *files);
        assert_eq!(
            local
                .git(&format!("log --oneline origin/main -- {}", files[0]))
                .lines()
                .count(),
            1
        );
        assert_eq!(local.branches(), ["main"]);
        assert_eq!(forge.branches(repo), ["main"]);
    }
}
