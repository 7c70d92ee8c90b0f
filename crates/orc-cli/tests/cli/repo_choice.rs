//! No command goes beyond its own repo unless a flag or a person says so.

use orc_testkit::Workspace;

const REPOS: [&str; 3] = ["api", "docs", "ui"];
const COMMANDS: [&str; 3] = ["start feat/sso", "run", "cleanup"];

fn three_repos() -> Workspace {
    Workspace::with_repos(REPOS)
}

/// With `t-1` in `api`, `t-2` in `docs` and `t-3` in `ui`.
fn a_task_in_each() -> Workspace {
    let ws = three_repos();
    for repo in REPOS {
        ws.orc(&format!("task add Work --repo {repo}")).succeeds();
    }
    ws
}

fn with_a_branch(ws: &Workspace) -> Vec<&str> {
    REPOS
        .into_iter()
        .filter(|repo| ws.repo(repo).branches() != ["main"])
        .collect()
}

fn with_landed_work(ws: &Workspace) -> Vec<&str> {
    REPOS
        .into_iter()
        .filter(|repo| ws.repo(repo).subjects("main").len() > 1)
        .collect()
}

/// A folder, the flags given there, and the repos that they mean.
const CHOICES: [(&str, &str, &[&str]); 6] = [
    (".", "--all-repos", &REPOS),
    (".", "--repos api,ui", &["api", "ui"]),
    (".", "--repo ui/ --repo docs --repo ui", &["docs", "ui"]),
    ("ui", "--this-repo", &["ui"]),
    ("ui", "--repo api", &["api"]),
    ("ui", "--all-repos", &REPOS),
];

#[test]
fn start_and_run_reach_the_repos_that_the_flags_name() {
    for (folder, flags, meant) in CHOICES.into_iter().chain([("ui", "", &["ui"][..])]) {
        let ws = a_task_in_each();
        ws.orc_in(folder, &format!("run {flags}")).succeeds();
        assert_eq!(with_landed_work(&ws), meant, "{flags}");
        ws.orc_in(folder, &format!("start feat/sso {flags}"))
            .succeeds();
        assert_eq!(with_a_branch(&ws), meant, "{flags}");
    }
}

#[test]
fn the_flags_narrow_the_cleanup_of_a_flow() {
    for (folder, flags, meant) in CHOICES.into_iter().chain([(".", "", &REPOS[..])]) {
        let ws = three_repos();
        ws.orc("start feat/sso --all-repos").succeeds();
        ws.orc_in(folder, &format!("cleanup feat/sso {flags}"))
            .succeeds();
        let left: Vec<_> = REPOS
            .into_iter()
            .filter(|repo| !meant.contains(repo))
            .collect();
        assert_eq!(with_a_branch(&ws), left, "{flags}");
    }
}

#[test]
fn the_flags_cannot_widen_a_flow() {
    let ws = three_repos();
    ws.orc("start feat/sso --repos api,ui").succeeds();
    for command in ["run --flow feat/sso", "cleanup feat/sso"] {
        ws.orc(&format!("{command} --repo docs --json"))
            .exits(2)
            .error("repo_not_in_flow");
    }
    assert_eq!(with_a_branch(&ws), ["api", "ui"]);
}

#[test]
fn any_two_flags_conflict() {
    let ws = three_repos();
    let flags = ["--repos api,ui", "--repo api", "--all-repos", "--this-repo"];
    for command in COMMANDS {
        for (index, one) in flags.iter().enumerate() {
            for other in &flags[index + 1..] {
                ws.orc_in("api", &format!("{command} {one} {other}"))
                    .exits(2)
                    .says("cannot be used with");
            }
        }
    }
}

#[test]
fn a_repo_that_is_not_there_stops_the_command() {
    let ws = a_task_in_each();
    for command in COMMANDS {
        ws.orc(&format!("{command} --repos ui,aip"))
            .exits(2)
            .says("did you mean `api`?");
        ws.orc(&format!("{command} --repo billing"))
            .exits(2)
            .says("`api`, `docs`, `ui`");
        ws.orc(&format!("{command} --repos '' --json"))
            .exits(2)
            .error("unknown_repo");
        ws.orc(&format!("{command} --this-repo"))
            .exits(2)
            .says("is not inside a repo");
    }
    assert!(with_a_branch(&ws).is_empty() && ws.attempts().is_empty());
}

#[test]
fn with_no_terminal_and_no_flag_nothing_changes_even_with_yes() {
    let (fresh, busy) = (three_repos(), a_task_in_each());
    for ws in [&fresh, &busy] {
        for command in COMMANDS {
            ws.orc(command).exits(3).says("--all-repos");
            ws.orc(&format!("{command} --yes --json"))
                .exits(3)
                .error("choose_repos");
        }
        assert!(with_a_branch(ws).is_empty() && ws.attempts().is_empty());
    }
    assert!(!fresh.root().join(".orc").exists());
}

#[test]
fn the_prompt_offers_all_repos() {
    let ws = three_repos();
    ws.terminal("start feat/sso")
        .expect("All 3 repos (api, docs, ui)")
        .pick(0)
        .wait()
        .succeeds();
    assert_eq!(with_a_branch(&ws), REPOS);
}

#[test]
fn the_prompt_offers_a_subset() {
    let ws = three_repos();
    ws.terminal("start feat/sso")
        .expect("Cancel")
        .pick(1)
        .expect("Space picks")
        .press(" jj \r")
        .wait()
        .succeeds();
    assert_eq!(with_a_branch(&ws), ["api", "ui"]);
}

#[test]
fn the_prompt_offers_one_repo() {
    let ws = a_task_in_each();
    ws.terminal("run")
        .expect("Cancel")
        .pick(2)
        .expect("Which one?")
        .pick(1)
        .wait()
        .succeeds();
    assert_eq!(with_landed_work(&ws), ["docs"]);
}

#[test]
fn cancel_esc_and_ctrl_c_leave_the_prompt_with_nothing_changed() {
    let ws = a_task_in_each();
    for command in COMMANDS {
        for keys in ["jjj\r", "\x1b", "\x03"] {
            let mut terminal = ws.terminal(&format!("{command} --yes"));
            terminal
                .expect("Which repos?")
                .press(keys)
                .wait()
                .exits(3)
                .says("nothing was changed");
            let raw = terminal.raw();
            assert!(
                raw.rfind("\x1b[?25h") > raw.rfind("\x1b[?25l"),
                "the cursor is still hidden"
            );
        }
    }
    ws.terminal("start feat/sso")
        .expect("Cancel")
        .pick(1)
        .expect("Space picks")
        .press("\r")
        .wait()
        .exits(3);
    assert!(with_a_branch(&ws).is_empty() && ws.attempts().is_empty());
}
