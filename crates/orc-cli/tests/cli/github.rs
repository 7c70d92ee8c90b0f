//! The GitHub adapter when pages are many and the forge has a bad day.

use std::path::PathBuf;
use std::sync::Arc;

use orc_forge::{
    CheckState, Edit, Forge, Head, Merging, NewPull, Pull, PullState, Remark, Reviews, Site, Slug,
};
use orc_model::config::{ForgeKind, Strategy};
use orc_model::error::Result;
use orc_model::names::Branch;
use orc_sys::host::Host;
use orc_sys::process::Cancel;
use orc_testkit::Workspace;
use orc_testkit::forge::{By, FakeGithub, Fault, Job, OWNER, TestForge, TokenKind};

/// The repo `api`, with the branch `feat/sso` pushed.
struct Scene {
    github: FakeGithub,
    forge: Arc<dyn Forge>,
    ws: Workspace,
}

impl Scene {
    fn new() -> Self {
        let (ws, github) = (Workspace::with_repos(["api"]), FakeGithub::start());
        github.host(&ws, "api");
        let api = ws.repo("api");
        api.git("switch --create feat/sso");
        api.commit("sso.txt", "one\ntwo\n");
        api.git("push origin feat/sso");
        Self {
            forge: connect(&ws, &github, &github.token()),
            github,
            ws,
        }
    }

    fn create(&self, body: &str) -> Result<Pull> {
        let head = Head {
            owner: OWNER,
            branch: &Branch::new("feat/sso"),
        };
        self.forge.create(&NewPull {
            title: "Add SSO",
            body,
            head,
            base: &Branch::new("main"),
            draft: false,
        })
    }

    fn open() -> (Self, Pull) {
        let scene = Self::new();
        let pull = scene.create("").unwrap();
        (scene, pull)
    }

    /// Returns the name and the state of each check on `pull`.
    fn checks(&self, pull: &Pull) -> Vec<String> {
        let checks = self.forge.readiness(pull).unwrap().checks;
        let describe = |check: &orc_forge::Check| format!("{} {}", check.name, check.state);
        checks.iter().map(describe).collect()
    }
}

/// Opens a pull request for `feat/sso` of `api`, of which the workspace knows nothing.
pub fn open_by_hand(ws: &Workspace, github: &FakeGithub) -> Pull {
    let head = Head {
        owner: OWNER,
        branch: &Branch::new("feat/sso"),
    };
    let new = NewPull {
        title: "Add SSO",
        body: "",
        head,
        base: &Branch::new("main"),
        draft: false,
    };
    connect(ws, github, &github.token()).create(&new).unwrap()
}

/// Changes `api#1` behind orc's back.
pub fn edit_by_hand(ws: &Workspace, github: &FakeGithub, edit: &Edit) {
    connect(ws, github, &github.token()).edit(1, edit).unwrap();
}

fn connect(ws: &Workspace, github: &FakeGithub, token: &str) -> Arc<dyn Forge> {
    let slug = Slug {
        owner: OWNER.into(),
        name: "api".into(),
    };
    let site = Site {
        kind: ForgeKind::Github,
        root: github.root(),
        slug,
        head_owner: OWNER.into(),
    };
    let host = Host::new(
        ws.root(),
        PathBuf::new(),
        [("GH_TOKEN".into(), token.into())],
    )
    .unwrap();
    site.connect(&host, &Cancel::new().unwrap()).unwrap()
}

#[test]
fn every_page_of_threads_comments_and_reviews_is_read() {
    let (
        Scene {
            github,
            forge,
            ws: _ws,
        },
        pull,
    ) = Scene::open();
    for n in 1..=5 {
        github.comment("api", 1, By::Writer, "sso.txt", n, "first");
        github.comment("api", 1, By::Stranger, "sso.txt", 1, &format!("more {n}"));
        github.review("api", 1, false, &format!("review {n}"));
    }
    for thread in &forge.threads(1).unwrap()[4..] {
        forge.reply(&pull, thread, "done").unwrap();
    }

    let threads = forge.threads(1).unwrap();
    assert_eq!(
        Vec::from_iter(threads.iter().map(|thread| thread.comments.len())),
        [6, 1, 1, 1, 2, 2, 2, 2, 2, 2]
    );
    assert_eq!(threads[0].comments[5].body, "more 5");
    assert_eq!(threads[9].comments[1].body, "done");
}

#[test]
fn every_page_of_statuses_jobs_and_rules_is_read() {
    let (
        Scene {
            github,
            forge,
            ws: _ws,
        },
        pull,
    ) = Scene::open();
    let head = pull.head.as_str();
    github.protect("api", 0, &["unheard"]);
    github.check_run("api", head, "job-1", Some("cancelled"), "");
    for (n, conclusion) in [(1, Some("skipped")), (2, Some("timed_out")), (3, None)] {
        github.check_run("api", head, &format!("job-{n}"), conclusion, "it hung");
        github.require_by_ruleset("api", &format!("rule-{n}"));
        github.set_status("api", head, &format!("status-{n}"), "success");
    }

    let checks = forge.readiness(&pull).unwrap().checks;
    let named = |state| {
        Vec::from_iter(
            checks
                .iter()
                .filter(|check| check.state == state)
                .map(|check| &check.name),
        )
    };
    assert_eq!(
        named(CheckState::Passed),
        ["job-1", "status-1", "status-2", "status-3"]
    );
    assert_eq!(
        named(CheckState::Pending),
        ["job-3", "rule-1", "rule-2", "rule-3", "unheard"]
    );
    assert_eq!(
        (checks[1].state, checks[1].details.as_str()),
        (CheckState::Failed, "it hung")
    );
}

#[test]
fn a_rate_limit_and_a_failure_before_the_effect_are_waited_out() {
    let scene = Scene::new();
    scene.github.fail_next("POST", "/pulls", Fault::RateLimit);
    scene.github.fail_next("POST", "/pulls", Fault::Status(503));

    assert_eq!(scene.create("").unwrap().number, 1);
    assert_eq!(scene.github.count("POST", "/pulls"), 3);
}

#[test]
fn a_failure_after_the_effect_repeats_nothing() {
    let scene = Scene::new();
    let Scene { github, forge, .. } = &scene;
    github.fail_next("POST", "/pulls", Fault::After(502));
    let pull = scene.create("").unwrap();
    assert_eq!(github.pulls("api").len(), 1);

    github.fail_next("POST", "/reviews", Fault::After(502));
    forge.review(&pull, "once", &[]).unwrap_err();
    assert_eq!(github.comments("api", 1), ["once"]);

    // Reading it settles whether it can merge, so that the fault meets the merge itself.
    forge.pull(1).unwrap();
    github.fail_next("PUT", "/merge", Fault::After(502));
    assert_eq!(
        forge.merge(1, &pull.head, Strategy::Squash).unwrap(),
        Merging::Merged
    );
    assert_eq!(github.count("PUT", "/merge"), 2);
    assert_eq!(
        forge.pull(1).unwrap().merged_as.unwrap().as_str(),
        github.tip("api", "main")
    );
}

#[test]
fn a_push_just_before_the_merge_stops_it() {
    let (
        Scene {
            github,
            forge,
            ws: _ws,
        },
        pull,
    ) = Scene::open();
    github.on_request(|github, request| {
        if request.method == "PUT" {
            github.commit_on("api", "feat/sso", "late.txt", "late");
        }
    });

    assert_eq!(
        forge.merge(1, &pull.head, Strategy::Rebase).unwrap(),
        Merging::HeadMoved
    );
}

#[test]
fn deleting_a_base_closes_the_pull_requests_on_it() {
    let (scene, _) = Scene::open();
    scene.ws.repo("api").git("push origin main:parent");
    scene
        .forge
        .edit(
            1,
            &Edit {
                base: Some(&Branch::new("parent")),
                ..Edit::default()
            },
        )
        .unwrap();
    scene.ws.repo("api").git("push origin :parent");

    assert_eq!(scene.forge.pull(1).unwrap().state, PullState::Closed);
}

#[test]
fn a_remark_outside_the_diff_is_not_lost() {
    let (scene, pull) = Scene::open();
    scene
        .forge
        .review(
            &pull,
            "Findings",
            &[Remark {
                path: "sso.txt".into(),
                line: 40,
                body: "far".into(),
            }],
        )
        .unwrap();

    assert_eq!(
        scene.github.comments("api", 1),
        ["Findings\n\n`sso.txt:40`: far"]
    );
}

#[test]
fn a_body_is_measured_in_characters() {
    let scene = Scene::new();
    assert_eq!(
        scene
            .create(&"é".repeat(65_537))
            .unwrap_err()
            .code
            .to_string(),
        "body_too_long"
    );
    scene.create(&"é".repeat(65_536)).unwrap();
}

#[test]
fn an_expired_token_is_named_by_its_source_and_no_error_shows_it() {
    let Scene { github, forge, ws } = Scene::new();
    for (fault, code, says) in [
        (Fault::Expired, "forge_auth", "GH_TOKEN"),
        (Fault::Status(403), "forge", "[token]"),
    ] {
        github.fail_next("GET", "/user", fault);
        let error = forge.user().unwrap_err();
        assert_eq!(error.code.to_string(), code);
        assert!(
            error.message.contains(says) && !format!("{error:?}").contains(&github.token()),
            "{error:?}"
        );
    }
    assert_eq!(
        connect(&ws, &github, "another")
            .user()
            .unwrap_err()
            .code
            .to_string(),
        "forge_auth"
    );
}

#[test]
fn a_green_job_hides_no_red_one_of_another_workflow_or_event() {
    for token in [TokenKind::Writer, TokenKind::FineGrained] {
        let (scene, pull) = Scene::open();
        scene.github.configure("api", |repo| repo.token = token);
        for (workflow, event, conclusion) in [
            (1, "pull_request", "failure"),
            (2, "push", "failure"),
            (2, "pull_request", "failure"),
            (2, "pull_request", "success"),
        ] {
            let job = Job {
                workflow,
                event,
                ..Job::new("build", conclusion)
            };
            scene.github.actions_job("api", pull.head.as_str(), job);
        }
        assert_eq!(
            scene.checks(&pull),
            ["build failed", "build passed", "build failed"]
        );
    }
}

#[test]
fn a_job_that_was_cancelled_for_taking_too_long_has_failed() {
    let (scene, pull) = Scene::open();
    for (name, annotation) in [
        ("hung", "The job has exceeded the maximum execution time"),
        ("stopped", "The operation was canceled."),
    ] {
        let job = Job {
            annotation,
            ..Job::new(name, "cancelled")
        };
        scene.github.actions_job("api", pull.head.as_str(), job);
    }
    assert_eq!(scene.checks(&pull), ["hung failed", "stopped cancelled"]);
}

#[test]
fn a_workflow_that_has_started_no_job_is_not_taken_for_green() {
    let (scene, pull) = Scene::open();
    for (workflow, conclusion) in [(1, "action_required"), (2, "startup_failure")] {
        let job = Job {
            workflow,
            ..Job::new("", conclusion)
        };
        scene.github.actions_job("api", pull.head.as_str(), job);
    }
    assert_eq!(
        scene.checks(&pull),
        ["Workflow 1 pending", "Workflow 2 failed"]
    );
}

#[test]
fn a_check_that_a_fine_grained_token_cannot_read_still_counts() {
    let (scene, pull) = Scene::open();
    let (github, head) = (&scene.github, pull.head.as_str());
    github.configure("api", |repo| repo.token = TokenKind::FineGrained);
    github.check_run("api", head, "lint", Some("failure"), "");
    assert_eq!(
        scene.checks(&pull),
        ["a check that the token cannot read pending"]
    );

    github.protect("api", 0, &["ci"]);
    assert_eq!(scene.checks(&pull)[0], "ci pending");
    github.check_run("api", head, "ci", Some("success"), "");
    assert!(scene.checks(&pull).contains(&"ci passed".to_owned()));
    assert_eq!(github.count("GET", "/check-runs"), 1);
}

#[test]
fn approvals_that_a_ruleset_requires_are_awaited() {
    let (scene, pull) = Scene::open();
    let reviews = || scene.forge.readiness(&pull).unwrap().reviews;
    scene
        .github
        .configure("api", |repo| repo.ruleset_approvals = 1);
    assert_eq!(reviews(), Reviews::Awaited);
    scene.github.review("api", 1, true, "");
    assert_eq!(reviews(), Reviews::Approved);
    scene
        .github
        .configure("api", |repo| repo.ruleset_approvals = 2);
    assert_eq!(reviews(), Reviews::Awaited);
}

#[test]
fn a_long_title_is_shortened_without_cutting_a_number() {
    let scene = Scene::new();
    let start = "é".repeat(251);
    let new = NewPull {
        title: &format!("{start} #12345 and more"),
        body: "",
        head: Head {
            owner: OWNER,
            branch: &Branch::new("feat/sso"),
        },
        base: &Branch::new("main"),
        draft: false,
    };
    assert_eq!(
        scene.forge.create(&new).unwrap().title,
        format!("{start} #…")
    );
}

#[test]
fn the_api_version_that_names_the_merge_commit_is_asked_for() {
    let (scene, _) = Scene::open();
    scene.github.merge("api", 1, "squash");
    let merged_as = scene.forge.pull(1).unwrap().merged_as.unwrap();
    assert_eq!(merged_as.as_str(), scene.github.tip("api", "main"));
}

#[test]
fn polling_uses_up_no_requests_until_something_changes() {
    let (scene, pull) = Scene::open();
    let (github, head) = (&scene.github, pull.head.as_str());
    for name in ["a", "b", "c"] {
        github.set_status("api", head, name, "pending");
    }
    let poll = || scene.checks(&scene.forge.pull(1).unwrap());
    // The first poll settles whether the pull request can merge.
    poll();
    let before = poll();
    let used = github.rate_limit_used();
    assert_eq!((poll(), github.rate_limit_used()), (before, used));

    github.set_status("api", head, "c", "failure");
    assert_eq!(poll(), ["a pending", "b pending", "c failed"]);
}
