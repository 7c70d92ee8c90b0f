//! The dashboard in headless Chromium.

use orc_testkit::Workspace;

use crate::programs::installed;

fn browse(ws: &Workspace, story: &str) {
    let mut ui = ws.spawn("ui");
    let url = ui.first_line();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/dashboard.mjs");
    let node = ws
        .program("node", "")
        .arg(script)
        .arg(installed("playwright-core"))
        .arg(installed("bin/chromium"));
    node.arg(url).arg(ws.scratch()).arg(story).run().succeeds();
    ui.interrupt().succeeds();
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn a_person_watches_a_run_sends_its_diff_back_and_ships_the_second_attempt() {
    let ws = Workspace::lone();
    ws.config("gate.approval = 'human'").worker(
        r#"printf '\033[31mthinking <b>hard</b>\n'; await go
           if grep -q 'Make it 42' "$PROMPT"; then n=42; else n=41; fi; echo "const answer = $n;" >answer.js; ok"#,
    );
    ws.orc("task add '<img src=x onerror=alert(1)>'").succeeds();
    let run = ws.spawn("run --watch");
    browse(&ws, "review");
    assert_eq!(ws.repo("app").read("answer.js"), "const answer = 42;");
    run.interrupt().succeeds();
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn a_long_list_comes_in_pages_and_a_long_diff_as_it_is_scrolled_to() {
    let ws = Workspace::lone();
    ws.config("gate.approval = 'human'")
        .worker("seq 10000 | sed 's|^|// line |' | split -l 500 --additional-suffix .rs; ok");
    ws.orc("task add Large").succeeds();
    ws.orc("run").exits(3);
    let bead =
        |number| format!("{{\"id\":\"b-{number}\",\"title\":\"Task\",\"status\":\"open\"}}\n");
    ws.write("../beads.jsonl", &(0..5000).map(bead).collect::<String>())
        .orc("task import ../beads.jsonl")
        .succeeds();
    browse(&ws, "large");
}
