//! Shows on each pull request which others belong to its flow, and in which order they merge.

use orc_model::config::Style;
use orc_model::error::Result;
use orc_model::pull_request::{self, Link, with_block};
use orc_model::readiness::PullState;
use orc_model::records::Flow;

use super::forges::Forges;
use super::text;

impl Forges<'_> {
    /// Writes the list of the flow's pull requests into the body of each open one.
    pub(super) fn update_links(&self, flow: &Flow, style: Option<Style>) -> Result<()> {
        let mut pulls = self.ws.store.read(|db| db.pulls(&flow.id))?;
        pulls.retain(|pull| pull.state != PullState::Closed);
        let order = text::merge_order(&self.ws.store, flow)?;
        let mut links = Vec::new();
        for pull in &pulls {
            links.push(Link {
                repo: &pull.repo,
                slug: self.of(&pull.repo)?.site.slug.to_string(),
                number: pull.number,
                position: pull.stack_position,
            });
        }
        for (index, pull) in pulls.iter().enumerate() {
            if pull.state != PullState::Open {
                continue;
            }
            let connection = self.of(&pull.repo)?;
            // The body is read at the last moment, so that a person's recent edit is kept.
            let old_body = connection.forge.pull(pull.number)?.body;
            let style = style
                .or(style_of(&old_body))
                .unwrap_or(self.ws.config.ship.style);
            let block = pull_request::linked(&links, index, order.as_deref(), style);
            let body = with_block(&old_body, "linked", block.as_deref());
            if body != old_body {
                connection.set_body(pull.number, &body)?;
            }
        }
        Ok(())
    }
}

/// Returns the style of the list of links in `body`, if it has one.
fn style_of(body: &str) -> Option<Style> {
    let (_, block) = body.split_once("<!-- orc:linked -->")?;
    let heading = block.trim_start().lines().next()?;
    Some(if heading.contains("PRs") {
        Style::Verbose
    } else {
        Style::Caveman
    })
}
