//! Offers each method twice: as an MCP tool, and as a plain JSON-RPC method.

use std::sync::Arc;

use orc_engine::ops::worktree::{Client, Method};
use orc_model::error::{Code, Error};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CustomRequest, CustomResult,
    ErrorCode, Implementation, ListToolsResult, PaginatedRequestParams, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use strum::IntoEnumIterator;
use tokio_util::sync::CancellationToken;

use super::PREFIX;
use super::call::call;
use super::failure::Failure;
use super::methods::{Entry, entry};

const INSTRUCTIONS: &str = "\
orc gives you an isolated worktree, runs the project's checks on what you make there, and merges only what passes.

1. `create_worktree`, once for each change.
2. Edit and test with `read_file`, `write_file` and `run_command`, never in the user's own checkout.
3. `submit_patch_set` freezes the content and runs the checks.
4. `evaluate` gives a decision. On `iterate`, mend the `blocking_issues` and go back to 3. If the decision is null, \
stop and tell the user what it waits for. You cannot approve your own work.
5. On `ship`, call `gate_merge` with the decision's id. An edit in between voids the decision. After a conflict, \
call `update_worktree` and go back to 2. If the status is `on_branch`, the base does not have the work yet: tell \
the user the `next_step`.
6. `cleanup_worktree`, which saves whatever has not been merged.

An error has a `code` and a `hint` that says what to do next. A step whose tool is not listed is left to the user; \
without `write_file`, send your change with `propose_diff`.";

pub struct Handler {
    client: Arc<Client>,
    entries: Vec<Arc<Entry>>,
    stop: CancellationToken,
}

impl Handler {
    pub fn new(client: Client, stop: CancellationToken) -> Self {
        Self {
            client: Arc::new(client),
            entries: Method::iter().map(entry).map(Arc::new).collect(),
            stop,
        }
    }

    fn find(&self, name: &str) -> Option<Arc<Entry>> {
        self.entries
            .iter()
            .find(|entry| entry.tool.name == name)
            .cloned()
    }
}

fn unknown(name: &str) -> Failure {
    let hint =
        format!("`tools/list` gives the tools; as a plain method, each has the prefix `{PREFIX}`");
    Failure::new(
        Error::usage(Code::UnknownMethod, format!("there is no method `{name}`")).hint(hint),
        Some(name),
    )
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("orc", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!(
                "{INSTRUCTIONS} This server's autonomy level is {}.",
                self.client.autonomy()
            ))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let allowed = self
            .entries
            .iter()
            .filter(|entry| self.client.may(entry.method));
        Ok(ListToolsResult::with_all_items(
            allowed.map(|entry| entry.tool.clone()).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = &request.name;
        let entry = self
            .find(name)
            .ok_or_else(|| unknown(name).numbered(ErrorCode::INVALID_PARAMS))?;
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let result = call(
            Arc::clone(&self.client),
            entry,
            arguments,
            &context,
            &self.stop,
        )
        .await;
        Ok(result
            .map_or_else(
                |failure| failure.into_tool_result(),
                CallToolResult::structured,
            )
            .into())
    }

    async fn on_custom_request(
        &self,
        CustomRequest { method, params, .. }: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        let entry = method.strip_prefix(PREFIX).and_then(|name| self.find(name));
        let entry = entry.ok_or_else(|| unknown(&method).into_error())?;
        let (method, arguments) = (entry.method, params.unwrap_or_else(|| json!({})));
        let (has_cursor, limit) = (arguments["cursor"].is_string(), arguments["limit"].as_u64());
        let result = call(
            Arc::clone(&self.client),
            entry,
            arguments,
            &context,
            &self.stop,
        )
        .await;
        let mut value = result.map_err(|failure| failure.into_error())?;
        // The command gives a bare array, which only a tool has to wrap. A page needs the wrapper for its cursor.
        let has_as_many_as_asked =
            limit.is_some() && value["tasks"].as_array().map(|tasks| tasks.len() as u64) == limit;
        let is_page = has_cursor || (value["next_cursor"].is_string() && !has_as_many_as_asked);
        Ok(CustomResult(if method == Method::ListTasks && !is_page {
            value["tasks"].take()
        } else {
            value
        }))
    }
}
