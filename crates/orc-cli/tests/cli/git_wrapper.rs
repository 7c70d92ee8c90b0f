//! Puts a script between orc and git, so that a test can act at the moment of one git command.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use orc_testkit::Workspace;

/// Runs `script` before each git command that orc runs on the user's repo. It has the command's arguments, and git
/// itself as `$GIT`.
pub fn before_git(ws: &Workspace, script: &str) {
    let git = ws
        .program("sh", "-c 'command -v git'")
        .run()
        .succeeds()
        .stdout;
    let (root, scratch, git) = (ws.root().display(), ws.scratch(), git.trim());
    let wrapper = format!(
        "#!/bin/sh\nGIT='{git}' SCRATCH='{}'\ncase \"$GIT_DIR\" in '{root}'/*) ({script}\n) </dev/null;; esac\nexec \"$GIT\" \"$@\"\n",
        scratch.display()
    );
    let path = scratch.join("bin/git");
    fs::create_dir_all(scratch.join("bin")).unwrap();
    fs::write(&path, wrapper).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    ws.env(
        "PATH",
        format!(
            "{}/bin:{}",
            scratch.display(),
            std::env::var("PATH").unwrap()
        ),
    );
}
