//! Command lines, and private folders seeded from a scratch home.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use orc_model::config::Config;
use orc_sys::files;
use orc_sys::host::Host;
use orc_sys::process::Program;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::EarlierState::{Discard, Keep};
use super::*;

pub(super) fn agent(name: &str) -> Agent {
    Agent::named(&Config::default(), name).unwrap()
}

/// A scratch folder with the user's `home`, a `workspace` and an agent's `private` folder.
pub(super) struct Machine(TempDir);

impl Machine {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(path)
    }

    pub fn write(&self, path: &str, content: impl ToString) {
        files::replace(&self.path(path), content.to_string()).unwrap();
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(path)).unwrap()).unwrap()
    }

    /// Returns a host whose environment has only `HOME` and `variables`.
    pub fn host(&self, variables: &[(&str, &str)]) -> Host {
        let mut env = vec![("HOME".into(), self.path("home").into())];
        for (name, value) in variables {
            env.push((name.into(), value.into()));
        }
        Host::new(self.0.path(), "orc".into(), env).unwrap()
    }

    pub fn seed(&self, agent: &Agent, earlier: EarlierState) -> Home {
        let host = self.host(&[]);
        let mut home = Home::new(agent, &host, &self.path("private"));
        let mut program = Program::new(["agent"], "/", &host.env);
        home.seed(earlier, &mut program).unwrap();
        home
    }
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
    let codex = Agent {
        env,
        ..agent("codex")
    };
    Home::new(&codex, &machine.host(&[]), &machine.path("private"))
        .seed(Discard, &mut program)
        .unwrap();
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
fn shared_xdg_folders_are_the_jobs_and_not_the_users() {
    let machine = Machine::new();
    machine.write("home/.config/gh/hosts.yml", "1");
    machine.write("job-home/.config/git/config", "2");
    let mut program = Program::new(["opencode"], "/", &Default::default());
    program.set("HOME", machine.path("job-home"));
    Home::new(
        &agent("opencode"),
        &machine.host(&[]),
        &machine.path("private"),
    )
    .seed(Discard, &mut program)
    .unwrap();
    assert_eq!(machine.json("private/config/git/config"), 2);
    assert!(!machine.path("private/config/gh").is_symlink());
}
