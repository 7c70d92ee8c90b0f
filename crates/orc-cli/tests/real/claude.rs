//! Claude Code as the worker, against the scripted model.

use std::sync::mpsc;

use orc_testkit::Workspace;
use orc_testkit::model::{Conversation, Reply, ScriptedModel};

use crate::programs::use_claude;
use crate::projects::{self, BINARY, BROKEN_TEST, BY_BYTE, NORMALIZED};

fn is_for(prompt: &str, title: &str) -> bool {
    prompt
        .lines()
        .next()
        .is_some_and(|line| line.contains(title))
}

/// Fixes its mistake only when the prompt names the test that it broke.
fn programmer(
    Conversation {
        prompt,
        tool_results,
        ..
    }: &Conversation,
) -> Reply {
    let edit = match [BY_BYTE, NORMALIZED, BINARY]
        .into_iter()
        .find(|title| is_for(prompt, title))
    {
        Some(BY_BYTE) if prompt.contains(BROKEN_TEST) => projects::COMPARE_ONLY_ASCII_BY_BYTE,
        Some(BY_BYTE) => projects::COMPARE_ALL_BY_BYTE,
        Some(NORMALIZED) => projects::ADD_NORMALIZED,
        Some(BINARY) => projects::PARSE_BINARY,
        _ => return Reply::Error(400),
    };
    if *tool_results == 0 {
        Reply::Shell(edit.into())
    } else {
        Reply::done()
    }
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn a_plan_lands_on_two_real_projects_once_a_broken_test_is_fixed() {
    let ws = Workspace::empty();
    let [strsim, minimist] = projects::unpack(&ws);
    let imported = strsim.tip("main");
    let (tips, tips_seen) = mpsc::channel();
    let watched = ws.repo("strsim");
    let model = ScriptedModel::start(move |conversation| {
        if is_for(&conversation.prompt, BY_BYTE) && conversation.tool_results == 0 {
            tips.send(watched.tip("feat/x")).unwrap();
        }
        programmer(conversation)
    });
    use_claude(&ws, &model);

    ws.orc("start feat/x --plan plan.md --all-repos").succeeds();
    ws.orc("run --all-repos").succeeds();

    let tips_seen = Vec::from_iter(tips_seen.try_iter());
    assert_eq!(
        tips_seen,
        [imported.as_str(); 2],
        "the branch had not moved when either attempt began"
    );
    let prompts = model
        .prompts()
        .into_iter()
        .filter(|prompt| is_for(prompt, BY_BYTE));
    assert_eq!(
        Vec::from_iter(prompts.map(|prompt| prompt.contains(BROKEN_TEST))),
        [false, true]
    );
    for (task, attempts) in [("t-1", 2), ("t-2", 1), ("t-3", 1)] {
        assert_eq!(ws.state(task), "closed/landed");
        let log = ws.orc(&format!("log {task} --json")).succeeds().json();
        assert_eq!(
            log["attempts"].as_array().unwrap().len(),
            attempts,
            "{log:#}"
        );
    }
    // One of the workers has written its own commit message.
    assert_eq!(
        strsim.subjects("main..feat/x"),
        [NORMALIZED, "Compare bytes"]
    );
    assert_eq!(minimist.subjects("main..feat/x"), [BINARY]);
    let fixed = strsim.show("feat/x~", "src/lib.rs");
    assert!(
        fixed.contains("generic_hamming(a.bytes(), b.bytes())") && fixed.contains("!a.is_ascii()")
    );

    ws.orc("land").succeeds();

    assert!(
        strsim
            .read("src/lib.rs")
            .contains("pub fn normalized_hamming")
    );
    assert!(minimist.has("main", "test/binary.js"));
    assert_eq!([strsim.status(), minimist.status()], ["", ""]);
    ws.program("cargo", "test --offline")
        .dir("strsim")
        .run()
        .succeeds()
        .says("normalized_hamming");
    let parse = r#"-p 'require("./minimist")(["--mask", "0b101"]).mask'"#;
    assert_eq!(ws.program("node", parse).run().succeeds().stdout, "5\n");
}
