//! Implements [`Forge`] for GitHub and GitHub Enterprise, with REST where possible and GraphQL for
//! the rest.

mod client;
mod graphql;
mod merge;
mod pulls;
mod readiness;
mod review;
mod threads;

use orc_model::config::Strategy;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::readiness::{CheckState, Readiness};
use serde::Deserialize;
use ureq::http::Method;

pub use self::client::api_root;
use self::client::{Client, User, required};
use crate::forge::{Edit, Forge, Head, Merging, NewPull, Pull, Remark, Slug, Thread};
use crate::http::{Http, escape};
use crate::status::NewStatus;

const MAX_STATUS_DESCRIPTION: usize = 140;

pub struct Github {
    client: Client,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Collaborator {
    /// The basic role that is nearest to the user's actual one.
    permission: String,
}

impl Github {
    pub fn new(http: Http, slug: Slug) -> Self {
        Self {
            client: Client { http, slug },
        }
    }
}

impl Forge for Github {
    fn user(&self) -> Result<String> {
        let user: User = self.client.http.get("/user")?.decode()?;
        required(user.login, "/login")
    }

    fn can_write(&self, user: &str) -> Result<bool> {
        let path = format!("collaborators/{}/permission", escape(user));
        // Bots and deleted accounts are not found.
        let collaborator: Collaborator = self.client.get(&path)?.decode_if_found()?;
        Ok(matches!(
            collaborator.permission.as_str(),
            "admin" | "write"
        ))
    }

    fn pull(&self, number: u32) -> Result<Pull> {
        pulls::get(&self.client, number)?.into_pull()
    }

    fn find(&self, head: Head) -> Result<Option<Pull>> {
        pulls::find(&self.client, head)
    }

    fn create(&self, new: &NewPull) -> Result<Pull> {
        pulls::create(&self.client, new)
    }

    fn edit(&self, number: u32, edit: &Edit) -> Result<()> {
        pulls::edit(&self.client, number, edit)
    }

    fn readiness(&self, pull: &Pull) -> Result<Readiness> {
        Ok(Readiness {
            checks: readiness::checks(&self.client, pull)?,
            reviews: readiness::reviews(&self.client, pull.number)?,
        })
    }

    fn set_status(
        &self,
        commit: &Oid,
        name: &str,
        state: CheckState,
        description: &str,
    ) -> Result<()> {
        let description: String = description.chars().take(MAX_STATUS_DESCRIPTION).collect();
        let status = NewStatus::new(name, state, &description);
        let path = format!("statuses/{commit}");
        self.client
            .send(Method::POST, &path, &status)?
            .require_success()
    }

    fn merge(&self, number: u32, head: &Oid, strategy: Strategy) -> Result<Merging> {
        merge::merge(&self.client, number, head, strategy)
    }

    fn threads(&self, number: u32) -> Result<Vec<Thread>> {
        let mut all = threads::line_threads(&self.client, number)?;
        all.extend(threads::review_threads(&self.client, number)?);
        Ok(all)
    }

    fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
        threads::reply(&self.client, pull.number, thread, body)
    }

    fn review(&self, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<()> {
        review::post(&self.client, pull, body, remarks)
    }
}
