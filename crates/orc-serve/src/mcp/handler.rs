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

use super::call::Call;
use super::descriptions::INSTRUCTIONS;
use super::failure::Failure;
use super::methods::{Entry, entry};
use super::params::PageRequest;
use super::request::PLAIN_PREFIX;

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

    fn find(&self, name: &str) -> Option<&Arc<Entry>> {
        self.entries.iter().find(|entry| entry.tool.name == name)
    }

    async fn call(
        &self,
        entry: &Arc<Entry>,
        arguments: Value,
        context: &RequestContext<RoleServer>,
    ) -> Result<Value, Box<Failure>> {
        let call = Call {
            client: Arc::clone(&self.client),
            entry: Arc::clone(entry),
            arguments,
        };
        call.run(context, &self.stop).await
    }
}

fn unknown_method(name: &str) -> Failure {
    let hint = format!(
        "call `tools/list` to see the tools; as a plain method, each has the prefix `{PLAIN_PREFIX}`"
    );
    let error =
        Error::usage(Code::UnknownMethod, format!("there is no method `{name}`")).hint(hint);
    Failure::new(error, Some(name))
}

/// Returns the answer of `list_tasks` as a bare array, which is what `orc task list --json` prints.
///
/// Only a tool has to wrap the array in an object. A page keeps the wrapper too, for its cursor.
fn unwrap_task_list(mut answer: Value, request: &PageRequest) -> Value {
    let length = answer["tasks"].as_array().map(Vec::len);
    // A list that ends at the caller's own `limit` needs no cursor. One that orc cut short does.
    let has_as_many_as_asked = request.limit.is_some() && length == request.limit;
    let is_cut_short = answer["next_cursor"].is_string() && !has_as_many_as_asked;
    if request.cursor.is_some() || is_cut_short {
        return answer;
    }
    answer["tasks"].take()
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
        let Some(entry) = self.find(&request.name) else {
            return Err(
                unknown_method(&request.name).into_rpc_error_numbered(ErrorCode::INVALID_PARAMS)
            );
        };
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let result = match self.call(entry, arguments, &context).await {
            Ok(answer) => CallToolResult::structured(answer),
            Err(failure) => failure.into_tool_result(),
        };
        Ok(result.into())
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        let name = request.method.strip_prefix(PLAIN_PREFIX);
        let Some(entry) = name.and_then(|name| self.find(name)) else {
            return Err(unknown_method(&request.method).into_rpc_error());
        };
        let arguments = request.params.unwrap_or_else(|| json!({}));
        let page = PageRequest::of(&arguments);
        match self.call(entry, arguments, &context).await {
            Ok(answer) if entry.method == Method::ListTasks => {
                Ok(CustomResult(unwrap_task_list(answer, &page)))
            }
            Ok(answer) => Ok(CustomResult(answer)),
            Err(failure) => Err(failure.into_rpc_error()),
        }
    }
}
