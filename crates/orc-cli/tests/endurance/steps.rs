//! The commands that are put to the test, each with what comes before it and what it must leave.

use orc_testkit::{Invocation, Output};

use crate::world::{REPOS, World, children, landed_tasks};

pub struct Step {
    /// The step before, if there is one.
    pub after: Option<&'static Step>,
    /// What the user does in between.
    pub prepare: fn(&World),
    pub args: &'static str,
    /// The error that it gives if all of it has been done before.
    pub when_done: Option<&'static str>,
    pub outcome: fn(&World),
}

pub const START: Step = Step {
    after: None,
    prepare: |_| {},
    args: "start feat/sso --plan plan.md --all-repos",
    when_done: Some("flow_exists"),
    outcome: |world| {
        assert_flow(world, "in_progress", &["open", "open"]);
        assert_worktrees(world);
    },
};

/// Two tasks land on the flow's branches, and a third on a base that the user has checked out.
pub const RUN: Step = Step {
    after: Some(&START),
    prepare: |world| drop(world.ws.orc("task add Aside --repo ui").succeeds()),
    args: "run --all-repos",
    when_done: None,
    outcome: |world| {
        assert_flow(world, "in_progress", &["landed"; 3]);
        assert_worktrees(world);
        assert_work(world, "api", "feat/sso", &["t-1"]);
        assert_work(world, "ui", "feat/sso", &["t-2"]);
        assert_work(world, "ui", "main", &["t-3"]);
    },
};

pub const LAND: Step = Step {
    after: Some(&RUN),
    prepare: |_| {},
    args: "land feat/sso --push",
    when_done: None,
    outcome: |world| {
        assert_landed(world);
        assert_worktrees(world);
    },
};

pub const REVERT: Step = Step {
    after: Some(&LAND),
    prepare: |_| {},
    args: "land feat/sso --revert",
    when_done: Some("not_landed"),
    outcome: |world| {
        assert_flow(world, "in_progress", &["landed"; 3]);
        assert_pushed(world);
        assert_eq!(world.ws.repo("api").files("main"), ["README.md"]);
        assert_eq!(world.ws.repo("ui").files("main"), ["README.md", "t-3.txt"]);
        for subjects in REPOS.map(|name| world.ws.repo(name).subjects("main")) {
            assert_eq!(
                subjects
                    .iter()
                    .filter(|subject| subject.starts_with("Revert"))
                    .count(),
                1,
                "{subjects:?}"
            );
        }
    },
};

pub const CLEANUP: Step = Step {
    after: Some(&LAND),
    prepare: |_| {},
    args: "cleanup --all-repos",
    when_done: None,
    outcome: |world| {
        assert_landed(world);
        assert_cleaned(world);
    },
};

pub const GIVE_UP: Step = Step {
    after: Some(&RUN),
    prepare: |world| {
        for tree in REPOS.map(|name| world.ws.worktree(name, "feat/sso")) {
            tree.commit("committed", "one");
            tree.write("README.md", "two");
            tree.write("untracked", "three");
        }
    },
    args: "cleanup --all-repos --force",
    when_done: None,
    outcome: |world| {
        assert_flow(world, "abandoned", &["landed"; 3]);
        assert_cleaned(world);
        let saved = world.ws.orc("restore --json").succeeds().json();
        for (name, task) in REPOS.into_iter().zip(["t-1", "t-2"]) {
            // `orc restore` is asked for the latest, so that one must have everything.
            let latest = saved
                .as_array()
                .unwrap()
                .iter()
                .rfind(|saved| saved["repo"] == name)
                .expect("saved work");
            let commit = latest["commit"].as_str().unwrap();
            let files = ["committed", "README.md", "untracked"]
                .map(|file| world.ws.repo(name).show(commit, file));
            assert_eq!(files, ["one", "two", "three"], "{saved}");
            assert_work(world, name, commit, &[task]);
        }
    },
};

impl Step {
    /// A saved world in which this step is the next.
    pub fn world(&self) -> World {
        let world = World::new();
        self.lead_up_to(&world);
        world.save();
        world
    }

    fn lead_up_to(&self, world: &World) {
        if let Some(before) = self.after {
            before.lead_up_to(world);
            before.command(world).run().succeeds();
        }
        (self.prepare)(world);
    }

    pub fn command(&self, world: &World) -> Invocation {
        world.ws.command(self.args).arg("--json")
    }

    /// A run that nothing has disturbed must do the whole job, whatever befell the runs before it.
    pub fn assert_finished(&self, world: &World, output: Output) {
        match self.when_done {
            Some(code) if output.code() != Some(0) => output.error(code),
            _ => output.succeeds(),
        };
        world.assert_sound();
        (self.outcome)(world);
    }
}

fn assert_flow(world: &World, status: &str, tasks: &[&str]) {
    let store = crate::world::store(&world.ws);
    let column = |sql| {
        let mut query = store.prepare(sql).unwrap();
        query
            .query_map([], |row| row.get(0))
            .unwrap()
            .collect::<Result<Vec<String>, _>>()
            .unwrap()
    };
    assert_eq!(column("SELECT status FROM flows"), [status]);
    assert_eq!(
        column("SELECT coalesce(attention_message, resolution, status) FROM tasks ORDER BY seq"),
        tasks
    );
}

fn assert_worktrees(world: &World) {
    for name in REPOS {
        assert_eq!(world.ws.repo(name).branches(), ["feat/sso", "main"]);
        assert_eq!(
            children(&world.ws.repo(name).path().join(".git/worktrees")).len(),
            1
        );
        let status = world
            .ws
            .worktree(name, "feat/sso")
            .git("status --porcelain --branch");
        assert_eq!(status, "## feat/sso", "the worktree of `{name}`");
    }
}

/// Each of `tasks` is there once, with every edit that any of its workers made.
fn assert_work(world: &World, name: &str, revision: &str, tasks: &[&str]) {
    let repo = world.ws.repo(name);
    assert_eq!(landed_tasks(&repo, revision), tasks);
    for task in tasks {
        let (landed, made) = (
            repo.show(revision, &format!("{task}.txt")),
            world.ws.evidence(&format!("{task}.edits")),
        );
        assert!(
            made.lines()
                .all(|edit| landed.lines().any(|line| line == edit)),
            "made {made:?}, landed {landed:?}"
        );
    }
}

fn assert_landed(world: &World) {
    assert_flow(world, "completed", &["landed"; 3]);
    assert_work(world, "api", "main", &["t-1"]);
    assert_work(world, "ui", "main", &["t-2", "t-3"]);
    assert_pushed(world);
}

fn assert_pushed(world: &World) {
    for (name, origin) in REPOS.iter().zip(&world.origins) {
        let expected = format!(
            "{} commit\trefs/heads/main",
            world.ws.repo(name).tip("main")
        );
        assert_eq!(
            origin.git("for-each-ref"),
            expected,
            "the remote of `{name}`"
        );
    }
}

fn assert_cleaned(world: &World) {
    for name in REPOS {
        assert_eq!(world.ws.repo(name).branches(), ["main"]);
        let admin = world.ws.repo(name).path().join(".git/worktrees");
        let left = [
            children(&admin),
            children(&world.ws.root().join(".orc/.worktrees").join(name)),
        ]
        .concat();
        assert!(left.is_empty(), "{left:?}");
    }
}
