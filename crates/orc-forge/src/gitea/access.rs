//! Works out what the token may do on Gitea, and who may write to a repo, which Gitea tells directly
//! only to its administrators.

use orc_model::error::Result;
use serde::Deserialize;
use serde_json::json;
use ureq::http::Method;

use super::client::{Client, User};
use crate::http::escape;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Collaborator {
    permission: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Team {
    id: i64,
    permission: String,
    units_map: UnitPermissions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UnitPermissions {
    #[serde(rename = "repo.code")]
    code: String,
}

impl Team {
    fn can_write(&self) -> bool {
        matches!(self.permission.as_str(), "admin" | "owner")
            || allows_writing(&self.units_map.code)
    }
}

fn allows_writing(permission: &str) -> bool {
    matches!(permission, "write" | "admin" | "owner")
}

/// Asks for the user's permission, and infers it if the token is not allowed to ask.
pub fn can_write(client: &Client, user: &str) -> Result<bool> {
    if user.is_empty() {
        return Ok(false);
    }
    let response = client.get(&format!("collaborators/{}/permission", escape(user)))?;
    if response.status == 403 {
        return infer_can_write(client, user);
    }
    let collaborator: Collaborator = response.decode_if_found()?;
    Ok(allows_writing(&collaborator.permission))
}

/// Infers write access from what any member may see, and returns `false` when in doubt.
///
/// The users who can be assigned to an issue are the writers and the members of read-only teams.
fn infer_can_write(client: &Client, user: &str) -> Result<bool> {
    let assignees: Vec<User> = client.unpaged_list("assignees")?;
    if !assignees
        .iter()
        .any(|assignee| assignee.login.eq_ignore_ascii_case(user))
    {
        return Ok(false);
    }
    let response = client.get("teams")?;
    let teams: Vec<Team> = match response.status {
        // The repo belongs to a person, so it has no teams.
        405 => return Ok(true),
        403 | 404 => return Ok(false),
        _ => response.decode()?,
    };
    if teams.iter().all(Team::can_write) {
        return Ok(true);
    }
    // Some team may only read, so the user has to be in one that may write.
    for team in teams.iter().filter(|team| team.can_write()) {
        let membership = format!("/teams/{}/members/{}", team.id, escape(user));
        if client.http.get(&membership)?.status == 200 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns the scopes that orc needs and the token lacks.
///
/// A token cannot list its own scopes, but Gitea checks them before anything else. So this asks for
/// an empty change to number 0, which no issue or pull request has.
pub fn missing_scopes(client: &Client) -> Result<Vec<&'static str>> {
    let mut missing = Vec::new();
    if client.http.get("/user")?.lacks_scope() {
        missing.push("read:user");
    }
    for (scope, path) in [("write:repository", "pulls/0"), ("write:issue", "issues/0")] {
        if client.send(Method::PATCH, path, &json!({}))?.lacks_scope() {
            missing.push(scope);
        }
    }
    Ok(missing)
}
