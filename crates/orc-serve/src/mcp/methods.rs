//! Connects each method to its schemas and to its call of the engine.

use std::sync::Arc;
use std::time::Duration;

use orc_engine::ops::task::{self, TaskSelection};
use orc_engine::ops::worktree::{Client, Create, Method, TextPage};
use orc_engine::workspace::RepoChoice;
use orc_model::error::{Code, Error, Result};
use orc_model::evidence::Declaration;
use orc_sys::progress::Watch;
use rmcp::model::{JsonObject, Tool};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::descriptions::{annotations, description};
use super::params::PageRequest;
use super::{pages, params, sizes};

/// Parses a call's arguments, calls the engine, and serializes the answer.
type Run = dyn Fn(&Client, &Value, Watch) -> Result<Value> + Send + Sync;

/// One method: how it is described to clients, and how it is run.
pub struct Entry {
    pub method: Method,
    pub tool: Tool,
    /// Whether the method may change the workspace, so that the files under `.orc` must be
    /// refreshed.
    pub changes_state: bool,
    pub run: Box<Run>,
}

pub fn entry(method: Method) -> Entry {
    match method {
        Method::CreateWorktree => build_entry(method, |client, args: params::Create, watch| {
            let request = Create {
                task_id: args.task_id,
                repo: args.repo,
                title: args.title,
            };
            client.create_worktree(&request, watch)
        }),
        Method::GetWorktree => build_entry(method, |client, args: params::GetWorktree, _| {
            let page = TextPage {
                cursor: args.cursor,
                limit: args.limit,
            };
            client.get_worktree(&args.worktree_id, &page)
        }),
        Method::ListWorktrees => build_entry(method, |client, args: params::ListWorktrees, _| {
            let page = PageRequest {
                cursor: args.cursor,
                limit: args.limit,
            };
            pages::worktrees(client.list_worktrees()?, &page)
        }),
        Method::ReadFile => build_entry(method, |client, args: params::ReadFile, _| {
            let page = TextPage {
                cursor: args.cursor,
                limit: args.limit,
            };
            client.read_file(&args.worktree_id, &args.path, &page)
        }),
        Method::ProposeDiff => build_entry(method, |client, args: params::ProposeDiff, _| {
            client.propose_diff(
                &args.worktree_id,
                &args.diff,
                &args.summary.unwrap_or_default(),
            )
        }),
        Method::WriteFile => build_entry(method, |client, args: params::WriteFile, _| {
            client.write_file(&args.worktree_id, &args.path, &args.content)
        }),
        Method::RunCommand => build_entry(method, |client, args: params::RunCommand, watch| {
            let deadline = args
                .timeout_seconds
                .map(|seconds| Duration::from_secs(seconds.get()));
            client.run_command(&args.worktree_id, &args.command, deadline, watch)
        }),
        Method::Commit => build_entry(method, |client, args: params::Commit, watch| {
            client.commit(&args.worktree_id, &args.message, watch)
        }),
        Method::UpdateWorktree => build_entry(method, |client, args: params::InWorktree, watch| {
            client.update_worktree(&args.worktree_id, watch)
        }),
        Method::SubmitPatchSet => build_entry(method, |client, args: params::Submit, watch| {
            let summary = args.summary.unwrap_or_default();
            let declared = Declaration {
                tests: args.changed_tests,
                reason: args.reason.unwrap_or_else(|| summary.clone()),
            };
            client.submit_patch_set(&args.worktree_id, &summary, &declared, watch)
        }),
        Method::Evaluate => build_entry(method, |client, args: params::Evaluate, watch| {
            client.evaluate(&args.patch_set_id, watch)
        }),
        Method::Decide => build_entry(method, |client, args: params::Decide, watch| {
            client.decide(&args.patch_set_id, args.decision, &args.rationale, watch)
        }),
        Method::GateMerge => build_entry(method, |client, args: params::GateMerge, watch| {
            client.gate_merge(&args.worktree_id, &args.ship_decision_id, watch)
        }),
        Method::CleanupWorktree => build_entry(method, |client, args: params::InWorktree, _| {
            client.cleanup_worktree(&args.worktree_id)
        }),
        Method::AddTask => build_entry(method, |client, args, _| client.add_task(new_task(args))),
        Method::AnswerTask => build_entry(method, |client, args: params::AnswerTask, _| {
            client.answer_task(&args.task_id, &args.message)
        }),
        Method::EditTask => build_entry(method, |client, args: params::EditTask, _| {
            // A client cannot allow changes to tests, nor move a task away from its checks.
            let edit = task::Edit {
                title: args.title,
                description: args.description,
                acceptance: args.acceptance,
                priority: args.priority,
                depends_on: args.depends_on,
                agent: args.agent.map(Some),
                ..task::Edit::default()
            };
            client.edit_task(&args.task_id, &edit)
        }),
        Method::StopTask => build_entry(method, |client, args: params::OneTask, watch| {
            client.stop_task(&args.task_id, watch)
        }),
        Method::RetryTask => build_entry(method, |client, args: params::OneTask, _| {
            client.retry_task(&args.task_id)
        }),
        Method::ListTasks => build_entry(method, |client, args, _| list_tasks(client, args)),
        Method::Status => build_entry(method, |client, args: params::Status, _| {
            let page = PageRequest {
                cursor: args.cursor,
                limit: args.limit,
            };
            pages::status(client.status(args.flow.as_deref())?, &page)
        }),
        Method::Report => build_entry(method, |client, args: params::Report, _| {
            let page = PageRequest {
                cursor: args.cursor,
                limit: args.limit,
            };
            pages::report(client.report(args.since.as_deref())?, &page)
        }),
    }
}

fn new_task(params: params::AddTask) -> task::Add {
    task::Add {
        title: params.title,
        description: params.description.unwrap_or_default(),
        acceptance: params.acceptance,
        priority: params.priority.unwrap_or(orc_model::task::DEFAULT_PRIORITY),
        repo: params.repo,
        flow: params.flow,
        depends_on: params.depends_on,
        agent: params.agent,
        // A client may work on the task itself, and a worker cannot allow its own changes.
        changes_tests: false,
    }
}

fn list_tasks(client: &Client, params: params::ListTasks) -> Result<pages::Tasks> {
    let repos = match params.repo {
        Some(name) => RepoChoice::Named(vec![name]),
        None => RepoChoice::Unspecified,
    };
    let scope = task::filter(client.workspace(), &repos, params.flow.as_deref())?;
    let page = PageRequest {
        cursor: params.cursor,
        limit: params.limit,
    };
    let selection = if params.all {
        TaskSelection::All
    } else {
        TaskSelection::Unfinished
    };
    pages::tasks(client, &scope, selection, &page)
}

/// Builds the entry for `method`. Its schemas come from the parameter and the result of `call`.
fn build_entry<P, R>(method: Method, call: fn(&Client, P, Watch) -> Result<R>) -> Entry
where
    P: DeserializeOwned + JsonSchema + 'static,
    R: Serialize + JsonSchema + 'static,
{
    let input = schema::<P>(SchemaSettings::default());
    let mut output = schema::<R>(SchemaSettings::default().for_serialize());
    output["properties"]["notices"] = json!({
        "description": "Warnings, if there are any.",
        "type": "array",
        "items": {"type": "string"},
    });
    let annotations = annotations(method);
    let changes_state = annotations.read_only_hint != Some(true);
    let tool = Tool::new(method.to_string(), description(method), input)
        .with_raw_output_schema(Arc::new(output))
        .with_annotations(annotations);
    let run = move |client: &Client, arguments: &Value, watch: Watch| {
        let answer = call(client, parse_params(method, arguments)?, watch)?;
        serde_json::to_value(answer)
            .map_err(|error| Error::failed(Code::Internal, error.to_string()))
    };
    Entry {
        method,
        tool,
        changes_state,
        run: Box::new(run),
    }
}

fn parse_params<P: DeserializeOwned>(method: Method, arguments: &Value) -> Result<P> {
    sizes::check(arguments)?;
    P::deserialize(arguments).map_err(|error| {
        Error::usage(
            Code::InvalidParams,
            format!("bad parameters for `{method}`: {error}"),
        )
        .hint("call `tools/list` to see its input schema")
    })
}

/// Returns the schema of `T` in the subset that all clients accept: with no references, no dialect,
/// and none of Rust's number formats.
fn schema<T: JsonSchema>(mut settings: SchemaSettings) -> JsonObject {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let remove_format = RecursiveTransform(|schema: &mut Schema| {
        schema.remove("format");
    });
    let generator = settings.with_transform(remove_format).into_generator();
    let mut schema = std::mem::take(generator.into_root_schema_for::<T>().ensure_object());
    schema.remove("title");
    schema.entry("properties").or_insert_with(|| json!({}));
    schema
}
