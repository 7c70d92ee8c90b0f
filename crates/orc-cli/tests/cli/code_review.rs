//! `orc code-review` has an agent review several repos as one change.

use orc_testkit::forge::TestForge;

use crate::address::shipped;
use crate::fixtures::{assert_mentions, finished_flow};

const REVIEWER: &str = r#"
cat "$PROMPT" > "$SCRATCH/asked"
touch api/t-planted 2> /dev/null || true
ls */t-* > "$SCRATCH/seen"
marker '{"status":"ok","artifact":"Two faults","findings":[{"repo":"api","path":"t-1.txt","line":1,"body":"Gives 200"},{"repo":"ui","path":"README.md","line":1,"body":"Out of date"}]}'
"#;

#[test]
fn findings_are_shown_and_only_posted_with_consent() {
    let (ws, forge) = shipped();
    ws.worker(REVIEWER)
        .orc("code-review")
        .exits(3)
        .says("api/t-1.txt:1")
        .says("--yes");
    assert_eq!(ws.evidence("seen"), "api/t-1.txt\nui/t-2.txt");
    assert_mentions(
        &ws.evidence("asked"),
        &["answers 201", "+Token endpoint", "+Login form"],
    );
    ws.orc("code-review --yes --no-post")
        .succeeds()
        .says("Gives 200");
    assert!(forge.comments("api", 1).is_empty() && forge.comments("ui", 1).is_empty());

    for _ in 0..2 {
        ws.orc("code-review feat/sso --yes")
            .succeeds()
            .says("Posted on");
    }
    assert_eq!(
        forge
            .comments("api", 1)
            .iter()
            .filter(|text| *text == "Gives 200")
            .count(),
        1
    );
    assert_eq!(
        forge.comments("ui", 1),
        ["Review by an agent. Two faults\n\n- ui/README.md:1: Out of date"]
    );
}

#[test]
fn pull_requests_are_named_by_number_or_url() {
    let (ws, forge) = shipped();
    ws.worker(REVIEWER)
        .orc(&format!(
            "code-review 'api#1' {}/acme/ui/pull/1 'ui#1' --no-post",
            forge.root()
        ))
        .succeeds();
    assert_eq!(ws.evidence("seen"), "api/t-1.txt\nui/t-2.txt");
    assert_mentions(&ws.evidence("asked"), &["answers 201"]);

    ws.orc("code-review 'api#1' --yes").succeeds();
    assert_mentions(
        &forge.comments("api", 1).join("\n"),
        &["- ui/README.md:1: Out of date"],
    );
    assert!(forge.comments("ui", 1).is_empty());

    ws.orc(&format!(
        "code-review {}/other/acme/ui/pull/1 --json",
        forge.root()
    ))
    .exits(2)
    .error("unknown_pull");
    forge.merge("ui", 1, "merge");
    ws.orc("code-review 'ui#1'").exits(2).says("is merged");
}

#[test]
fn a_flow_is_reviewed_before_it_is_shipped_and_an_unclear_answer_is_an_error() {
    let ws = finished_flow();
    ws.worker(REVIEWER)
        .orc("code-review")
        .succeeds()
        .says("2 findings");
    for script in ["echo Looks good", "ok 'Looks good'", "error Lost"] {
        ws.worker(script)
            .orc("code-review --json")
            .exits(1)
            .error("malformed");
    }
}
