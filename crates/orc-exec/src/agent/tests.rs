//! Command lines, and private folders seeded from a scratch home with dummy tokens.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use orc_model::config::Config;
use orc_sys::files;
use orc_sys::host::Host;
use orc_sys::process::Program;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::EarlierState::{Discard, Keep};
use super::*;

fn agent(name: &str) -> Agent {
    Agent::named(&Config::default(), name).unwrap()
}

struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, content: impl ToString) {
        files::replace(&self.path(path), content.to_string()).unwrap();
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(path)).unwrap()).unwrap()
    }

    fn seed(&self, agent: &Agent, earlier: EarlierState) -> Home {
        let host = Host::new(
            self.0.path(),
            "orc".into(),
            [("HOME".into(), self.path("home").into())],
        )
        .unwrap();
        Home::seed(agent, &host, &self.path("private"), earlier).unwrap()
    }
}

const USERS: &str = "home/.codex/auth.json";
const WORKERS: &str = "private/codex/auth.json";

fn codex_login(day: u8) -> Value {
    let tokens = json!({"access_token": format!("a{day}"), "refresh_token": format!("r{day}"), "account_id": "me"});
    json!({"OPENAI_API_KEY": null, "tokens": tokens, "last_refresh": format!("2026-01-0{day}T00:00:00.5Z")})
}

fn signed_in_to_codex() -> (Machine, Home) {
    let machine = Machine::new();
    machine.write(USERS, codex_login(2));
    let home = machine.seed(&agent("codex"), Discard);
    (machine, home)
}

#[test]
fn a_launch_shapes_the_command_line() {
    let line = |agent: &Agent, launch| agent.argv(&launch).join(" ");
    let launch = Launch {
        resume: Some("id_1"),
        sandboxed: true,
        budget_usd: Some(1.5),
    };
    let codex = Agent {
        args: vec!["-m".into(), "x".into()],
        ..agent("codex")
    };
    assert!(line(&codex, launch).ends_with("--sandbox danger-full-access -m x resume id_1 -"));
    assert!(line(&codex, Launch::default()).ends_with("--sandbox workspace-write -m x"));
    assert!(line(&agent("claude"), launch).ends_with("--max-budget-usd 1.5000 --resume id_1"));
    assert!(line(&agent("gemini"), launch).ends_with("--resume id_1"));
    assert!(line(&agent("opencode"), launch).ends_with("--session id_1"));
    assert_eq!(
        line(
            &codex,
            Launch {
                resume: Some("--last"),
                ..Launch::default()
            }
        ),
        line(&codex, Launch::default())
    );
}

#[test]
fn settings_are_seeded_and_history_is_not() {
    let machine = Machine::new();
    for file in [
        "settings.json",
        "CLAUDE.md",
        "skills/a/SKILL.md",
        "history.jsonl",
        "projects/p/1.jsonl",
    ] {
        machine.write(&format!("home/.claude/{file}"), "{}");
    }
    machine.write("home/.claude/plugins/cache/big", "x".repeat(3 << 20));
    machine.write(
        "home/.claude.json",
        json!({"mcpServers": {"m": {}}, "projects": {"/p": {}}}),
    );
    machine.seed(&agent("claude"), Discard);

    let names = files::children(&machine.path("private/claude"));
    let names: Vec<_> = names.iter().map(|path| path.file_name().unwrap()).collect();
    assert_eq!(
        names,
        [
            ".claude.json",
            "CLAUDE.md",
            "plugins",
            "settings.json",
            "skills"
        ]
    );
    assert_eq!(
        machine.json("private/claude/.claude.json"),
        json!({"mcpServers": {"m": {}}, "projects": {}})
    );
    assert!(files::is_real_dir(&machine.path("private/claude/skills/a")));
    assert!(machine.path("private/claude/plugins/cache").is_symlink());

    machine.write("private/claude/projects/own", "");
    for earlier in [Keep, Discard] {
        machine.seed(&agent("claude"), earlier);
        assert_eq!(
            machine.path("private/claude/projects/own").exists(),
            earlier == Keep
        );
    }
}

#[test]
fn the_users_variable_names_the_source_and_is_then_replaced() {
    let machine = Machine::new();
    machine.write("work/config.toml", "");
    let env = BTreeMap::from([(
        "CODEX_HOME".into(),
        machine.path("work").display().to_string(),
    )]);
    let mut program = Program::new(["codex"], "/", &Default::default());
    machine
        .seed(
            &Agent {
                env,
                ..agent("codex")
            },
            Discard,
        )
        .apply(&mut program);
    assert!(machine.path("private/codex/config.toml").exists());
    assert_eq!(
        Vec::from_iter(program.env),
        [("CODEX_HOME".into(), machine.path("private/codex").into())]
    );
}

#[test]
fn other_programs_keep_their_xdg_folders() {
    let machine = Machine::new();
    machine.write("home/.config/git/config", "1");
    machine.write("home/.config/opencode/opencode.json", "2");
    machine.seed(&agent("opencode"), Discard);
    assert_eq!(machine.json("private/config/git/config"), 1);
    assert_eq!(machine.json("private/config/opencode/opencode.json"), 2);
    assert!(files::is_real_dir(&machine.path("private/config/opencode")));
}

#[test]
fn only_the_tokens_of_a_refresh_come_back() {
    let claude = |n: u8| json!({"claudeAiOauth": {"accessToken": format!("a{n}"), "refreshToken": format!("r{n}"), "expiresAt": n}});
    let gemini =
        |n: u8| json!({"access_token": format!("a{n}"), "refresh_token": "r", "expiry_date": n});
    let opencode = |n: u8| json!({"p": {"type": "oauth", "access": format!("a{n}"), "refresh": "r", "expires": n}});
    for (name, users, workers, old, new) in [
        (
            "claude",
            "home/.claude/.credentials.json",
            "private/claude/.credentials.json",
            claude(1),
            claude(2),
        ),
        ("codex", USERS, WORKERS, codex_login(1), codex_login(2)),
        (
            "gemini",
            "home/.gemini/oauth_creds.json",
            "private/gemini/.gemini/oauth_creds.json",
            gemini(1),
            gemini(2),
        ),
        (
            "opencode",
            "home/.local/share/opencode/auth.json",
            "private/data/opencode/auth.json",
            opencode(1),
            opencode(2),
        ),
    ] {
        let machine = Machine::new();
        machine.write(users, &old);
        let home = machine.seed(&agent(name), Discard);
        assert_eq!(machine.json(workers), old);
        let mut padded = new.clone();
        padded["OPENAI_API_KEY"] = "another".into();
        machine.write(workers, padded);
        home.write_back().unwrap();
        assert_eq!(machine.json(users), new);
        assert_eq!(
            machine.path(users).metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );
        assert_eq!(
            files::children(machine.path(users).parent().unwrap()).len(),
            1
        );
    }
}

#[test]
fn an_older_foreign_or_broken_login_stays_where_it_is() {
    let (machine, home) = signed_in_to_codex();
    let with = |field: &str, value: Value| {
        let mut login = codex_login(3);
        login["tokens"][field] = value;
        login
    };
    for login in [
        codex_login(1),
        with("account_id", "you".into()),
        with("refresh_token", json!({})),
        json!([]),
    ] {
        machine.write(WORKERS, login);
        home.write_back().unwrap();
        assert_eq!(machine.json(USERS), codex_login(2));
    }

    let login = |time: u8| json!({"claudeAiOauth": {"accessToken": "a", "expiresAt": time}});
    machine.write("home/.claude/.credentials.json", login(1));
    machine.write(
        "home/.claude.json",
        json!({"oauthAccount": {"accountUuid": "me"}}),
    );
    let home = machine.seed(&agent("claude"), Discard);
    machine.write("private/claude/.credentials.json", login(2));
    for (account, expected) in [("you", 1), ("me", 2)] {
        machine.write(
            "home/.claude.json",
            json!({"oauthAccount": {"accountUuid": account}}),
        );
        home.write_back().unwrap();
        assert_eq!(
            machine.json("home/.claude/.credentials.json"),
            login(expected)
        );
    }
}

#[test]
fn no_link_or_fifo_is_read_or_written_through() {
    for day in [1, 3] {
        for (link, target) in [(WORKERS, "other/auth.json"), ("private/codex", "other")] {
            let (machine, home) = signed_in_to_codex();
            machine.write("other/auth.json", codex_login(day));
            files::remove(&machine.path(link)).unwrap();
            symlink(machine.path(target), machine.path(link)).unwrap();
            home.sync_credentials().unwrap();
            assert_eq!(
                [machine.json(USERS), machine.json("other/auth.json")],
                [codex_login(2), codex_login(day)]
            );
        }
    }
    let (machine, home) = signed_in_to_codex();
    files::remove(&machine.path(WORKERS)).unwrap();
    nix::unistd::mkfifo(&machine.path(WORKERS), nix::sys::stat::Mode::S_IRWXU).unwrap();
    home.sync_credentials().unwrap();
    assert_eq!(machine.json(USERS), codex_login(2));
}

#[test]
fn a_refresh_travels_both_ways_until_the_user_signs_out() {
    let (machine, home) = signed_in_to_codex();
    for (day, from, to) in [(3, WORKERS, USERS), (4, USERS, WORKERS)] {
        machine.write(from, codex_login(day));
        home.sync_credentials().unwrap();
        assert_eq!(machine.json(to), codex_login(day));
    }
    files::remove(&machine.path(USERS)).unwrap();
    machine.write(WORKERS, codex_login(5));
    home.sync_credentials().unwrap();
    assert!(!machine.path(USERS).exists());
}

#[test]
fn a_refresh_survives_a_crash() {
    let (machine, _) = signed_in_to_codex();
    // File times advance in ticks.
    let stamp = |path| json_file::FileVersion::of(&machine.path(path));
    while stamp(WORKERS) <= stamp(USERS) || machine.json(WORKERS) != codex_login(3) {
        fs::write(machine.path(WORKERS), codex_login(3).to_string()).unwrap();
    }
    machine.seed(&agent("codex"), Discard);
    assert_eq!(
        [machine.json(USERS), machine.json(WORKERS)],
        [codex_login(3), codex_login(3)]
    );
}
