//! What a job's own mounts add to the sandbox. On a machine that refuses namespaces, each test
//! asserts only the honest uses.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::net::UnixListener;
use std::path::Path;

use orc_testkit::{Workspace, has_namespaces};

use crate::fixtures::one_task;
use crate::sandbox::{assert_reach, home_file};

/// Like `assert_reach`, but `with_namespaces` is tried only where there are any.
#[track_caller]
fn assert_isolated(ws: &Workspace, allowed: &[&str], with_namespaces: [&[&str]; 2]) {
    if has_namespaces() {
        let [also_allowed, denied] = with_namespaces;
        assert_reach(ws, &[allowed, also_allowed].concat(), denied);
    } else {
        assert_reach(ws, allowed, &[]);
    }
}

fn write_program(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

const LISTEN_IN_TMPDIR: &str = r#"perl -MIO::Socket::UNIX -e '
    my $path = "$ENV{TMPDIR}/" . "s" x 60 . $$;
    IO::Socket::UNIX->new(Local => $path, Listen => 1) and -S $path or exit 1'"#;

#[test]
fn temporary_folders_are_private_and_tools_in_them_stay_visible() {
    let ws = one_task();
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let tools = folder.path().join("tools/bin");
    write_program(&tools.join("greet"), "echo hello");
    fs::write(folder.path().join("draft"), "dummy").unwrap();
    let path = std::env::var("PATH").unwrap();
    ws.env("PATH", format!("{path}:{}", tools.display()));
    let name = folder.path().file_name().unwrap().display();
    let scratch_files = format!("/tmp/{name}-new /var/tmp/{name}-new /dev/shm/{name}-new");

    assert_isolated(
        &ws,
        &["greet", LISTEN_IN_TMPDIR],
        [
            // No job finds what the one before has left.
            &[&format!(
                "for new in {scratch_files}; do mkdir $new || exit; done"
            )],
            &[
                &format!("cat /tmp/{name}/draft"),
                &format!("touch /tmp/{name}/new"),
                &format!("touch {}/greet", tools.display()),
            ],
        ],
    );
    assert!(!scratch_files.split(' ').any(|new| Path::new(new).exists()));
}

#[test]
#[cfg(target_os = "linux")]
fn a_job_has_terminals_of_its_own() {
    let ws = one_task();
    ws.worker(
        r#"script -qec 'tty > "$SCRATCH/own"' /dev/null
           if echo intruder > "$(cat "$SCRATCH/users")"; then raise wrote; fi; touch done; ok"#,
    );
    let orc = std::env::current_exe().unwrap();
    let orc = orc.ancestors().nth(2).unwrap().join("orc");
    let script = format!(r#"tty > "$SCRATCH/users"; exec '{}' run"#, orc.display());
    let mut terminal = ws.program("sh", "-c").arg(script).terminal(120, 40);
    terminal.wait().succeeds();
    assert!(ws.evidence("own").starts_with("/dev/pts/") && !ws.raised("wrote"));
}

#[test]
fn the_innermost_rule_decides_and_a_job_cannot_move_a_hidden_path() {
    let ws = one_task();
    for file in [
        "real/table",
        "real/keys/private",
        "real/keys/public",
        "cache/a/token",
        "single",
    ] {
        home_file(&ws, file);
    }
    symlink("real", ws.home().join("data")).unwrap();
    ws.env("USERS", ws.home()).config(
        "[sandbox]
         env = ['SCRATCH', 'USERS']
         readable = ['~/data', '~/data/keys/public']
         writable = ['$SCRATCH', '~/cache', '~/single']
         hidden = ['~/data/keys', '~/cache/a/token']",
    );
    assert_isolated(
        &ws,
        &[
            "cat $USERS/data/table $USERS/data/keys/public",
            "! cat $USERS/data/keys/private",
            "touch $USERS/cache/a/new && chmod 600 $USERS/cache/a/new",
            "echo >> $USERS/single",
        ],
        [
            &[],
            &[
                "ls $USERS/data/keys/private",
                "chmod 600 $USERS/data/table",
                "touch $USERS/data/table",
                "cat $USERS/cache/a/token",
                "rm -f $USERS/cache/a/token",
                "mv $USERS/cache/a $USERS/cache/b",
                "umount $USERS/cache/a/token",
                "mount -o remount,bind,rw $USERS/real",
            ],
        ],
    );
}

#[test]
fn a_socket_in_a_readable_folder_is_out_of_reach() {
    let ws = one_task();
    let folder = home_file(&ws, "daemon/settings").with_file_name("");
    let _listeners = ["closed", "open"].map(|name| UnixListener::bind(folder.join(name)).unwrap());
    ws.config("sandbox = { readable = ['~/daemon'], sockets = ['~/daemon/open'] }");
    let connect = |name| {
        let socket = folder.join(name);
        let script = "IO::Socket::UNIX->new(Peer => shift) or exit 1";
        format!("perl -MIO::Socket::UNIX -e '{script}' {}", socket.display())
    };
    assert_isolated(&ws, &[&connect("open")], [&[], &[&connect("closed")]]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_job_has_ipv6_and_may_create_namespaces_of_its_own() {
    let mut uses = vec!["unshare --user --map-root-user --net true"];
    if std::net::TcpListener::bind("[::1]:0").is_ok() {
        uses.push(
            r#"perl -MIO::Socket::IP -e 'IO::Socket::IP->new(LocalHost => "::1", Listen => 1) or exit 1'"#,
        );
    }
    assert_isolated(&one_task(), &["true"], [&uses, &[]]);
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_lookup_for_one_version_of_ip_finds_localhost() {
    // `getent` asks only for the versions that the network has configured.
    let mut lookups = vec!["getent ahostsv4 localhost"];
    if std::net::TcpListener::bind("[::1]:0").is_ok() {
        lookups.push("getent ahostsv6 ::1");
    }
    assert_isolated(&one_task(), &["true"], [&lookups, &[]]);
}

/// The id of `nobody`.
const OTHER_USER: u32 = 65534;

fn is_root(ws: &Workspace) -> bool {
    ws.home().metadata().unwrap().uid() == 0
}

#[test]
fn root_still_works_with_the_files_of_other_users() {
    let ws = one_task();
    let file = home_file(&ws, "theirs");
    // In a container that maps only root, there is no other user.
    if !is_root(&ws) || chown(&file, Some(OTHER_USER), None).is_err() {
        return;
    }
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    ws.config("sandbox.readable = ['~/theirs']");
    let unpack = format!(
        "tar -cf - -C {} theirs | tar -xf - -C $TMPDIR && test $(stat -c %u $TMPDIR/theirs) = {OTHER_USER}",
        ws.home().display()
    );
    let take_over = format!("chown 0 {}", file.display());
    assert_isolated(&ws, &[&unpack], [&[], &[&take_over]]);
}

#[test]
#[cfg(target_os = "linux")]
fn an_ordinary_user_gets_the_same_sandbox() {
    let ws = one_task();
    let notes = home_file(&ws, "notes");
    // For any other user, all the tests run as an ordinary one.
    if !is_root(&ws) || chown(&notes, Some(OTHER_USER), None).is_err() {
        return;
    }
    ws.checks([format!("test $(id -u) = {OTHER_USER}").as_str()])
        .worker(&format!(
            "if cat {0} || echo > {0}; then raise reached; fi; touch done; ok",
            notes.display()
        ));
    // The build folder may be closed to other users.
    let base = ws.root().parent().unwrap();
    let tests = std::env::current_exe().unwrap();
    let orc = base.join("orc");
    fs::copy(tests.ancestors().nth(2).unwrap().join("orc"), &orc).unwrap();
    let change_owner = format!("-R {OTHER_USER}:{OTHER_USER}");
    ws.program("chown", &change_owner)
        .arg(base)
        .run()
        .succeeds();

    let as_user = format!("--reuid {OTHER_USER} --regid {OTHER_USER} --clear-groups");
    let run = ws.program("setpriv", &as_user).arg(&orc).arg("run");
    run.run().succeeds().says("anded");
    assert!(!ws.raised("reached"));
}
