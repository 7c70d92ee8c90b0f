//! The REST operations that orc uses, with the fields that it may read.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::hosted::{Hosted, Note, Pull, Thread, tips};
use super::{PAGE, Reply, Request, items, text};
use crate::forge::{By, FORK_OWNER, ORC_USER, OWNER};

pub fn serve(
    repos: &mut BTreeMap<String, Hosted>,
    root: &str,
    path: &str,
    request: &Request,
) -> Result<Reply, String> {
    let parts: Vec<_> = path
        .split('/')
        .skip(1)
        .map(|part| percent_decode_str(part).decode_utf8_lossy())
        .collect();
    let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
    match parts[..] {
        ["user"] => Ok(Reply::new(200, json!({"login": ORC_USER}))),
        ["repos", OWNER, name, ref rest @ ..] if repos.contains_key(name) => {
            let repo = repos.get_mut(name).unwrap();
            repo.sync();
            if text(&request.body["body"]).chars().count() > 65_536 {
                return Ok(invalid("body is too long (maximum is 65536 characters)"));
            }
            let call = Call {
                request,
                root,
                pages: format!("{root}/{OWNER}/{name}"),
            };
            call.on_repo(repo, rest)
                .ok_or_else(|| "the fake does not have that operation".into())
        }
        _ => Ok(not_found()),
    }
}

struct Call<'a> {
    request: &'a Request,
    root: &'a str,
    /// Where the repo's web pages start.
    pages: String,
}

impl Call<'_> {
    fn on_repo(&self, repo: &mut Hosted, path: &[&str]) -> Option<Reply> {
        let Request {
            method,
            query,
            body,
            ..
        } = self.request;
        Some(match (method.as_str(), path) {
            ("GET", ["collaborators", user, "permission"]) => {
                let role = match *user {
                    user if user == ORC_USER || user == By::Writer.login() => "write",
                    user if user == By::Stranger.login() => "read",
                    _ => return Some(not_found()),
                };
                Reply::new(200, json!({"permission": role, "role_name": role}))
            }
            ("GET", ["pulls"]) => {
                let state = query.get("state").map_or("open", String::as_str);
                let head = query.get("head").and_then(|head| head.split_once(':'));
                let found = repo
                    .pulls
                    .iter()
                    .rev()
                    .filter(|pull| state == "all" || pull.closed == (state == "closed"));
                let found = found
                    .filter(|pull| head.is_none_or(|head| head == (&pull.owner, &pull.branch)));
                self.page(None, found.map(|pull| self.pull(pull)).collect())
            }
            ("POST", ["pulls"]) => self.create(repo),
            (_, [kind @ ("pulls" | "issues"), number, rest @ ..]) => match number.parse::<u32>() {
                Ok(number) if (1..=repo.pulls.len()).contains(&(number as usize)) => {
                    self.on_pull(repo, kind, number, rest)?
                }
                _ => not_found(),
            },
            ("POST", ["statuses", _]) if text(&body["description"]).chars().count() > 140 => {
                invalid("description is too long (maximum is 140 characters)")
            }
            ("POST", ["statuses", commit]) => {
                let status = json!({
                    "state": body["state"],
                    "context": body["context"],
                    "description": body["description"],
                    "target_url": body["target_url"],
                });
                repo.statuses
                    .entry((*commit).into())
                    .or_default()
                    .insert(text(&body["context"]).into(), status.clone());
                Reply::new(201, status)
            }
            ("GET", ["commits", commit, "status"]) => {
                let statuses = repo
                    .statuses
                    .get(*commit)
                    .into_iter()
                    .flat_map(BTreeMap::values);
                self.page(Some("statuses"), statuses.cloned().collect())
            }
            ("GET", ["commits", commit, "check-runs"]) => {
                let runs = repo
                    .runs
                    .iter()
                    .rev()
                    .filter(|run| run["head_sha"] == *commit);
                self.page(Some("check_runs"), runs.cloned().collect())
            }
            ("GET", ["branches", name]) if !tips(&repo.git).contains_key(*name) => not_found(),
            ("GET", ["branches", name]) => {
                let rule = repo.protection.as_ref().filter(|_| *name == "main");
                let checks = json!({
                    "enforcement_level": if rule.is_some() { "everyone" } else { "off" },
                    "contexts": rule.map_or(&[][..], |rule| &rule.checks),
                });
                let protection = json!({"required_status_checks": checks});
                Reply::new(
                    200,
                    json!({"name": name, "protected": rule.is_some(), "protection": protection}),
                )
            }
            ("GET", ["rules", "branches", name]) => {
                let rule = |check| {
                    let parameters = json!({
                        "required_status_checks": [{"context": check}],
                        "strict_required_status_checks_policy": false,
                    });
                    json!({"type": "required_status_checks", "parameters": parameters})
                };
                self.page(
                    None,
                    repo.ruled
                        .iter()
                        .filter(|_| *name == "main")
                        .map(rule)
                        .collect(),
                )
            }
            _ => return None,
        })
    }

    fn on_pull(&self, repo: &mut Hosted, kind: &str, number: u32, path: &[&str]) -> Option<Reply> {
        let Request { method, body, .. } = self.request;
        let written = Note::new(ORC_USER, text(&body["body"]));
        Some(match (method.as_str(), kind, path) {
            ("GET", "pulls", []) => {
                let mut json = self.pull(repo.pull(number));
                json["merged"] = json["merged_at"].is_string().into();
                json["mergeable"] = repo.mergeable(number).into();
                Reply::new(200, json)
            }
            ("PATCH", "pulls", []) => {
                if let Some(base) = body["base"].as_str() {
                    if repo.pull(number).closed {
                        return Some(invalid(
                            "Cannot change the base branch of a closed pull request.",
                        ));
                    }
                    if !tips(&repo.git).contains_key(base) {
                        return Some(invalid(&format!(
                            "Proposed base branch '{base}' was not found"
                        )));
                    }
                    repo.pull(number).base = base.into();
                    repo.sync();
                }
                let pull = repo.pull(number);
                if body["body"].is_string() {
                    pull.body = written.body;
                }
                pull.closed |= body["state"] == "closed";
                Reply::new(200, self.pull(pull))
            }
            ("PUT", "pulls", ["merge"]) => {
                let pull = repo.pull(number);
                if !pull.closed
                    && body["sha"]
                        .as_str()
                        .is_some_and(|expected| expected != pull.head)
                {
                    return Some(Reply::refusal(
                        409,
                        "Head branch was modified. Review and try the merge again.",
                    ));
                }
                if repo.mergeable(number).is_none() {
                    return Some(Reply::refusal(405, "Pull Request is not mergeable"));
                }
                match repo.merge(number, text(&body["merge_method"])) {
                    Ok(tip) => Reply::new(200, json!({"merged": true, "sha": tip})),
                    Err(reason) => Reply::refusal(405, &reason),
                }
            }
            ("GET", "pulls", ["reviews"]) => {
                self.page(None, repo.pull(number).reviews.iter().map(review).collect())
            }
            ("POST", "pulls", ["reviews"]) if body["event"] != "COMMENT" => {
                invalid("Can not judge your own pull request")
            }
            ("POST", "pulls", ["reviews"]) => {
                let thread = |remark: &Value| Thread {
                    path: text(&remark["path"]).into(),
                    line: remark["line"].as_u64().unwrap_or_default(),
                    resolved: false,
                    notes: vec![Note::new(ORC_USER, text(&remark["body"]))],
                };
                let threads: Vec<_> = items(&body["comments"]).iter().map(thread).collect();
                if !threads
                    .iter()
                    .all(|new| repo.shows(&repo.pulls[number as usize - 1], &new.path, new.line))
                {
                    let errors = ["Line could not be resolved"];
                    return Some(Reply::new(
                        422,
                        json!({"message": "Unprocessable Entity", "errors": errors}),
                    ));
                }
                let pull = repo.pull(number);
                pull.threads.extend(threads);
                pull.reviews.push(("COMMENTED", written));
                Reply::new(200, review(pull.reviews.last()?))
            }
            ("POST", "pulls", ["comments", id, "replies"]) => {
                let found = repo
                    .pull(number)
                    .threads
                    .iter_mut()
                    .find(|thread| thread.notes[0].id.to_string() == *id);
                let Some(thread) = found else {
                    return Some(not_found());
                };
                thread.notes.push(written);
                Reply::new(201, note(thread.notes.last()?))
            }
            ("GET", "issues", ["comments"]) => {
                self.page(None, repo.pull(number).comments.iter().map(note).collect())
            }
            ("POST", "issues", ["comments"]) => {
                repo.pull(number).comments.push(written);
                Reply::new(201, note(repo.pull(number).comments.last()?))
            }
            _ => return None,
        })
    }

    fn create(&self, repo: &mut Hosted) -> Reply {
        let body = &self.request.body;
        let (head, base) = (text(&body["head"]), text(&body["base"]));
        let (owner, branch) = head.split_once(':').unwrap_or((OWNER, head));
        let source = if owner == OWNER {
            Some(&repo.git)
        } else {
            repo.fork.as_ref().filter(|_| owner == FORK_OWNER)
        };
        let (Some(tip), Some(base_tip)) = (
            source.and_then(|git| tips(git).remove(branch)),
            tips(&repo.git).remove(base),
        ) else {
            return invalid("head or base is invalid");
        };
        if repo.pulls.iter().any(|pull| {
            !pull.closed && pull.owner == owner && pull.branch == branch && pull.base == base
        }) {
            return invalid(&format!(
                "A pull request already exists for {owner}:{branch}."
            ));
        }
        if repo
            .git
            .try_git(&format!("merge-base --is-ancestor {tip} {base_tip}"))
            .code()
            == Some(0)
        {
            return invalid(&format!("No commits between {base} and {branch}"));
        }
        let number = repo.pulls.len() as u32 + 1;
        repo.pulls.push(Pull {
            number,
            title: text(&body["title"]).into(),
            body: text(&body["body"]).into(),
            draft: body["draft"] == true,
            owner: owner.into(),
            branch: branch.into(),
            base: base.into(),
            ..Pull::default()
        });
        repo.sync();
        Reply::new(201, self.pull(repo.pull(number)))
    }

    fn pull(&self, pull: &Pull) -> Value {
        json!({
            "number": pull.number,
            "html_url": format!("{}/pull/{}", self.pages, pull.number),
            "state": if pull.closed { "closed" } else { "open" },
            "title": pull.title,
            "body": Some(&pull.body).filter(|body| !body.is_empty()),
            "draft": pull.draft,
            "head": {"ref": pull.branch, "sha": pull.head, "user": {"login": pull.owner}},
            "base": {"ref": pull.base, "sha": pull.base_tip},
            "merged_at": pull.merged_as.as_ref().map(|_| "2026-01-01T00:00:00Z"),
            // Before the merge, GitHub names a trial merge that is on no branch.
            "merge_commit_sha": pull.merged_as.clone().unwrap_or_else(|| "f".repeat(40)),
        })
    }

    /// One page of `all`, bare or under `key`.
    fn page(&self, key: Option<&str>, all: Vec<Value>) -> Reply {
        let page = self
            .request
            .query
            .get("page")
            .and_then(|page| page.parse::<usize>().ok())
            .unwrap_or(1);
        let shown = all
            .chunks(PAGE)
            .nth(page.saturating_sub(1))
            .unwrap_or_default();
        let json = key.map_or_else(
            || json!(shown),
            |key| json!({"total_count": all.len(), key: shown}),
        );
        let mut query = self.request.query.clone();
        query.insert("page".into(), (page + 1).to_string());
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query)
            .finish();
        let next = format!("<{}{}?{query}>; rel=\"next\"", self.root, self.request.path);
        Reply {
            status: 200,
            json,
            header: (page * PAGE < all.len()).then_some(("link", next)),
        }
    }
}

fn note(note: &Note) -> Value {
    json!({"id": note.id, "user": {"login": note.author}, "body": note.body})
}

fn review((state, text): &(&str, Note)) -> Value {
    let mut json = note(text);
    json["state"] = (*state).into();
    json
}

fn not_found() -> Reply {
    Reply::refusal(404, "Not Found")
}

fn invalid(message: &str) -> Reply {
    Reply::new(
        422,
        json!({"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]}),
    )
}
