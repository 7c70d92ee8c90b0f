//! Each method's description, schemas and call of the engine.

use std::sync::Arc;
use std::time::Duration;

use orc_engine::ops::task;
use orc_engine::ops::worktree::{Client, Create, Method, TextPage};
use orc_engine::workspace::RepoChoice;
use orc_model::error::{Code, Error, Result};
use orc_sys::progress::Watch;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{pages, params, sizes};

type Run = dyn Fn(&Client, &Value, Watch) -> Result<Value> + Send + Sync;

pub struct Entry {
    pub method: Method,
    pub tool: Tool,
    pub changes_things: bool,
    pub run: Box<Run>,
}

pub fn entry(method: Method) -> Entry {
    match method {
        Method::CreateWorktree => offer(
            method,
            |client,
             params::Create {
                 task_id,
                 repo,
                 title,
             },
             watch| {
                client.create_worktree(
                    &Create {
                        task_id,
                        repo,
                        title,
                    },
                    watch,
                )
            },
        ),
        Method::GetWorktree => offer(
            method,
            |client,
             params::GetWorktree {
                 worktree_id,
                 cursor,
                 limit,
             },
             _| { client.get_worktree(&worktree_id, &TextPage { cursor, limit }) },
        ),
        Method::ListWorktrees => offer(
            method,
            |client, params::ListWorktrees { cursor, limit }, _| {
                pages::worktrees(client.list_worktrees()?, &pages::Request { cursor, limit })
            },
        ),
        Method::ReadFile => offer(
            method,
            |client,
             params::ReadFile {
                 worktree_id,
                 path,
                 cursor,
                 limit,
             },
             _| { client.read_file(&worktree_id, &path, &TextPage { cursor, limit }) },
        ),
        Method::ProposeDiff => offer(method, |client, p: params::ProposeDiff, _| {
            client.propose_diff(&p.worktree_id, &p.diff, &p.summary.unwrap_or_default())
        }),
        Method::WriteFile => offer(method, |client, p: params::WriteFile, _| {
            client.write_file(&p.worktree_id, &p.path, &p.content)
        }),
        Method::RunCommand => offer(method, |client, p: params::RunCommand, watch| {
            let deadline = p
                .timeout_seconds
                .map(|seconds| Duration::from_secs(seconds.get()));
            client.run_command(&p.worktree_id, &p.command, deadline, watch)
        }),
        Method::Commit => offer(method, |client, p: params::Commit, watch| {
            client.commit(&p.worktree_id, &p.message, watch)
        }),
        Method::UpdateWorktree => offer(method, |client, p: params::InWorktree, watch| {
            client.update_worktree(&p.worktree_id, watch)
        }),
        Method::SubmitPatchSet => offer(method, |client, p: params::Submit, watch| {
            client.submit_patch_set(&p.worktree_id, &p.summary.unwrap_or_default(), watch)
        }),
        Method::Evaluate => offer(method, |client, p: params::Evaluate, watch| {
            client.evaluate(&p.patch_set_id, watch)
        }),
        Method::Decide => offer(method, |client, p: params::Decide, watch| {
            client.decide(&p.patch_set_id, p.decision, &p.rationale, watch)
        }),
        Method::GateMerge => offer(method, |client, p: params::GateMerge, watch| {
            client.gate_merge(&p.worktree_id, &p.ship_decision_id, watch)
        }),
        Method::CleanupWorktree => offer(method, |client, p: params::InWorktree, _| {
            client.cleanup_worktree(&p.worktree_id)
        }),
        Method::AddTask => offer(method, |client, p: params::AddTask, _| {
            let params::AddTask {
                title,
                description,
                acceptance,
                priority,
                repo,
                flow,
                depends_on,
                agent,
            } = p;
            let (description, priority) = (
                description.unwrap_or_default(),
                priority.unwrap_or(orc_model::task::DEFAULT_PRIORITY),
            );
            client.add_task(task::Add {
                title,
                description,
                acceptance,
                priority,
                repo,
                flow,
                depends_on,
                agent,
            })
        }),
        Method::ListTasks => offer(method, |client, p: params::ListTasks, _| {
            let repos = p
                .repo
                .map_or(RepoChoice::Unsaid, |name| RepoChoice::Named(vec![name]));
            let scope = task::filter(client.workspace(), &repos, p.flow.as_deref())?;
            pages::tasks(
                client,
                &scope,
                p.all,
                &pages::Request {
                    cursor: p.cursor,
                    limit: p.limit,
                },
            )
        }),
        Method::Status => offer(
            method,
            |client,
             params::Status {
                 flow,
                 cursor,
                 limit,
             },
             _| {
                pages::status(
                    client.status(flow.as_deref())?,
                    &pages::Request { cursor, limit },
                )
            },
        ),
    }
}

fn description(method: Method) -> &'static str {
    match method {
        Method::CreateWorktree => {
            "Start a change: makes an isolated checkout of the up-to-date target branch. Pass the `id` that it gives \
             to the other tools as `worktree_id`. A task that is taken brings its earlier work along."
        }
        Method::GetWorktree => {
            "Show a worktree: its status (active, on_branch, merged, rejected or cleaned), its latest patch set with the diff \
             and check results, and the decision on that."
        }
        Method::ListWorktrees => {
            "List all worktrees with their ids and status, those of earlier sessions included."
        }
        Method::ReadFile => {
            "Read a UTF-8 file in a worktree; one of over 1 MiB in pages, with `cursor`. For a folder, the error lists \
             what is in it. Symlinks, `..` and `.git` are refused."
        }
        Method::ProposeDiff => {
            "Hand a diff to a person to decide on, where you may not write files. It is neither applied to the \
             worktree nor checked, and it replaces the worktree's latest patch set."
        }
        Method::WriteFile => {
            "Create or replace a text file in a worktree, with any missing folders. Symlinks, `..` and `.git` are \
             refused. Files that git ignores are neither merged nor saved."
        }
        Method::RunCommand => {
            "Run a shell command at the top of a worktree, to search, edit, build or test. It runs in a sandbox, with \
             no input, and its processes end with it. A failure is an `exit_code`, not an error. Of long output, the \
             first and last 16 KiB of each stream are kept."
        }
        Method::Commit => {
            "Commit all changes on the worktree's own branch, with the repo's hooks. Optional: it merges nothing, \
             and `submit_patch_set` takes uncommitted work too."
        }
        Method::UpdateWorktree => {
            "Move a worktree's changes onto the target branch as it is now, as after a `conflict` error. If \
             `conflicts` lists files, the worktree is left at the target and ALL your work is on the branch \
             `orc/previous`: run `git cherry-pick --no-commit orc/previous` and resolve it. Then submit again."
        }
        Method::SubmitPatchSet => {
            "Freeze everything in a worktree, committed or not, as a patch set, and run the project's checks on a \
             clean copy, which can take minutes. Gives the diff and the results. Next, pass its `id` to `evaluate`."
        }
        Method::Evaluate => {
            "Get the decision on a patch set. `ship`: pass its `id` to `gate_merge`. `iterate`: mend the \
             `blocking_issues` and submit again. `reject`: clean up. Null: tell the user what it waits for; once \
             they have decided, this gives their decision."
        }
        Method::Decide => {
            "As the reviewer, state the verdict on a patch set, in the user's place. Read its diff first with \
             `get_worktree`. After `ship`, a worktree is merged by `gate_merge`, and any other task at once."
        }
        Method::GateMerge => {
            "Merge a worktree into its target branch as one commit, if the checks pass on the merged result. Needs \
             a `ship` decision on exactly its present content. Safe to repeat. The status is `merged` only if the base \
             holds the work; with `on_branch`, tell the user the `next_step`. Next, call `cleanup_worktree`."
        }
        Method::CleanupWorktree => {
            "Remove a worktree, once it is merged or you give it up. Work that was not merged is saved first: the \
             user gets it back with `orc restore` and the id in `saved`. Safe to repeat."
        }
        Method::AddTask => {
            "Add a task to the backlog, for `orc run` or a later `create_worktree`. It starts nothing."
        }
        Method::ListTasks => {
            "List the tasks that have not closed, in pages. To work on one, pass its id to `create_worktree`."
        }
        Method::Status => {
            "Show the flows, the worktrees, the number of tasks in each state, and what waits for a person."
        }
    }
}

fn annotations(method: Method) -> ToolAnnotations {
    use Method::*;
    ToolAnnotations::new()
        .read_only(matches!(
            method,
            GetWorktree | ListWorktrees | ReadFile | ListTasks | Status
        ))
        .destructive(matches!(
            method,
            WriteFile | RunCommand | UpdateWorktree | Decide | GateMerge | CleanupWorktree
        ))
        .idempotent(!matches!(
            method,
            CreateWorktree | ProposeDiff | RunCommand | Commit | Decide | AddTask
        ))
        .open_world(method == RunCommand)
}

fn offer<P, R>(method: Method, run: fn(&Client, P, Watch) -> Result<R>) -> Entry
where
    P: DeserializeOwned + JsonSchema + 'static,
    R: Serialize + JsonSchema + 'static,
{
    let input = schema::<P>(SchemaSettings::default());
    let mut output = schema::<R>(SchemaSettings::default().for_serialize());
    output["properties"]["notices"] = json!({"description": "Warnings, if there are any.", "type": "array", "items": {"type": "string"}});
    let annotations = annotations(method);
    let changes_things = annotations.read_only_hint != Some(true);
    let tool = Tool::new(method.to_string(), description(method), input)
        .with_raw_output_schema(Arc::new(output))
        .with_annotations(annotations);
    let run = move |client: &Client, arguments: &Value, watch: Watch| {
        sizes::check(arguments)?;
        let params = P::deserialize(arguments).map_err(|error| {
            Error::usage(
                Code::InvalidParams,
                format!("bad parameters for `{method}`: {error}"),
            )
            .hint("`tools/list` gives its input schema")
        })?;
        serde_json::to_value(run(client, params, watch)?)
            .map_err(|error| Error::failed(Code::Internal, error.to_string()))
    };
    Entry {
        method,
        tool,
        changes_things,
        run: Box::new(run),
    }
}

/// In the subset that all clients take: no references, no dialect, and none of Rust's formats for numbers.
fn schema<T: JsonSchema>(settings: SchemaSettings) -> JsonObject {
    let settings = settings
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None))
        .with_transform(RecursiveTransform(|schema: &mut Schema| {
            drop(schema.remove("format"))
        }));
    let mut schema = std::mem::take(
        settings
            .into_generator()
            .into_root_schema_for::<T>()
            .ensure_object(),
    );
    schema.remove("title");
    schema.entry("properties").or_insert_with(|| json!({}));
    schema
}
