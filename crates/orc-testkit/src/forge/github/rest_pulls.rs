//! Serves the REST operations on pull requests, and on their reviews and comments.

use serde_json::{Value, json};

use super::hosted::{Hosted, Note, Pull, Review, Thread, branch_tips};
use super::message::Reply;
use super::rest_reply::{Call, note_json, review_json};
use crate::forge::test_forge::{FORK_OWNER, ORC_USER, OWNER};
use crate::json::{items, text};

/// Serves a path below `/KIND/NUMBER`, where `kind` is `pulls` or `issues`. Returns `None` for an
/// unknown operation.
pub fn route(
    call: &Call,
    repo: &mut Hosted,
    kind: &str,
    number: u32,
    path: &[&str],
) -> Option<Reply> {
    let body = &call.request.body;
    let reply = match (call.request.method.as_str(), kind, path) {
        ("GET", "pulls", []) => get(call, repo, number),
        ("PATCH", "pulls", []) => update(call, repo, number),
        ("PUT", "pulls", ["merge"]) => merge(repo, number, body),
        ("GET", "pulls", ["reviews"]) => {
            call.page(repo.pull(number).reviews.iter().map(review_json).collect())
        }
        ("POST", "pulls", ["reviews"]) => create_review(repo, number, body),
        ("POST", "pulls", ["comments", id, "replies"]) => {
            reply_in_thread(repo.pull(number), id, body)
        }
        ("GET", "issues", ["comments"]) => {
            call.page(repo.pull(number).comments.iter().map(note_json).collect())
        }
        ("POST", "issues", ["comments"]) => add_note(&mut repo.pull(number).comments, body),
        _ => return None,
    };
    Some(reply)
}

/// Lists the pull requests that match the query's `state` and `head`, newest first.
pub fn list(call: &Call, repo: &Hosted) -> Reply {
    let query = &call.request.query;
    let state = query.get("state").map_or("open", String::as_str);
    let head = query.get("head").and_then(|head| head.split_once(':'));
    let mut found = Vec::new();
    for pull in repo.pulls.iter().rev() {
        let state_matches = state == "all" || pull.closed == (state == "closed");
        let head_matches =
            head.is_none_or(|(owner, branch)| pull.owner == owner && pull.branch == branch);
        if state_matches && head_matches {
            found.push(call.pull_json(pull));
        }
    }
    call.page(found)
}

pub fn create(call: &Call, repo: &mut Hosted) -> Reply {
    let body = &call.request.body;
    if text(&body["title"]).chars().count() > 256 {
        return Reply::invalid("title is too long (maximum is 256 characters)");
    }
    let head = text(&body["head"]);
    let base = text(&body["base"]);
    let (owner, branch) = head.split_once(':').unwrap_or((OWNER, head));
    let source = match owner {
        OWNER => Some(&repo.git),
        FORK_OWNER => repo.fork.as_ref(),
        _ => None,
    };
    let tip = source.and_then(|git| branch_tips(git).remove(branch));
    let base_tip = branch_tips(&repo.git).remove(base);
    let (Some(tip), Some(base_tip)) = (tip, base_tip) else {
        return Reply::invalid("head or base is invalid");
    };
    let is_duplicate = |pull: &Pull| {
        !pull.closed && pull.owner == owner && pull.branch == branch && pull.base == base
    };
    if repo.pulls.iter().any(is_duplicate) {
        return Reply::invalid(&format!(
            "A pull request already exists for {owner}:{branch}."
        ));
    }
    let is_ancestor = format!("merge-base --is-ancestor {tip} {base_tip}");
    if repo.git.try_git(&is_ancestor).code() == Some(0) {
        return Reply::invalid(&format!("No commits between {base} and {branch}"));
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
    Reply::new(201, call.pull_json(repo.pull(number)))
}

fn get(call: &Call, repo: &mut Hosted, number: u32) -> Reply {
    let mut json = call.pull_json(repo.pull(number));
    json["merged"] = repo.pull(number).merged_as.is_some().into();
    json["mergeable"] = repo.mergeable(number).into();
    let state = repo.merge_state(&repo.pulls[number as usize - 1]);
    json["mergeable_state"] = state.to_lowercase().into();
    Reply::new(200, json)
}

/// Changes a pull request's base or body, or closes it.
fn update(call: &Call, repo: &mut Hosted, number: u32) -> Reply {
    let body = &call.request.body;
    if let Some(base) = body["base"].as_str() {
        if repo.pull(number).closed {
            return Reply::invalid("Cannot change the base branch of a closed pull request.");
        }
        if !branch_tips(&repo.git).contains_key(base) {
            return Reply::invalid(&format!("Proposed base branch '{base}' was not found"));
        }
        repo.pull(number).base = base.into();
        repo.sync();
    }
    let pull = repo.pull(number);
    if let Some(description) = body["body"].as_str() {
        pull.body = description.into();
    }
    if body["state"] == "closed" {
        pull.closed = true;
    }
    Reply::new(200, call.pull_json(pull))
}

fn merge(repo: &mut Hosted, number: u32, body: &Value) -> Reply {
    let pull = repo.pull(number);
    if !pull.closed
        && let Some(expected_head) = body["sha"].as_str()
        && expected_head != pull.head
    {
        return Reply::refusal(
            409,
            "Head branch was modified. Review and try the merge again.",
        );
    }
    if repo.has_merge_queue(&repo.pulls[number as usize - 1]) {
        return Reply::refusal(405, "Changes must be made through the merge queue");
    }
    let mut disabled = repo.settings.disabled_methods.iter();
    if disabled.any(|method| body["merge_method"] == *method) {
        return Reply::refusal(405, "That merge method is not allowed on this repository.");
    }
    if repo.mergeable(number).is_none() {
        return Reply::refusal(405, "Pull Request is not mergeable");
    }
    match repo.merge(number, text(&body["merge_method"])) {
        Ok(tip) => Reply::new(200, json!({"merged": true, "sha": tip})),
        Err(reason) => Reply::refusal(405, &reason),
    }
}

/// Adds a review by orc's user, with a thread for each of its comments, or else nothing at all.
fn create_review(repo: &mut Hosted, number: u32, body: &Value) -> Reply {
    if body["event"] != "COMMENT" {
        return Reply::invalid("Can not judge your own pull request");
    }
    let review = Review {
        state: "COMMENTED",
        note: note_by_orc(body),
    };
    let mut threads = Vec::new();
    for comment in items(&body["comments"]) {
        let path = text(&comment["path"]);
        let line = comment["line"].as_u64().unwrap_or_default();
        if !repo.diff_shows_line(&repo.pulls[number as usize - 1], path, line) {
            let errors = ["Line could not be resolved"];
            return Reply::new(
                422,
                json!({"message": "Unprocessable Entity", "errors": errors}),
            );
        }
        threads.push(Thread::new(path, line, note_by_orc(comment)));
    }
    let reply = Reply::new(200, review_json(&review));
    let pull = repo.pull(number);
    pull.threads.extend(threads);
    pull.reviews.push(review);
    reply
}

/// Adds a comment to the thread whose first comment has the id `first_id`.
fn reply_in_thread(pull: &mut Pull, first_id: &str, body: &Value) -> Reply {
    let mut threads = pull.threads.iter_mut();
    match threads.find(|thread| thread.notes[0].id.to_string() == first_id) {
        Some(thread) => add_note(&mut thread.notes, body),
        None => Reply::not_found(),
    }
}

fn add_note(notes: &mut Vec<Note>, body: &Value) -> Reply {
    let note = note_by_orc(body);
    let reply = Reply::new(201, note_json(&note));
    notes.push(note);
    reply
}

fn note_by_orc(body: &Value) -> Note {
    Note::new(ORC_USER, text(&body["body"]))
}
