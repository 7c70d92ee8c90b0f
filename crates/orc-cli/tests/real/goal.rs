//! From a sentence to merged pull requests, with the real Claude Code and a real Gitea.

use orc_testkit::Workspace;
use orc_testkit::forge::{By, Gitea, TestForge};
use orc_testkit::model::{Conversation, Reply, ScriptedModel};

use crate::programs::{installed, use_claude};

const PLAN: &str = "# Greet by name

## Repo touchpoints
Merge order: api → ui

## Cross-repo contract
The file api/greeting holds the word.

### Slice 1 — Serve the greeting
- repo: api

### Slice 2 — Show the greeting
- repo: ui
";

/// Its first plan names a repo that does not exist.
fn team(
    Conversation {
        prompt,
        tool_results,
        ..
    }: &Conversation,
) -> Reply {
    let write = |plan: &str| format!("cat >\"$ORC_OUTPUT\" <<'END'\n{plan}END");
    Reply::Shell(match prompt.lines().next().unwrap_or_default() {
        _ if *tool_results > 0 => return Reply::done(),
        "# Write a plan" if prompt.contains("there is no repo") => write(PLAN),
        "# Write a plan" => write(&PLAN.replace("repo: ui", "repo: web")),
        _ if prompt.contains("Be polite") => "echo please >>greeting".into(),
        _ => "echo hello >greeting".into(),
    })
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn a_sentence_becomes_merged_linked_pull_requests() {
    let (ws, gitea) = (
        Workspace::with_repos(["api", "ui"]),
        Gitea::start(&installed("bin/gitea")),
    );
    let model = ScriptedModel::start(team);
    use_claude(&ws, &model);
    for repo in ["api", "ui"] {
        gitea.host(&ws, repo);
    }
    ws.config("run.agent = 'claude'\nrepo.landing = 'pr'\nship.poll = '100ms'\ngate.checks = ['grep hello api/greeting ui/greeting']");
    gitea.protect("api", 1, &[]);

    let mut flow = ws.spawn("flow 'Greet people by name' --all-repos --land --yes");
    flow.until("the pull requests are linked", || {
        gitea
            .pulls("ui")
            .first()
            .is_some_and(|pull| pull.body.contains("acme/api#1"))
    });
    gitea.comment("ui", 1, By::Writer, "greeting", 1, "Be polite");
    flow.until("the comment is answered", || {
        gitea
            .comments("ui", 1)
            .iter()
            .any(|text| text.starts_with("Addressed."))
    });
    gitea.review("api", 1, true, "");
    flow.wait().succeeds().says("QA: pass").says("cleaned up");

    for (name, greeting) in [("api", "hello"), ("ui", "hello\nplease")] {
        let repo = ws.repo(name);
        repo.git("fetch origin");
        assert_eq!(
            (
                gitea.pulls(name)[0].state,
                repo.show("origin/main", "greeting").as_str()
            ),
            ("merged", greeting)
        );
        assert_eq!(
            [repo.branches(), gitea.branches(name)],
            [["main"], ["main"]]
        );
    }
}
