//! What workers, `setup` and checks can reach.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use orc_testkit::{Running, Workspace};

use crate::fixtures::{one_task, tasks, text, two_repos};

pub fn home_file(ws: &Workspace, path: &str) -> PathBuf {
    let path = ws.home().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, "dummy\n").unwrap();
    path
}

/// Whether `doctor` lists `kind` among what this kernel confines.
fn enforces(ws: &Workspace, kind: &str) -> bool {
    let report = ws.orc("doctor --json").json();
    let finding = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["name"] == "sandbox")
        .unwrap();
    let message = text(&finding["message"]);
    let name = if cfg!(target_os = "linux") {
        "Landlock ABI"
    } else {
        "Seatbelt"
    };
    assert!(
        message.starts_with(name) && message.contains(kind),
        "{message}"
    );
    message
        .split("It leaves open")
        .next()
        .unwrap()
        .contains(kind)
}

/// Lands `t-1` with `setup`, the worker and a check each trying every command, and asserts which ones worked.
#[track_caller]
pub fn assert_reach(ws: &Workspace, allowed: &[&str], denied: &[&str]) {
    let tries = allowed.iter().chain(denied).enumerate();
    let tries = tries
        .map(|(number, command)| format!("if ({command}) >/dev/null; then echo {number}; fi\n"));
    fs::write(ws.scratch().join("tries"), tries.collect::<String>()).unwrap();
    let job = |name| format!(r#"sh "$SCRATCH/tries" > "$SCRATCH/{name}""#);
    ws.config(&format!("repo.setup = '{}'", job("setup")))
        .checks([job("check").as_str()]);
    ws.worker(&format!("{}; touch done; ok", job("worker")))
        .orc("run t-1")
        .succeeds();
    for name in ["setup", "worker", "check"] {
        let all = [allowed, denied].concat();
        let worked: Vec<_> = ws
            .evidence(name)
            .lines()
            .map(|number| all[number.parse::<usize>().unwrap()])
            .collect();
        assert_eq!(worked, allowed, "in the {name}");
    }
}

/// `t-1` is a task of `ui`, which needs `api`. Jobs know the workspace as `$ROOT`, and the
/// user's home as `$USERS`.
fn with_sibling() -> Workspace {
    let ws = two_repos();
    ws.config("repos.ui.needs = ['api']")
        .job_env("ROOT", ws.root())
        .job_env("USERS", ws.home())
        .orc("task add Look --repo ui")
        .succeeds();
    ws
}

#[test]
fn jobs_write_only_their_own_folders() {
    let ws = with_sibling();
    for file in [
        ".cargo/bin/tool",
        ".cargo/config.toml",
        ".cargo/registry/index",
        ".claude/settings.json",
    ] {
        home_file(&ws, file);
    }
    let allowed = [
        "touch new && rm new",
        "touch $TMPDIR/new",
        "mkdir -p ~/.cargo/registry && echo >> ~/.cargo/registry/index",
        "echo > /dev/null",
    ];
    let denied = [
        "echo >> $ROOT/ui/README.md",
        "touch $ROOT/ui/new",
        "rm $ROOT/ui/README.md",
        "echo >> $ROOT/orc.toml",
        "echo >> $ROOT/.orc/orc.db",
        "echo >> $ROOT/ui/.git/config",
        "touch $ROOT/ui/.git/objects/new",
        "git -C $ROOT/ui branch planted",
        "git push $ROOT/ui HEAD:refs/heads/planted",
        "git rev-parse HEAD > $ROOT/ui/.git/refs/heads/main",
        "git push origin HEAD:refs/heads/planted",
        "echo >> ../api/README.md",
        "touch ../new",
        "touch ../.orc/control/ui/git/new",
        "echo >> ~/.cargo/bin/tool",
        "touch $USERS/.cargo/bin/new",
        "echo >> $USERS/.cargo/registry/index",
        "echo >> $USERS/.cargo/config.toml",
        "echo >> $USERS/.gitconfig",
        "echo >> $USERS/.claude/settings.json",
        "ln $USERS/.gitconfig $TMPDIR/hard",
        "ln -sf $USERS/.gitconfig $TMPDIR/soft && echo >> $TMPDIR/soft",
        "mv $USERS/.gitconfig $TMPDIR",
    ];
    assert_reach(&ws, &allowed, &denied);
    assert_eq!(ws.repo("ui").branches(), ["main"]);
}

#[test]
fn only_the_worker_writes_the_agents_folder() {
    let ws = one_task();
    ws.worker(
        r#"touch "$ORC_AGENT_HOME/state" done; echo "$ORC_AGENT_HOME" > "$SCRATCH/folder"; ok"#,
    );
    ws.checks([r#"! touch "$(cat "$SCRATCH/folder")/other""#])
        .orc("run")
        .succeeds();
}

#[test]
fn jobs_read_everything_but_the_workspace_and_credentials() {
    let ws = with_sibling();
    ws.config("sandbox.readable = ['~/notes', '~/.config/tool']");
    for file in [
        ".ssh/id_ed25519",
        ".config/gh/hosts.yml",
        ".config/tool/settings",
        "notes",
    ] {
        home_file(&ws, file);
    }
    symlink(ws.home().join(".ssh"), ws.home().join("keys")).unwrap();
    let allowed = [
        "cat ~/notes",
        "cat ~/.config/tool/settings",
        "cat ../api/README.md",
        "git log",
        "git fetch -q",
    ];
    let denied = [
        "cat $USERS/.ssh/id_ed25519",
        "cat $USERS/keys/id_ed25519",
        "cat $USERS/.config/gh/hosts.yml",
        "cat $ROOT/orc.toml",
        "cat $ROOT/.orc/orc.db",
        "cat $ROOT/api/README.md",
        "cat $ROOT/ui/README.md",
        "cat $ROOT/ui/.git/config",
    ];
    assert_reach(&ws, &allowed, &denied);
}

#[test]
fn a_worker_cannot_reach_another_attempts_tree() {
    let ws = tasks(2);
    ws.worker(
        r#"if [ $ORC_TASK = t-1 ]; then pwd > "$SCRATCH/tree"; raise there; await tried; else
               await there; other=$(cat "$SCRATCH/tree")
               if cat "$other/README.md" || touch "$other/new"; then raise reached; fi; raise tried
           fi; touch $ORC_TASK; ok"#,
    );
    ws.orc("run --workers 2").succeeds();
    assert!(!ws.raised("reached"));
}

#[test]
fn forge_tokens_and_the_users_sockets_are_not_in_the_environment() {
    let ws = one_task();
    for name in [
        "GH_TOKEN",
        "GITHUB_TOKEN",
        "GITEA_TOKEN",
        "GITLAB_TOKEN",
        "SSH_AUTH_SOCK",
    ] {
        ws.env(name, "dummy-secret");
    }
    ws.job_env("OTHER", "kept");
    assert_reach(&ws, &["test $OTHER = kept"], &["env | grep dummy-secret"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn a_worker_cannot_read_a_token_out_of_orcs_own_environment() {
    let ws = one_task();
    ws.env("GH_TOKEN", "dummy-secret").worker(
        r#"orc=$(cut -d' ' -f4 /proc/$PPID/stat); grep -q orc /proc/$orc/cmdline
           if grep -q dummy-secret /proc/$orc/environ; then raise read; fi; touch done; ok"#,
    );
    ws.orc("run").succeeds();
    assert!(!ws.raised("read"));
}

/// The path is relative, because that of a job's home can be too long for a socket's address.
const CONNECT: &str =
    r#"cd ~ && perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => "agent.sock") or exit 1'"#;

#[test]
fn a_unix_socket_is_out_of_reach_where_the_kernel_can_tell() {
    let ws = one_task();
    let _listener = UnixListener::bind(ws.home().join("agent.sock")).unwrap();
    if enforces(&ws, "unix sockets") {
        assert_reach(&ws, &[], &[CONNECT])
    } else {
        assert_reach(&ws, &[CONNECT], &[])
    }
}

#[test]
fn an_allowed_socket_is_in_reach_and_keeps_its_variable() {
    let ws = one_task();
    let _listener = UnixListener::bind(ws.home().join("agent.sock")).unwrap();
    ws.env("SSH_AUTH_SOCK", ws.home().join("agent.sock"))
        .config("sandbox.sockets = ['$SSH_AUTH_SOCK']");
    assert_reach(&ws, &[CONNECT, "test -S \"$SSH_AUTH_SOCK\""], &[]);
}

/// Starts a process outside the sandbox, which leaves its id in the evidence `pid`.
fn start_bystander(ws: &Workspace) -> Running {
    let bystander = ws
        .program("sh", "-c")
        .arg(r#"echo $$ > "$SCRATCH/pid"; exec tail -f /dev/null"#);
    let mut bystander = bystander.spawn();
    bystander.until("it has started", || {
        ws.raised("pid") && !ws.evidence("pid").is_empty()
    });
    bystander
}

#[test]
fn truncating_and_signalling_are_stopped_where_the_kernel_can() {
    let ws = one_task();
    home_file(&ws, "notes");
    ws.config("sandbox.readable = ['~/notes']");
    let bystander = start_bystander(&ws);
    let tries = [
        (
            "truncating",
            "perl -e 'truncate shift, 0 or exit 1' ~/notes",
        ),
        ("signals", r#"kill -0 $(cat "$SCRATCH/pid")"#),
    ];
    let those = |stopped| {
        Vec::from_iter(
            tries
                .iter()
                .filter(|it| enforces(&ws, it.0) == stopped)
                .map(|it| it.1),
        )
    };
    assert_reach(&ws, &those(false), &those(true));
    bystander.kill();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs prlimit")]
fn a_job_changes_its_own_limits_and_only_reads_those_of_other_processes() {
    let ws = one_task();
    let bystander = start_bystander(&ws);
    let prlimit = r#"prlimit --pid $(cat "$SCRATCH/pid")"#;
    assert_reach(
        &ws,
        &["ulimit -n 64", &format!("{prlimit} --nofile")],
        &[&format!("{prlimit} --nofile=64")],
    );
    bystander.kill();
}

fn also_writable(ws: &Workspace, path: &str) {
    ws.config(&format!("sandbox.writable = ['$SCRATCH', '{path}']"));
}

#[test]
fn the_lists_widen_and_narrow_it() {
    let ws = with_sibling();
    for file in ["diary/today", ".ssh/known_hosts", ".ssh/id_ed25519"] {
        home_file(&ws, file);
    }
    ws.write("data/table", "")
        .config("sandbox = { readable = ['data', '~/.ssh/known_hosts'], hidden = ['~/diary'] }");
    also_writable(&ws, "~/.cache/browsers");
    assert_reach(
        &ws,
        &[
            "touch ~/.cache/browsers/new",
            "cat $ROOT/data/table",
            "cat ~/.ssh/known_hosts",
        ],
        &[
            "touch $USERS/.cache/new",
            "echo >> $ROOT/data/table",
            "cat $USERS/.ssh/id_ed25519",
            "cat $USERS/diary/today",
        ],
    );
}

#[test]
fn with_the_sandbox_off_only_the_tokens_are_withheld() {
    let ws = one_task();
    home_file(&ws, ".ssh/id_ed25519");
    ws.config("sandbox.enabled = false")
        .env("GH_TOKEN", "dummy");
    assert_reach(
        &ws,
        &["touch ~/new", "cat ~/.ssh/id_ed25519"],
        &["printenv GH_TOKEN"],
    );
    ws.orc("doctor").says("it is off");
}

#[test]
fn a_symlink_that_a_job_could_have_made_widens_nothing() {
    let ws = one_task();
    home_file(&ws, ".ssh/id_ed25519");
    home_file(&ws, ".cache/other");
    also_writable(&ws, "~/.cache");
    symlink(ws.home(), ws.home().join(".cache/pip")).unwrap();
    let tools = ws.root().join("bin");
    symlink(ws.home().join(".ssh"), &tools).unwrap();
    let path = std::env::var("PATH").unwrap();
    ws.env("PATH", format!("{path}:{}", tools.display()));
    ws.job_env("USERS", ws.home());
    assert_reach(
        &ws,
        &["touch $USERS/.cache/new"],
        &["touch $USERS/new", "cat $USERS/.ssh/id_ed25519"],
    );
}
