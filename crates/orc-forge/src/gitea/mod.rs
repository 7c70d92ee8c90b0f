//! Implements [`Forge`] for Gitea and Forgejo, which share an API.

mod access;
mod client;
mod dependencies;
mod merge;
mod pulls;
mod readiness;
mod reviews;
mod threads;

use orc_model::config::Strategy;
use orc_model::error::Result;
use orc_model::landing::merge_rules::MergeRules;
use orc_model::names::{Branch, Oid};
use orc_model::readiness::{CheckState, Readiness};
use ureq::http::Method;

use self::client::Client;
use crate::forge::{Edit, Forge, Head, Merging, NewPull, Pull, Remark, Slug, Thread};
use crate::http::Http;
use crate::status::{NewStatus, was_accepted};

pub struct Gitea {
    client: Client,
}

impl Gitea {
    pub fn new(http: Http, slug: Slug) -> Self {
        Self {
            client: Client { http, slug },
        }
    }
}

impl Forge for Gitea {
    fn user(&self) -> Result<String> {
        Ok(self.client.current_user()?.login)
    }

    fn can_write(&self, user: &str) -> Result<bool> {
        access::can_write(&self.client, user)
    }

    fn missing_scopes(&self) -> Result<Vec<&'static str>> {
        access::missing_scopes(&self.client)
    }

    fn pull(&self, number: u32) -> Result<Pull> {
        pulls::get(&self.client, number)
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
        readiness::read(&self.client, pull)
    }

    fn set_status(
        &self,
        commit: &Oid,
        name: &str,
        state: CheckState,
        description: &str,
    ) -> Result<bool> {
        let status = NewStatus::new(name, state, description);
        let path = format!("statuses/{commit}");
        was_accepted(&self.client.send(Method::POST, &path, &status)?)
    }

    fn merge_rules(&self, _number: u32, base: &Branch) -> Result<MergeRules> {
        merge::rules(&self.client, base)
    }

    fn merge(&self, number: u32, head: &Oid, strategy: Strategy) -> Result<Merging> {
        merge::merge(&self.client, number, head, strategy)
    }

    fn threads(&self, number: u32) -> Result<Vec<Thread>> {
        threads::read(&self.client, number)
    }

    fn reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
        threads::reply(&self.client, pull, thread, body)
    }

    fn review(&self, pull: &Pull, body: &str, remarks: &[Remark]) -> Result<()> {
        reviews::post(&self.client, pull, body, remarks)
    }
}
