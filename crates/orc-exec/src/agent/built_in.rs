//! Lists the agents that orc knows, and the arguments with which each works unattended.

use orc_model::agent::{Dialect, is_session_id};

pub struct BuiltIn {
    /// The name of the agent, and of its program.
    pub name: &'static str,
    pub(super) dialect: Dialect,
}

pub const BUILT_IN: &[BuiltIn] = &[
    BuiltIn {
        name: "claude",
        dialect: Dialect::Claude,
    },
    BuiltIn {
        name: "codex",
        dialect: Dialect::Codex,
    },
    BuiltIn {
        name: "gemini",
        dialect: Dialect::Gemini,
    },
    BuiltIn {
        name: "opencode",
        dialect: Dialect::Opencode,
    },
];

/// Claude Code refuses a budget of zero.
const MIN_BUDGET_USD: f64 = 0.0001;

/// The options that differ between two starts of one agent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch<'a> {
    /// The agent's own id of the conversation to continue. One of an unsafe shape is ignored.
    pub resume: Option<&'a str>,
    /// Whether the agent runs in orc's sandbox.
    pub sandboxed: bool,
    /// How much the agent may still spend.
    pub budget_usd: Option<f64>,
}

/// Returns the arguments that go before the user's own.
pub(super) fn args(dialect: Dialect, launch: &Launch) -> Vec<String> {
    let fixed = match dialect {
        Dialect::Plain => "",
        Dialect::Claude => {
            "-p --output-format stream-json --verbose --allowedTools Bash --permission-mode acceptEdits"
        }
        // A task with no repo works in a plain folder, and a login shell may reset `PATH`.
        Dialect::Codex => {
            "exec --json --skip-git-repo-check --config approval_policy=never --config allow_login_shell=false"
        }
        Dialect::Gemini => "--output-format stream-json --approval-mode yolo --skip-trust",
        // A title saves a request, and only the log shows that it is retrying.
        Dialect::Opencode => "run --format json --auto --title task --print-logs --log-level ERROR",
    };
    let varying = match (dialect, launch.budget_usd) {
        (Dialect::Claude, Some(left)) => {
            format!("--max-budget-usd {:.4}", left.max(MIN_BUDGET_USD))
        }
        // Codex's own sandbox cannot start inside another, and its analytics would be refused.
        (Dialect::Codex, _) if launch.sandboxed => {
            "--config analytics.enabled=false --sandbox danger-full-access".into()
        }
        (Dialect::Codex, _) => "--sandbox workspace-write".into(),
        _ => String::new(),
    };
    fixed
        .split_whitespace()
        .chain(varying.split_whitespace())
        .map(Into::into)
        .collect()
}

/// Returns the arguments that continue a conversation.
///
/// They go after the user's own, because Codex's `resume` is a subcommand that takes fewer flags
/// than `exec`.
pub(super) fn resume(dialect: Dialect, launch: &Launch) -> Vec<String> {
    let Some(id) = launch.resume.filter(|id| is_session_id(id)) else {
        return Vec::new();
    };
    let words = match dialect {
        Dialect::Plain => vec![],
        Dialect::Claude | Dialect::Gemini => vec!["--resume", id],
        Dialect::Codex => vec!["resume", id, "-"],
        Dialect::Opencode => vec!["--session", id],
    };
    words.into_iter().map(Into::into).collect()
}
