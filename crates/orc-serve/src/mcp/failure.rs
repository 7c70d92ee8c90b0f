//! An error as a client sees it.

use orc_model::error::{Code, Error};
use orc_model::names::WorktreeId;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, ErrorCode};
use serde::Serialize;
use serde_json::{Value, json};

/// The first of the numbers that JSON-RPC leaves to servers.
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
    pub fn new(
        Error {
            code,
            message,
            hint,
            ..
        }: Error,
        operation: Option<&str>,
    ) -> Self {
        let hint = hint.unwrap_or_else(|| "mend that and call again, or tell the user".into());
        Self {
            code,
            worktree: None,
            operation: operation.map(Into::into),
            message,
            hint,
            notices: Vec::new(),
        }
    }

    /// Gives an error that rmcp has made by itself the fields that all others have.
    pub fn complete(error: &mut Value) {
        let protocol = Error::usage(
            Code::Protocol,
            error["message"].as_str().unwrap_or_default(),
        );
        let mut data = json!(Self::new(
            protocol.hint("check the request against the MCP specification"),
            None
        ));
        for (key, value) in error["data"].as_object().into_iter().flatten() {
            data[key] = value.clone();
        }
        error["data"] = data;
    }

    pub fn numbered(self, number: ErrorCode) -> ErrorData {
        ErrorData::new(number, self.message.clone(), Some(json!(self)))
    }

    pub fn into_error(self) -> ErrorData {
        let number = match self.code {
            Code::UnknownMethod | Code::NotPermitted => ErrorCode::METHOD_NOT_FOUND,
            Code::InvalidParams => ErrorCode::INVALID_PARAMS,
            Code::Internal => ErrorCode::INTERNAL_ERROR,
            _ => REFUSED,
        };
        self.numbered(number)
    }

    /// As text alone: clients check structured content against the tool's output schema, even that of an error.
    pub fn into_tool_result(self) -> CallToolResult {
        CallToolResult::error(vec![ContentBlock::text(json!(self).to_string())])
    }
}
