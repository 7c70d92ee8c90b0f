//! Converts orc's errors to the form that an MCP client sees.

use orc_model::error::{Code, Error};
use orc_model::names::WorktreeId;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, ErrorCode};
use serde::Serialize;
use serde_json::{Value, json};

/// The first of the error numbers that JSON-RPC leaves to servers.
const REFUSED: ErrorCode = ErrorCode(-32000);

#[derive(Serialize)]
pub struct Failure {
    pub code: Code,
    pub worktree: Option<WorktreeId>,
    pub operation: Option<String>,
    pub message: String,
    pub hint: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
}

impl Failure {
    pub fn new(error: Error, operation: Option<&str>) -> Self {
        let default_hint = "fix the problem and call again, or tell the user";
        Self {
            code: error.code,
            worktree: None,
            operation: operation.map(Into::into),
            message: error.message,
            hint: error.hint.unwrap_or_else(|| default_hint.into()),
            notices: Vec::new(),
        }
    }

    /// Returns a JSON-RPC error whose number follows from the error code.
    pub fn into_rpc_error(self) -> ErrorData {
        let number = match self.code {
            Code::UnknownMethod | Code::NotPermitted => ErrorCode::METHOD_NOT_FOUND,
            Code::InvalidParams => ErrorCode::INVALID_PARAMS,
            Code::Internal => ErrorCode::INTERNAL_ERROR,
            _ => REFUSED,
        };
        self.into_rpc_error_numbered(number)
    }

    pub fn into_rpc_error_numbered(self, number: ErrorCode) -> ErrorData {
        ErrorData::new(number, self.message.clone(), Some(json!(self)))
    }

    /// Returns a failed tool result that holds only text.
    ///
    /// Clients check structured content against the tool's output schema, even that of an error.
    pub fn into_tool_result(self) -> CallToolResult {
        CallToolResult::error(vec![ContentBlock::text(json!(self).to_string())])
    }
}

/// Gives a JSON-RPC error that rmcp made by itself the fields that all of orc's errors have.
pub fn add_missing_fields(rpc_error: &mut Value) {
    let message = rpc_error["message"].as_str().unwrap_or_default();
    let error = Error::usage(Code::Protocol, message)
        .hint("check the request against the MCP specification");
    let mut data = json!(Failure::new(error, None));
    if let Some(existing) = rpc_error["data"].as_object() {
        for (key, value) in existing {
            data[key] = value.clone();
        }
    }
    rpc_error["data"] = data;
}
