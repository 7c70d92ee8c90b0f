//! Lists where each agent keeps its settings and its login.

use std::path::PathBuf;

use orc_model::agent::Dialect;
use orc_sys::host::Host;

use super::subscription::Subscription;

pub(super) struct Layout {
    pub folders: &'static [StateFolder],
    /// The variables to remove, because they would send some of the agent's writes elsewhere.
    pub unset: &'static [&'static str],
    pub login: Option<LoginFormat>,
}

/// A folder that the agent finds through an environment variable.
pub(super) struct StateFolder {
    pub variable: &'static str,
    /// Where the folder is in the user's home when the variable is not set. With `None`, there is
    /// then no folder.
    pub default: Option<&'static str>,
    /// The name of its replacement in the agent's private folder.
    pub name: &'static str,
    /// The entries that the agent gets. A file name may start with `*`.
    ///
    /// A list of what to take keeps the user's history out, whatever its files are called.
    pub entries: &'static [&'static str],
    /// In a folder that other programs use too, this is the one entry that belongs to the agent.
    pub agent_entry: Option<&'static str>,
}

impl StateFolder {
    /// Returns where the user has this folder.
    pub fn original(&self, host: &Host) -> Option<PathBuf> {
        match host.var(self.variable) {
            Some(named) => Some(host.cwd.join(named)),
            None => Some(host.home()?.join(self.default?)),
        }
    }
}

/// Describes the file of credentials, which lies in the first state folder.
pub(super) struct LoginFormat {
    pub file: &'static str,
    /// The login in it that only orc refreshes.
    pub subscription: Option<Subscription>,
}

/// The file with Claude Code's account and MCP servers.
///
/// It lies beside the default state folder, but inside a folder that the variable names.
pub(super) const CLAUDE_STATE: &str = ".claude.json";

/// Returns where the user has [`CLAUDE_STATE`].
pub(super) fn claude_state_file(host: &Host) -> Option<PathBuf> {
    let folder = match host.var("CLAUDE_CONFIG_DIR") {
        Some(named) => host.cwd.join(named),
        None => host.home()?.to_owned(),
    };
    Some(folder.join(CLAUDE_STATE))
}

/// Returns where an agent of this `dialect` keeps its settings and its login.
pub(super) fn of(dialect: Dialect) -> &'static Layout {
    match dialect {
        Dialect::Plain => &PLAIN,
        Dialect::Claude => &CLAUDE,
        Dialect::Codex => &CODEX,
        Dialect::Gemini => &GEMINI,
        Dialect::Opencode => &OPENCODE,
    }
}

const PLAIN: Layout = Layout {
    folders: &[],
    unset: &[],
    login: None,
};

const CLAUDE: Layout = Layout {
    folders: &[StateFolder {
        variable: "CLAUDE_CONFIG_DIR",
        default: Some(".claude"),
        name: "claude",
        entries: &[
            "settings.json",
            "*.md",
            "agents",
            "commands",
            "hooks",
            "output-styles",
            "plugins",
            "rules",
            "skills",
        ],
        agent_entry: None,
    }],
    unset: &["CLAUDE_CODE_TMPDIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR"],
    login: Some(LoginFormat {
        file: ".credentials.json",
        subscription: Some(Subscription::Claude),
    }),
};

const CODEX: Layout = Layout {
    folders: &[StateFolder {
        variable: "CODEX_HOME",
        default: Some(".codex"),
        name: "codex",
        entries: &[
            ".credentials.json",
            ".env",
            "hooks.json",
            "*.md",
            "*.toml",
            "agents",
            "hooks",
            "plugins",
            "prompts",
            "rules",
            "skills",
        ],
        agent_entry: None,
    }],
    unset: &["CODEX_SQLITE_HOME"],
    login: Some(LoginFormat {
        file: "auth.json",
        subscription: Some(Subscription::Codex),
    }),
};

const GEMINI: Layout = Layout {
    // The variable names the home folder, not `.gemini`.
    folders: &[StateFolder {
        variable: "GEMINI_CLI_HOME",
        default: Some(""),
        name: "gemini",
        entries: &[
            ".agents/skills",
            ".gemini/.env",
            ".gemini/*.json",
            ".gemini/*.md",
            ".gemini/acknowledgments",
            ".gemini/agents",
            ".gemini/commands",
            ".gemini/extensions",
            ".gemini/hooks",
            ".gemini/installation_id",
            ".gemini/policies",
            ".gemini/skills",
        ],
        agent_entry: None,
    }],
    unset: &[],
    login: Some(LoginFormat {
        file: ".gemini/oauth_creds.json",
        // Google's refresh tokens work more than once, so each worker refreshes its own copy.
        subscription: None,
    }),
};

const OPENCODE: Layout = Layout {
    folders: &[
        xdg(
            "XDG_DATA_HOME",
            ".local/share",
            "data",
            &["opencode/*auth.json", "opencode/bin"],
        ),
        xdg("XDG_CONFIG_HOME", ".config", "config", &["opencode/*"]),
        xdg(
            "XDG_STATE_HOME",
            ".local/state",
            "state",
            &["opencode/model.json"],
        ),
        xdg("XDG_CACHE_HOME", ".cache", "cache", &["opencode/*"]),
        StateFolder {
            variable: "OPENCODE_CONFIG_DIR",
            default: None,
            name: "extra",
            entries: &["*"],
            agent_entry: None,
        },
    ],
    unset: &["OPENCODE_DB"],
    login: Some(LoginFormat {
        file: "opencode/auth.json",
        subscription: Some(Subscription::OpencodeOpenai),
    }),
};

/// Describes one of the XDG base folders, which OpenCode shares with other programs.
const fn xdg(
    variable: &'static str,
    default: &'static str,
    name: &'static str,
    entries: &'static [&'static str],
) -> StateFolder {
    StateFolder {
        variable,
        default: Some(default),
        name,
        entries,
        agent_entry: Some("opencode"),
    }
}
