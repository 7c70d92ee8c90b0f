//! What jobs get of the user's home folder, environment and credentials.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use orc_testkit::{HttpServer, Workspace};

use crate::fixtures::one_task;
use crate::sandbox::assert_reach;

/// A lone repo with the task `t-1`. Jobs know the user's home as `$USERS`.
fn with_task() -> Workspace {
    let ws = one_task();
    ws.job_env("USERS", ws.home());
    ws
}

fn write_home(ws: &Workspace, path: &str, content: &str) {
    let path = ws.home().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn write_program(ws: &Workspace, path: &str, script: &str) {
    write_home(ws, path, &format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(ws.home().join(path), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn the_home_is_hidden_apart_from_toolchains_and_what_is_on_path() {
    let ws = with_task();
    for file in [
        "notes",
        ".netrc",
        ".mozilla/cookies",
        ".local/share/app/login",
        "bin/.env",
        "tool/lib/code",
        "tool/notes",
        ".rustup/settings.toml",
        "certs/ca.pem",
        "../outside/config/app/login",
    ] {
        write_home(&ws, file, "dummy\n");
    }
    write_program(&ws, "bin/plain", "true");
    write_program(&ws, "at-top", "true");
    write_program(
        &ws,
        "tool/bin/linked",
        r#"cat "$(dirname "$(readlink -f "$0")")/../lib/code""#,
    );
    write_program(&ws, "../outside/cargo/bin/cargo-tool", "true");
    write_home(&ws, "../outside/cargo/credentials.toml", "dummy\n");
    fs::create_dir(ws.home().join(".local/bin")).unwrap();
    symlink("../../tool/bin/linked", ws.home().join(".local/bin/linked")).unwrap();
    let (home, path) = (
        ws.home().display().to_string(),
        std::env::var("PATH").unwrap(),
    );
    let outside = ws.home().with_file_name("outside");
    ws.env(
        "PATH",
        format!("{home}:{home}/bin:{home}/.local/bin:{path}"),
    )
    .env("SSL_CERT_FILE", ws.home().join("certs/ca.pem"))
    .env("CARGO_HOME", outside.join("cargo"))
    .env("XDG_CONFIG_HOME", outside.join("config"));
    assert_reach(
        &ws,
        &[
            "plain",
            "at-top",
            "linked",
            "~/bin/plain",
            "$CARGO_HOME/bin/cargo-tool",
            "cat ~/.rustup/settings.toml",
            "cat $SSL_CERT_FILE",
            "touch ~/new",
        ],
        &[
            "cat $USERS/notes",
            "cat $USERS/.netrc",
            "cat $USERS/.mozilla/cookies",
            "cat $USERS/.local/share/app/login",
            "cat $USERS/bin/.env",
            "cat $USERS/tool/notes",
            "cat $USERS/../outside/config/app/login",
            "cat $USERS/../outside/cargo/credentials.toml",
            "touch ~/.rustup/new",
        ],
    );
    assert!(!ws.home().join("new").exists());
}

#[test]
fn a_script_that_a_command_names_is_visible_and_the_file_that_it_is_given_is_not() {
    let ws = with_task();
    write_program(&ws, "scripts/check", r#"! cat "$1""#);
    write_program(
        &ws,
        "agent.sh",
        r#"touch done; printf '===RESULT===\n{"status":"ok"}\n'"#,
    );
    write_home(&ws, "notes", "dummy\n");
    let home = ws.home().display().to_string();
    ws.config(&format!(
        "agents.scripted.command = ['sh', '{home}/agent.sh']"
    ))
    .checks([format!("true && ~/scripts/check {home}/notes").as_str()]);
    ws.orc("run").succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
}

#[test]
fn a_workspace_may_be_the_home() {
    let ws = one_task();
    ws.write(
        ".git/info/exclude",
        "/orc.toml\n/.local\n/.gitconfig\n/.nvm\n/notes\n",
    )
    .write(
        ".gitconfig",
        "[user]\nname = Ada\nemail = ada@example.invalid\n",
    )
    .write(".nvm/nvm.sh", "")
    .write("notes", "dummy")
    .env("HOME", ws.root())
    .job_env("USERS", ws.root());
    assert_reach(
        &ws,
        &["cat ~/.nvm/nvm.sh", "git log"],
        &["cat $USERS/notes", "cat $USERS/orc.toml"],
    );
}

#[test]
fn the_environment_is_an_allow_list_that_no_pattern_opens_to_credentials() {
    let ws = one_task();
    for (name, value) in [
        ("RUSTFLAGS", "-Dwarnings"),
        ("APP_MODE", "test"),
        ("TEST_API_KEY", "named"),
        ("UNLISTED", "dummy-secret"),
        ("APP_TOKEN", "dummy-secret"),
        ("APP_DATABASE", "postgres://me:dummy-secret@localhost/app"),
        ("ANTHROPIC_API_KEY", "dummy-secret"),
        ("GH_TOKEN", "dummy-secret"),
        ("RUSTC_WRAPPER", "sccache"),
    ] {
        ws.env(name, value);
    }
    ws.config("sandbox.env = ['SCRATCH', 'A*', 'RUST*', 'TEST_API_KEY', 'GH_TOKEN']");
    assert_reach(
        &ws,
        &[
            "printenv RUSTFLAGS",
            "printenv APP_MODE",
            "printenv TEST_API_KEY",
        ],
        &["env | grep dummy-secret", "printenv RUSTC_WRAPPER"],
    );
}

#[test]
fn only_setup_gets_the_credentials_of_registries() {
    let ws = with_task();
    write_home(
        &ws,
        ".npmrc",
        "registry=https://npm.invalid/\n//npm.invalid/:_authToken=hush-npm\n//b.invalid/:_authToken=${FEED}\n",
    );
    write_home(
        &ws,
        ".cargo/credentials.toml",
        "[registry]\ntoken = 'hush-cargo'\n",
    );
    write_home(
        &ws,
        ".netrc",
        "machine pip.invalid password hush-netrc\nmachine forge.invalid password hush-forge\n",
    );
    ws.repo("app").commit(
        ".npmrc",
        "//c.invalid/:_authToken=${REPO_FEED}${OPENAI_API_KEY}\n",
    );
    ws.env("FEED", "hush-feed")
        .env("REPO_FEED", "hush-repo")
        .env("OPENAI_API_KEY", "hush-model")
        .env("PIP_INDEX_URL", "https://me:hush-pip@pip.invalid/simple");
    fs::write(
        ws.scratch().join("look"),
        r#"grep -q registry=https://npm.invalid/ ~/.npmrc && printenv PIP_INDEX_URL | grep -q pip.invalid || exit 1
           { env; grep -rh hush ~/; cat $USERS/.npmrc $USERS/.netrc; } | grep -o 'hush-[a-z]*' | sort | xargs > "$SCRATCH/$1""#,
    )
    .unwrap();
    ws.config(
        r#"repo.setup = 'sh $SCRATCH/look setup && echo "token = \"$FEED\"" > ~/.bunfig.toml'"#,
    )
    .checks(["sh $SCRATCH/look check"])
    .worker("sh $SCRATCH/look worker; touch done; ok");

    ws.orc("run").succeeds();

    assert_eq!(
        ws.evidence("setup"),
        "hush-cargo hush-feed hush-netrc hush-npm hush-pip hush-repo"
    );
    assert_eq!([ws.evidence("worker"), ws.evidence("check")], ["", ""]);
}

#[test]
fn a_mirror_that_the_users_settings_name_needs_no_setting() {
    let ws = one_task();
    let (mirror, other) = (HttpServer::local("package"), HttpServer::local("other"));
    write_home(
        &ws,
        ".config/pip/pip.conf",
        &format!(
            "[global]\nindex-url = {}\n# {}\n",
            mirror.url("/simple"),
            other.url("/")
        ),
    );
    let fetch = |server: &HttpServer| {
        let port = server.port();
        format!(
            r#"perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new("127.0.0.1:{port}") or exit 1; print $s "GET / HTTP/1.0\r\n\r\n"; <$s> or exit 1'"#
        )
    };
    assert_reach(&ws, &[&fetch(&mirror)], &[&fetch(&other)]);
}

#[test]
fn a_jobs_git_has_the_users_settings_and_no_token() {
    let ws = with_task();
    write_program(&ws, "filters/upper", "tr a-z A-Z");
    write_home(&ws, "ignored", "*.mine\n");
    write_home(
        &ws,
        "included",
        "[user]\nname = Ada\nemail = ada@example.invalid\n[alias]\nwho = config user.name\n",
    );
    let config = "[include]\npath = ~/included\n[core]\nexcludesFile = ~/ignored\n[filter \"upper\"]\nclean = ~/filters/upper\nrequired = true\nsmudge = cat\n\
                  [http]\nextraHeader = Authorization: Basic hush\n[url \"https://me:hush@forge.invalid/\"]\ninsteadOf = forge:\n";
    write_home(&ws, ".gitconfig", config);
    ws.repo("app")
        .commit(".gitattributes", "*.up filter=upper\n");
    assert_reach(
        &ws,
        &[
            "git who | grep Ada",
            "git check-ignore a.mine",
            "echo a > a$ORC_TASK.up && git add a$ORC_TASK.up && git show :a$ORC_TASK.up | grep A",
        ],
        &["git config --list | grep hush", "cat $USERS/.gitconfig"],
    );
    assert_eq!(ws.repo("app").show("main", "at-1.up"), "A");
}

#[test]
fn the_users_daemons_and_caches_stay_out_of_a_job_even_where_they_are_writable() {
    let ws = with_task();
    write_home(&ws, ".gradle/daemon/8.5/registry.bin", "");
    write_home(
        &ws,
        ".gradle/gradle.properties",
        "org.gradle.parallel=true\n",
    );
    write_home(
        &ws,
        ".cargo/config.toml",
        "[build]\njobs = 2\nrustc-wrapper = 'sccache'\n",
    );
    ws.env("GRADLE_USER_HOME", ws.home().join(".gradle"))
        .env("npm_config_cache", ws.home().join("npm"))
        .config("sandbox.writable = ['$SCRATCH', '~/.gradle']");
    assert_reach(
        &ws,
        &[
            "grep parallel $GRADLE_USER_HOME/gradle.properties",
            "grep jobs ~/.cargo/config.toml",
            r#"test "$npm_config_cache" = ~/.npm"#,
            r#"printenv JAVA_TOOL_OPTIONS | grep -F "user.home=$HOME""#,
        ],
        &[
            "ls $GRADLE_USER_HOME/daemon",
            "ls ~/.gradle/daemon",
            "grep sccache ~/.cargo/config.toml",
        ],
    );
}
