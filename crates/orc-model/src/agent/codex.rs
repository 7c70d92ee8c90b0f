//! The events of `codex exec --json`.

use serde_json::Value;

use super::brief::{clip, excerpt};
use super::failure::classify;
use super::json::{items, sum, text};
use super::{Events, Seen, Usage, since};

pub(super) struct Codex;

impl Events for Codex {
    fn read(&mut self, event: &Value, seen: &mut Seen) {
        let item = &event["item"];
        match text(&event["type"]) {
            "thread.started" => seen.session(&event["thread_id"]),
            "item.started" if item["type"] == "command_execution" => {
                seen.trouble = None;
                seen.uses_tool();
                seen.log(&format!("$ {}", clip(text(&item["command"]))));
            }
            "item.completed" => completed(item, seen),
            // Only `turn.failed` is final, and it never comes while the network is down.
            "error" => {
                seen.log(&format!("[{}]", clip(text(&event["message"]))));
                seen.retrying(classify(None, text(&event["message"])));
            }
            "turn.failed" => seen.failure = Some(classify(None, text(&event["error"]["message"]))),
            "turn.completed" => {
                seen.trouble = None;
                // The counts run on across `resume`.
                let own = |key, earlier| since(sum(&event["usage"], &[key]), earlier);
                seen.total(Usage {
                    input_tokens: own("input_tokens", seen.earlier.input_tokens),
                    output_tokens: own("output_tokens", seen.earlier.output_tokens),
                    cost_usd: None,
                });
            }
            _ => {}
        }
    }
}

fn completed(item: &Value, seen: &mut Seen) {
    // A command that was left running can complete after the last message, so only its start counts as work.
    if matches!(
        text(&item["type"]),
        "file_change" | "mcp_tool_call" | "web_search"
    ) {
        seen.uses_tool();
    }
    match text(&item["type"]) {
        "error" => return seen.log(&format!("[{}]", clip(text(&item["message"])))),
        "agent_message" => seen.say(text(&item["text"])),
        "command_execution" => seen.log(&excerpt(text(&item["aggregated_output"]))),
        "file_change" => {
            for change in items(&item["changes"]) {
                seen.log(&format!(
                    "{} {}",
                    text(&change["kind"]),
                    clip(text(&change["path"]))
                ));
            }
        }
        "mcp_tool_call" => seen.log(&format!(
            "{} {}",
            text(&item["server"]),
            text(&item["tool"])
        )),
        "web_search" => seen.log(&format!("search {}", clip(text(&item["query"])))),
        _ => {}
    }
    seen.trouble = None;
}
