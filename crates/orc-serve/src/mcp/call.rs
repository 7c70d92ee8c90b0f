//! Runs one call on a thread of its own, reports its progress, and passes cancellation on to it.

use std::sync::Arc;
use std::time::Duration;

use orc_engine::damaged_files;
use orc_engine::ops::worktree::{Client, Method};
use orc_model::error::{Code, Error};
use orc_model::names::WorktreeId;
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
use super::params::NamedIds;

/// Progress is repeated this often, because clients give up on a call that stays silent.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// The least time between two progress reports. Of faster output, only the latest line is sent.
const MIN_REPORT_INTERVAL: Duration = Duration::from_millis(100);
const MAX_REPORT_CHARS: usize = 200;

/// One request to run a method.
pub struct Call {
    pub client: Arc<Client>,
    pub entry: Arc<Entry>,
    pub arguments: Value,
}

impl Call {
    /// Runs the call to its end, and reports its progress meanwhile.
    pub async fn run(
        self,
        context: &RequestContext<RoleServer>,
        stop: &CancellationToken,
    ) -> Result<Value, Box<Failure>> {
        let (activity, activity_receiver) = watch::channel(self.entry.method.to_string());
        let work = self.run_in_turn(context, stop, activity);
        tokio::pin!(work);
        // If the progress reports end first, the work still runs to its end.
        tokio::select! {
            result = &mut work => result,
            () = report_progress(context, activity_receiver) => work.await,
        }
    }

    /// Waits for earlier calls on the same worktree, then runs this one on a blocking thread.
    async fn run_in_turn(
        self,
        context: &RequestContext<RoleServer>,
        stop: &CancellationToken,
        activity: watch::Sender<String>,
    ) -> Result<Value, Box<Failure>> {
        let method = self.entry.method;
        let failure = |error| Box::new(Failure::new(error, Some(&method.to_string())));
        // This resolves when the client cancels the call, or when the server is told to stop.
        let cancelled = || stop.run_until_cancelled(context.ct.cancelled());

        if let Some(ticket) = context.extensions.get::<Arc<Ticket>>() {
            let ids = NamedIds::of(&self.arguments);
            tokio::select! {
                () = ticket.wait_for_turn(&self.client, method, &ids) => {}
                _ = cancelled() => {}
            }
        }
        if stop.is_cancelled() || context.ct.is_cancelled() {
            let error = Error::needs_person(
                Code::Interrupted,
                "the call was cancelled before it started",
            )
            .hint("nothing has changed; call again to carry it out");
            return Err(failure(error));
        }

        let cancel = Arc::new(Cancel::new().map_err(failure)?);
        let guard = CancelOnDrop(Arc::clone(&cancel));
        let mut thread = tokio::task::spawn_blocking(move || self.run_blocking(&cancel, &activity));
        let joined = tokio::select! {
            joined = &mut thread => joined,
            _ = cancelled() => {
                guard.0.cancel();
                // The next call on the worktree has to wait until this one has cleaned up.
                thread.await
            }
        };
        joined.unwrap_or_else(|panic| {
            let error = Error::failed(Code::Internal, panic.to_string());
            Err(failure(error.hint("this is a bug in orc")))
        })
    }

    /// Calls the engine, and adds the notices that it gives to the result or the failure.
    fn run_blocking(
        &self,
        cancel: &Cancel,
        activity: &watch::Sender<String>,
    ) -> Result<Value, Box<Failure>> {
        let notices = Mutex::new(Vec::new());
        let observer = |progress: Progress| match progress {
            Progress::Stage { stage, .. } => {
                let _ = activity.send(stage_name(stage).into());
            }
            Progress::Output { line, .. } => {
                let _ = activity.send(plain(line).chars().take(MAX_REPORT_CHARS).collect());
            }
            Progress::Notice(text) => notices.lock().push(plain(text)),
            _ => {}
        };
        let watch = Watch::new(cancel, &observer);
        let result = self.call_if_permitted(watch, &notices);
        let notices = notices.into_inner();
        match result {
            Ok(mut value) => {
                if value.is_object() && !notices.is_empty() {
                    value["notices"] = json!(notices);
                }
                Ok(value)
            }
            Err(error) => {
                let mut failure = Failure::new(error, Some(&self.entry.method.to_string()));
                failure.worktree = self.named_worktree();
                failure.notices = notices;
                Err(Box::new(failure))
            }
        }
    }

    /// Checks that the client may use the method, and runs it under the current configuration.
    fn call_if_permitted(
        &self,
        watch: Watch,
        notices: &Mutex<Vec<String>>,
    ) -> Result<Value, Error> {
        self.client.admit(self.entry.method)?;
        self.client
            .call_with_current_config(watch.cancel, |client| {
                self.call_engine(client, watch, notices)
            })
    }

    /// Runs the method, then regenerates the files under `.orc` and reports any that are damaged.
    fn call_engine(
        &self,
        client: &Client,
        watch: Watch,
        notices: &Mutex<Vec<String>>,
    ) -> Result<Value, Error> {
        let entry = &self.entry;
        let result = (entry.run)(client, &self.arguments, watch);
        if entry.changes_state
            && let Err(error) = orc_engine::ops::refresh_views(client.workspace())
        {
            let notice = format!("the files under .orc are out of date: {error}");
            notices.lock().push(plain(&notice));
        }
        if entry.changes_state || entry.method == Method::Status {
            for damage in damaged_files(&client.workspace().place) {
                notices.lock().push(plain(&damage.in_full()));
            }
        }
        result
    }

    /// Returns the worktree that the arguments name, directly or through a patch set.
    fn named_worktree(&self) -> Option<WorktreeId> {
        let ids = NamedIds::of(&self.arguments);
        if ids.worktree_id.is_some() {
            return ids.worktree_id;
        }
        self.client.origin_of(&ids.patch_set_id?)
    }
}

/// Cancels the engine's work when the call's future is dropped.
///
/// That happens if the runtime shuts down before the future has noticed a cancellation.
struct CancelOnDrop(Arc<Cancel>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

fn stage_name(stage: Stage) -> &'static str {
    match stage {
        Stage::Sync => "syncing",
        Stage::Proof => "proving",
        Stage::Setup | Stage::WorktreeSetup => "setting up",
        Stage::Work => "working",
        Stage::Checks => "checking",
        Stage::Review => "in review",
        Stage::Gate => "landing",
    }
}

/// Sends what the call is doing until it ends, if the client has asked for progress.
async fn report_progress(
    context: &RequestContext<RoleServer>,
    mut activity: watch::Receiver<String>,
) {
    let Some(token) = context.meta.get_progress_token() else {
        return;
    };
    for count in 1_u32.. {
        if let Ok(Err(_call_ended)) = tokio::time::timeout(HEARTBEAT, activity.changed()).await {
            return;
        }
        let message = activity.borrow_and_update().clone();
        let progress =
            ProgressNotificationParam::new(token.clone(), count.into()).with_message(message);
        if context.peer.notify_progress(progress).await.is_err() {
            return;
        }
        tokio::time::sleep(MIN_REPORT_INTERVAL).await;
    }
}
