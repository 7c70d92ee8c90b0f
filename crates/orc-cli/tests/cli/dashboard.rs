//! The dashboard's server, and the `notify` hook. `tests/real/dashboard.rs` has the browser.

use std::io::{Read, Write};
use std::net::TcpStream;

use orc_testkit::{Running, Workspace};

use crate::fixtures::{assert_mentions, finished_flow, one_task};

struct Ui {
    _running: Running,
    host: String,
    top: String,
}

impl Ui {
    fn start(ws: &Workspace) -> Self {
        let mut running = ws.spawn("ui");
        let url = running.first_line();
        let rest = url.strip_prefix("http://").unwrap();
        let (host, top) = rest.split_at(rest.find('/').unwrap());
        Self {
            host: host.into(),
            top: top.into(),
            _running: running,
        }
    }

    fn send(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.host).unwrap(), String::new());
        let form = format!(
            "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}",
            body.len()
        );
        stream
            .write_all(
                format!(
                    "{line} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n{form}\r\n\r\n{body}"
                )
                .as_bytes(),
            )
            .unwrap();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer)
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.send(
            &format!("GET {}{path}", self.top),
            &format!("Host: {}", self.host),
            "",
        )
    }

    fn act(&self, form: &str) -> u16 {
        self.send(
            &format!("POST {}act", self.top),
            &format!("Host: {0}\r\nOrigin: http://{0}", self.host),
            form,
        )
        .0
    }
}

fn in_review() -> Workspace {
    let ws = one_task();
    ws.config("gate.approval = 'human'")
        .worker("echo $ORC_ATTEMPT >n; ok")
        .orc("run")
        .exits(3);
    ws
}

#[test]
fn a_question_shows_whole_and_only_the_one_on_screen_is_answered() {
    let ws = one_task();
    ws.worker(r"ask 'Which?\n<b>Or</b> none?'")
        .orc("run")
        .exits(3);
    let ui = Ui::start(&ws);
    for page in ["", "tasks/t-1"] {
        assert_mentions(
            &ui.get(page).1,
            &["&lt;b&gt;Or&lt;/b&gt; none?", "orc task answer t-1"],
        );
    }
    ui.act("verb=answer&task=t-1&question=Why%3F&comment=This");
    assert_eq!(ws.state("t-1"), "blocked/question");
    ui.act("verb=answer&task=t-1&question=Which%3F%0D%0A%3Cb%3EOr%3C/b%3E+none%3F&comment=This");
    assert_eq!(ws.state("t-1"), "open");
}

#[test]
fn a_comment_over_the_limit_decides_nothing() {
    let ws = in_review();
    let form = format!(
        "verb=iterate&task=t-1&patch_set=ps-1&comment={}",
        "x".repeat((1 << 20) + 1)
    );
    assert_eq!(Ui::start(&ws).act(&form), 413);
    assert_eq!(ws.state("t-1"), "review/decision");
}

#[test]
fn only_its_own_page_with_the_token_gets_in() {
    let ws = in_review();
    let ui = Ui::start(&ws);
    let (own, ship) = (
        format!("Host: {}", ui.host),
        "verb=ship&task=t-1&patch_set=ps-1",
    );
    let (page, act) = (format!("GET {}", ui.top), format!("POST {}act", ui.top));
    for (line, headers) in [
        ("GET /", own.clone()),
        ("GET /0123456789abcdef0123456789abcdef/", own.clone()),
        (&page, "Host: rebound.example".into()),
        (&page, "Host: 127.0.0.1.rebound.example:80".into()),
        (&act, own.clone()),
        (&act, format!("{own}\r\nOrigin: http://127.0.0.1:1")),
        (&act, format!("{own}\r\nOrigin: null")),
    ] {
        assert_eq!(ui.send(line, &headers, ship).0, 403, "{line} {headers}");
    }
    assert!(ui.host.starts_with("127.0.0.1:") && ws.task("t-1")["status"] == "review");
    assert_mentions(
        &ui.get("").1,
        &["Needs you", "Task 1", "default-src 'none'"],
    );
    assert_eq!([ui.get("tasks/t-9").0, ui.get("nothing").0], [404, 404]);
    let port = ui.host.rsplit(':').next().unwrap();
    ws.orc(&format!("ui --port {port} --json"))
        .exits(1)
        .error("port");
}

#[test]
fn an_action_on_a_patch_set_that_has_been_replaced_fails() {
    let ws = in_review();
    let ui = Ui::start(&ws);
    assert_eq!(
        ui.act("verb=iterate&task=t-1&patch_set=ps-1&comment=Again"),
        200
    );
    ws.checks(["test ! -e n"])
        .config("run.attempts = 1")
        .orc("run")
        .exits(3);
    for verb in ["ship", "iterate", "reject", "retry"] {
        assert_eq!(
            ui.act(&format!("verb={verb}&task=t-1&patch_set=ps-1&comment=Late")),
            409,
            "{verb}"
        );
    }
    assert_eq!(ws.task("t-1")["attention"]["code"], "checks");
    assert_eq!(
        ui.act("verb=retry&task=t-1&patch_set=ps-2&comment=Hint"),
        200
    );
    let task = ws.task("t-1");
    assert_eq!(
        [&task["status"], &task["notes"][0]["text"]],
        ["open", "Hint"]
    );
}

#[test]
fn what_others_have_written_stays_text() {
    let ws = one_task();
    ws.config("gate.approval = 'human'")
        .worker(r"printf '<script>\033[2J' | tee '<script>.rs'; echo; ok '<script>'");
    ws.orc("task add '<script>' --description '`<script>`' --acceptance '<script>'")
        .succeeds();
    ws.orc("task note t-2 '<script>'").succeeds();
    ws.orc("run t-2").exits(3);
    let ui = Ui::start(&ws);
    for path in [
        "",
        "tasks?q=%3Cscript%3E",
        "tasks/t-2",
        "diffs/ps-1/0",
        "tasks/%3Cscript%3E",
    ] {
        let page = ui.get(path).1;
        assert!(
            page.contains("&lt;") && !page.contains("<script>") && !page.contains('\u{1b}'),
            "{path}: {page}"
        );
    }
}

#[test]
fn a_flow_shows_its_graph_its_time_and_what_it_waits_for() {
    let ws = finished_flow();
    let ui = Ui::start(&ws);
    assert_mentions(
        &ui.get("").1,
        &["Single sign-on", "orc land feat/sso", "2 of 2 tasks closed"],
    );
    assert_mentions(
        &ui.get("flows/feat%2Fsso").1,
        &["<path d=", r#"class="landed""#, "Workers", "Checks", "Gate"],
    );
}

#[test]
fn an_empty_workspace_says_how_to_start() {
    let ws = Workspace::lone();
    assert_mentions(&Ui::start(&ws).get("").1, &["Nothing here yet", "orc flow"]);
}

#[test]
fn the_hook_hears_of_a_wait_and_of_the_end_and_cannot_fail_the_run() {
    let ws = one_task();
    let hook = r#"echo "$ORC_EVENT $ORC_TASK $(grep -c '\"event\"')" >>"$HOME/heard"; echo broken; exit 1"#;
    ws.config(&format!(
        "gate.approval = 'human'\nhooks.notify = {}",
        serde_json::json!(hook)
    ));
    ws.orc("run")
        .exits(3)
        .says("the `notify` hook failed (exit code 1): broken");
    assert_eq!(
        std::fs::read_to_string(ws.home().join("heard")).unwrap(),
        "attention t-1 1\nended  1\n"
    );

    ws.repo("app").git("add --force orc.toml");
    ws.orc("run").exits(3).says("hooks.notify");
    assert_eq!(
        std::fs::read_to_string(ws.home().join("heard"))
            .unwrap()
            .lines()
            .count(),
        2
    );
}

#[test]
fn a_flow_with_a_rejected_task_is_shown_as_incomplete() {
    let ws = crate::incomplete::with_rejected_task();
    let page = Ui::start(&ws).get("").1;
    assert_mentions(
        &page,
        &[
            "It is incomplete",
            "Missing: t-2 (Login form), which was rejected",
        ],
    );
}

#[test]
fn a_task_page_shows_the_evidence_and_a_changed_test() {
    let ws = crate::evidence::calculator("echo 5 >sum; echo 'adds sum 5' >tests/sum; ok");
    ws.config("run.attempts = 1");
    ws.orc("task add 'Round up'").succeeds();
    ws.orc("run").exits(3);
    assert_mentions(
        &Ui::start(&ws).get("tasks/t-1").1,
        &["2 passed, 0 new, 0 lost", "`adds`, as it was, fails"],
    );
}
