//! A file that a worker wrote and that git ignores is saved and named. Caches and secrets are not.

use orc_testkit::{Repo, Workspace};

use crate::fixtures::{assert_mentions, one_task, text};
use crate::mcp_client::Mcp;

fn ignoring(rules: &str) -> Workspace {
    let ws = one_task();
    ws.repo("app").commit(".gitignore", rules);
    ws.repo("app").commit("src/main.js", "");
    ws
}

/// The one saved work that `orc restore` lists, checked out.
#[track_caller]
fn restored(ws: &Workspace) -> Repo {
    let listed = ws.orc("restore --json").succeeds().json();
    assert_eq!(listed.as_array().unwrap().len(), 1, "{listed}");
    let restored = ws
        .orc(&format!("restore {} --json", text(&listed[0]["id"])))
        .succeeds()
        .json();
    ws.repo_at(text(&restored["path"]))
}

#[test]
fn an_ignored_source_file_is_saved_and_named_when_the_rest_lands() {
    let ws = ignoring("lib/\n");
    ws.worker("mkdir src/lib; echo util > src/lib/util.js; echo more >> src/main.js; ok");
    ws.orc("run").succeeds().says("src/lib/util.js");

    assert!(!ws.repo("app").has("main", "src/lib/util.js"));
    ws.orc("task show t-1")
        .says("src/lib/util.js")
        .says("orc restore sv-1");
    ws.orc("log t-1").says("src/lib/util.js");
    ws.orc("cleanup").succeeds();
    let tree = restored(&ws);
    assert_eq!(
        [tree.read("src/lib/util.js"), tree.read("src/main.js")],
        ["util", "more"]
    );
}

#[test]
fn it_makes_no_difference_which_rule_hides_a_file_or_where_it_lies() {
    let written = [
        "new/deep/a.gen",
        "global.txt",
        "local.txt",
        "src/target/B.java",
        "src/build/c.js",
        "lib/repo/d.js",
    ];
    for more in [
        "",
        "echo own.txt >> .gitignore; echo own > own.txt; git init -q empty",
    ] {
        let ws = ignoring("*.gen\ntarget/\nbuild/\nlib/\n");
        ws.repo_at(ws.home())
            .write(".config/git/ignore", "global.txt\n");
        ws.repo("app")
            .write(".git/info/exclude", "/orc.toml\nlocal.txt\n");
        let paths = if more.is_empty() {
            &written[..3]
        } else {
            &written[..]
        };
        let write = format!(
            "for p in {}; do mkdir -p $(dirname $p); echo $p > $p; done",
            paths.join(" ")
        );
        let nest = "test ! -d lib || git init -q lib/repo";
        ws.worker(&format!("{write}; {nest}; touch new/kept\n{more}\nok"))
            .orc("run")
            .succeeds();

        let (tree, shown) = (restored(&ws), ws.orc("task show t-1").stdout);
        for path in paths {
            assert_eq!(tree.read(path), *path);
        }
        assert_mentions(&shown, paths);
        assert_eq!(tree.has("HEAD", "own.txt"), !more.is_empty());
    }
}

#[test]
fn a_worker_that_wrote_only_an_ignored_file_has_it_saved_and_the_next_can_bring_it_back() {
    let ws = ignoring("lib/\n");
    ws.worker("mkdir -p new/lib; echo util > new/lib/util.js; ok")
        .orc("run")
        .exits(3)
        .says("wrote only files that git ignores: `new/lib/util.js`")
        .says("orc restore t-1")
        .omits("changed nothing");
    assert_eq!(ws.state("t-1"), "blocked/no_change");
    let restored = ws.orc("restore t-1 --json").succeeds().json();
    assert_eq!(
        ws.repo_at(text(&restored["path"])).read("new/lib/util.js"),
        "util"
    );

    ws.orc("task retry t-1").succeeds();
    ws.worker(r#"$(grep -o 'git checkout [0-9a-f]* --' "$PROMPT") new/lib/util.js; ok"#)
        .orc("run")
        .succeeds();
    assert_mentions(&ws.prompt("t-1"), &["`new/lib/util.js`"]);
    assert_eq!(ws.repo("app").show("main", "new/lib/util.js"), "util");
}

#[test]
fn caches_build_output_and_what_setup_made_are_not_work() {
    let ws = ignoring("target/\nnode_modules/\n__pycache__/\ndist/\ngen/\n*.o\n*.log\n/app\n");
    ws.config("repo.setup = 'mkdir -p gen; echo made > gen/schema.js'");
    ws.worker(
        "mkdir -p target node_modules src/__pycache__ dist; touch target/a node_modules/b src/__pycache__/c src/d.o
         echo ran > test.log; head -c 300000 /dev/zero > dist/bundle.js; cp /bin/sh app
         echo 'load(\"dist/bundle.js\", \"gen/schema.js\")' > src/main.js; ok",
    );
    ws.orc("run").succeeds().omits("git ignores");

    assert_eq!(ws.attempts(), ["t-1#1"]);
    assert_eq!(ws.orc("restore --json").json(), serde_json::json!([]));
    let ever_stored = ws.repo("app").git("log --all --format= --name-only");
    for path in [
        "target/",
        "node_modules/",
        "__pycache__",
        "d.o",
        "gen/",
        "bundle.js",
    ] {
        assert!(!ever_stored.contains(path), "{ever_stored}");
    }
}

#[test]
fn a_small_file_in_a_folder_of_build_output_can_still_be_restored() {
    let ws = ignoring("build/\n");
    ws.worker("mkdir build; echo deploy > build/deploy.sh; touch made; ok")
        .orc("run")
        .succeeds();
    ws.orc("log t-1").says("`build`");
    let restored = ws.orc("restore t-1 --json").succeeds().json();
    assert_eq!(
        ws.repo_at(text(&restored["path"])).read("build/deploy.sh"),
        "deploy"
    );
}

#[test]
fn included_files_their_copies_and_huge_files_are_never_saved() {
    let ws = ignoring(".env*\n*.bak\n*.data\n");
    ws.write(".worktreeinclude", ".env*\n")
        .write(".env", "secret");
    ws.worker(
        "cp .env copy.bak; echo key > .env.local; truncate -s 200M huge.data; echo few > small.data; touch made; ok",
    );
    ws.orc("run").succeeds();

    ws.orc("task show t-1")
        .says("Not saved")
        .says("huge.data")
        .says(".env.local");
    assert_eq!(
        ws.repo("app")
            .git("log --all --full-history --oneline -- .env .env.local copy.bak huge.data"),
        ""
    );
    assert_eq!(restored(&ws).read("small.data"), "few");
}

#[test]
fn an_ignored_file_in_a_submodule_is_saved_beside_it() {
    let ws = one_task();
    let lib = ws.init_repo(ws.scratch().join("lib").to_str().unwrap());
    lib.commit(".gitignore", "*.gen\n");
    ws.repo("app")
        .git("config --global protocol.file.allow always");
    ws.repo("app")
        .git(&format!("submodule add {} lib", lib.path().display()));
    ws.repo("app").git("commit -m Submodule");

    ws.worker("echo mine > lib/a.gen; touch made; ok")
        .orc("run")
        .succeeds()
        .says("lib/a.gen");
    assert_eq!(restored(&ws).read("lib.ignored/a.gen"), "mine");
}

#[test]
fn a_change_that_imports_an_ignored_file_goes_back_to_its_worker() {
    let ws = ignoring("lib/\n");
    ws.worker(
        r#"if [ $ORC_ATTEMPT = 1 ]; then
               mkdir src/lib; echo util > src/lib/util.js; echo "require('./lib/util')" > src/main.js
           else
               $(grep -o 'git checkout [0-9a-f]* -- src/lib/util.js' "$PROMPT")
           fi; ok"#,
    );
    ws.orc("run").succeeds();
    assert_mentions(&ws.prompt("t-1"), &["refers to `src/lib/util.js`"]);
    assert_eq!(ws.repo("app").show("main", "src/lib/util.js"), "util");
}

#[test]
fn a_clients_ignored_file_is_saved_once_before_its_worktree_is_updated() {
    let ws = ignoring("lib/\n");
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.create();
    mcp.write(&tree, "src/main.js", "more");
    mcp.write(&tree, "src/lib/util.js", "util");
    mcp.judged(&tree);
    mcp.on("update_worktree", &tree);
    mcp.on("cleanup_worktree", &tree);
    assert_eq!(restored(&ws).read("src/lib/util.js"), "util");
}
