//! Runs the calls on one worktree in the order of their arrival, and all other calls concurrently.
//!
//! rmcp gives each request its own task, so the order is recorded earlier, when a request is read.

use std::collections::BTreeMap;
use std::sync::Arc;

use orc_engine::ops::worktree::{Client, Method};
use orc_model::names::WorktreeId;
use tokio::sync::watch;

use super::params::NamedIds;

/// What a call works on. Calls with the same subject run one after another.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Subject {
    /// The subject is not known yet, and may turn out to be any worktree.
    Unknown,
    Worktree(WorktreeId),
    /// The call adds a task. Such calls keep their order, because new tasks are numbered in order
    /// and may depend on each other.
    Backlog,
    /// The call can run at the same time as any other.
    Nothing,
}

/// The calls that have not ended, by the number of their arrival.
type Calls = watch::Sender<BTreeMap<u64, Subject>>;

#[derive(Default)]
pub struct CallOrder {
    calls: Calls,
    arrived: u64,
}

/// A call's place in the order. Dropping it lets the calls behind it go on.
pub struct Ticket {
    calls: Calls,
    number: u64,
}

impl CallOrder {
    pub fn next_ticket(&mut self) -> Ticket {
        self.arrived += 1;
        self.calls.send_modify(|calls| {
            calls.insert(self.arrived, Subject::Unknown);
        });
        Ticket {
            calls: self.calls.clone(),
            number: self.arrived,
        }
    }
}

impl Ticket {
    /// Waits until every earlier call on the same subject has ended.
    pub async fn wait_for_turn(&self, client: &Arc<Client>, method: Method, ids: &NamedIds) {
        let mut subject = subject_of(client, method, ids).await;
        if subject == Subject::Unknown {
            // The patch set that it names may be one that an earlier call has yet to make.
            self.wait_while(|earlier| matches!(earlier, Subject::Unknown | Subject::Worktree(_)))
                .await;
            subject = subject_of(client, method, ids).await;
        }
        self.calls.send_modify(|calls| {
            calls.insert(self.number, subject.clone());
        });
        if subject != Subject::Nothing {
            self.wait_while(|earlier| *earlier == subject || *earlier == Subject::Unknown)
                .await;
        }
    }

    /// Waits as long as `blocks` holds for the subject of some earlier call.
    async fn wait_while(&self, blocks: impl Fn(&Subject) -> bool) {
        let mut calls = self.calls.subscribe();
        let is_unblocked = |calls: &BTreeMap<u64, Subject>| {
            let mut earlier_calls = calls.range(..self.number);
            earlier_calls.all(|(_, subject)| !blocks(subject))
        };
        // This fails only when no sender is left, and the ticket itself holds one.
        let _ = calls.wait_for(is_unblocked).await;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.calls.send_modify(|calls| {
            calls.remove(&self.number);
        });
    }
}

/// Returns the subject of a call, which names a worktree by its id, its patch set or its task.
async fn subject_of(client: &Arc<Client>, method: Method, ids: &NamedIds) -> Subject {
    if let Some(id) = &ids.worktree_id {
        return Subject::Worktree(id.clone());
    }
    if matches!(
        method,
        Method::AddTask | Method::EditTask | Method::RetryTask
    ) {
        return Subject::Backlog;
    }
    if ids.patch_set_id.is_none() && ids.task_id.is_none() {
        return Subject::Nothing;
    }
    let client = Arc::clone(client);
    let ids = ids.clone();
    let lookup = tokio::task::spawn_blocking(move || look_up_worktree(&client, &ids));
    lookup.await.unwrap_or(Subject::Nothing)
}

fn look_up_worktree(client: &Client, ids: &NamedIds) -> Subject {
    let worktree = match (&ids.patch_set_id, &ids.task_id) {
        (Some(patch_set), _) if !client.has_patch_set(patch_set) => return Subject::Unknown,
        (Some(patch_set), _) => client.origin_of(patch_set),
        (None, Some(task)) => client.worktree_of(task),
        (None, None) => None,
    };
    worktree.map_or(Subject::Nothing, Subject::Worktree)
}
