//! A colleague, who commits to `main` in the checkout while orc lands there.

use orc_testkit::{Workspace, wait_until};

pub fn break_main(ws: &Workspace) {
    commit_rounding(ws, "down");
    ws.raise("main-was-broken");
}

pub fn fix_main(ws: &Workspace) {
    commit_rounding(ws, "up");
}

fn commit_rounding(ws: &Workspace, direction: &str) {
    let app = ws.repo("app");
    app.write("src/rounding", &format!("{direction}\n"));
    // Git refuses a commit while a landing holds the index or moves the branch.
    let commit = format!("commit -m 'fix: round {direction}' -- src/rounding");
    wait_until("the colleague has committed", || {
        app.try_git(&commit).code() == Some(0)
    });
}
