//! Routes the REST operations that orc uses, and serves those on users, commits and branches.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::hosted::{Hosted, branch_tips};
use super::message::{Reply, Request};
use super::rest_reply::Call;
use super::settings::TokenKind;
use super::{actions, rest_pulls};
use crate::forge::test_forge::{By, ORC_USER, OWNER};
use crate::json::text;

/// Serves a request for `path`, which is below `/api/v3`. Fails if the fake lacks that operation.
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
    let (name, rest) = match parts[..] {
        ["user"]
            if repos
                .values()
                .any(|repo| repo.settings.token == TokenKind::App) =>
        {
            return Ok(Reply::refusal(
                403,
                "Resource not accessible by integration",
            ));
        }
        ["user"] => return Ok(Reply::new(200, json!({"login": ORC_USER}))),
        ["repos", OWNER, name, ref rest @ ..] => (name, rest),
        _ => return Ok(Reply::not_found()),
    };
    let Some(repo) = repos.get_mut(name) else {
        return Ok(Reply::not_found());
    };
    repo.sync();
    if text(&request.body["body"]).chars().count() > 65_536 {
        return Ok(Reply::invalid(
            "body is too long (maximum is 65536 characters)",
        ));
    }
    if let Some(refusal) = refuse_token(repo.settings.token, rest) {
        return Ok(refusal);
    }
    let call = Call {
        request,
        root,
        repo_url: format!("{root}/{OWNER}/{name}"),
    };
    route(&call, repo, rest).ok_or_else(|| "the fake does not have that operation".into())
}

/// Returns the refusal that this kind of token gets for a path below `/repos/OWNER/NAME`.
fn refuse_token(token: TokenKind, path: &[&str]) -> Option<Reply> {
    match (token, path) {
        (TokenKind::Reader, ["collaborators", ..]) => Some(Reply::refusal(
            403,
            "Must have push access to view collaborator permission.",
        )),
        (TokenKind::Reader, ["statuses", _] | ["pulls", _, "merge"]) => Some(Reply::not_found()),
        (TokenKind::FineGrained, ["commits", _, "check-runs"] | ["check-runs", ..]) => Some(
            Reply::refusal(403, "Resource not accessible by personal access token"),
        ),
        _ => None,
    }
}

/// Serves a path below `/repos/OWNER/NAME`. Returns `None` for an unknown operation.
fn route(call: &Call, repo: &mut Hosted, path: &[&str]) -> Option<Reply> {
    let reply = match (call.request.method.as_str(), path) {
        ("GET", ["collaborators", user, "permission"]) => permission(user),
        ("GET", ["pulls"]) => rest_pulls::list(call, repo),
        ("POST", ["pulls"]) => rest_pulls::create(call, repo),
        (_, [kind @ ("pulls" | "issues"), number, rest @ ..]) => match number.parse::<u32>() {
            Ok(number) if (1..=repo.pulls.len()).contains(&(number as usize)) => {
                rest_pulls::route(call, repo, kind, number, rest)?
            }
            _ => Reply::not_found(),
        },
        ("POST", ["statuses", commit]) => create_status(repo, commit, &call.request.body),
        ("GET", ["commits", commit, "status"]) => {
            let statuses = repo.statuses.get(*commit).cloned().unwrap_or_default();
            call.counted_page("statuses", statuses.into_values().collect())
        }
        ("GET", ["commits", commit, "check-runs"]) => {
            let runs = repo
                .runs
                .iter()
                .rev()
                .filter(|run| run["head_sha"] == *commit);
            call.counted_page("check_runs", runs.cloned().collect())
        }
        ("GET", ["check-runs", id, "annotations"]) => {
            actions::annotations(call, &repo.workflow_runs, id)
        }
        ("GET", ["actions", rest @ ..]) => actions::route(call, &repo.workflow_runs, rest)?,
        ("GET", ["branches", name]) => branch(repo, name),
        ("GET", ["rules", "branches", name]) => call.page(branch_rules(repo, name)),
        _ => return None,
    };
    Some(reply)
}

fn permission(user: &str) -> Reply {
    let role = if user == ORC_USER || user == By::Writer.login() {
        "write"
    } else if user == By::Stranger.login() {
        "read"
    } else {
        return Reply::not_found();
    };
    Reply::new(200, json!({"permission": role, "role_name": role}))
}

fn create_status(repo: &mut Hosted, commit: &str, body: &Value) -> Reply {
    if text(&body["description"]).chars().count() > 140 {
        return Reply::invalid("description is too long (maximum is 140 characters)");
    }
    let status = json!({
        "state": body["state"],
        "context": body["context"],
        "description": body["description"],
        "target_url": body["target_url"],
    });
    repo.set_status(commit, text(&body["context"]), status.clone());
    Reply::new(201, status)
}

fn branch(repo: &Hosted, name: &str) -> Reply {
    if !branch_tips(&repo.git).contains_key(name) {
        return Reply::not_found();
    }
    let (is_protected, checks) = match &repo.protection {
        Some(protection) if name == "main" => (
            true,
            json!({"enforcement_level": "everyone", "contexts": protection.checks}),
        ),
        _ => (false, json!({"enforcement_level": "off", "contexts": []})),
    };
    let protection = json!({"required_status_checks": checks});
    Reply::new(
        200,
        json!({"name": name, "protected": is_protected, "protection": protection}),
    )
}

/// Returns the rules that rulesets put on a branch. Only `main` has any.
fn branch_rules(repo: &Hosted, name: &str) -> Vec<Value> {
    if name != "main" {
        return Vec::new();
    }
    let mut rules = Vec::new();
    for check in &repo.ruleset_checks {
        let parameters = json!({
            "required_status_checks": [{"context": check}],
            "strict_required_status_checks_policy": false,
        });
        rules.push(json!({"type": "required_status_checks", "parameters": parameters}));
    }
    if repo.settings.ruleset_approvals > 0 {
        let parameters = json!({
            "required_approving_review_count": repo.settings.ruleset_approvals,
            "dismiss_stale_reviews_on_push": false,
            "require_code_owner_review": false,
            "require_last_push_approval": false,
            "required_review_thread_resolution": false,
        });
        rules.push(json!({"type": "pull_request", "parameters": parameters}));
    }
    rules
}
