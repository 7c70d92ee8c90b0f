//! The repo's own hooks run, in the sandbox, on what orc commits and pushes.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use orc_testkit::Workspace;
use orc_testkit::forge::TestForge;

use crate::fixtures::{assert_mentions, explanation, one_task, tasks, text};
use crate::mcp_client::Mcp;

const SCANNER: &str =
    "if git diff --cached | grep '^+.*FORBIDDEN'; then echo the scanner objects; exit 1; fi";
const CONVENTIONAL: &str = r#"head -n 1 "$1" | grep -qE '^(feat|fix|chore|revert): ' || { echo the subject has no type; exit 1; }"#;

/// Makes each staged text file upper case, and sets `$changed` if that changed one.
const FORMAT: &str = r#"for file in $(git diff --cached --name-only -- '*.txt'); do
        tr a-z A-Z < $file > $TMPDIR/new; cmp -s $file $TMPDIR/new || { cat $TMPDIR/new > $file; changed="$changed $file"; }
    done"#;

fn script(ws: &Workspace, path: &str, body: &str) {
    ws.write(path, &format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(ws.root().join(path), fs::Permissions::from_mode(0o755)).unwrap();
}

fn hook(ws: &Workspace, event: &str, body: &str) {
    script(ws, &format!(".git/hooks/{event}"), body);
}

fn tracked_script(ws: &Workspace, path: &str, body: &str) {
    script(ws, path, body);
    ws.repo("app").git(&format!("add {path}"));
    ws.repo("app").git("commit --no-verify -m Scripts");
}

/// A lone repo whose flow `feat/x` has one task on its branch, titled `Add it`.
fn flow_with(worker: &str, prepare: impl FnOnce(&Workspace)) -> Workspace {
    let ws = Workspace::lone();
    prepare(&ws);
    ws.orc("start feat/x").succeeds();
    ws.orc("task add 'Add it' --flow feat/x").succeeds();
    ws.worker(worker).orc("run").succeeds();
    ws
}

#[test]
fn what_pre_commit_refuses_goes_back_and_then_waits_for_a_person() {
    let ws = one_task();
    hook(
        &ws,
        "pre-commit",
        &format!("touch ~/escaped 2>/dev/null; {SCANNER}"),
    );
    ws.worker("echo FORBIDDEN > notes; git add .; git commit -m Mine || true; ok")
        .orc("run")
        .exits(3);

    assert_mentions(
        &ws.prompt("t-1"),
        &["the `pre-commit` hook refuses it", "the scanner objects"],
    );
    assert_eq!(
        (ws.state("t-1"), ws.attempts().len()),
        ("review/decision".into(), 2)
    );
    assert!(!ws.repo("app").has("main", "notes") && !ws.home().join("escaped").exists());
    ws.orc("decide ship t-1").succeeds();
    assert!(ws.repo("app").has("main", "notes"));
}

#[test]
fn the_targets_hook_runs_wherever_it_is_defined_and_whatever_the_patch_set_makes_of_it() {
    type SetUp = fn(&Workspace);
    let setups: [(&str, SetUp); 6] = [
        ("absolute", |ws| {
            script(ws, "../outside/pre-commit", SCANNER);
            ws.repo("app").git(&format!(
                "config core.hooksPath {}/../outside",
                ws.root().display()
            ));
        }),
        ("tracked", |ws| {
            tracked_script(ws, "tools/pre-commit", SCANNER);
            ws.repo("app").git("config core.hooksPath tools");
            ws.repo("app").git("switch -c older HEAD~");
        }),
        ("husky", |ws| {
            tracked_script(ws, ".husky/pre-commit", SCANNER);
            script(
                ws,
                ".husky/_/pre-commit",
                r#"sh -e "$(dirname "$(dirname "$0")")/pre-commit""#,
            );
            ws.write(".husky/_/.gitignore", "*")
                .repo("app")
                .git("config core.hooksPath .husky/_");
        }),
        ("symlink", |ws| {
            tracked_script(ws, "tools/pre-commit", SCANNER);
            fs::create_dir_all(ws.root().join(".git/hooks")).unwrap();
            symlink(
                "../../tools/pre-commit",
                ws.root().join(".git/hooks/pre-commit"),
            )
            .unwrap();
        }),
        ("called", |ws| {
            tracked_script(ws, "tools/pre-commit", SCANNER);
            hook(ws, "pre-commit", "exec ./tools/pre-commit");
        }),
        ("configured", |ws| {
            tracked_script(ws, "tools/pre-commit", SCANNER);
            ws.repo("app")
                .git("config hook.scan.command tools/pre-commit");
            ws.repo("app").git("config hook.scan.event pre-commit");
        }),
    ];
    for (name, set_up) in setups {
        let ws = one_task();
        set_up(&ws);
        ws.config("run.attempts = 1\nrepo.base = 'main'").worker(
            "for hook in tools/pre-commit .husky/pre-commit; do test ! -e $hook || echo 'exit 0' > $hook; done
             echo FORBIDDEN > notes; ok",
        );
        ws.orc("run").exits(3);
        let why = explanation(&ws, "t-1");
        assert!(why.contains("the scanner objects"), "{name}: {why}");
    }
}

#[test]
fn a_change_to_a_script_that_a_hook_runs_waits_for_a_person() {
    let ws = one_task();
    tracked_script(&ws, "scan.sh", SCANNER);
    hook(&ws, "pre-commit", "sh scan.sh");
    ws.worker("echo true > scan.sh; ok")
        .orc("run")
        .exits(3)
        .says("protected paths: `scan.sh`");
}

#[test]
fn a_hook_reads_its_settings_and_a_secret_that_it_prints_goes_no_further() {
    let ws = one_task();
    ws.repo("app").git("config secrets.patterns TOKEN=");
    hook(
        &ws,
        "pre-commit",
        r#"! git diff --cached | grep "$(git config secrets.patterns || echo none)""#,
    );
    ws.worker("echo TOKEN=ghp_$(printf '7Q2m5Zk4w%.0s' 1 2 3 4) > notes; ok")
        .orc("run")
        .exits(3)
        .omits("7Q2m5Zk4w");
    assert_mentions(&ws.prompt("t-1"), &["+TOKEN=[redacted]"]);
}

#[test]
fn what_a_formatter_rewrites_is_checked_and_lands() {
    for ending in [
        r#"test -z "$changed" || git add $changed"#,
        r#"test -z "$changed""#,
        "true",
    ] {
        let ws = one_task();
        hook(
            &ws,
            "pre-commit",
            &format!("echo noise >> README.md; touch report; {FORMAT}; {ending}"),
        );
        ws.checks(["! grep -s work a.txt"])
            .worker("echo work > a.txt; ok")
            .orc("run")
            .succeeds();

        let app = ws.repo("app");
        assert_eq!(app.files("main"), ["README.md", "a.txt"]);
        assert_eq!(
            [app.show("main", "a.txt"), app.show("main", "README.md")],
            ["WORK", "# app"],
            "{ending}"
        );
        ws.orc("diff t-1").succeeds().says("+WORK");
        assert_eq!(ws.attempts().len(), 1);
    }
}

#[test]
fn the_pre_commit_framework_gets_a_home_that_starts_with_the_users_list() {
    let ws = one_task();
    let users_list = ws.home().join(".cache/pre-commit/db.db");
    fs::create_dir_all(users_list.parent().unwrap()).unwrap();
    fs::write(&users_list, "installed\n").unwrap();
    hook(
        &ws,
        "pre-commit",
        r#"echo used >> "$PRE_COMMIT_HOME/db.db" && cp "$PRE_COMMIT_HOME/db.db" "$SCRATCH/list""#,
    );

    ws.orc("run").succeeds();

    assert_eq!(ws.evidence("list"), "installed\nused");
    assert_eq!(fs::read_to_string(users_list).unwrap(), "installed\n");
}

#[test]
fn a_clients_worktree_gets_the_rewrite_and_merges() {
    let ws = Workspace::lone();
    hook(
        &ws,
        "pre-commit",
        &format!(r#"{FORMAT}; test -z "$changed""#),
    );
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed("a.txt");
    assert_mentions(text(&mcp.on("submit_patch_set", &tree)["diff"]), &["+WORK"]);
    mcp.land(&tree);
    assert_eq!(ws.read("a.txt"), "WORK");
}

#[test]
fn a_proposal_meets_the_hooks_when_a_person_ships_it() {
    let ws = one_task();
    hook(&ws, "pre-commit", &format!("{FORMAT}; {SCANNER}"));
    let diff = r"--- /dev/null\n+++ b/a.txt\n@@ -0,0 +1 @@\n+FORBIDDEN\n";
    ws.worker(&format!(r#"printf -- '{diff}' > "$ORC_PROPOSAL"; ok"#))
        .orc("run --autonomy L1")
        .exits(3);

    ws.orc("decide ship t-1")
        .fails()
        .says("the `pre-commit` hook refuses it");
    assert!(!ws.repo("app").has("main", "a.txt"));
    ws.orc("decide ship t-1").succeeds();
    assert!(ws.repo("app").has("main", "a.txt"));
}

#[test]
fn a_hook_that_cannot_run_on_the_base_is_reported_once_and_holds_nothing() {
    for (event, body) in [
        ("pre-commit", "echo start the daemon first; exit 1"),
        ("pre-commit", "git diff --cached --quiet || no-such-linter"),
        (
            "pre-commit",
            "git diff --cached --name-only; echo no daemon; exit 1",
        ),
        ("commit-msg", "echo start the daemon first; exit 1"),
        ("commit-msg", r#"cat "$1" | no-such-linter"#),
    ] {
        let ws = tasks(2);
        hook(&ws, event, body);
        let run = ws.orc("run").succeeds();
        let said = format!("{}{}", run.stdout, run.stderr);
        assert_eq!(
            said.matches(&format!("`{event}` hook of `app` cannot run"))
                .count(),
            1,
            "{said}"
        );
        assert_eq!(ws.attempts().len(), 2);
    }
}

#[test]
fn a_scanner_with_an_old_finding_on_the_base_holds_only_a_change_that_adds_one() {
    let ws = tasks(2);
    ws.repo("app").commit("old", "FORBIDDEN");
    hook(&ws, "pre-commit", "! git grep --cached -n FORBIDDEN");
    ws.config("run.attempts = 1")
        .worker("if [ $ORC_TASK = t-1 ]; then echo FORBIDDEN > new; else touch harmless; fi; ok");

    ws.orc("run").exits(3);

    assert_eq!(ws.state("t-1"), "review/decision");
    assert_eq!(ws.state("t-2"), "closed/landed");
}

#[test]
fn a_hook_that_fails_with_nothing_staged_still_counts() {
    let ws = one_task();
    hook(
        &ws,
        "pre-commit",
        &format!("set -e; git diff --cached --name-only | grep -q .; {SCANNER}"),
    );
    ws.config("run.attempts = 1")
        .worker("echo FORBIDDEN > notes; ok")
        .orc("run")
        .exits(3)
        .says("pre-commit");
}

#[test]
fn the_message_lands_as_the_hooks_leave_it() {
    let ws = one_task();
    hook(
        &ws,
        "prepare-commit-msg",
        r#"git interpret-trailers --in-place --trailer "Source: $2" "$1""#,
    );
    hook(
        &ws,
        "commit-msg",
        r#"git interpret-trailers --in-place --trailer "Change-Id: I$(git write-tree)" "$1""#,
    );
    ws.orc("run").succeeds();

    let app = ws.repo("app");
    let change_id = format!("Change-Id: I{}", app.tip("main^{tree}"));
    assert_mentions(
        &app.git("log -1 --format=%(trailers) main"),
        &["Orc-Task: t-1", "Source: message", &change_id],
    );
}

#[test]
fn where_commit_msg_refuses_the_title_the_workers_subject_lands() {
    for (worker, attempts) in [
        ("touch a; git add a; git commit -m 'feat: add a'; ok", 1),
        ("touch a; ok 'feat: add a'", 1),
        (
            r#"touch a; if grep 'has no type' "$PROMPT"; then git commit --allow-empty -m 'feat: add a'; fi; ok"#,
            2,
        ),
    ] {
        let ws = one_task();
        hook(&ws, "commit-msg", CONVENTIONAL);
        ws.checks(["! git log --format=%s origin/main.. | grep -v '^feat: '"]);
        ws.worker(worker).orc("run").succeeds();
        assert_eq!(
            (&*ws.repo("app").subjects("main")[0], ws.attempts().len()),
            ("feat: add a", attempts)
        );
    }
}

#[test]
fn a_message_that_stays_refused_waits_for_a_person() {
    let ws = one_task();
    hook(&ws, "commit-msg", CONVENTIONAL);
    ws.orc("run")
        .exits(3)
        .says("the `commit-msg` hook refuses it");
    ws.orc("decide ship t-1").succeeds();
    assert_eq!(ws.repo("app").subjects("main")[0], "Task 1");
}

#[test]
fn a_flows_merge_squash_and_revert_get_messages_that_commit_msg_accepts() {
    for (strategy, subject) in [("merge", "chore: merge feat/x"), ("squash", "feat: add a")] {
        let ws = flow_with("touch a; ok 'feat: add a'", |ws| {
            hook(ws, "commit-msg", CONVENTIONAL);
            ws.config(&format!("repo.strategy = '{strategy}'"));
        });
        let app = ws.repo("app");
        app.git("commit --allow-empty -m 'fix: meanwhile'");

        ws.orc("land feat/x").succeeds();
        assert_eq!(app.subjects("main")[0], subject);
        ws.orc("land feat/x --revert").succeeds();
        assert_eq!(app.subjects("main")[0], "revert: feat/x");
        ws.orc("land feat/x").succeeds();
        assert!(app.has("main", "a") && app.subjects("main")[0].contains(": "));
    }
}

#[test]
fn pre_push_gets_gits_arguments_and_input_and_can_stop_the_push() {
    let ws = flow_with("touch a; ok", |_| {});
    let (app, origin) = (ws.repo("app"), ws.repo("app").add_origin());
    let (before, head) = (app.tip("main"), app.tip("feat/x"));
    hook(
        &ws,
        "pre-push",
        r#"read -r line; test ! -e a || echo "$1 $2 $line $GIT_LFS_SKIP_PUSH" > "$SCRATCH/pushed"
           case $line in *refs/heads/main*) test -e "$SCRATCH/allowed" || { echo not to main; exit 1; } esac"#,
    );

    ws.orc("land feat/x --push")
        .fails()
        .says("the `pre-push` hook refuses it")
        .says("not to main");
    assert_eq!([origin.tip("main"), app.tip("main")], [before.as_str(); 2]);
    let url = origin.path().display();
    assert_eq!(
        ws.evidence("pushed"),
        format!("origin {url} refs/heads/main {head} refs/heads/main {before} 1")
    );

    ws.raise("allowed");
    ws.orc("land feat/x --push").succeeds();
    assert_eq!(origin.tip("main"), head);
}

#[test]
fn a_pre_push_that_cannot_run_holds_nothing() {
    let ws = flow_with("touch a; ok", |_| {});
    let origin = ws.repo("app").add_origin();
    hook(&ws, "pre-push", "no-such-tool");
    ws.orc("land feat/x --push")
        .succeeds()
        .says("`pre-push` hook of `app` cannot run");
    assert!(origin.has("main", "a"));
}

#[test]
fn a_refusal_in_one_repo_stops_ship_before_any_repo_is_pushed() {
    let (ws, github) = crate::ship::finished();
    let body = r#"read -r from new to old; echo "$to $old" >> "$SCRATCH/pushes"
        test ! -e t-1.txt || test -e "$SCRATCH/allowed" || { echo not yet; exit 1; }"#;
    script(&ws, "api/.git/hooks/pre-push", body);

    ws.orc("ship --yes")
        .fails()
        .says("cannot push `feat/sso` of `api`")
        .says("not yet");
    assert!(github.pulls("ui").is_empty() && github.pulls("api").is_empty());
    assert_mentions(
        &ws.evidence("pushes"),
        &[&format!("refs/heads/feat/sso {}", "0".repeat(40))],
    );

    ws.raise("allowed");
    ws.orc("ship --yes").succeeds();
    assert_eq!(github.pulls("api").len(), 1);
}
