//! Opens the workspace for a command, and prints the warnings that belong before and after it.

use orc_engine::ops::unlisted;
use orc_engine::{Workspace, damaged_files, ops};
use orc_model::error::Result;
use orc_model::text::plain;
use orc_sys::host::Host;

use crate::exit::Exit;
use crate::output::{note, print_stderr, warn};
use crate::prompts;

/// Runs `command`, then regenerates the files under `.orc` that mirror the store.
pub fn with_fresh_views(
    host: Host,
    command: impl FnOnce(&Workspace) -> Result<Exit>,
) -> Result<Exit> {
    let ws = ops::open(host)?;
    // A command may run for hours, so warn before it, and again for files damaged in the meantime.
    let mut reported = Vec::new();
    warn_of_damaged_files(&ws, &mut reported);
    let result = command(&ws);
    warn_of_damaged_files(&ws, &mut reported);
    // The views can be regenerated later, so a failure here does not fail the command.
    if let Err(error) = ops::refresh_views(&ws) {
        note(&format!(
            "the files under .orc are out of date: {}",
            error.message
        ));
    }
    result
}

/// Like [`with_fresh_views`], but first warns if the store has gone missing.
pub fn with_workspace(
    host: Host,
    command: impl FnOnce(&Workspace) -> Result<Exit>,
) -> Result<Exit> {
    with_fresh_views(host, |ws| {
        if let Some(loss) = unlisted::explain_missing_store(ws)? {
            note(&loss.in_full());
        }
        command(ws)
    })
}

/// Like [`with_workspace`], but first asks the user to accept an `orc.toml` that is not trusted yet.
///
/// If nobody can be asked, the command goes on, and the engine refuses to run anything from the file.
pub fn with_trusted_config(
    host: Host,
    yes: bool,
    command: impl FnOnce(&Workspace) -> Result<Exit>,
) -> Result<Exit> {
    with_workspace(host, |ws| {
        ask_for_trust(ws, yes)?;
        for ignored in ws.ignored_config_keys() {
            note(&ignored.in_full());
        }
        command(ws)
    })
}

/// Asks the user to accept an `orc.toml` that is not trusted yet, if anybody can be asked.
pub fn ask_for_trust(ws: &Workspace, yes: bool) -> Result<()> {
    if let Some(untrusted) = ws.untrusted_config()
        && (yes || prompts::can_ask())
    {
        print_stderr(plain(&untrusted.message));
        if !yes {
            prompts::confirm_or_cancel("Accept this orc.toml?")?;
        }
        ws.trust_config()?;
    }
    Ok(())
}

fn warn_of_damaged_files(ws: &Workspace, reported: &mut Vec<String>) {
    for damage in damaged_files(&ws.place) {
        if !reported.contains(&damage.message) {
            warn(&damage.in_full());
            reported.push(damage.message);
        }
    }
}
