//! Acts as people on a real Gitea, through its API.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::gitea_server::{ADMIN, Server};
use super::test_forge::{By, FORK_OWNER, ORC_USER, OWNER, PullView, TEAMMATE, TestForge};
use crate::files::write;
use crate::json::{items, text};
use crate::repo::Repo;
use crate::wait::wait_until;
use crate::workspace::Workspace;

const WRITER: &str = "writer";

/// Gitea marks a pull request as a draft with this prefix of its title.
const DRAFT_PREFIX: &str = "WIP: ";

/// A running Gitea, which stops on drop.
pub struct Gitea {
    agent: ureq::Agent,
    server: Server,
}

impl Gitea {
    /// Starts Gitea with all the accounts that tests use.
    pub fn start(program: &Path) -> Self {
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .build()
            .new_agent();
        let server = Server::start(program, &agent);
        let gitea = Self { agent, server };
        for user in [WRITER, By::Stranger.login(), FORK_OWNER] {
            let account = json!({
                "username": user,
                "email": format!("{user}@example.invalid"),
                "password": "only-for-tests",
                "must_change_password": false,
            });
            gitea.call(ADMIN, "POST", "/admin/users", account);
        }
        gitea.call(ADMIN, "POST", "/orgs", json!({"username": OWNER}));
        gitea
    }

    /// Returns a new token with `scopes`, separated by commas. With no `user`, it is the
    /// administrator's.
    pub fn new_token(&self, user: Option<&str>, scopes: &str) -> String {
        self.server.new_token(user.unwrap_or(ADMIN), scopes)
    }

    /// Sends a request below `/api/v1` that must succeed. With no `user`, the administrator sends
    /// it.
    #[track_caller]
    pub fn api(&self, user: Option<&str>, method: &str, path: &str, body: Value) -> Value {
        self.call(user.unwrap_or(ADMIN), method, path, body)
    }

    #[track_caller]
    fn call(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.try_call(user, method, path, body);
        assert!(status < 300, "{method} {path} answered {status}: {answer}");
        answer
    }

    /// Sends a request as `user`, and returns the status and the body of the response.
    fn try_call(&self, user: &str, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/api/v1{path}", self.root()))
            .header(
                "authorization",
                format!("token {}", self.server.admin_token),
            )
            .header("sudo", user)
            .header("content-type", "application/json");
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let mut response = self.agent.run(request.body(body).unwrap()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        (
            response.status().as_u16(),
            serde_json::from_str(&text).unwrap_or(text.into()),
        )
    }

    /// Fetches a list that Gitea returns in one response.
    fn get(&self, repo: &str, path: &str) -> Vec<Value> {
        let list = self.call(WRITER, "GET", &repo_path(repo, path), Value::Null);
        items(&list).to_vec()
    }

    fn get_all_pages(&self, repo: &str, path: &str) -> Vec<Value> {
        let mut all = Vec::new();
        for number in 1.. {
            let page = self.get(repo, &format!("{path}?state=all&limit=50&page={number}"));
            if page.is_empty() {
                break;
            }
            all.extend(page);
        }
        all
    }

    fn grant_write_access(&self, owner: &str, repo: &str) {
        for user in [ORC_USER, WRITER] {
            let path = format!("/repos/{owner}/{repo}/collaborators/{user}");
            self.call(ADMIN, "PUT", &path, json!({"permission": "write"}));
        }
    }
}

fn repo_path(repo: &str, path: &str) -> String {
    format!("/repos/{OWNER}/{repo}{path}")
}

fn pull_view(pull: &Value) -> PullView {
    let title = text(&pull["title"]);
    let state = if pull["merged"] == true {
        "merged"
    } else if pull["state"] == "open" {
        "open"
    } else {
        "closed"
    };
    PullView {
        number: pull["number"].as_u64().unwrap().try_into().unwrap(),
        title: title.trim_start_matches(DRAFT_PREFIX).into(),
        body: text(&pull["body"]).into(),
        head_branch: text(&pull["head"]["label"]).into(),
        head: text(&pull["head"]["sha"]).into(),
        base: text(&pull["base"]["ref"]).into(),
        state,
        draft: title.starts_with(DRAFT_PREFIX),
    }
}

impl TestForge for Gitea {
    fn kind(&self) -> &str {
        "gitea"
    }

    fn root(&self) -> String {
        format!("http://127.0.0.1:{}", self.server.port)
    }

    fn token(&self) -> String {
        self.server.orc_token.clone()
    }

    fn host(&self, ws: &Workspace, repo: &str) {
        self.call(
            ADMIN,
            "POST",
            &format!("/orgs/{OWNER}/repos"),
            json!({"name": repo, "default_branch": "main"}),
        );
        self.grant_write_access(OWNER, repo);
        let root = self.root();
        let local = ws.repo(repo);
        let login = format!(
            "http://{ORC_USER}:{}@127.0.0.1:{}\n",
            self.server.orc_token, self.server.port
        );
        write(&ws.home().join(".git-credentials"), &login);
        local.git("config --global credential.helper store");
        local.git(&format!("remote add origin {root}/{OWNER}/{repo}.git"));
        local.git("push --set-upstream origin main");
        local.git("remote set-head origin main");
        wait_until("Gitea sees the push", || {
            self.call(WRITER, "GET", &repo_path(repo, ""), Value::Null)["empty"] == false
        });
        ws.env("GITEA_TOKEN", &self.server.orc_token);
        ws.config(&format!(
            "[repos.{repo:?}]\nforge = 'gitea'\nforge_url = '{root}'"
        ));
    }

    fn fork(&self, ws: &Workspace, repo: &str) -> String {
        self.call(FORK_OWNER, "POST", &repo_path(repo, "/forks"), json!({}));
        self.grant_write_access(FORK_OWNER, repo);
        ws.repo(repo).git(&format!(
            "remote add fork {}/{FORK_OWNER}/{repo}.git",
            self.root()
        ));
        FORK_OWNER.into()
    }

    fn pulls(&self, repo: &str) -> Vec<PullView> {
        let mut pulls: Vec<_> = self
            .get_all_pages(repo, "/pulls")
            .iter()
            .map(pull_view)
            .collect();
        pulls.sort_by_key(|pull| pull.number);
        pulls
    }

    fn edit_body(&self, repo: &str, number: u32, body: &str) {
        self.call(
            WRITER,
            "PATCH",
            &repo_path(repo, &format!("/pulls/{number}")),
            json!({"body": body}),
        );
    }

    fn comment(&self, repo: &str, number: u32, by: By, path: &str, line: u32, text: &str) {
        let review = json!({"event": "COMMENT", "comments": [{"path": path, "new_position": line, "body": text}]});
        self.call(
            by.login(),
            "POST",
            &repo_path(repo, &format!("/pulls/{number}/reviews")),
            review,
        );
    }

    /// Does nothing, because Gitea resolves threads only through its web pages.
    fn resolve(&self, _: &str, _: u32, _: &str, _: u32) -> bool {
        false
    }

    fn review(&self, repo: &str, number: u32, approve: bool, text: &str) {
        let review =
            json!({"event": if approve { "APPROVED" } else { "REQUEST_CHANGES" }, "body": text});
        self.call(
            WRITER,
            "POST",
            &repo_path(repo, &format!("/pulls/{number}/reviews")),
            review,
        );
    }

    fn comments(&self, repo: &str, number: u32) -> Vec<String> {
        let mut all = self.get(repo, &format!("/issues/{number}/comments"));
        for review in self.get_all_pages(repo, &format!("/pulls/{number}/reviews")) {
            all.extend(self.get(
                repo,
                &format!("/pulls/{number}/reviews/{}/comments", review["id"]),
            ));
            all.push(review);
        }
        all.iter()
            .map(|posted| text(&posted["body"]).to_owned())
            .filter(|body| !body.is_empty())
            .collect()
    }

    fn set_status(&self, repo: &str, commit: &str, name: &str, state: &str) {
        self.call(
            WRITER,
            "POST",
            &repo_path(repo, &format!("/statuses/{commit}")),
            json!({"context": name, "state": state}),
        );
    }

    fn statuses(&self, repo: &str, commit: &str) -> BTreeMap<String, String> {
        let mut all = self.get_all_pages(repo, &format!("/statuses/{commit}"));
        all.sort_by_key(|status| status["id"].as_u64());
        all.iter()
            .map(|status| {
                (
                    text(&status["context"]).into(),
                    text(&status["status"]).into(),
                )
            })
            .collect()
    }

    fn protect(&self, repo: &str, approvals: u32, required_checks: &[&str]) {
        let rule = json!({
            "rule_name": "main",
            "required_approvals": approvals,
            "block_on_rejected_reviews": true,
            "enable_status_check": !required_checks.is_empty(),
            "status_check_contexts": required_checks,
        });
        self.try_call(
            ADMIN,
            "DELETE",
            &repo_path(repo, "/branch_protections/main"),
            Value::Null,
        );
        self.call(ADMIN, "POST", &repo_path(repo, "/branch_protections"), rule);
    }

    fn merge(&self, repo: &str, number: u32, how: &str) {
        wait_until("Gitea finds that it can be merged", || {
            let path = repo_path(repo, &format!("/pulls/{number}/merge"));
            let (status, answer) = self.try_call(WRITER, "POST", &path, json!({"Do": how}));
            assert!(
                status < 300 || text(&answer["message"]).contains("try again"),
                "{status}: {answer}"
            );
            status < 300
        });
    }

    fn close(&self, repo: &str, number: u32) {
        self.call(
            WRITER,
            "PATCH",
            &repo_path(repo, &format!("/pulls/{number}")),
            json!({"state": "closed"}),
        );
    }

    fn retarget(&self, repo: &str, number: u32, base: &str) {
        let path = repo_path(repo, &format!("/pulls/{number}"));
        wait_until("Gitea knows the new base", || {
            let (status, _) = self.try_call(WRITER, "PATCH", &path, json!({"base": base}));
            status < 300
        });
    }

    fn update_branch(&self, repo: &str, number: u32, how: &str) {
        self.call(
            WRITER,
            "POST",
            &repo_path(repo, &format!("/pulls/{number}/update?style={how}")),
            Value::Null,
        );
    }

    fn clone_at(&self, repo: &str, branch: &str) -> Repo {
        let clone = self.server.bare_repo(repo).in_new_folder("clone-");
        let url = format!(
            "http://{ADMIN}:{}@127.0.0.1:{}/{OWNER}/{repo}.git",
            self.server.admin_token, self.server.port
        );
        clone.git(&format!("clone {TEAMMATE} --branch {branch} {url} ."));
        clone
    }

    fn branches(&self, repo: &str) -> Vec<String> {
        self.server.bare_repo(repo).branches()
    }

    fn tip(&self, repo: &str, branch: &str) -> String {
        self.server
            .bare_repo(repo)
            .tip(&format!("refs/heads/{branch}"))
    }

    fn commit_on(&self, repo: &str, branch: &str, path: &str, content: &str) -> String {
        let clone = self.clone_at(repo, branch);
        let commit = clone.commit(path, content);
        clone.git("push origin HEAD");
        commit
    }
}
