//! Repos as people have them: with filters, hooks, signing, odd names and partial histories.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use orc_testkit::Workspace;

use crate::fixtures::{assert_mentions, explanation, one_task, text, two_repos};

fn script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Takes one task of `repo` from `start` to `cleanup`.
#[track_caller]
fn land_a_flow(ws: &Workspace, repo: &str) {
    ws.orc("start feat/x --all-repos").succeeds();
    ws.command("task add Work --flow feat/x")
        .arg(format!("--repo={repo}"))
        .run()
        .succeeds();
    for command in ["run --flow feat/x", "land feat/x", "cleanup feat/x"] {
        ws.orc(command).succeeds();
    }
}

/// `ui` keeps `*.dat` in upper case, by a program that the test can take away.
fn filtered(settings: &[&str]) -> Workspace {
    let ws = two_repos();
    let (ui, program) = (ws.repo("ui"), ws.scratch().join("case"));
    script(
        &program,
        "if [ $1 = clean ]; then tr a-z A-Z; else tr A-Z a-z; fi",
    );
    for way in ["clean", "smudge"] {
        ui.git(&format!(
            "config filter.vault.{way} '{} {way}'",
            program.display()
        ));
    }
    ui.commit(".gitattributes", "*.dat filter=vault\n");
    ui.commit("old.dat", "plain");
    settings
        .iter()
        .for_each(|setting| drop(ui.git(&format!("config filter.vault.{setting}"))));
    ws
}

#[test]
fn a_filter_shapes_the_files_of_every_tree() {
    let ws = filtered(&[]);
    ws.worker("cp old.dat new.dat; grep -q plain new.dat; ok")
        .checks(["test ! -e new.dat || grep plain new.dat"]);
    land_a_flow(&ws, "ui");
    assert_eq!(
        [ws.repo("ui").show("main", "new.dat"), ws.read("ui/new.dat")],
        ["PLAIN", "plain"]
    );
}

#[test]
fn a_missing_filter_is_named_and_nothing_starts() {
    for settings in [
        &[][..],
        &["required true"],
        &["process 'no-such-program filter-process'"],
    ] {
        let ws = filtered(settings);
        fs::remove_file(ws.scratch().join("case")).unwrap();
        ws.orc("start feat/x --all-repos")
            .fails()
            .says("filter `vault`");
        for name in ["api", "ui"] {
            assert_eq!(ws.repo(name).branches(), ["main"]);
            assert!(!ws.worktree(name, "feat/x").path().exists());
        }
        ws.orc("task add Work --repo ui").succeeds();
        ws.orc("run --all-repos").exits(3);
        assert_mentions(&explanation(&ws, "t-1"), &["filter `vault`"]);
        assert!(ws.attempts().is_empty());
    }
}

#[test]
fn odd_names_work_everywhere() {
    for name in ["my app", "café, thé", "it's \"x\"", "-rf"] {
        let ws = Workspace::with_repos([name, "plain"]);
        ws.job_env("NAME", name)
            .worker("mkdir -- \"$NAME\"; echo made > \"./$NAME/$NAME\"; ok");
        land_a_flow(&ws, name);
        assert_eq!(ws.repo(name).read(&format!("{name}/{name}")), "made");

        let exports = ws.orc("context --env").succeeds().stdout;
        let shown = ws
            .program("sh", "-c")
            .arg(format!(
                "{exports}\nprintf %s \"$ORC_WORKSPACE_REPO_LINES\""
            ))
            .run();
        assert!(shown.succeeds().stdout.lines().any(|line| line == name));

        ws.orc("start feat/y --all-repos").succeeds();
        let started = ws.orc("status feat/y --json").succeeds().json();
        let trees = started["flows"][0]["worktrees"].as_array().unwrap();
        let tree = ws.repo_at(text(
            &trees.iter().find(|tree| tree["repo"] == name).unwrap()["path"],
        ));
        tree.write(&format!("{name}.txt"), "mine");
        let saved = ws.orc("cleanup feat/y --force --json").succeeds().json();
        let id = saved["removed"]
            .as_array()
            .unwrap()
            .iter()
            .find_map(|item| item["saved"].as_str())
            .unwrap();
        let back = ws.repo_at(text(
            &ws.orc(&format!("restore {id} --json")).succeeds().json()["path"],
        ));
        assert_eq!(back.read(&format!("{name}.txt")), "mine");
    }
}

#[test]
fn a_relative_hook_runs_on_a_workers_commits_whether_or_not_it_is_tracked() {
    for tracked in [true, false] {
        let ws = Workspace::lone();
        let repo = ws.repo("app");
        script(&ws.root().join("hooks/pre-commit"), "echo rejected; exit 1");
        if tracked {
            repo.git("add hooks");
            repo.git("commit -m Hooks");
        }
        repo.git("config core.hooksPath hooks");
        let config = ws.read(".git/config");
        ws.worker(
            "touch made; git add made; git commit -m Mine > \"$SCRATCH/said\" 2>&1 || true; ok",
        );
        land_a_flow(&ws, "app");
        assert_eq!(
            [ws.evidence("said"), ws.read(".git/config")],
            ["rejected".into(), config]
        );
    }
}

#[test]
fn a_signer_that_waits_times_out_and_nothing_lands_unsigned() {
    let ws = one_task();
    let (repo, signer) = (ws.repo("app"), ws.scratch().join("signer"));
    script(&signer, "exec tail -f /dev/null");
    repo.git(&format!("config gpg.program {}", signer.display()));
    repo.git("config commit.gpgSign true");
    let before = repo.tip("main");
    ws.config("run.git_timeout = '1s'")
        .orc("run")
        .fails()
        .says("cannot sign")
        .says("1s");
    assert_eq!(repo.tip("main"), before);

    let signature = "-----BEGIN PGP SIGNATURE-----\\n\\nsigned\\n-----END PGP SIGNATURE-----\\n";
    script(
        &signer,
        &format!(
            "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '{signature}'"
        ),
    );
    ws.config("run.git_timeout = '1m'")
        .orc("task retry t-1")
        .succeeds();
    ws.orc("run").succeeds();
    assert_mentions(&repo.git("cat-file commit main"), &["gpgsig", "Task 1"]);
    assert_eq!(ws.attempts().len(), 1);
}

#[test]
fn clean_and_gc_during_a_run_lose_nothing() {
    let ws = Workspace::lone();
    let repo = ws.repo("app");
    ws.orc("start feat/x").succeeds();
    ws.worktree("app", "feat/x").write("notes", "mine");
    ws.orc("task add Work --flow feat/x").succeeds();
    ws.worker("touch one; git add one; git commit -qm One; raise working; await go; touch two; ok");
    ws.checks(["cd $SCRATCH; touch checking; until test -e pass || ! test -e checking; do sleep 0.02; done"]);
    let mut run = ws.spawn("run");
    for (reached, next) in [("working", "go"), ("checking", "pass")] {
        run.until(reached, || ws.raised(reached));
        for command in [
            "clean -fdx --exclude orc.toml",
            "reflog expire --expire=now --all",
            "gc --prune=now",
        ] {
            repo.git(command);
        }
        ws.raise(next);
    }
    run.wait().succeeds();
    ws.orc("land").succeeds();
    assert!(repo.has("main", "one") && repo.has("main", "two"));
    assert_eq!(ws.worktree("app", "feat/x").read("notes"), "mine");
    repo.git("fsck");
}

#[test]
fn shallow_partial_sparse_and_sha256_repos_work_from_start_to_landing() {
    let kinds = [
        "--depth 1",
        "--filter=blob:none",
        "--filter=tree:0",
        "--filter=blob:none --sparse",
        "",
    ];
    for (flags, format) in kinds
        .into_iter()
        .zip(["sha1", "sha1", "sha1", "sha1", "sha256"])
    {
        let ws = Workspace::with_repos(["other"]);
        let source = ws.repo_at(ws.scratch());
        source.git(&format!("init --object-format={format}"));
        source.git("config uploadpack.allowFilter true");
        source.commit("src/code", "one");
        source.commit("src/code", "two");
        ws.repo_at("").git(&format!(
            "clone {flags} file://{} app",
            source.path().display()
        ));
        source.commit("src/fetched", "three");

        ws.worker("cat src/code src/fetched > both; git add both; git commit -qm Mine; git rebase origin/main; ok");
        ws.orc("task add Direct --repo app").succeeds();
        ws.orc("run t-1").succeeds();
        assert_eq!(ws.read("app/both"), "twothree", "{flags}");
        assert!(
            ws.repo("app").git("log --all --format=%s").contains("Mine"),
            "{flags}"
        );

        source.commit("src/later", "four");
        ws.worker("cp src/later copy; ok");
        land_a_flow(&ws, "app");
        assert_eq!(ws.read("app/copy"), "four", "{flags}");
    }
}
