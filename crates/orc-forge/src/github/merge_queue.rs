//! Adds a pull request to GitHub's merge queue.

use orc_model::error::{Code, Result};
use orc_model::names::Oid;
use serde::Deserialize;

use super::client::Client;
use super::graphql::{Query, Subject};
use crate::forge::Merging;

const PLACE: &str = "query QueuePlace($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    id state headRefOid isMergeQueueEnabled isInMergeQueue
  } }
}";

const ENQUEUE: &str = "mutation Enqueue($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}";

/// Where a pull request stands with the merge queue of its base.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Place {
    id: String,
    state: String,
    head_ref_oid: String,
    is_merge_queue_enabled: bool,
    is_in_merge_queue: bool,
}

impl Place {
    fn read(client: &Client, number: u32) -> Result<Self> {
        let query = Query {
            text: PLACE,
            subject: Subject::pull(client, number),
            pointer: "/repository/pullRequest",
        };
        query.run(client)
    }

    /// Returns what has become of `head`, unless it has yet to be queued.
    fn outcome(&self, head: &Oid) -> Option<Merging> {
        if self.state == "MERGED" {
            Some(Merging::Merged)
        } else if self.head_ref_oid != head.as_str() {
            Some(Merging::HeadMoved)
        } else if self.is_in_merge_queue {
            Some(Merging::Queued)
        } else {
            None
        }
    }
}

/// Queues the pull request, but only at `head`. Returns `None` if its base has no merge queue.
pub fn enqueue(client: &Client, number: u32, head: &Oid) -> Result<Option<Merging>> {
    let place = Place::read(client, number)?;
    if !place.is_merge_queue_enabled {
        return Ok(None);
    }
    if let Some(outcome) = place.outcome(head) {
        return Ok(Some(outcome));
    }
    let mutation = Query {
        text: ENQUEUE,
        subject: Subject::Head {
            id: &place.id,
            head,
        },
        pointer: "/enqueuePullRequest",
    };
    let refusal = match mutation.run::<serde_json::Value>(client) {
        Ok(_) => return Ok(Some(Merging::Queued)),
        Err(error) if error.code == Code::Forge => Merging::Refused(error.message),
        Err(error) => return Err(error),
    };
    // It may be queued despite the failure, by a try whose response was lost.
    let outcome = Place::read(client, number)?.outcome(head);
    Ok(Some(outcome.unwrap_or(refusal)))
}
