//! Who may write to a repo, which the forge tells outright only to the repo's administrators.

use orc_model::error::Result;
use serde_json::Value;
use ureq::http::Method;

use super::{Gitea, escape, items, text};

fn writes(permission: &Value) -> bool {
    matches!(text(permission), "write" | "admin" | "owner")
}

impl Gitea {
    pub(super) fn is_writer(&self, user: &str) -> Result<bool> {
        if user.is_empty() {
            return Ok(false);
        }
        let path = self.at(&format!("/collaborators/{}/permission", escape(user)));
        let answer = self.http.send(Method::GET, &path, None)?;
        match answer.status {
            403 => self.is_evidently_writer(user),
            404 => Ok(false),
            _ => Ok(writes(&answer.ok()?["permission"])),
        }
    }

    /// Those who can be assigned are the writers, and the members of teams that only read. In doubt it is no.
    fn is_evidently_writer(&self, user: &str) -> Result<bool> {
        if !self
            .list("/assignees")?
            .iter()
            .any(|assignee| text(&assignee["login"]).eq_ignore_ascii_case(user))
        {
            return Ok(false);
        }
        let answer = self.http.send(Method::GET, &self.at("/teams"), None)?;
        let teams = match answer.status {
            // The repo is a person's.
            405 => return Ok(true),
            403 | 404 => return Ok(false),
            _ => answer.ok()?,
        };
        let (writing, reading): (Vec<_>, Vec<_>) = items(&teams).iter().partition(|team| {
            matches!(text(&team["permission"]), "admin" | "owner")
                || writes(&team["units_map"]["repo.code"])
        });
        if reading.is_empty() {
            return Ok(true);
        }
        for team in writing {
            let path = format!("/teams/{}/members/{}", team["id"], escape(user));
            if self.http.send(Method::GET, &path, None)?.status == 200 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
