//! Builds the command line, the environment and the sandbox rules with which a hook runs.

use std::ffi::OsStr;
use std::path::Path;

use orc_exec::tree::{Access, Slot};
use orc_git::{Hook, Repo};
use orc_model::error::Result;
use orc_sys::process::Program;

use super::context::Context;
use super::pre_commit_home;

/// Returns the program that runs `hook` with `arguments` in `tree`, which is a folder of `slot`.
pub(super) fn hook_program(
    context: &Context,
    tree: &Path,
    slot: &Slot,
    hook: &Hook,
    arguments: &[&str],
) -> Result<Program> {
    let repo = context.repo;
    let hooks = repo.hooks_folder()?;
    let scripts_folder = match &hooks.in_tree {
        Some(folder) => tree.join(folder),
        None => hooks.path.clone(),
    };
    let mut argv = shell_command(repo, hook, &scripts_folder);
    argv.extend(arguments.iter().map(ToString::to_string));

    let mut program = slot.program(repo, argv, Access::Write)?;
    if hooks.in_tree.is_none() {
        program.allow(|rules| rules.read([&hooks.path]));
    }
    pre_commit_home::give(context.ws.host(), slot, &mut program)?;
    // orc uploads to Git LFS itself, with the credentials that no hook gets.
    program.set("GIT_LFS_SKIP_PUSH", "1");
    // git sets these for a hook when it opens no editor and runs at the top of the tree.
    program.set("GIT_EDITOR", ":").set("GIT_PREFIX", "");

    add_git_settings(&mut program, repo)?;
    Ok(program)
}

/// Returns the `sh -c` command that starts `hook`, to which the hook's arguments can be appended.
fn shell_command(repo: &Repo, hook: &Hook, scripts_folder: &Path) -> Vec<String> {
    let (script, name) = match &hook.name {
        // A hook from git's configuration is a command. Its paths into the user's checkout are
        // made to lead into the tree.
        Some(name) => {
            let checkout = format!("{}/", repo.root.display());
            let command = hook.text.replace(&checkout, "./");
            (format!("{command} \"$@\""), name.clone())
        }
        // Any other hook is a file. Like git, the shell runs it itself if it has no `#!` line.
        None => {
            let path = scripts_folder.join(hook.event);
            (r#""$0" "$@""#.into(), path.to_string_lossy().into_owned())
        }
    };
    vec!["sh".into(), "-c".into(), script, name]
}

/// Passes the git settings that hooks need in the environment, after any that are there already.
fn add_git_settings(program: &mut Program, repo: &Repo) -> Result<()> {
    let inherited = program.env.get(OsStr::new("GIT_CONFIG_COUNT"));
    let mut count: usize = inherited
        .and_then(|count| count.to_str()?.parse().ok())
        .unwrap_or(0);
    for (key, value) in repo.settings_for_hooks()? {
        program
            .set(format!("GIT_CONFIG_KEY_{count}"), key)
            .set(format!("GIT_CONFIG_VALUE_{count}"), value);
        count += 1;
    }
    program.set("GIT_CONFIG_COUNT", count.to_string());
    Ok(())
}
