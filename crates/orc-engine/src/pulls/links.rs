//! Shows on each pull request which others belong to its flow, and in which order they merge.

use orc_forge::Edit;
use orc_model::config::Style;
use orc_model::error::Result;
use orc_model::pull_request::{self, Link, with_block};
use orc_model::readiness::{CheckState, PullState};
use orc_model::records::Flow;

use super::forges::Forges;
use super::text;

/// The commit status that holds people to the merge order, where branch protection requires it.
pub const ORDER_STATUS: &str = "orc/merge-order";

impl Forges<'_> {
    /// Writes the list of the flow's pull requests into the body of each open one.
    pub(super) fn link(&self, flow: &Flow, style: Option<Style>) -> Result<()> {
        let mut pulls = self.ws.store.read(|db| db.pulls(&flow.id))?;
        pulls.retain(|pull| pull.state != PullState::Closed);
        let order = text::merge_order(self.ws, flow)?;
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
            let forge = &self.of(&pull.repo)?.forge;
            // The body is read at the last moment, so that a person's recent edit is kept.
            let old_body = forge.pull(pull.number)?.body;
            let style = style
                .or(style_of(&old_body))
                .unwrap_or(self.ws.config.ship.style);
            let block = pull_request::linked(&links, index, order.as_deref(), style);
            let body = with_block(&old_body, "linked", block.as_deref());
            if body != old_body {
                forge.edit(
                    pull.number,
                    &Edit {
                        body: Some(&body),
                        ..Edit::default()
                    },
                )?;
            }
        }
        Ok(())
    }

    /// Sets each open pull request's status, which is pending until all before it have merged.
    pub fn post_order(&self, flow: &Flow) -> Result<()> {
        let mut pulls = self.ws.store.read(|db| db.pulls(&flow.id))?;
        // A closed one has not merged either. It counts until its repo is dropped from the flow.
        pulls.retain(|pull| {
            pull.state != PullState::Closed
                || flow.remaining_parts().any(|part| part.repo == pull.repo)
        });
        for (index, pull) in pulls.iter().enumerate() {
            if pull.state != PullState::Open {
                continue;
            }
            let unmerged = pulls[..index]
                .iter()
                .find(|earlier| earlier.state != PullState::Merged);
            let (state, description) = match unmerged {
                Some(earlier) => (
                    CheckState::Pending,
                    format!("Merges after {}", earlier.label()),
                ),
                None => (
                    CheckState::Passed,
                    "Nothing has to merge before this".into(),
                ),
            };
            // A forge keeps only so many statuses for a commit, so none is posted twice.
            let checks = &pull.readiness.checks;
            if !checks
                .iter()
                .any(|check| check.name == ORDER_STATUS && check.state == state)
            {
                let forge = &self.of(&pull.repo)?.forge;
                forge.set_status(&pull.head, ORDER_STATUS, state, &description)?;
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
