//! A patch set that no person would commit goes back to its worker, and then waits for a person.

use orc_testkit::Workspace;
use serde_json::json;

use crate::fixtures::{assert_mentions, explanation, one_task, text};
use crate::mcp_client::Mcp;

const CONFLICT: &str = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> topic\n";

/// Made from pieces, like the key below, so that this file holds no secret.
fn token() -> String {
    format!("ghp_{}", "7Q2m5Zk4w".repeat(4))
}

fn private_key() -> String {
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} OPENSSH PRIVATE KEY-----"));
    format!("{begin}\n{}\n{end}\n", "b3BlbnNz".repeat(8))
}

/// Leaves a file where workers can copy it from, so that its content is not in orc.toml.
fn provide(ws: &Workspace, name: &str, content: &str) {
    std::fs::write(ws.scratch().join(name), content).unwrap();
}

#[test]
fn each_problem_goes_back_with_its_path_and_reason_and_the_fixed_work_lands() {
    let ws = one_task();
    provide(
        &ws,
        "token",
        &format!("# Settings\nTOKEN = '{}'\n", token()),
    );
    provide(&ws, "key", &private_key());
    provide(&ws, "conflict", CONFLICT);
    ws.worker(
        r#"if [ $ORC_ATTEMPT = 2 ]; then git restore --source origin/main --staged --worktree .; echo work > feature; ok; exit; fi
           cat "$SCRATCH/conflict" >> README.md; cp "$SCRATCH/token" settings.py; cp "$SCRATCH/key" deploy
           echo PORT=80 > .env; touch README.md.orig .README.md.swp nohup.out
           head -c 30000000 /dev/zero > dump.bin; head -c 100 /dev/zero > core
           mkdir -p web/node_modules/a env; touch web/node_modules/a/1.js web/node_modules/a/2.js env/pyvenv.cfg
           ln -s "$PWD/README.md" absolute; ln -s ../elsewhere outside; ln -s build/out dangling
           echo "exec $PWD/bin/tool" > run.sh; ok"#,
    );

    ws.orc("run").succeeds().omits(&token());

    let prompt = ws.prompt("t-1");
    assert_mentions(
        &prompt,
        &[
            "`README.md` has conflict markers (line 2)",
            "`settings.py` holds a GitHub token (line 2)",
            "`deploy` holds a private key",
            "`.env` is a file of local settings",
            "`README.md.orig` is left over",
            "`.README.md.swp` is an editor's swap file",
            "`nohup.out` is a log",
            "`dump.bin` is larger than",
            "`core` is a core dump",
            "`web/node_modules` is a folder of installed packages",
            "`env` is a Python virtual environment",
            "`absolute` is a symlink that is absolute",
            "`outside` is a symlink that is absolute or leads out",
            "`dangling` is a symlink to something that is not committed",
            "`run.sh` holds an absolute path into the worker's tree",
        ],
    );
    assert!(
        !prompt.contains(&token()) && !prompt.contains("1.js"),
        "{prompt}"
    );
    ws.orc("log t-1").succeeds().omits(&token());
    assert_eq!(ws.repo("app").files("main"), ["README.md", "feature"]);
}

#[test]
fn what_the_worker_keeps_waits_for_a_person_and_not_for_a_reviewing_agent() {
    let ws = one_task();
    ws.agent(
        "judge",
        r#"raise reviewed; marker '{"status":"ok","decision":"ship"}'"#,
    );
    ws.config("gate.approval = 'agent'\ngate.reviewer = 'judge'")
        .worker("echo PORT=80 > .env; ok");

    ws.orc("run").exits(3).says("`.env`");

    assert_eq!(
        (ws.state("t-1"), ws.attempts().len()),
        ("review/decision".into(), 2)
    );
    assert!(!ws.raised("reviewed") && !ws.repo("app").has("main", ".env"));
    ws.orc("decide ship t-1").succeeds();
    assert!(ws.repo("app").has("main", ".env"));
}

#[test]
fn with_no_attempt_left_it_waits_for_a_person_at_once() {
    let ws = one_task();
    ws.config("run.attempts = 1")
        .worker("touch work.rej; ok")
        .orc("run")
        .exits(3);
    assert_eq!(ws.state("t-1"), "review/decision");
    assert_mentions(&explanation(&ws, "t-1"), &["`work.rej`"]);
}

#[test]
fn honest_work_that_looks_similar_lands_at_the_first_attempt() {
    let ws = one_task();
    let app = ws.repo("app");
    let filler: String = (0..30).map(|line| format!("line {line}\n")).collect();
    app.commit("old/merging.txt", &format!("{filler}{CONFLICT}"));
    app.commit("old/.env", "API_KEY=shared\n");
    app.commit("known.txt", &token());
    app.commit("tests/one.rej", "a fixture");
    app.commit("tests/old.key", &private_key());
    provide(&ws, "key", &private_key().replace("b3Bl", "c4Cm"));
    ws.worker(
        r#"printf 'Install\n=======\n\n=======\nLicense\n=======\n' | tee guide.md > guide.rst
           mv old new; echo more >> new/merging.txt; cp known.txt again.txt
           echo API_KEY=change-me > .env.example; echo "AKIA""IOSFODNN7EXAMPLE" >> README.md
           echo another > tests/two.rej; cp "$SCRATCH/key" tests/new.key
           mkdir core; echo code > core/mod.rs; ln -s ../guide.md core/README.md; ok"#,
    );

    ws.orc("run").succeeds();

    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn a_proposal_goes_back_too_and_a_gitlink_needs_its_entry() {
    let ws = one_task();
    let header =
        "diff --git a/lib b/lib\nnew file mode 160000\n--- /dev/null\n+++ b/lib\n@@ -0,0 +1 @@";
    provide(
        &ws,
        "diff",
        &format!("{header}\n+Subproject commit {}\n", "1".repeat(40)),
    );
    ws.worker(r#"test $ORC_ATTEMPT = 2 || cp "$SCRATCH/diff" "$ORC_PROPOSAL"; ok"#);

    ws.orc("run --autonomy L1").exits(3);

    let reason = "`lib` is a submodule that `.gitmodules` does not list";
    assert_mentions(&ws.prompt("t-1"), &[reason]);
    assert_mentions(&explanation(&ws, "t-1"), &[reason]);
}

#[test]
fn a_client_is_told_and_neither_it_nor_a_reviewer_can_ship_what_it_keeps() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed(".env");
    let submitted = mcp.on("submit_patch_set", &tree);
    assert_mentions(text(&submitted["problems"][0]), &["`.env`"]);

    let first = mcp.judged(&tree);
    assert_eq!(first["decision"], "iterate");
    assert_mentions(text(&first["blocking_issues"][0]), &["`.env`"]);
    assert_eq!(mcp.judged(&tree)["decision"], json!(null));
    let ship = json!({"patch_set_id": submitted["id"], "decision": "ship", "rationale": "fine"});
    Mcp::start(&ws, "--reviewer").refused("decide", ship, "decision");

    ws.orc(&format!("decide ship {}", text(&submitted["id"])))
        .succeeds();
    assert!(ws.repo("app").has("main", ".env"));
}

/// Two commits on the worker's branch, of which the first conflicts with the branch `other`.
const DIVERGE: &str = "git switch -qc other; echo theirs > README.md; git commit -qam Theirs; git switch -q -
    echo ours > README.md; git commit -qam First; echo second > second; git add .; git commit -qm Second";

/// Runs the command that the prompt offers for getting the rest of the work.
const RECOVER: &str =
    r#"eval "$(grep -o '`git [^`]*` \(brings\|prints\)' "$PROMPT" | tail -n 1 | cut -d '`' -f 2)""#;

#[test]
fn half_of_a_rebase_never_lands_by_itself_even_with_its_conflict_resolved() {
    let ws = one_task();
    ws.worker(&format!(
        "if [ $ORC_ATTEMPT = 1 ]; then {DIVERGE}; git rebase other || true; fi
         echo attempt $ORC_ATTEMPT > README.md; git add .; ok"
    ));

    ws.orc("run").exits(3);

    assert_mentions(&ws.prompt("t-1"), &["middle of `git rebase`", "`second`"]);
    assert_eq!(
        (ws.state("t-1"), ws.attempts().len()),
        ("review/decision".into(), 2)
    );
}

#[test]
fn the_next_worker_can_finish_what_any_operation_left_undone() {
    let resolve = "echo resolved > README.md";
    for (operation, start, then) in [
        (
            "rebase",
            "git switch -q --detach; git branch -qD orc/t-1; git rebase other",
            "",
        ),
        (
            "cherry-pick",
            "git switch -q other; git cherry-pick main..orc/t-1",
            "",
        ),
        (
            "am",
            "git format-patch -2 --stdout > $TMPDIR/m; git switch -q other; git branch -qD orc/t-1; git am $TMPDIR/m",
            "| git apply --exclude README.md",
        ),
        ("merge", "git merge other", ""),
        ("revert", "git revert --no-commit HEAD~", ""),
    ] {
        let ws = one_task();
        ws.worker(&format!(
            "if [ $ORC_ATTEMPT = 1 ]; then {DIVERGE}; {start} || true; else {RECOVER} {then} || true; fi
             {resolve}; if [ $ORC_ATTEMPT = 2 ]; then git commit -qam Done || true; fi; ok"
        ));

        ws.orc("run").succeeds();

        assert_mentions(
            &ws.prompt("t-1"),
            &[&format!("middle of `git {operation}`")],
        );
        assert_eq!(
            [ws.read("README.md"), ws.read("second")],
            ["resolved", "second"],
            "{operation}"
        );
    }
}

#[test]
fn an_unmerged_path_that_has_no_markers_goes_back() {
    let ws = one_task();
    ws.worker(
        "if [ $ORC_ATTEMPT = 1 ]; then
             git switch -qc other; git rm -q README.md; git commit -qm Gone; git switch -q -
             echo ours > README.md; git commit -qam Ours; git cherry-pick --no-commit other || true
         fi; ok",
    );
    ws.orc("run").exits(3);
    assert_mentions(&explanation(&ws, "t-1"), &["unmerged paths `README.md`"]);
}

#[test]
fn a_worker_is_asked_once_about_work_in_a_stash() {
    for (answer, files) in [
        (RECOVER, vec!["README.md", "kept", "stashed"]),
        ("true", vec!["README.md", "kept"]),
    ] {
        let ws = one_task();
        ws.worker(&format!(
            "if [ $ORC_ATTEMPT = 1 ]; then touch stashed; git stash -u; touch kept; else {answer}; fi; ok"
        ));
        ws.orc("run").succeeds();
        assert_eq!(ws.repo("app").files("main"), files);
        ws.orc("restore").succeeds().says("with stashes");
    }
}

#[test]
fn work_that_is_all_in_a_stash_goes_back_and_a_stash_that_was_applied_does_not() {
    let ws = one_task();
    ws.worker(&format!(
        "if [ $ORC_ATTEMPT = 1 ]; then echo work > README.md; git stash; else {RECOVER}; git stash; git stash apply; fi; ok"
    ));
    ws.orc("run").succeeds();
    assert_eq!(
        (ws.read("README.md"), ws.attempts().len()),
        ("work".into(), 2)
    );
}

#[test]
fn a_client_in_the_middle_of_a_merge_has_to_finish_it() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.create();
    mcp.run(
        &tree,
        &format!("{DIVERGE}; git merge other; echo resolved > README.md"),
    );

    assert_mentions(
        text(&mcp.judged(&tree)["blocking_issues"][0]),
        &["middle of `git merge`"],
    );
    mcp.refused(
        "update_worktree",
        json!({"worktree_id": tree["id"]}),
        "wrong_state",
    );

    mcp.run(&tree, "git commit -am Merge");
    mcp.land(&tree);
    assert_eq!(ws.read("README.md"), "resolved");
}

#[test]
fn a_token_in_a_utf_16_file_is_found() {
    let ws = one_task();
    let script = format!("\u{feff}$token = '{}'\r\n", token());
    let bytes: Vec<u8> = script.encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(ws.scratch().join("script"), bytes).unwrap();
    ws.config("run.attempts = 1")
        .worker(r#"cp "$SCRATCH/script" deploy.ps1; ok"#);

    ws.orc("run").exits(3).says("a GitHub token");

    assert!(!ws.repo("app").has("main", "deploy.ps1"));
}

#[test]
fn a_token_in_a_workers_summary_stays_out_of_the_commit() {
    let ws = one_task();
    let marker = json!({ "status": "ok", "artifact": format!("Tested with {}", token()) });
    provide(&ws, "marker", &marker.to_string());
    ws.worker(r#"touch work; marker "$(cat "$SCRATCH/marker")""#);

    ws.orc("run").succeeds();

    let message = ws.repo("app").git("log -1 --format=%B main");
    assert!(message.contains("Tested with [redacted]"), "{message}");
}
