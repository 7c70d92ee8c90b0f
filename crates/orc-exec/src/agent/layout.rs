//! Where each agent keeps its settings and its login.

use orc_model::agent::Dialect;

pub(super) struct TreeSpec {
    pub roots: &'static [Root],
    /// Variables that would send some of the agent's writes elsewhere.
    pub unset: &'static [&'static str],
    pub login: Option<Format>,
}

/// A folder that the agent finds through a variable.
pub(super) struct Root {
    pub variable: &'static str,
    /// The user's folder when the variable is not set, from their home. Without one, there is then no such folder.
    pub default: Option<&'static str>,
    /// The name of its stand-in within the private folder.
    pub name: &'static str,
    /// What is seeded. A file name may start with `*`. Listing what to take keeps out history, whatever it is called.
    pub entries: &'static [&'static str],
    /// For a folder that other programs use too, the one entry that is the agent's.
    pub own: Option<&'static str>,
}

/// A file of credentials, in the first root. Fields are JSON pointers.
pub(super) struct Format {
    pub file: &'static str,
    /// Whether each top-level value is a login of its own.
    pub by_provider: bool,
    pub tokens: &'static [&'static str],
    /// The first grows with every refresh.
    pub times: &'static [&'static str],
    /// The fields that say whose login it is.
    pub identity: &'static [&'static str],
    /// The same in another file, and its field.
    pub account: Option<(&'static str, &'static str)>,
}

/// Claude Code's account and MCP servers. It lies beside its default folder, but inside one that is named.
pub(super) const CLAUDE_STATE: &str = ".claude.json";

pub(super) fn of(dialect: Dialect) -> &'static TreeSpec {
    match dialect {
        Dialect::Plain => &PLAIN,
        Dialect::Claude => &CLAUDE,
        Dialect::Codex => &CODEX,
        Dialect::Gemini => &GEMINI,
        Dialect::Opencode => &OPENCODE,
    }
}

const PLAIN: TreeSpec = TreeSpec {
    roots: &[],
    unset: &[],
    login: None,
};

const CLAUDE: TreeSpec = TreeSpec {
    roots: &[Root {
        variable: "CLAUDE_CONFIG_DIR",
        default: Some(".claude"),
        name: "claude",
        entries: &[
            ".credentials.json",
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
        own: None,
    }],
    unset: &["CLAUDE_CODE_TMPDIR"],
    login: Some(Format {
        file: ".credentials.json",
        by_provider: false,
        tokens: &["/claudeAiOauth/accessToken", "/claudeAiOauth/refreshToken"],
        times: &[
            "/claudeAiOauth/expiresAt",
            "/claudeAiOauth/refreshTokenExpiresAt",
        ],
        identity: &[],
        account: Some((CLAUDE_STATE, "/oauthAccount/accountUuid")),
    }),
};

const CODEX: TreeSpec = TreeSpec {
    roots: &[Root {
        variable: "CODEX_HOME",
        default: Some(".codex"),
        name: "codex",
        entries: &[
            "auth.json",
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
        own: None,
    }],
    unset: &["CODEX_SQLITE_HOME"],
    login: Some(Format {
        file: "auth.json",
        by_provider: false,
        tokens: &[
            "/tokens/access_token",
            "/tokens/refresh_token",
            "/tokens/id_token",
        ],
        times: &["/last_refresh"],
        identity: &["/tokens/account_id"],
        account: None,
    }),
};

const GEMINI: TreeSpec = TreeSpec {
    // It stands for the home folder, not for `.gemini`.
    roots: &[Root {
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
        own: None,
    }],
    unset: &[],
    login: Some(Format {
        file: ".gemini/oauth_creds.json",
        by_provider: false,
        tokens: &["/access_token", "/refresh_token", "/id_token"],
        times: &["/expiry_date"],
        identity: &[],
        account: Some((".gemini/google_accounts.json", "/active")),
    }),
};

const OPENCODE: TreeSpec = TreeSpec {
    roots: &[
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
        Root {
            variable: "OPENCODE_CONFIG_DIR",
            default: None,
            name: "extra",
            entries: &["*"],
            own: None,
        },
    ],
    unset: &["OPENCODE_DB"],
    login: Some(Format {
        file: "opencode/auth.json",
        by_provider: true,
        tokens: &["/access", "/refresh"],
        times: &["/expires"],
        identity: &["/type", "/accountId", "/enterpriseUrl"],
        account: None,
    }),
};

const fn xdg(
    variable: &'static str,
    default: &'static str,
    name: &'static str,
    entries: &'static [&'static str],
) -> Root {
    Root {
        variable,
        default: Some(default),
        name,
        entries,
        own: Some("opencode"),
    }
}
