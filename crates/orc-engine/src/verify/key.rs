//! The key under which the result of a check run is stored: a digest of everything that the checks can see.

use std::path::{Path, PathBuf};

use orc_exec::checks::{CheckSet, Subject};
use orc_git::Repo;
use orc_model::commit_message::PATCH_SET_TRAILER;
use orc_model::config::{CommandLine, TestGuard};
use orc_model::error::Result;
use orc_model::test_results::TestSelection;
use sha2::{Digest, Sha256};

use crate::workspace::Workspace;

/// A shell changes these from one command to the next, or orc sets them for each job.
const IGNORED_VARIABLES: &[&str] = &[
    "_",
    "COLUMNS",
    "LINES",
    "OLDPWD",
    "ORC_CRASH_AT",
    "PWD",
    "SHLVL",
    "TMPDIR",
];

/// The words that may stand before the program or the script of a command.
const LAUNCHERS: &[&str] = &[
    "bash", "env", "exec", "node", "perl", "python", "python3", "ruby", "sh", "time",
];

/// Returns [`files_digest`], followed by the digest of what git shows: the base, and the commits
/// that lead to the files.
pub(super) fn of(ws: &Workspace, subject: &Subject) -> Result<String> {
    let files = files_digest(ws, subject)?;
    Ok(format!("{files}-{}", history_digest(subject)?))
}

/// Returns the digest of the files, the commands and their surroundings.
pub(super) fn files_digest(ws: &Workspace, subject: &Subject) -> Result<String> {
    let mut digest = Sha256::new();
    let mut commands = Vec::from_iter(subject.commands(&ws.config));
    let is_across = matches!(subject.checks, CheckSet::Across);
    digest.update(serde_json::json!([is_across, commands]).to_string());
    digest.update(serde_json::json!(ws.config.gate.tests == TestGuard::Off).to_string());
    // A pass of some of the tests says nothing about the files.
    if let TestSelection::Only(tests) = &subject.tests {
        digest.update(serde_json::json!(tests).to_string());
    }
    for (repo, _) in subject.own() {
        let settings = &repo.settings;
        digest.update(
            serde_json::json!([settings.setup, settings.volatile, repo.cache_patterns()])
                .to_string(),
        );
        digest
            .update(serde_json::json!([settings.test_report, settings.known_failures]).to_string());
        commands.extend(&settings.setup);
    }
    if subject.needs_services(&ws.config) {
        digest.update(orc_exec::services::definition(&ws.config));
        commands.extend(
            ws.config
                .services
                .values()
                .flat_map(|service| &service.command),
        );
    }
    add_surroundings(ws, &commands, &mut digest)?;
    for (repo, commit) in &subject.trees {
        digest.update(format!("{}\0{}\0", repo.name, repo.git.tree_of(commit)?));
        digest.update(repo.included_digest()?);
        digest.update(repo.outside_rules()?.writing);
    }
    Ok(hex::encode(digest.finalize()))
}

/// Returns the digest of all that a proof of the repo's checks depends on, apart from its files.
pub fn configuration_digest(ws: &Workspace, repo: &Repo) -> Result<String> {
    let settings = &repo.settings;
    let mut digest = Sha256::new();
    let configuration = serde_json::json!([
        settings.base,
        settings.setup,
        settings.checks,
        settings.configured_cache,
        settings.volatile,
        settings.test_paths,
        settings.test_report,
        settings.known_failures,
        settings.needs,
        ws.config.gate.tests == TestGuard::Off,
    ]);
    digest.update(configuration.to_string());
    let commands = Vec::from_iter(settings.checks.iter().chain(&settings.setup));
    add_surroundings(ws, &commands, &mut digest)?;
    Ok(hex::encode(digest.finalize()))
}

/// Adds the programs that `commands` start, and the sandbox and the variables that they get.
fn add_surroundings(ws: &Workspace, commands: &[&CommandLine], digest: &mut Sha256) -> Result<()> {
    for program in commands
        .iter()
        .flat_map(|command| outside_programs(ws, command))
    {
        if let Ok(metadata) = program.metadata() {
            digest.update(format!(
                "{program:?} {} {:?}",
                metadata.len(),
                metadata.modified().ok()
            ));
        }
    }
    digest.update(format!(
        "{:?} {}",
        ws.config.sandbox,
        crate::runners::is_remote(ws)
    ));
    for (name, value) in ws.sandbox()?.env() {
        if !IGNORED_VARIABLES.iter().any(|ignored| name == ignored) {
            digest.update(format!("{name:?}={value:?}"));
        }
    }
    Ok(())
}

fn history_digest(subject: &Subject) -> Result<String> {
    let mut digest = Sha256::new();
    digest.update(serde_json::json!(subject.tests == TestSelection::All).to_string());
    if let CheckSet::Repo(base_name) = &subject.checks {
        digest.update(format!("{base_name}\0{}\0", subject.before[0].1));
    }
    for (repo, commit) in &subject.trees {
        // The id of a patch set says as little about the change as the id of its commit does.
        let content = repo.commit_content(commit)?;
        for line in content
            .lines()
            .filter(|line| !line.starts_with(PATCH_SET_TRAILER))
        {
            digest.update(line);
            digest.update("\n");
        }
    }
    Ok(hex::encode(digest.finalize()))
}

/// Returns the programs and scripts outside the tree that `command` starts. They are as much a part of the check as
/// its text is.
fn outside_programs(ws: &Workspace, command: &CommandLine) -> Vec<PathBuf> {
    let simple_commands = match command {
        CommandLine::Shell(text) => text
            .split(['&', '|', ';', '\n', '(', ')'])
            .filter_map(shlex::split)
            .collect(),
        CommandLine::Words(words) => vec![words.clone()],
    };
    let mut programs = Vec::new();
    for words in simple_commands {
        for word in words
            .iter()
            .filter(|word| !word.starts_with(['-', '!']) && !word.contains('='))
        {
            if Path::new(word).is_absolute() {
                programs.push(word.into());
            } else if !word.contains('/') {
                programs.extend(ws.host().find(word, ws.root()));
            }
            if !LAUNCHERS.contains(&word.rsplit('/').next().unwrap_or(word)) {
                break;
            }
        }
    }
    programs
}
