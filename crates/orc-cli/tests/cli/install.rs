//! Completions, man pages and the release archive, outside any workspace.

use orc_testkit::Workspace;

#[test]
fn each_shell_gets_completions() {
    let ws = Workspace::empty();
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        ws.orc(&format!("completions {shell}"))
            .succeeds()
            .says("all-repos");
    }
    ws.write("orc.bash", &ws.orc("completions bash").succeeds().stdout);
    let tab = "source ./orc.bash; COMP_WORDS=(orc task ret); COMP_CWORD=2; _orc orc ret task; echo ${COMPREPLY[*]}";
    assert_eq!(
        ws.program("bash", "-c").arg(tab).run().succeeds().stdout,
        "retry\n"
    );
}

#[test]
fn each_command_has_a_man_page_with_its_examples() {
    let ws = Workspace::empty();
    ws.orc("man --dir share/man1").succeeds().says("share/man1");
    assert_eq!(
        ws.orc("man")
            .succeeds()
            .says(r"orc\-task(1)")
            .stdout
            .trim_end(),
        ws.read("share/man1/orc.1")
    );
    let page = ws.read("share/man1/orc-task-retry.1");
    assert!(
        page.contains(".SH EXAMPLES\n.nf\norc task retry t\\-3\n"),
        "{page}"
    );
    ws.orc("man --dir share/man1/orc.1 --json")
        .exits(1)
        .error("io");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs sha256sum")]
fn the_binary_of_a_release_archive_runs_the_demo() {
    let ws = Workspace::empty();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/release");
    let made = ws
        .program(script, "--out dist --gzip-level 1 --binary")
        .arg(env!("CARGO_BIN_EXE_orc"))
        .run()
        .succeeds();
    let name = made
        .stdout
        .trim()
        .rsplit('/')
        .next()
        .unwrap()
        .strip_suffix(".tar.gz")
        .unwrap();

    ws.program("sha256sum", &format!("--check {name}.tar.gz.sha256"))
        .dir("dist")
        .run()
        .succeeds();
    ws.program("tar", &format!("-xzf dist/{name}.tar.gz"))
        .run()
        .succeeds();
    let top = ws.root().join(name);
    for file in [
        "README.md",
        "LICENSE-MIT",
        "LICENSE-APACHE",
        "share/man/man1/orc.1",
        "share/zsh/site-functions/_orc",
    ] {
        assert!(top.join(file).is_file(), "{file}");
    }
    ws.program(top.join("bin/orc"), "demo")
        .env("ORC_DEMO_PAUSE", "0")
        .run()
        .succeeds()
        .says("Landed");
}
