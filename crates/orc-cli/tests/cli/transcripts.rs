//! Snapshots of everything that the main commands print, and of the agents' prompts,
//! so that a change of wording is seen whole.
//!
//! After an intended change, run these tests with `INSTA_UPDATE=always` and read the diff.

use insta::assert_snapshot;
use orc_testkit::Workspace;
use regex_lite::Regex;

use crate::fixtures::{NOT_BROKEN, PLAN, finished_flow, two_repos};
use crate::ship;

/// Patterns for the text that differs between machines or runs, each with its placeholder.
const PLACEHOLDERS: [(&str, &str); 13] = [
    (r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?Z?", "[TIME]"),
    (r"\b[0-9A-HJKMNP-TV-Z]{26}\b", "[FLOW]"),
    (r"127\.0\.0\.1:\d+", "[SERVER]"),
    (r"\b[0-9a-f]{7,64}\b", "[HASH]"),
    (r"\b\d+(\.\d+)? ?(ms|s)\b", "[DURATION]"),
    // Whether the pool has been measured yet depends on timing.
    (r"(?m)^Pool: .*\n", ""),
    (r"\[TMP\]/home/\S*", "[POOL]"),
    // Whether there is a sandbox depends on the kernel.
    (r"(?m)^(note|warning): .*(sandbox|Landlock).*\n", ""),
    (r"(?m)^(ok|warn) +sandbox .*\n( .*\n)*", ""),
    (r"(?m), \d+ warnings?\.$", ", [WARNINGS]."),
    (r"git version \S+", "git version [VERSION]"),
    // The agents that `orc init` finds depend on `PATH`.
    (r"(?m)^Agent: .*$", "Agent: [AGENT]"),
    (r"(?m) +$", ""),
];

/// The commands of one story, each with its output and its exit code.
struct Transcript<'a> {
    ws: &'a Workspace,
    text: String,
}

impl<'a> Transcript<'a> {
    fn new(ws: &'a Workspace) -> Self {
        Self {
            ws,
            text: String::new(),
        }
    }

    fn orc(&mut self, args: &str) {
        let output = self.ws.orc(args);
        self.text += &format!("$ orc {args}\n");
        for (name, content) in [("stderr", &output.stderr), ("stdout", &output.stdout)] {
            let content = with_placeholders(self.ws, content);
            if !content.is_empty() {
                self.text += &format!("--- {name}\n{content}");
            }
        }
        let code = output.code().expect("orc was killed by a signal");
        self.text += &format!("--- exit code {code}\n\n");
    }
}

fn with_placeholders(ws: &Workspace, text: &str) -> String {
    let temporary_folder = ws.root().parent().unwrap().to_str().unwrap();
    let mut text = text.replace(temporary_folder, "[TMP]");
    for (pattern, placeholder) in PLACEHOLDERS {
        let pattern = Regex::new(pattern).unwrap();
        text = pattern.replace_all(&text, placeholder).into_owned();
    }
    text
}

/// Returns the names under `Commands:` in a help page, apart from `help`.
fn subcommands(page: &str) -> Vec<&str> {
    let Some((_, list)) = page.split_once("Commands:\n") else {
        return Vec::new();
    };
    list.lines()
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect()
}

#[test]
fn every_help_page() {
    /// In the overview, the names of the commands follow a column with the names of their groups.
    const GROUP_COLUMN_WIDTH: usize = 11;

    let ws = Workspace::empty();
    let overview = ws.orc("--help").succeeds().stdout;
    assert_snapshot!("help", overview);

    let table = overview.split("\n\n").nth(2).unwrap();
    for line in table.lines() {
        let command = line[GROUP_COLUMN_WIDTH..].split(' ').next().unwrap();
        let page = ws.orc(&format!("{command} --help")).succeeds().stdout;
        assert_snapshot!(format!("help-{command}"), with_placeholders(&ws, &page));
        for subcommand in subcommands(&page) {
            let page = ws
                .orc(&format!("{command} {subcommand} --help"))
                .succeeds()
                .stdout;
            assert_snapshot!(
                format!("help-{command}-{subcommand}"),
                with_placeholders(&ws, &page)
            );
        }
    }
}

#[test]
fn init() {
    let ws = two_repos().unconfigured();
    let api = ws.repo("api");
    api.commit("greet.sh", "greeting=Hello\n");
    api.commit(
        "tests/greet_test.sh",
        ". ./greet.sh\ntest $greeting = Hello\n",
    );
    api.commit(
        "Makefile",
        "test:\n\tsh tests/greet_test.sh\nlint:\n\tfalse\n",
    );
    let mut story = Transcript::new(&ws);
    story.orc("init");
    story.orc("init");
    story.orc("context");
    story.orc("status");
    assert_snapshot!(story.text);
}

#[test]
fn adding_and_closing_tasks() {
    let ws = Workspace::lone();
    let mut story = Transcript::new(&ws);
    story.orc("task list");
    story.orc("task add 'Limit logins' -d 'Five a minute.' --acceptance 'The sixth gets 429'");
    story.orc("task add 'Document the limit' --depends-on t-1 --priority 3");
    story.orc("task note t-1 'Reuse the limiter'");
    story.orc("task list");
    story.orc("task show t-1");
    story.orc("task close t-1 -m 'Not worth it'");
    story.orc("task list --all");
    assert_snapshot!(story.text);
}

#[test]
fn a_run_that_lands() {
    let ws = Workspace::lone();
    let mut story = Transcript::new(&ws);
    story.orc("run --workers 1");
    story.orc("task add 'Limit logins'");
    story.orc("run --workers 1");
    story.orc("status");
    story.orc("log t-1");
    story.orc("diff t-1");
    assert_snapshot!(story.text);
}

#[test]
fn a_run_whose_checks_fail() {
    let ws = Workspace::lone();
    ws.checks([NOT_BROKEN])
        .worker("echo 'login test failed' > broken; ok");
    let mut story = Transcript::new(&ws);
    story.orc("task add 'Limit logins'");
    story.orc("run --workers 1");
    story.orc("status");
    story.orc("task show t-1");
    story.orc("task retry t-1");
    assert_snapshot!(story.text);
}

#[test]
fn a_run_that_waits_for_decisions() {
    let ws = Workspace::lone();
    ws.config("gate.approval = 'human'");
    let mut story = Transcript::new(&ws);
    story.orc("task add 'Limit logins'");
    story.orc("run --workers 1");
    story.orc("status");
    story.orc("decide iterate t-1 -m 'Keep the old endpoint'");
    story.orc("run --workers 1");
    story.orc("decide ship t-1");
    story.orc("decide ship t-1");
    assert_snapshot!(story.text);
}

#[test]
fn restoring_rejected_work() {
    let ws = Workspace::lone();
    ws.config("gate.approval = 'human'");
    ws.orc("task add 'Limit logins'").succeeds();
    ws.orc("run").exits(3);
    let mut story = Transcript::new(&ws);
    story.orc("decide reject t-1");
    story.orc("restore");
    story.orc("restore t-1");
    story.orc("restore sv-99");
    assert_snapshot!(story.text);
}

#[test]
fn a_flow_from_start_to_cleanup() {
    let ws = two_repos();
    ws.write("plan.md", PLAN);
    let mut story = Transcript::new(&ws);
    story.orc("plan --check plan.md");
    story.orc("start feat/sso --plan plan.md --all-repos");
    story.orc("status");
    story.orc("land feat/sso");
    // One task at a time, because a task lands while the next worker starts.
    story.orc("run t-1 --workers 1");
    story.orc("run t-2 --workers 1");
    story.orc("cleanup feat/sso");
    story.orc("land feat/sso");
    story.orc("cleanup");
    assert_snapshot!(story.text);
}

#[test]
fn testing_and_shipping_a_flow() {
    let (ws, _github) = ship::finished();
    let mut story = Transcript::new(&ws);
    story.orc("qa feat/sso");
    story.orc("ship feat/sso");
    story.orc("ship feat/sso --yes");
    assert_snapshot!(story.text);
}

#[test]
fn a_goal_from_its_plan_to_its_landing() {
    let ws = Workspace::lone();
    ws.agent(
        "drafter",
        r#"printf '# Limit logins\n\n### Slice 1 — Count attempts\n' >"$ORC_OUTPUT"; ok"#,
    )
    .config("roles.planner.agent = 'drafter'");
    let mut story = Transcript::new(&ws);
    story.orc("flow 'Limit logins' --workers 1");
    story.orc("resume --yes --land --workers 1");
    story.orc("resume");
    assert_snapshot!(story.text);
    assert_snapshot!("prompt-planner", with_placeholders(&ws, &ws.prompt("t-1")));
}

#[test]
fn debugging_a_fault() {
    let ws = Workspace::lone();
    ws.repo("app").commit("sum", "5\n");
    ws.checks(["test ! -e regression.sh || sh regression.sh"])
        .worker(
            r#"case $ORC_ROLE in
                 investigator) echo 'The sum is 5.' >"$ORC_OUTPUT"; ok 'app/sum is wrong' ;;
                 test_author) echo 'grep -qx 4 sum' >regression.sh; ok ;;
                 fixer) echo 4 >sum; ok ;;
               esac"#,
        );
    let mut story = Transcript::new(&ws);
    story.orc("debug 'Wrong sum' --workers 1");
    assert_snapshot!(story.text);
}

#[test]
fn importing_beads() {
    let ws = Workspace::lone();
    let beads = concat!(
        r#"{"id":"app-1","title":"Limit logins","status":"open","priority":1}"#,
        "\n",
        r#"{"id":"app-2","title":"Add a captcha","status":"deferred","priority":3}"#,
        "\n"
    );
    ws.write("issues.jsonl", beads).write("bad.jsonl", "{\n");
    let mut story = Transcript::new(&ws);
    story.orc("task import bad.jsonl");
    story.orc("task import issues.jsonl");
    story.orc("task list");
    story.orc("task retry app-1");
    assert_snapshot!(story.text);
}

#[test]
fn doctor() {
    let ws = Workspace::lone();
    let mut story = Transcript::new(&ws);
    story.orc("doctor");
    assert_snapshot!(story.text);
}

#[test]
fn the_prompts_of_a_worker_and_its_reviewer() {
    let ws = Workspace::lone();
    ws.worker(r#"cp "$PROMPT" "$SCRATCH/worker"; echo 5 >limit; ok"#)
        .agent("critic", "ok ship")
        .config("gate.approval = 'agent'\nroles.reviewer.agent = 'critic'");
    ws.orc("task add 'Limit logins' -d 'Five a minute.' --acceptance 'The sixth gets 429'")
        .succeeds();
    ws.orc("run").succeeds();
    assert_snapshot!(
        "prompt-worker",
        with_placeholders(&ws, &ws.evidence("worker"))
    );
    assert_snapshot!("prompt-reviewer", with_placeholders(&ws, &ws.prompt("t-1")));
}

#[test]
fn a_landing_with_a_conflict() {
    let ws = finished_flow();
    ws.repo("api").commit("t-1.txt", "a teammate's version\n");
    let mut story = Transcript::new(&ws);
    story.orc("land feat/sso");
    story.orc("status");
    assert_snapshot!(story.text);
}

#[test]
fn unknown_names() {
    let ws = two_repos();
    let mut story = Transcript::new(&ws);
    story.orc("task show t-9");
    story.orc("task show t-9 --json");
    story.orc("land feat/nothing");
    story.orc("task add 'Limit logins' --repo apj");
    story.orc("start feat/sso");
    story.orc("stauts");
    assert_snapshot!(story.text);
}

#[test]
fn a_bad_configuration() {
    let ws = Workspace::lone();
    let mut story = Transcript::new(&ws);
    ws.write("orc.toml", "[run\n");
    story.orc("status");
    ws.write("orc.toml", "[run]\nworkres = 2\n");
    story.orc("status");
    assert_snapshot!(story.text);
}

#[test]
fn no_repo_here() {
    let ws = Workspace::empty();
    let mut story = Transcript::new(&ws);
    story.orc("status");
    story.orc("init");
    assert_snapshot!(story.text);
}
