//! Talks JSON-RPC with a running program, a message a line.

use std::io::{PipeWriter, Write};

use serde_json::{Value, json};

use crate::files::read_lossy;
use crate::process::{Invocation, Running};

/// A running program that speaks JSON-RPC on its stdin and stdout.
pub struct Peer {
    pub process: Running,
    input: PipeWriter,
    last_id: u64,
}

impl Invocation {
    /// Starts a program that speaks JSON-RPC on its stdin and stdout.
    #[track_caller]
    pub fn peer(self) -> Peer {
        let (reader, writer) = std::io::pipe().unwrap();
        Peer {
            process: self.spawn_with(reader.into()),
            input: writer,
            last_id: 0,
        }
    }
}

impl Peer {
    /// Writes `text` as it is, and a newline.
    #[track_caller]
    pub fn write(&mut self, text: impl std::fmt::Display) -> &mut Self {
        let written = self.input.write_all(format!("{text}\n").as_bytes());
        assert!(
            written.is_ok(),
            "it has stopped reading\n{}",
            self.process.so_far()
        );
        self
    }

    /// Sends a request, and returns its id.
    #[track_caller]
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        self.write(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    /// Waits for the first message that `wanted` accepts.
    #[track_caller]
    pub fn message(&mut self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let stdout = self.process.stdout_path().to_owned();
        let mut found = None;
        self.process.until(what, || {
            found = messages(&read_lossy(&stdout)).find(&wanted);
            found.is_some()
        });
        found.unwrap()
    }

    /// Waits for the response to the request with this id.
    #[track_caller]
    pub fn answer(&mut self, id: u64) -> Value {
        self.message(&format!("request {id} is answered"), |message| {
            message["id"] == id
        })
    }

    /// Sends a request, and waits for its response.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.answer(id)
    }

    /// Closes the program's input, asserts that it succeeds, and returns all its messages.
    #[track_caller]
    pub fn finish(self) -> Vec<Value> {
        messages(&self.hang_up().wait().succeeds().stdout).collect()
    }

    /// Closes the program's input.
    pub fn hang_up(self) -> Running {
        self.process
    }
}

/// Parses each complete line. One that is not JSON fails the test, as it would corrupt the
/// protocol.
fn messages(text: &str) -> impl Iterator<Item = Value> {
    let complete_lines = text
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'));
    complete_lines
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
}
