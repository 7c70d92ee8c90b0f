//! Runs one method on a thread of its own, and passes progress out and cancellation in.

use std::sync::Arc;
use std::time::Duration;

use orc_engine::damaged_files;
use orc_engine::ops::worktree::{Client, Method};
use orc_model::error::{Code, Error};
use orc_model::names::{PatchSetId, WorktreeId};
use orc_model::text::plain;
use orc_sys::process::Cancel;
use orc_sys::progress::{Progress, Stage, Watch};
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::failure::Failure;
use super::methods::Entry;
use super::order::Ticket;

/// Clients give up on a call that is silent for long, and a check may well be.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// Of a faster stream of output, only the latest line is sent.
const PACE: Duration = Duration::from_millis(100);
const MAX_LINE: usize = 200;

pub async fn call(
    client: Arc<Client>,
    entry: Arc<Entry>,
    arguments: Value,
    context: &RequestContext<RoleServer>,
    stop: &CancellationToken,
) -> Result<Value, Box<Failure>> {
    let operation = entry.method.to_string();
    let failure = |error| Box::new(Failure::new(error, Some(&operation)));
    let (doing, news) = watch::channel(operation.clone());
    let cancelled = || stop.run_until_cancelled(context.ct.cancelled());
    let work = async {
        if let Some(ticket) = context.extensions.get::<Arc<Ticket>>() {
            tokio::select! {
                () = ticket.wait_for_turn(&client, entry.method, &arguments) => {}
                _ = cancelled() => {}
            }
        }
        if stop.is_cancelled() || context.ct.is_cancelled() {
            let error = Error::needs_person(
                Code::Interrupted,
                "the call was cancelled before it started",
            );
            return Err(failure(
                error.hint("nothing has changed; call again to carry it out"),
            ));
        }
        let cancel = Arc::new(Cancel::new().map_err(failure)?);
        let _cancel_when_abandoned = CancelOnDrop(Arc::clone(&cancel));
        let mut thread = tokio::task::spawn_blocking({
            let cancel = Arc::clone(&cancel);
            move || run(&client, &entry, &arguments, &cancel, &doing)
        });
        let ended = tokio::select! {
            ended = &mut thread => ended,
            _ = cancelled() => {
                cancel.cancel();
                // The next call on the worktree has to wait until this one has tidied up.
                thread.await
            }
        };
        ended.map_err(|error| {
            failure(Error::failed(Code::Internal, error.to_string()).hint("this is a bug in orc"))
        })?
    };
    tokio::pin!(work);
    tokio::select! {
        result = &mut work => result,
        () = report(context, news) => work.await,
    }
}

/// The runtime may end before it has polled a call that was just cancelled.
struct CancelOnDrop(Arc<Cancel>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

fn run(
    client: &Client,
    entry: &Entry,
    arguments: &Value,
    cancel: &Cancel,
    doing: &watch::Sender<String>,
) -> Result<Value, Box<Failure>> {
    let notices = Mutex::new(Vec::new());
    let observer = |progress: Progress| match progress {
        Progress::Stage { stage, .. } => drop(doing.send(describe(stage).into())),
        Progress::Output { line, .. } => {
            drop(doing.send(plain(line).chars().take(MAX_LINE).collect()))
        }
        Progress::Notice(text) => notices.lock().push(plain(text)),
        _ => {}
    };
    let result = client.admit(entry.method).and_then(|()| {
        client.call_with_current_config(cancel, |client| {
            let result = (entry.run)(client, arguments, Watch::new(cancel, &observer));
            if entry.changes_things
                && let Err(error) = orc_engine::ops::refresh_views(client.workspace())
            {
                observer(Progress::Notice(&format!(
                    "the files under .orc are out of date: {error}"
                )));
            }
            if entry.changes_things || entry.method == Method::Status {
                for fault in damaged_files(&client.workspace().place) {
                    observer(Progress::Notice(&fault.in_full()));
                }
            }
            result
        })
    });
    let notices = notices.into_inner();
    match result {
        Ok(mut value) => {
            if value.is_object() && !notices.is_empty() {
                value["notices"] = json!(notices);
            }
            Ok(value)
        }
        Err(error) => {
            let by_patch_set =
                || client.origin_of(&PatchSetId::new(arguments["patch_set_id"].as_str()?));
            let worktree = arguments["worktree_id"]
                .as_str()
                .map(WorktreeId::new)
                .or_else(by_patch_set);
            Err(Box::new(Failure {
                worktree,
                notices,
                ..Failure::new(error, Some(&entry.method.to_string()))
            }))
        }
    }
}

fn describe(stage: Stage) -> &'static str {
    match stage {
        Stage::Sync => "syncing",
        Stage::Setup => "setting up",
        Stage::Work => "working",
        Stage::Checks => "checking",
        Stage::Review => "in review",
        Stage::Gate => "at the gate",
    }
}

/// Sends what the call is doing until it ends, if the client has asked for that.
async fn report(context: &RequestContext<RoleServer>, mut news: watch::Receiver<String>) {
    let Some(token) = context.meta.get_progress_token() else {
        return;
    };
    for count in 1_u32.. {
        if let Ok(Err(_ended)) = tokio::time::timeout(HEARTBEAT, news.changed()).await {
            return;
        }
        let message = news.borrow_and_update().clone();
        let progress =
            ProgressNotificationParam::new(token.clone(), count.into()).with_message(message);
        if context.peer.notify_progress(progress).await.is_err() {
            return;
        }
        tokio::time::sleep(PACE).await;
    }
}
