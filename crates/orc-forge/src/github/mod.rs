//! Implements [`Forge`] for GitHub and GitHub Enterprise, with REST where possible and GraphQL for
//! the rest.

mod access;
mod checks;
mod client;
mod failure_report;
mod graphql;
mod merge;
mod merge_queue;
mod merge_rules;
mod protection;
mod pulls;
mod readiness;
mod review;
mod threads;

use orc_model::config::Strategy;
use orc_model::error::Result;
use orc_model::landing::merge_rules::MergeRules;
use orc_model::names::{Branch, Oid};
use orc_model::readiness::{Check, CheckState, Readiness};
use ureq::http::Method;

use self::client::Client;
pub use self::client::api_root;
use crate::forge::{Edit, Forge, Head, Merging, NewPull, Pull, Remark, Slug, Thread};
use crate::http::Http;
use crate::status::{NewStatus, was_accepted};

const MAX_STATUS_DESCRIPTION: usize = 140;

pub struct Github {
    client: Client,
}

impl Github {
    pub fn new(http: Http, slug: Slug) -> Self {
        Self {
            client: Client::new(http, slug),
        }
    }
}

impl Forge for Github {
    fn user(&self) -> Result<String> {
        access::current_user(&self.client)
    }

    fn can_write(&self, user: &str) -> Result<bool> {
        Ok(access::can_write(&self.client, user)? == Some(true))
    }

    fn reviewer_can_write(&self, number: u32, user: &str) -> Result<bool> {
        access::reviewer_can_write(&self.client, number, user)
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
        readiness::read(&self.client, pull)
    }

    fn failure_report(&self, check: &Check) -> Result<String> {
        failure_report::read(&self.client, check)
    }

    fn set_status(
        &self,
        commit: &Oid,
        name: &str,
        state: CheckState,
        description: &str,
    ) -> Result<bool> {
        let description: String = description.chars().take(MAX_STATUS_DESCRIPTION).collect();
        let status = NewStatus::new(name, state, &description);
        let path = format!("statuses/{commit}");
        was_accepted(&self.client.send(Method::POST, &path, &status)?)
    }

    fn merge_rules(&self, number: u32, base: &Branch) -> Result<MergeRules> {
        merge_rules::read(&self.client, number, base)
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
