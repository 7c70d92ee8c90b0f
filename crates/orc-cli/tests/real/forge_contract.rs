//! What every forge adapter must do, on a real server or a fake one.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use orc_forge::{
    CheckState, Edit, Forge, Head, Merging, NewPull, Pull, PullState, Remark, Reviews, Site, Slug,
    Thread,
};
use orc_model::config::Strategy;
use orc_model::names::{Branch, Oid};
use orc_sys::host::Host;
use orc_sys::process::Cancel;
use orc_testkit::forge::{By, FakeGithub, Gitea, Job, ORC_USER, OWNER, TestForge, TokenKind};
use orc_testkit::{Workspace, wait_until};
use serde_json::json;

use crate::programs::installed;

macro_rules! contract {
    ($forge:ident, $start:expr) => {
        contract!($forge, $start, pulls_are_opened_once, merges_are_guarded, protection_is_heeded, talk_is_threaded);
    };
    ($forge:ident, $start:expr, $($case:ident),+) => {
        mod $forge {
            use super::*;
            $(
                #[test]
                #[ignore = "needs the programs of .ci/install-programs"]
                fn $case() {
                    super::$case(&$start);
                }
            )+
        }
    };
}

contract!(gitea, Gitea::start(&installed("bin/gitea")));
contract!(github, validated_github());

pub fn validated_github() -> FakeGithub {
    FakeGithub::validated(
        &installed("github-rest.json"),
        &installed("github-graphql.json"),
    )
}

/// More than a page holds on any forge.
const MANY: u32 = 101;

/// The hosted repo `api`, and the adapter for it.
struct Scene {
    ws: Workspace,
    forge: Arc<dyn Forge>,
}

fn connect(server: &dyn TestForge, ws: &Workspace, token: &str) -> Arc<dyn Forge> {
    let env = ["GITEA_TOKEN", "GH_TOKEN"].map(|name| (name.into(), token.into()));
    let site = Site {
        kind: serde_json::from_value(server.kind().into()).unwrap(),
        root: server.root(),
        slug: Slug {
            owner: OWNER.into(),
            name: "api".into(),
        },
        head_owner: OWNER.into(),
    };
    site.connect(
        &Host::new(ws.root(), "orc".into(), env).unwrap(),
        &Cancel::new().unwrap(),
    )
    .unwrap()
}

impl Scene {
    fn on(server: &dyn TestForge) -> Self {
        let ws = Workspace::with_repos(["api"]);
        server.host(&ws, "api");
        Self {
            forge: connect(server, &ws, &server.token()),
            ws,
        }
    }

    /// A branch from `main` that adds a file of three lines.
    fn push(&self, remote: &str, branch: &str, file: &str) -> Oid {
        let api = self.ws.repo("api");
        api.git("switch --detach main");
        let commit = api.commit(file, &format!("{remote}\n{branch}\nend\n"));
        api.git(&format!("push {remote} HEAD:refs/heads/{branch}"));
        Oid::new(commit)
    }

    fn create(&self, owner: &str, branch: &str, base: &str, draft: bool) -> Pull {
        let head = Head {
            owner,
            branch: &Branch::new(branch),
        };
        self.forge
            .create(&NewPull {
                title: "Add it",
                body: "Why",
                head,
                base: &Branch::new(base),
                draft,
            })
            .unwrap()
    }

    fn open(&self, branch: &str, file: &str) -> Pull {
        self.push("origin", branch, file);
        self.create(OWNER, branch, "main", false)
    }

    fn find(&self, owner: &str, branch: &str) -> Option<u32> {
        self.forge
            .find(Head {
                owner,
                branch: &Branch::new(branch),
            })
            .unwrap()
            .map(|pull| pull.number)
    }

    fn merge(&self, pull: &Pull, strategy: Strategy) -> Merging {
        self.forge.merge(pull.number, &pull.head, strategy).unwrap()
    }

    fn checks(&self, pull: &Pull) -> Vec<String> {
        let checks = self.forge.readiness(pull).unwrap().checks;
        let mut checks: Vec<_> = checks
            .iter()
            .map(|check| format!("{} {}", check.name, check.state))
            .collect();
        checks.sort();
        checks
    }

    fn reviews(&self, pull: &Pull) -> Reviews {
        self.forge.readiness(pull).unwrap().reviews
    }

    #[track_caller]
    fn thread(&self, pull: &Pull, line: Option<u32>) -> Thread {
        self.forge
            .threads(pull.number)
            .unwrap()
            .into_iter()
            .find(|thread| thread.line == line)
            .unwrap()
    }
}

fn said(thread: &Thread) -> Vec<String> {
    thread
        .comments
        .iter()
        .map(|comment| format!("{}: {}", comment.author, comment.body))
        .collect()
}

fn pulls_are_opened_once(server: &dyn TestForge) {
    let scene = Scene::on(server);
    let forge = &scene.forge;
    assert_eq!(forge.user().unwrap(), ORC_USER);
    let may_write =
        [ORC_USER, "writer", "stranger", "nobody"].map(|user| forge.can_write(user).unwrap());
    assert_eq!(may_write, [true, true, false, false]);
    let refusal = connect(server, &scene.ws, "expired-token")
        .user()
        .unwrap_err();
    assert!(
        refusal.code.to_string() == "forge_auth" && !refusal.in_full().contains("expired-token"),
        "{refusal}"
    );

    let owner = server.fork(&scene.ws, "api");
    let head = scene.push("origin", "feat/a", "a.txt");
    assert_eq!(scene.find(OWNER, "feat/a"), None);
    let pull = scene.create(OWNER, "feat/a", "main", true);
    assert_eq!(
        (&*pull.title, &*pull.body, pull.draft, pull.state),
        ("Add it", "Why", true, PullState::Open)
    );
    assert_eq!(
        (pull.head_branch.as_str(), &pull.head, pull.base.as_str()),
        ("feat/a", &head, "main")
    );
    assert!(pull.url.starts_with(&server.root()) && pull.merged_as.is_none());
    assert_eq!(
        scene.create(OWNER, "feat/a", "main", false).number,
        pull.number
    );

    let head = scene.push("fork", "feat/a", "a.txt");
    assert_eq!(scene.find(&owner, "feat/a"), None);
    let forked = scene.create(&owner, "feat/a", "main", false);
    assert_eq!(
        (forked.head_branch.as_str(), &forked.head, forked.draft),
        ("feat/a", &head, false)
    );
    assert_eq!(
        [OWNER, &owner].map(|owner| scene.find(owner, "feat/a")),
        [Some(pull.number), Some(forked.number)]
    );

    scene.push("origin", "feat/base", "b.txt");
    server.edit_body("api", pull.number, "Theirs");
    forge
        .edit(
            pull.number,
            &Edit {
                base: Some(&Branch::new("feat/base")),
                ..Edit::default()
            },
        )
        .unwrap();
    let moved = scene.create(OWNER, "feat/a", "main", false);
    assert_eq!(
        (moved.number, moved.base.as_str(), &*moved.body),
        (pull.number, "feat/base", "Theirs")
    );
    assert_eq!(scene.reviews(&moved), Reviews::NotRequired);
    for _ in 0..2 {
        forge
            .edit(
                pull.number,
                &Edit {
                    body: Some("Ours"),
                    base: None,
                    close: true,
                },
            )
            .unwrap();
    }
    let seen = &server.pulls("api")[0];
    assert_eq!(
        (&*seen.title, &*seen.body, seen.state, seen.draft),
        ("Add it", "Ours", "closed", true)
    );
    assert_eq!(
        (
            forge.pull(pull.number).unwrap().state,
            scene.find(OWNER, "feat/a")
        ),
        (PullState::Closed, None)
    );
    assert!(matches!(
        scene.merge(&pull, Strategy::Merge),
        Merging::Refused(_)
    ));
    assert!(forge.pull(99).is_err());
}

fn merges_are_guarded(server: &dyn TestForge) {
    let scene = Scene::on(server);
    let [stale, squashed, rebased, theirs] =
        ["a", "b", "c", "d"].map(|name| scene.open(name, name));
    let conflicting = scene.open("e", "a");
    let head = Oid::new(server.commit_on("api", "a", "more", "more"));
    assert_eq!(scene.merge(&stale, Strategy::Merge), Merging::HeadMoved);

    let fresh = Pull { head, ..stale };
    for (pull, strategy) in [
        (&fresh, Strategy::Merge),
        (&squashed, Strategy::Squash),
        (&rebased, Strategy::Rebase),
    ] {
        wait_until("the forge sees the push", || {
            scene.forge.pull(pull.number).unwrap().head == pull.head
        });
        assert_eq!(
            [(); 2].map(|()| scene.merge(pull, strategy)),
            [Merging::Merged, Merging::Merged]
        );
        let merged = scene.forge.pull(pull.number).unwrap();
        assert_eq!(
            (merged.state, merged.merged_as),
            (PullState::Merged, Some(server.tip("api", "main").into()))
        );
    }
    server.merge("api", theirs.number, "squash");
    assert_eq!(scene.merge(&theirs, Strategy::Merge), Merging::Merged);
    assert!(
        matches!(scene.merge(&conflicting, Strategy::Merge), Merging::Refused(why) if !why.is_empty())
    );
    assert_eq!(server.branches("api"), ["a", "b", "c", "d", "e", "main"]);

    let api = scene.ws.repo("api");
    api.git("fetch origin");
    assert_eq!(
        [&fresh, &squashed].map(|pull| api.contains("origin/main", pull.head.as_str())),
        [true, false]
    );
    api.git("push origin :b");
    let merged = scene.forge.pull(squashed.number).unwrap();
    assert_eq!(
        (merged.head_branch, merged.head),
        (squashed.head_branch, squashed.head)
    );
}

fn protection_is_heeded(server: &dyn TestForge) {
    let scene = Scene::on(server);
    let pull = scene.open("feat/a", "a.txt");
    let head = pull.head.as_str();
    assert_eq!(scene.forge.readiness(&pull).unwrap(), Default::default());

    server.protect("api", 1, &["ci"]);
    assert_eq!(
        (scene.checks(&pull), scene.reviews(&pull)),
        (vec!["ci pending".into()], Reviews::Awaited)
    );
    assert!(
        matches!(scene.merge(&pull, Strategy::Merge), Merging::Refused(why) if !why.is_empty())
    );

    server.set_status("api", head, "ci", "failure");
    scene
        .forge
        .set_status(&pull.head, "orc/order", CheckState::Pending, "Waits")
        .unwrap();
    server.review("api", pull.number, false, "Not so");
    assert_eq!(scene.checks(&pull), ["ci failed", "orc/order pending"]);
    assert_eq!(scene.reviews(&pull), Reviews::ChangesRequested);

    server.set_status("api", head, "ci", "success");
    scene
        .forge
        .set_status(&pull.head, "orc/order", CheckState::Passed, "Its turn")
        .unwrap();
    server.review("api", pull.number, true, "Good");
    server.comment(
        "api",
        pull.number,
        By::Writer,
        "a.txt",
        1,
        "A comment takes no approval back",
    );
    assert_eq!(scene.checks(&pull), ["ci passed", "orc/order passed"]);
    assert_eq!(
        (
            &*server.statuses("api", head)["orc/order"],
            scene.reviews(&pull)
        ),
        ("success", Reviews::Approved)
    );

    for job in 0..MANY {
        server.set_status("api", head, &format!("job {job}"), "success");
    }
    assert_eq!(scene.checks(&pull).len(), MANY as usize + 2);
    assert_eq!(scene.merge(&pull, Strategy::Merge), Merging::Merged);
}

fn talk_is_threaded(server: &dyn TestForge) {
    let scene = Scene::on(server);
    let (forge, pull) = (&scene.forge, scene.open("feat/a", "a.txt"));
    assert!(forge.threads(pull.number).unwrap().is_empty());
    forge
        .review(
            &pull,
            "Overall",
            &[Remark {
                path: "a.txt".into(),
                line: 2,
                body: "Odd".into(),
            }],
        )
        .unwrap();
    assert_eq!(said(&scene.thread(&pull, Some(2))), ["orc: Odd"]);
    assert_eq!(scene.reviews(&pull), Reviews::NotRequired);

    server.comment("api", pull.number, By::Writer, "a.txt", 1, "Why?");
    server.comment("api", pull.number, By::Stranger, "a.txt", 1, "Indeed");
    server.review("api", pull.number, false, "Add a test");
    let asked = [Some(1), None].map(|line| scene.thread(&pull, line));
    for (thread, reply) in asked.iter().zip(["Because", "Added"]) {
        assert!(!thread.resolved);
        forge.reply(&pull, thread, reply).unwrap();
    }
    let [on_line, overall] = [Some(1), None].map(|line| scene.thread(&pull, line));
    assert_eq!(
        said(&on_line),
        ["writer: Why?", "stranger: Indeed", "orc: Because"]
    );
    assert_eq!(said(&overall), ["writer: Add a test", "orc: Added"]);
    assert_eq!(
        (on_line.path.as_deref(), overall.path),
        (Some("a.txt"), None)
    );
    assert_eq!(on_line.comments[0].id, asked[0].comments[0].id);
    let posted = server.comments("api", pull.number).join("\n");
    assert!(
        ["Overall", "Odd", "Because", "Added"]
            .iter()
            .all(|text| posted.contains(text)),
        "{posted}"
    );

    if server.resolve("api", pull.number, "a.txt", 1) {
        assert!(scene.thread(&pull, Some(1)).resolved);
    }
    server.review("api", pull.number, true, "Good");
    assert!(
        forge
            .threads(pull.number)
            .unwrap()
            .iter()
            .all(|thread| thread.path.is_some() || thread.resolved)
    );

    let many: Vec<_> = (0..MANY).map(|count| format!("Point {count}")).collect();
    for text in &many {
        server.comment("api", pull.number, By::Writer, "a.txt", 3, text);
    }
    let threads = forge.threads(pull.number).unwrap();
    let long = threads
        .iter()
        .find(|thread| thread.line == Some(3))
        .unwrap();
    assert_eq!(
        Vec::from_iter(long.comments.iter().map(|comment| comment.body.clone())),
        many
    );
    let ids: Vec<_> = threads
        .iter()
        .flat_map(|thread| &thread.comments)
        .map(|comment| &comment.id)
        .collect();
    assert_eq!(std::collections::BTreeSet::from_iter(&ids).len(), ids.len());
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn gitea_gives_no_weight_to_readers_drafts_or_dismissed_reviews() {
    let server = Gitea::start(&installed("bin/gitea"));
    let scene = Scene::on(&server);
    let pull = scene.open("feat/a", "a.txt");
    let reviews = format!("/repos/{OWNER}/api/pulls/{}/reviews", pull.number);

    server.api(
        Some("stranger"),
        "POST",
        &reviews,
        json!({"event": "APPROVED"}),
    );
    let objection = server.api(
        Some("writer"),
        "POST",
        &reviews,
        json!({"event": "REQUEST_CHANGES", "body": "No"}),
    );
    server.api(
        None,
        "POST",
        &format!("{reviews}/{}/dismissals", objection["id"]),
        json!({"message": "Moot"}),
    );
    assert_eq!(
        (scene.reviews(&pull), scene.thread(&pull, None).resolved),
        (Reviews::NotRequired, true)
    );

    server.comment("api", pull.number, By::Writer, "a.txt", 1, "Why?");
    let unsent = json!([{"path": "a.txt", "new_position": 1, "body": "Unsent"}]);
    server.api(
        Some(ORC_USER),
        "POST",
        &reviews,
        json!({"event": "PENDING", "body": "Draft", "comments": unsent}),
    );
    scene
        .forge
        .reply(&pull, &scene.thread(&pull, Some(1)), "Because")
        .unwrap();
    assert_eq!(
        said(&scene.thread(&pull, Some(1))),
        ["writer: Why?", "orc: Because"]
    );
    assert_eq!(
        scene
            .forge
            .review(&pull, "Overall", &[])
            .unwrap_err()
            .code
            .to_string(),
        "pending_review"
    );

    for (access, members) in [
        ("read", &["stranger"][..]),
        ("write", &["writer", ORC_USER]),
    ] {
        let units = ["repo.code", "repo.pulls"];
        let team = json!({"name": access, "permission": access, "units": units, "includes_all_repositories": true});
        let team = server.api(None, "POST", &format!("/orgs/{OWNER}/teams"), team);
        for member in members {
            server.api(
                None,
                "PUT",
                &format!("/teams/{}/members/{member}", team["id"]),
                json!(null),
            );
        }
    }
    assert_eq!(
        ["writer", "stranger"].map(|user| scene.forge.can_write(user).unwrap()),
        [true, false]
    );
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn github_jobs_rulesets_and_refusals_fit_its_description() {
    let server = validated_github();
    let scene = Scene::on(&server);
    let pull = scene.open("feat/a", "a.txt");
    server.check_run(
        "api",
        pull.head.as_str(),
        "build",
        Some("failure"),
        "It broke",
    );
    server.require_by_ruleset("api", "lint");
    assert_eq!(scene.checks(&pull), ["build failed", "lint pending"]);

    scene
        .forge
        .review(
            &pull,
            "Overall",
            &[Remark {
                path: "a.txt".into(),
                line: 40,
                body: "Far".into(),
            }],
        )
        .unwrap();
    scene
        .forge
        .edit(
            pull.number,
            &Edit {
                base: Some(&Branch::new("gone")),
                ..Edit::default()
            },
        )
        .unwrap_err();
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn github_actions_tokens_and_the_merge_queue_fit_its_description() {
    let server = validated_github();
    let scene = Scene::on(&server);
    let (forge, pull) = (&scene.forge, scene.open("feat/a", "a.txt"));
    let job = Job {
        annotation: "It is odd",
        log: "It broke",
        ..Job::new("build", "failure")
    };
    server.actions_job("api", pull.head.as_str(), job);
    let check = forge.readiness(&pull).unwrap().checks.remove(0);
    let report = forge.failure_report(&check).unwrap();
    assert!(
        report.contains("It is odd") && report.contains("It broke"),
        "{report}"
    );

    server.configure("api", |repo| repo.token = TokenKind::FineGrained);
    assert_eq!(scene.checks(&pull), ["build failed"]);
    assert!(forge.failure_report(&check).unwrap().contains("It broke"));
    server.configure("api", |repo| repo.token = TokenKind::Reader);
    server.comment("api", 1, By::Writer, "a.txt", 1, "Why?");
    assert!(forge.reviewer_can_write(1, "writer").unwrap());
    assert!(!forge.merge_rules(1, &pull.base).unwrap().may_merge);

    server.configure("api", |repo| {
        repo.token = TokenKind::App;
        repo.has_merge_queue = true;
        repo.ruleset_approvals = 1;
    });
    assert_eq!(forge.user().unwrap(), "orc[bot]");
    assert!(matches!(
        scene.merge(&pull, Strategy::Merge),
        Merging::Refused(_)
    ));
    server.review("api", 1, true, "");
    for _ in 0..2 {
        assert_eq!(scene.merge(&pull, Strategy::Merge), Merging::Queued);
    }
    assert!(forge.readiness(&pull).unwrap().queued);
}

/// Changes the rule that protects `main` of `api`.
fn change_protection(server: &Gitea, change: serde_json::Value) {
    let path = format!("/repos/{OWNER}/api/branch_protections/main");
    server.api(None, "PATCH", &path, change);
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn gitea_counts_a_stale_approval_only_where_it_is_known_to() {
    let server = Gitea::start(&installed("bin/gitea"));
    let scene = Scene::on(&server);
    let pull = scene.open("feat/a", "a.txt");
    server.protect("api", 1, &[]);
    change_protection(&server, json!({"ignore_stale_approvals": true}));
    server.review("api", 1, true, "Good");
    assert_eq!(scene.reviews(&pull), Reviews::Approved);

    let head = Oid::new(server.commit_on("api", "feat/a", "more", "more"));
    let pull = Pull { head, ..pull };
    wait_until("the approval is stale", || {
        scene.reviews(&pull) == Reviews::Awaited
    });
    let admin = connect(
        &server,
        &scene.ws,
        &server.new_token(None, "write:repository"),
    );
    assert_eq!(admin.readiness(&pull).unwrap().reviews, Reviews::Awaited);
    change_protection(&server, json!({"ignore_stale_approvals": false}));
    assert_eq!(admin.readiness(&pull).unwrap().reviews, Reviews::Approved);
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn gitea_names_what_stops_a_merge() {
    let server = Gitea::start(&installed("bin/gitea"));
    let scene = Scene::on(&server);
    let (forge, pull) = (&scene.forge, scene.open("feat/a", "a.txt"));
    let repo = format!("/repos/{OWNER}/api");
    let issue = server.api(
        None,
        "POST",
        &format!("{repo}/issues"),
        json!({"title": "First"}),
    );
    let url = issue["html_url"].as_str().unwrap();
    let dependency = json!({"owner": OWNER, "repo": "api", "index": 2});
    server.api(
        None,
        "POST",
        &format!("{repo}/issues/1/dependencies"),
        dependency,
    );
    assert_eq!(forge.readiness(&pull).unwrap().blocked_by, [url]);
    assert_eq!(
        scene.merge(&pull, Strategy::Merge),
        Merging::Refused(format!("it depends on {url}"))
    );
    server.api(
        None,
        "PATCH",
        &format!("{repo}/issues/2"),
        json!({"state": "closed"}),
    );
    assert!(forge.readiness(&pull).unwrap().blocked_by.is_empty());

    server.commit_on("api", "main", "theirs", "x");
    server.protect("api", 0, &[]);
    change_protection(&server, json!({"block_on_outdated_branch": true}));
    let other = scene.open("feat/b", "b.txt");
    assert_eq!(scene.merge(&other, Strategy::Merge), Merging::Behind);

    assert!(forge.merge_rules(1, &pull.base).unwrap().may_merge);
    let only_writer =
        json!({"enable_merge_whitelist": true, "merge_whitelist_usernames": ["writer"]});
    change_protection(&server, only_writer);
    let squash_only =
        json!({"has_pull_requests": true, "allow_merge_commits": false, "allow_rebase": false});
    server.api(None, "PATCH", &repo, squash_only);
    let rules = forge.merge_rules(1, &pull.base).unwrap();
    assert_eq!(
        (rules.may_merge, rules.strategies),
        (false, vec![Strategy::Squash])
    );

    let reader = connect(
        &server,
        &scene.ws,
        &server.new_token(Some("stranger"), "all"),
    );
    let status = reader.set_status(&pull.head, "orc/order", CheckState::Passed, "Its turn");
    assert!(!status.unwrap());
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn doctor_names_the_scopes_that_a_gitea_token_lacks() {
    let server = Gitea::start(&installed("bin/gitea"));
    let ws = Workspace::lone();
    server.host(ws.worker("ok").checks(["true"]), "app");
    let use_token = |scopes| {
        ws.env("GITEA_TOKEN", server.new_token(Some(ORC_USER), scopes));
    };
    use_token("write:repository");
    ws.orc("doctor")
        .fails()
        .says("lacks `read:user`")
        .says("`write:issue`");
    use_token("read:user,write:repository,write:issue");
    ws.orc("doctor").says("knows the token as `orc`");
}

#[test]
#[ignore = "needs the programs of .ci/install-programs"]
fn traffic_that_github_does_not_describe_fails_the_test() {
    for (request, body, complaint) in [
        (
            "GET /api/v3/repos/acme/api/pullz",
            json!(null),
            "no such operation",
        ),
        (
            "GET /api/v3/repos/acme/api/pulls?limit=1",
            json!(null),
            "no parameter `limit`",
        ),
        (
            "PUT /api/v3/repos/acme/api/pulls/1/merge",
            json!({"merge_method": "fast"}),
            "merge_method",
        ),
        (
            "PATCH /api/v3/repos/acme/api/pulls/1",
            json!({"bodie": ""}),
            "bodie",
        ),
        (
            "POST /api/graphql",
            json!({"query": "query Q { viewer { nick } }"}),
            "no `nick`",
        ),
    ] {
        let (server, body) = (validated_github(), body.to_string());
        let mut stream = TcpStream::connect(server.root().trim_start_matches("http://")).unwrap();
        let headers = format!(
            "authorization: token {}\r\ncontent-length: {}",
            server.token(),
            body.len()
        );
        write!(stream, "{request} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();

        let failure = catch_unwind(AssertUnwindSafe(|| drop(server)))
            .unwrap_err()
            .downcast::<String>()
            .unwrap();
        assert!(failure.contains(complaint), "{failure}");
    }
}
