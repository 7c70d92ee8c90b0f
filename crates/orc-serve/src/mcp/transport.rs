//! Carries messages between the streams and rmcp, and sees to it that each request gets one answer.

use std::collections::HashSet;
use std::io::{BufReader, Read, Write};
use std::sync::Arc;
use std::{io, thread};

use orc_model::error::{Code, Error};
use orc_model::limits;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorCode, GetExtensions,
    JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::PREFIX;
use super::failure::Failure;
use super::framing::{Frame, MAX_MESSAGE};
use super::order::CallOrder;

/// Stands in for the id of a request that has none.
const NO_ID: &str = "\0";

/// A message for rmcp, or the answer to something that is none.
type Incoming = Result<ClientJsonRpcMessage, Box<Value>>;

pub struct Streams {
    incoming: mpsc::Receiver<Incoming>,
    outgoing: mpsc::UnboundedSender<Value>,
    next: Option<Incoming>,
    unanswered: HashSet<RequestId>,
    order: CallOrder,
    stop: CancellationToken,
}

impl Streams {
    /// Also gives what resolves once the last answer is written. Each stream has a thread of its own, as a blocked
    /// one of the runtime's would keep the process from ending.
    pub fn open(
        input: impl Read + Send + 'static,
        mut output: impl Write + Send + 'static,
        stop: CancellationToken,
    ) -> (Self, oneshot::Receiver<()>) {
        let (received, incoming) = mpsc::channel(1);
        thread::spawn(move || {
            let mut input = BufReader::new(input);
            while Frame::read(&mut input)
                .is_some_and(|frame| received.blocking_send(understand(&frame)).is_ok())
            {
            }
        });
        let (outgoing, mut to_write) = mpsc::unbounded_channel::<Value>();
        let ((done, flushed), client_gone) = (oneshot::channel(), stop.clone());
        thread::spawn(move || {
            while let Some(message) = to_write.blocking_recv() {
                if output
                    .write_all(format!("{message}\n").as_bytes())
                    .and_then(|()| output.flush())
                    .is_err()
                {
                    client_gone.cancel();
                }
            }
            let _ = done.send(());
        });
        (
            Self {
                incoming,
                outgoing,
                next: None,
                unanswered: HashSet::new(),
                order: CallOrder::default(),
                stop,
            },
            flushed,
        )
    }

    /// Answers that their ids do not tell apart come in the order of their requests. A flood of requests waits in
    /// the pipe, where it takes no memory.
    fn must_wait(&self, incoming: &Incoming) -> bool {
        match incoming {
            Ok(JsonRpcMessage::Request(request)) => {
                self.unanswered.contains(&request.id)
                    || self.unanswered.len() >= limits::MCP_CALLS.max
            }
            Ok(_) => false,
            Err(_) => self.unanswered.contains(&RequestId::String(NO_ID.into())),
        }
    }

    fn track(&mut self, message: &mut ClientJsonRpcMessage) {
        match message {
            JsonRpcMessage::Request(request) => {
                self.unanswered.insert(request.id.clone());
                if matches!(
                    request.request,
                    ClientRequest::CallToolRequest(_) | ClientRequest::CustomRequest(_)
                ) {
                    request
                        .request
                        .extensions_mut()
                        .insert(Arc::new(self.order.next_ticket()));
                }
            }
            JsonRpcMessage::Notification(sent) => {
                if let ClientNotification::CancelledNotification(cancelled) = &sent.notification {
                    self.unanswered
                        .retain(|id| Some(id) != cancelled.params.request_id.as_ref());
                }
            }
            _ => {}
        }
    }
}

impl rmcp::transport::Transport<RoleServer> for Streams {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        self.unanswered.retain(|id| Some(id) != answered);
        let mut message = json!(message);
        if message["id"] == NO_ID {
            message["id"] = Value::Null;
        }
        if let Some(error) = message.get_mut("error") {
            Failure::complete(error);
        }
        std::future::ready(self.outgoing.send(message).map_err(io::Error::other))
    }

    /// Only `send` can end a wait for an answer, and to call that, rmcp has to drop this future and ask again.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while !self.stop.is_cancelled() {
            if self.next.is_none() {
                self.next = self
                    .stop
                    .run_until_cancelled(self.incoming.recv())
                    .await
                    .flatten();
            }
            if self.next.as_ref().is_none_or(|next| self.must_wait(next)) {
                break;
            }
            match self.next.take()? {
                Ok(mut message) => {
                    self.track(&mut message);
                    return Some(message);
                }
                Err(refusal) => drop(self.outgoing.send(*refusal)),
            }
        }
        // Told of the end, rmcp would give what is under way only a few seconds more.
        if self.unanswered.is_empty() {
            None
        } else {
            std::future::pending().await
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Fills in what a plain request may leave out.
fn understand(frame: &Frame) -> Incoming {
    let refuse = |number, error: Error| {
        let outline: Value = serde_json::from_slice(&frame.outline).unwrap_or_default();
        let id = Some(&outline["id"]).filter(|id| id.is_string() || id.is_number());
        let operation = outline["method"]
            .as_str()
            .map(|name| name.strip_prefix(PREFIX).unwrap_or(name));
        Box::new(
            json!({"jsonrpc": "2.0", "id": id, "error": Failure::new(error, operation).numbered(number)}),
        )
    };
    let malformed = |number, why: &str| {
        let hint = "send one JSON object with a `method`, and any `params` as an object";
        refuse(
            number,
            Error::usage(Code::MalformedRequest, format!("the request {why}")).hint(hint),
        )
    };
    if frame.is_oversized {
        let error = Error::usage(
            Code::TooLarge,
            format!("the request is over the limit of {} MiB", MAX_MESSAGE >> 20),
        );
        return Err(refuse(
            ErrorCode::INVALID_REQUEST,
            error.hint("send it in smaller parts"),
        ));
    }
    let mut message: Value = serde_json::from_slice(&frame.bytes)
        .map_err(|error| malformed(ErrorCode::PARSE_ERROR, &format!("is not JSON: {error}")))?;
    if let Some(method) = message["method"].as_str() {
        let is_plain = method.starts_with(PREFIX);
        let is_bare = message.get("jsonrpc").is_none() && !method.starts_with("notifications/");
        if message["id"].is_null() && (is_plain || is_bare) {
            message["id"] = NO_ID.into();
        }
        if message["params"].is_null() && is_plain {
            message["params"] = json!({});
        }
        if message["jsonrpc"].is_null() {
            message["jsonrpc"] = "2.0".into();
        }
    }
    match ClientJsonRpcMessage::deserialize(&message) {
        // With an id that rmcp cannot read, a request would pass for a notification and go unanswered.
        Ok(JsonRpcMessage::Notification(_)) if !message["id"].is_null() => Err(malformed(
            ErrorCode::INVALID_REQUEST,
            "has an `id` or `params` of the wrong type",
        )),
        other => other.map_err(|_| malformed(ErrorCode::INVALID_REQUEST, "is not JSON-RPC 2.0")),
    }
}
