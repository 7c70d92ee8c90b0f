//! A client of `orc mcp`, for the topics that test it.

use orc_testkit::{Peer, Workspace};
use serde_json::{Value, json};

use crate::fixtures::text;

pub struct Mcp(pub Peer);

impl Mcp {
    pub fn start(ws: &Workspace, flags: &str) -> Self {
        let mut peer = ws.command(&format!("mcp {flags}")).peer();
        let client = json!({"name": "test", "version": "1"});
        peer.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        peer.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        Self(peer)
    }

    /// Starts a call that reports its progress, and gives its id.
    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.0.send(
            "tools/call",
            json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": tool}}),
        )
    }

    /// The call's result, or its error.
    #[track_caller]
    pub fn outcome(&mut self, id: u64) -> Result<Value, Value> {
        let result = self.0.answer(id)["result"].take();
        let said: Value = serde_json::from_str(text(&result["content"][0]["text"])).unwrap();
        if result["isError"] == true {
            return Err(said);
        }
        assert_eq!(result["structuredContent"], said);
        Ok(said)
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        self.outcome(id).expect(tool)
    }

    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value, code: &str) -> Value {
        let id = self.begin(tool, arguments);
        let error = self.outcome(id).expect_err(tool);
        assert_eq!(
            [&error["code"], &error["operation"]],
            [code, tool],
            "{error}"
        );
        assert!(
            error["message"].is_string() && error["hint"].is_string(),
            "{error}"
        );
        error
    }

    /// Calls a tool that takes only the worktree.
    #[track_caller]
    pub fn on(&mut self, tool: &str, tree: &Value) -> Value {
        self.call(tool, json!({"worktree_id": tree["id"]}))
    }

    #[track_caller]
    pub fn create(&mut self) -> Value {
        self.call("create_worktree", json!({}))
    }

    /// A new worktree in which `path` has been written.
    #[track_caller]
    pub fn changed(&mut self, path: &str) -> Value {
        let tree = self.create();
        self.write(&tree, path, "work\n");
        tree
    }

    #[track_caller]
    pub fn write(&mut self, tree: &Value, path: &str, content: &str) {
        self.call(
            "write_file",
            json!({"worktree_id": tree["id"], "path": path, "content": content}),
        );
    }

    #[track_caller]
    pub fn run(&mut self, tree: &Value, command: &str) -> Value {
        self.call(
            "run_command",
            json!({"worktree_id": tree["id"], "command": command}),
        )
    }

    /// Submits and evaluates.
    #[track_caller]
    pub fn judged(&mut self, tree: &Value) -> Value {
        let patch_set = self.on("submit_patch_set", tree);
        self.call("evaluate", json!({"patch_set_id": patch_set["id"]}))
    }

    #[track_caller]
    pub fn decide(&mut self, patch_set: &Value, verdict: &str) -> Value {
        self.call(
            "decide",
            json!({"patch_set_id": patch_set, "decision": verdict, "rationale": "as I see it"}),
        )
    }

    /// Submits, evaluates and merges.
    #[track_caller]
    pub fn land(&mut self, tree: &Value) -> Value {
        let decision = self.judged(tree);
        self.call("gate_merge", merge(tree, &decision))
    }
}

/// The parameters of `gate_merge`.
pub fn merge(tree: &Value, decision: &Value) -> Value {
    json!({"worktree_id": tree["id"], "ship_decision_id": decision["id"]})
}
