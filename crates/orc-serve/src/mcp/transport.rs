//! Carries messages between the streams and rmcp, and makes sure that each request gets one answer.

use std::collections::HashSet;
use std::io::{BufReader, Read, Write};
use std::sync::Arc;
use std::{io, thread};

use orc_model::limits;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, GetExtensions, JsonRpcMessage,
    RequestId, ServerJsonRpcMessage,
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::failure;
use super::lines::Line;
use super::order::CallOrder;
use super::request::{self, Incoming, NO_ID};

pub struct Streams {
    incoming: mpsc::Receiver<Incoming>,
    outgoing: mpsc::UnboundedSender<Value>,
    /// A message that has been read, and has to wait for the answer to an earlier one.
    next: Option<Incoming>,
    unanswered: HashSet<RequestId>,
    order: CallOrder,
    stop: CancellationToken,
}

impl Streams {
    /// Returns the transport, and a receiver that resolves once the last answer is written.
    ///
    /// Each stream gets a thread of its own, because a blocked thread of the runtime would keep the
    /// process from exiting.
    pub fn open(
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
        stop: CancellationToken,
    ) -> (Self, oneshot::Receiver<()>) {
        let (incoming_sender, incoming) = mpsc::channel(1);
        thread::spawn(move || read_messages(input, &incoming_sender));

        let (outgoing, outgoing_receiver) = mpsc::unbounded_channel();
        let (flushed_sender, flushed) = oneshot::channel();
        let writer_stop = stop.clone();
        thread::spawn(move || {
            write_messages(output, outgoing_receiver, &writer_stop);
            let _ = flushed_sender.send(());
        });

        let streams = Self {
            incoming,
            outgoing,
            next: None,
            unanswered: HashSet::new(),
            order: CallOrder::default(),
            stop,
        };
        (streams, flushed)
    }

    /// Returns whether `incoming` has to wait until an earlier request is answered.
    ///
    /// Requests that share an id must be answered in order. A request also waits while too many are
    /// unanswered, so that a flood of them stays in the pipe and takes no memory.
    fn must_wait(&self, incoming: &Incoming) -> bool {
        match incoming {
            Incoming::Message(message) => match message.as_ref() {
                JsonRpcMessage::Request(request) => {
                    self.unanswered.contains(&request.id)
                        || self.unanswered.len() >= limits::MCP_CALLS.max
                }
                _ => false,
            },
            Incoming::Refused(_) => self.unanswered.contains(&RequestId::String(NO_ID.into())),
        }
    }

    /// Records a request as unanswered and gives a call its ticket, or forgets a cancelled request.
    fn track(&mut self, message: &mut ClientJsonRpcMessage) {
        match message {
            JsonRpcMessage::Request(request) => {
                self.unanswered.insert(request.id.clone());
                if matches!(
                    request.request,
                    ClientRequest::CallToolRequest(_) | ClientRequest::CustomRequest(_)
                ) {
                    let ticket = Arc::new(self.order.next_ticket());
                    request.request.extensions_mut().insert(ticket);
                }
            }
            JsonRpcMessage::Notification(message) => {
                if let ClientNotification::CancelledNotification(cancelled) = &message.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.unanswered.remove(id);
                }
            }
            _ => {}
        }
    }
}

fn read_messages(input: impl Read, sender: &mpsc::Sender<Incoming>) {
    let mut input = BufReader::new(input);
    while let Some(line) = Line::read(&mut input) {
        if sender.blocking_send(request::parse(&line)).is_err() {
            return;
        }
    }
}

/// Writes each message on a line. A failed write means that the client is gone, and stops the server.
fn write_messages(
    mut output: impl Write,
    mut messages: mpsc::UnboundedReceiver<Value>,
    stop: &CancellationToken,
) {
    while let Some(message) = messages.blocking_recv() {
        let line = format!("{message}\n");
        if output.write_all(line.as_bytes()).is_err() || output.flush().is_err() {
            stop.cancel();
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
        if let Some(id) = answered {
            self.unanswered.remove(id);
        }
        let mut message = json!(message);
        if message["id"] == NO_ID {
            message["id"] = Value::Null;
        }
        if let Some(error) = message.get_mut("error") {
            failure::add_missing_fields(error);
        }
        std::future::ready(self.outgoing.send(message).map_err(io::Error::other))
    }

    /// Returns the next message, or `None` once the input has ended and everything is answered.
    ///
    /// While a message must wait, this never resolves. Only `send` can end that wait, and to call
    /// it, rmcp drops this future and then calls `receive` again.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while !self.stop.is_cancelled() {
            if self.next.is_none() {
                let received = self.stop.run_until_cancelled(self.incoming.recv()).await;
                self.next = received.flatten();
            }
            if self.next.as_ref().is_none_or(|next| self.must_wait(next)) {
                break;
            }
            match self.next.take()? {
                Incoming::Message(mut message) => {
                    self.track(&mut message);
                    return Some(*message);
                }
                Incoming::Refused(response) => {
                    let _ = self.outgoing.send(response);
                }
            }
        }
        if self.unanswered.is_empty() {
            return None;
        }
        // If rmcp learned that the input has ended, it would give running calls only a few seconds.
        std::future::pending().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
