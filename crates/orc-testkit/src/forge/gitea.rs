//! A real Gitea in a scratch folder.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{By, FORK_OWNER, ORC_USER, OWNER, PullView, TEAMMATE, TestForge};
use crate::process::Env;
use crate::repo::write;
use crate::{Invocation, Repo, Running, Workspace, wait_until};

/// Administers the site, and so may act as anyone.
const ADMIN: &str = "operator";
const WRITER: &str = "writer";

const SETTINGS: &str = "\
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
";

/// Stops on drop.
pub struct Gitea {
    port: u16,
    admin_token: String,
    token: String,
    agent: ureq::Agent,
    _server: Running,
    folder: TempDir,
    env: Env,
}

impl Gitea {
    pub fn start(program: &Path) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("orc-gitea-")
            .tempdir()
            .unwrap();
        let dir = folder.path();
        let env = Env::from([
            ("PATH".into(), std::env::var_os("PATH").unwrap_or_default()),
            ("HOME".into(), dir.into()),
            ("TMPDIR".into(), dir.into()),
            ("USER".into(), "git".into()),
            ("GITEA_WORK_DIR".into(), dir.into()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ]);
        // Held until the last moment, so that no other test is given the port.
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (port, settings) = (listener.local_addr().unwrap().port(), dir.join("app.ini"));
        write(&settings, &SETTINGS.replace("{port}", &port.to_string()));
        let gitea = |args: &str| {
            Invocation::new(program, args, dir, &env)
                .arg("--config")
                .arg(&settings)
        };
        gitea("migrate").run().succeeds();
        let [admin_token, token] = [(ADMIN, "--admin"), (ORC_USER, "")].map(|(user, role)| {
            let account = format!(
                "--email {user}@example.invalid --random-password --must-change-password=false"
            );
            gitea(&format!(
                "admin user create --username {user} {account} {role}"
            ))
            .run()
            .succeeds();
            let made = gitea(&format!(
                "admin user generate-access-token --username {user} --scopes all --raw"
            ))
            .run();
            made.succeeds().stdout.lines().last().unwrap().to_owned()
        });
        drop(listener);

        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .build()
            .new_agent();
        let mut server = gitea("web").spawn();
        server.until("Gitea answers", || {
            agent
                .get(format!("http://127.0.0.1:{port}/api/v1/version"))
                .call()
                .is_ok()
        });
        let gitea = Self {
            port,
            admin_token,
            token,
            agent,
            _server: server,
            folder,
            env,
        };
        for user in [WRITER, By::Stranger.login(), FORK_OWNER] {
            let email = format!("{user}@example.invalid");
            let account = json!({"username": user, "email": email, "password": "only-for-tests", "must_change_password": false});
            gitea.call(ADMIN, "POST", "/admin/users", account);
        }
        gitea.call(ADMIN, "POST", "/orgs", json!({"username": OWNER}));
        gitea
    }

    /// A request below `/api/v1` that must succeed. With no `user`, it is the administrator's.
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

    fn try_call(&self, user: &str, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/api/v1{path}", self.root()))
            .header("authorization", format!("token {}", self.admin_token))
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

    /// For a list that comes whole.
    fn get(&self, repo: &str, path: &str) -> Vec<Value> {
        self.call(WRITER, "GET", &at(repo, path), Value::Null)
            .as_array()
            .cloned()
            .unwrap_or_default()
    }

    fn pages(&self, repo: &str, path: &str) -> Vec<Value> {
        let pages =
            (1..).map(|page| self.get(repo, &format!("{path}?state=all&limit=50&page={page}")));
        pages
            .take_while(|page| !page.is_empty())
            .flatten()
            .collect()
    }

    fn let_write(&self, owner: &str, repo: &str) {
        for user in [ORC_USER, WRITER] {
            let path = format!("/repos/{owner}/{repo}/collaborators/{user}");
            self.call(ADMIN, "PUT", &path, json!({"permission": "write"}));
        }
    }

    /// For reading only: the API's view of branches lags behind a push.
    fn bare(&self, repo: &str) -> Repo {
        let path = self.folder.path().join(format!(
            "data/gitea-repositories/{OWNER}/{}.git",
            repo.to_lowercase()
        ));
        Repo {
            path,
            env: self.env.clone(),
            outside: self.folder.path().into(),
        }
    }
}

fn at(repo: &str, path: &str) -> String {
    format!("/repos/{OWNER}/{repo}{path}")
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl TestForge for Gitea {
    fn kind(&self) -> &str {
        "gitea"
    }

    fn root(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn token(&self) -> String {
        self.token.clone()
    }

    fn host(&self, ws: &Workspace, repo: &str) {
        self.call(
            ADMIN,
            "POST",
            &format!("/orgs/{OWNER}/repos"),
            json!({"name": repo, "default_branch": "main"}),
        );
        self.let_write(OWNER, repo);
        let (root, local) = (self.root(), ws.repo(repo));
        let login = format!("http://{ORC_USER}:{}@127.0.0.1:{}\n", self.token, self.port);
        write(&ws.home().join(".git-credentials"), &login);
        local.git("config --global credential.helper store");
        local.git(&format!("remote add origin {root}/{OWNER}/{repo}.git"));
        local.git("push --set-upstream origin main");
        local.git("remote set-head origin main");
        wait_until("Gitea sees the push", || {
            self.call(WRITER, "GET", &at(repo, ""), Value::Null)["empty"] == false
        });
        ws.env("GITEA_TOKEN", &self.token);
        ws.config(&format!(
            "[repos.{repo:?}]\nforge = 'gitea'\nforge_url = '{root}'"
        ));
    }

    fn fork(&self, ws: &Workspace, repo: &str) -> String {
        self.call(FORK_OWNER, "POST", &at(repo, "/forks"), json!({}));
        self.let_write(FORK_OWNER, repo);
        ws.repo(repo).git(&format!(
            "remote add fork {}/{FORK_OWNER}/{repo}.git",
            self.root()
        ));
        FORK_OWNER.into()
    }

    fn pulls(&self, repo: &str) -> Vec<PullView> {
        let view = |pull: &Value| PullView {
            number: pull["number"].as_u64().unwrap().try_into().unwrap(),
            title: text(&pull["title"]).trim_start_matches("WIP: ").into(),
            body: text(&pull["body"]),
            head_branch: text(&pull["head"]["label"]),
            head: text(&pull["head"]["sha"]),
            base: text(&pull["base"]["ref"]),
            state: match (pull["merged"] == true, pull["state"] == "open") {
                (true, _) => "merged",
                (_, true) => "open",
                _ => "closed",
            },
            draft: text(&pull["title"]).starts_with("WIP: "),
        };
        let mut pulls: Vec<_> = self.pages(repo, "/pulls").iter().map(view).collect();
        pulls.sort_by_key(|pull| pull.number);
        pulls
    }

    fn edit_body(&self, repo: &str, number: u32, body: &str) {
        self.call(
            WRITER,
            "PATCH",
            &at(repo, &format!("/pulls/{number}")),
            json!({"body": body}),
        );
    }

    fn comment(&self, repo: &str, number: u32, by: By, path: &str, line: u32, text: &str) {
        let review = json!({"event": "COMMENT", "comments": [{"path": path, "new_position": line, "body": text}]});
        self.call(
            by.login(),
            "POST",
            &at(repo, &format!("/pulls/{number}/reviews")),
            review,
        );
    }

    /// Only its web pages can.
    fn resolve(&self, _: &str, _: u32, _: &str, _: u32) -> bool {
        false
    }

    fn review(&self, repo: &str, number: u32, approve: bool, text: &str) {
        let review =
            json!({"event": if approve { "APPROVED" } else { "REQUEST_CHANGES" }, "body": text});
        self.call(
            WRITER,
            "POST",
            &at(repo, &format!("/pulls/{number}/reviews")),
            review,
        );
    }

    fn comments(&self, repo: &str, number: u32) -> Vec<String> {
        let mut all = self.get(repo, &format!("/issues/{number}/comments"));
        for review in self.pages(repo, &format!("/pulls/{number}/reviews")) {
            all.extend(self.get(
                repo,
                &format!("/pulls/{number}/reviews/{}/comments", review["id"]),
            ));
            all.push(review);
        }
        all.iter()
            .map(|posted| text(&posted["body"]))
            .filter(|body| !body.is_empty())
            .collect()
    }

    fn set_status(&self, repo: &str, commit: &str, name: &str, state: &str) {
        self.call(
            WRITER,
            "POST",
            &at(repo, &format!("/statuses/{commit}")),
            json!({"context": name, "state": state}),
        );
    }

    fn statuses(&self, repo: &str, commit: &str) -> BTreeMap<String, String> {
        let mut all = self.pages(repo, &format!("/statuses/{commit}"));
        all.sort_by_key(|status| status["id"].as_u64());
        all.iter()
            .map(|status| (text(&status["context"]), text(&status["status"])))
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
            &at(repo, "/branch_protections/main"),
            Value::Null,
        );
        self.call(ADMIN, "POST", &at(repo, "/branch_protections"), rule);
    }

    fn merge(&self, repo: &str, number: u32, how: &str) {
        wait_until("Gitea finds that it can be merged", || {
            let path = at(repo, &format!("/pulls/{number}/merge"));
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
            &at(repo, &format!("/pulls/{number}")),
            json!({"state": "closed"}),
        );
    }

    fn retarget(&self, repo: &str, number: u32, base: &str) {
        wait_until("Gitea knows the new base", || {
            self.try_call(
                WRITER,
                "PATCH",
                &at(repo, &format!("/pulls/{number}")),
                json!({"base": base}),
            )
            .0 < 300
        });
    }

    fn update_branch(&self, repo: &str, number: u32, how: &str) {
        self.call(
            WRITER,
            "POST",
            &at(repo, &format!("/pulls/{number}/update?style={how}")),
            Value::Null,
        );
    }

    fn clone_at(&self, repo: &str, branch: &str) -> Repo {
        let clone = self.bare(repo).beside();
        let url = format!(
            "http://{ADMIN}:{}@127.0.0.1:{}/{OWNER}/{repo}.git",
            self.admin_token, self.port
        );
        clone.git(&format!("clone {TEAMMATE} --branch {branch} {url} ."));
        clone
    }

    fn branches(&self, repo: &str) -> Vec<String> {
        self.bare(repo).branches()
    }

    fn tip(&self, repo: &str, branch: &str) -> String {
        self.bare(repo).tip(&format!("refs/heads/{branch}"))
    }

    fn commit_on(&self, repo: &str, branch: &str, path: &str, content: &str) -> String {
        let clone = self.clone_at(repo, branch);
        let commit = clone.commit(path, content);
        clone.git("push origin HEAD");
        commit
    }
}
