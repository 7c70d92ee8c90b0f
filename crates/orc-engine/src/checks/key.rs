//! The key of a check's result: everything that it depends on, as far as orc can know.

use std::path::Path;

use orc_model::config::CommandLine;
use sha2::{Digest, Sha256};

use super::{Subject, Suite};
use crate::error::Result;
use crate::workspace::Workspace;

pub(super) fn of(ws: &Workspace, subject: &Subject) -> Result<String> {
    let mut digest = Sha256::new();
    let setups: Vec<_> = subject.own().iter().map(|(repo, _)| &repo.settings.setup).collect();
    let volatile: Vec<_> = subject.own().iter().map(|(repo, _)| repo.settings.volatile.written()).collect();
    let (across, commands) = (matches!(subject.suite, Suite::Across), subject.commands(ws));
    digest.update(serde_json::json!([across, setups, volatile, commands]).to_string());
    for command in setups.into_iter().flatten().chain(commands) {
        digest.update(outside_script(command).unwrap_or_default());
    }
    if subject.needs_services(ws) {
        digest.update(crate::env::definition(ws));
        let commands = ws.config.services.values().flat_map(|service| &service.command);
        commands.for_each(|command| digest.update(outside_script(command).unwrap_or_default()));
    }
    for (repo, commit) in &subject.trees {
        digest.update(format!("{}\0{}\0", repo.name, repo.git.tree_of(commit)?));
        digest.update(repo.included_digest()?);
    }
    Ok(hex::encode(digest.finalize()))
}

/// When a script that the command starts by its full path was last changed. It is as much the check's definition.
fn outside_script(command: &CommandLine) -> Option<String> {
    let words = match command {
        CommandLine::Shell(text) => shlex::split(text)?,
        CommandLine::Words(words) => words.clone(),
    };
    let is_interpreter = |word: &str| ["sh", "bash", "node", "ruby"].contains(&word) || word.starts_with("python");
    let script = words.iter().find(|word| !is_interpreter(word) && !word.starts_with('-'))?;
    let found = Path::new(script).is_absolute().then(|| std::fs::metadata(script).ok())??;
    Some(format!("{} {:?}", found.len(), found.modified().ok()?))
}
