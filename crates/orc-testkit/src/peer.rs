//! Talks JSON-RPC with a running program, a message a line.

use std::io::{PipeWriter, Write};

use serde_json::{Value, json};

use crate::Running;

pub struct Peer {
    pub process: Running,
    input: PipeWriter,
    last_id: u64,
}

impl Peer {
    pub(crate) fn new(process: Running, input: PipeWriter) -> Self {
        Self {
            process,
            input,
            last_id: 0,
        }
    }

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

    /// Sends a request, and gives its id.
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
        let (path, mut found) = (self.process.stdout_path().to_owned(), None);
        self.process.until(what, || {
            found =
                messages(&String::from_utf8_lossy(&std::fs::read(&path).unwrap())).find(&wanted);
            found.is_some()
        });
        found.unwrap()
    }

    #[track_caller]
    pub fn answer(&mut self, id: u64) -> Value {
        self.message(&format!("request {id} is answered"), |message| {
            message["id"] == id
        })
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.answer(id)
    }

    /// Closes its input, and gives all that it has sent once it has ended well.
    #[track_caller]
    pub fn finish(self) -> Vec<Value> {
        messages(&self.hang_up().wait().succeeds().stdout).collect()
    }

    /// Closes its input.
    pub fn hang_up(self) -> Running {
        self.process
    }
}

/// A line that is not JSON fails the test, as it would corrupt the protocol.
fn messages(text: &str) -> impl Iterator<Item = Value> {
    let whole = text
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
}
