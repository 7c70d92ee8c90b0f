//! The trial job with which orc proves its sandbox.

use orc_testkit::Workspace;

fn doctors_word(ws: &Workspace) -> String {
    let report = ws.orc("doctor --json").json();
    let mut findings = report["checks"].as_array().unwrap().iter();
    let finding = findings.find(|finding| finding["name"] == "sandbox");
    finding.unwrap()["message"].as_str().unwrap().to_owned()
}

#[test]
fn doctor_proves_the_sandbox_with_a_limited_and_with_an_open_network() {
    let ws = Workspace::lone();
    for network in ["[]", "'open'"] {
        ws.config(&format!("sandbox.network = {network}"));
        let message = doctors_word(&ws);
        assert!(message.ends_with("A trial job confirmed it"), "{message}");
    }
}
