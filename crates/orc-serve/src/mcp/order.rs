//! Runs the calls on one worktree in the order in which they arrived, and all others side by side.
//!
//! rmcp gives each request a task of its own, so the order has to be noted before that, as the request is read.

use std::collections::BTreeMap;
use std::sync::Arc;

use orc_engine::ops::worktree::{Client, Method};
use orc_model::names::{PatchSetId, TaskId, WorktreeId};
use serde_json::Value;
use tokio::sync::watch;

/// What a call has to take turns on.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Subject {
    /// It may yet turn out to be any worktree.
    Unknown,
    Worktree(WorktreeId),
    /// New tasks are numbered in order, and may depend on each other.
    Backlog,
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
    pub async fn wait_for_turn(&self, client: &Arc<Client>, method: Method, arguments: &Value) {
        let mut subject = subject_of(client, method, arguments).await;
        if subject == Subject::Unknown {
            // The patch set that it names may be one that an earlier call has yet to make.
            self.wait_while(|earlier| matches!(earlier, Subject::Unknown | Subject::Worktree(_)))
                .await;
            subject = subject_of(client, method, arguments).await;
        }
        self.calls.send_modify(|calls| {
            calls.insert(self.number, subject.clone());
        });
        if subject != Subject::Nothing {
            self.wait_while(|earlier| *earlier == subject || *earlier == Subject::Unknown)
                .await;
        }
    }

    async fn wait_while(&self, is_in_the_way: impl Fn(&Subject) -> bool) {
        let mut calls = self.calls.subscribe();
        // This fails only when no sender is left, and the ticket itself holds one.
        let _ = calls
            .wait_for(|calls| {
                !calls
                    .range(..self.number)
                    .any(|(_, earlier)| is_in_the_way(earlier))
            })
            .await;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.calls.send_modify(|calls| {
            calls.remove(&self.number);
        });
    }
}

/// A call names a worktree by its id, by one of its patch sets, or by its task.
async fn subject_of(client: &Arc<Client>, method: Method, arguments: &Value) -> Subject {
    let patch_set = arguments["patch_set_id"].as_str().map(PatchSetId::new);
    let task = arguments["task_id"].as_str().map(TaskId::new);
    if let Some(id) = arguments["worktree_id"].as_str() {
        return Subject::Worktree(WorktreeId::new(id));
    } else if method == Method::AddTask {
        return Subject::Backlog;
    } else if patch_set.is_none() && task.is_none() {
        return Subject::Nothing;
    }
    let client = Arc::clone(client);
    let look_up = move || {
        let worktree = match (patch_set, task) {
            (Some(id), _) if !client.has_patch_set(&id) => return Subject::Unknown,
            (Some(id), _) => client.origin_of(&id),
            (None, task) => task.and_then(|task| client.worktree_of(&task)),
        };
        worktree.map_or(Subject::Nothing, Subject::Worktree)
    };
    tokio::task::spawn_blocking(look_up)
        .await
        .unwrap_or(Subject::Nothing)
}
