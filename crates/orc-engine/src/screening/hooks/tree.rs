//! Sets a pooled tree up for hooks, and runs them in it.

use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use orc_exec::checks::EXCERPT;
use orc_exec::tree::{Access, Purpose, Slot, TreeSpec};
use orc_git::{Changed, Git, Hook, Repo};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::patch_lint::redact;
use orc_model::text::plain;
use orc_sys::files;
use orc_sys::process::{End, Job, Program};

use super::context::Context;
use super::refusal::{Refusal, name_of};
use super::{install, pre_commit_home};

/// Output is redacted before it is cut to an excerpt, so that the cut cannot hide the start of a key.
const KEPT_OUTPUT: usize = 8 * EXCERPT;

pub(super) struct HookTree<'a> {
    context: Context<'a>,
    pub slot: Slot,
    /// The commit that was checked out.
    pub commit: Oid,
    /// The tree's own git, which a hook shares. It is confined like the hook.
    pub git: Git,
}

impl<'a> HookTree<'a> {
    /// Checks `commit` out, with the target's version of every hook. `origin/<base>` is at `remote_base`.
    pub fn checked_out(context: &Context<'a>, commit: &Oid, remote_base: &Oid) -> Result<Self> {
        let Context {
            ws,
            repo,
            base_name,
            needs,
            watch,
            ..
        } = *context;
        let commit = with_targets_hooks(context, commit)?;
        // Hooks often forbid commits on the base, which no worker makes.
        let branch = &if context.branch == base_name {
            Branch::new("orc/candidate")
        } else {
            context.branch.clone()
        };
        let slot = Slot::take_near(ws.machine()?, repo, Purpose::Check, context.target)?;
        slot.check_out(&TreeSpec {
            repo,
            commit: &commit,
            branch,
            base: (base_name, remote_base),
            extra: None,
            needs,
        })?;
        // A `setup` that fails is for the checks to report. Many hooks do without it.
        orc_exec::checks::set_up(ws.machine()?, &slot, repo, watch)?;

        let folder = slot.tree(&repo.name);
        install::copy_hooks(repo, &folder)?;
        let template = slot.program(repo, Vec::new(), Access::Write)?;
        let git = repo
            .git
            .for_tree(&folder.join(".git"), &folder)
            .confined(template, slot.busy());
        Ok(Self {
            context: *context,
            slot,
            commit,
            git,
        })
    }

    /// Returns a tree with the change from `parent` to `commit` staged, as it is just before `git commit`.
    pub fn staged(context: &Context<'a>, parent: &Oid, commit: &Oid) -> Result<Self> {
        let tree = Self::checked_out(context, commit, context.target)?;
        tree.git.soft_reset(parent)?;
        Ok(tree)
    }

    pub fn folder(&self) -> &Path {
        self.git.folder()
    }

    /// Writes a file in the tree's git directory, wherever a hook may have pointed its name.
    pub fn write_git_file(&self, name: &str, content: &str) -> Result<PathBuf> {
        if !files::is_plain_folder(self.slot.path(), self.git.dir()) {
            let message = format!(
                "a hook has removed the git directory of {}",
                self.folder().display()
            );
            return Err(Error::failed(Code::Hook, message));
        }
        let path = self.git.dir().join(name);
        files::remove(&path)?;
        files::write(&path, content)?;
        Ok(path)
    }

    /// Runs a hook as git would, and gives its refusal if it fails.
    pub fn run(
        &self,
        hook: &Hook,
        arguments: &[&str],
        stdin: Option<&str>,
    ) -> Result<Option<Refusal>> {
        let Context { ws, watch, .. } = self.context;
        let stdin = match stdin {
            Some(text) => Some(self.write_git_file("HOOK_INPUT", text)?),
            None => None,
        };
        let job = Job::new(self.program(hook, arguments)?, ws.config.run.timeout.0);
        let job = Job {
            cancel: Some(watch.cancel),
            busy: Some(self.slot.busy()),
            stdin,
            ..job
        };

        watch.output(&name_of(hook));
        // A scanner prints the secret that it has found, so the output goes to no log.
        let mut output = Vec::new();
        let end = job.run(ws.host(), |_, bytes| {
            output.extend(bytes);
            output.drain(..output.len().saturating_sub(KEPT_OUTPUT));
            ControlFlow::Continue(())
        })?;
        let exit_code = match end {
            End::Exited(0) => return Ok(None),
            End::Cancelled => return Err(Error::interrupted()),
            End::Exited(code) => Some(code),
            _ => None,
        };
        if files::is_full(self.slot.path()) {
            return Err(Error::disk_full(format!(
                "{} ran out of space",
                name_of(hook)
            )));
        }
        let output = redact(&plain(&String::from_utf8_lossy(&output)));
        let excerpt = &output[output.ceil_char_boundary(output.len().saturating_sub(EXCERPT))..];
        Ok(Some(Refusal {
            hook: hook.clone(),
            exit_code,
            output: excerpt.trim().into(),
        }))
    }

    fn program(&self, hook: &Hook, arguments: &[&str]) -> Result<Program> {
        let repo = self.context.repo;
        let hooks = repo.hooks_folder()?;
        // Like git, the shell runs a script that has no `#!` line itself.
        let (script, name) = match &hook.name {
            Some(name) => {
                let command = hook
                    .text
                    .replace(&format!("{}/", repo.root.display()), "./");
                (format!("{command} \"$@\""), name.clone())
            }
            None => {
                let folder = hooks
                    .in_tree
                    .as_ref()
                    .map_or(hooks.path.clone(), |folder| self.folder().join(folder));
                (
                    r#""$0" "$@""#.into(),
                    folder.join(hook.event).to_string_lossy().into_owned(),
                )
            }
        };
        let mut argv = vec!["sh".into(), "-c".into(), script, name];
        argv.extend(arguments.iter().map(ToString::to_string));

        let mut program = self.slot.program(repo, argv, Access::Write)?;
        if hooks.in_tree.is_none() {
            program.allow(|rules| rules.read([&hooks.path]));
        }
        let home = pre_commit_home::prepare(self.context.ws.host(), &self.slot)?;
        program
            .set(pre_commit_home::VARIABLE, &home)
            .allow(|rules| rules.write([&home]));
        // orc uploads to Git LFS itself, with the credentials that no hook gets.
        program
            .set("GIT_LFS_SKIP_PUSH", "1")
            .set("GIT_EDITOR", ":")
            .set("GIT_PREFIX", "");

        add_git_settings(&mut program, repo)?;
        Ok(program)
    }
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

/// Tells whether a change is to a hook. A file in the place of a folder above one may be a symlink.
pub(super) fn changes_hook(change: &Changed, scripts: &[String]) -> bool {
    scripts
        .iter()
        .map(Path::new)
        .any(|script| change.path.starts_with(script) || script.starts_with(&change.path))
}

/// Returns `commit`, or a child of it in which every hook is as the target has it.
fn with_targets_hooks(context: &Context, commit: &Oid) -> Result<Oid> {
    let repo = context.repo;
    let scripts = repo.hook_scripts()?;
    if scripts.is_empty() {
        return Ok(commit.clone());
    }
    let changes = repo.git.changes(context.target, commit)?;
    let to_hooks = changes
        .iter()
        .filter(|change| changes_hook(change, &scripts));
    let edits: Vec<_> = to_hooks
        .map(|change| (change.path.as_path(), change.old.as_ref()))
        .collect();
    if edits.is_empty() {
        return Ok(commit.clone());
    }
    repo.git.scratch_commit(
        &repo.edit_tree(commit, &edits)?,
        &[commit],
        "Keep the hooks of the target",
    )
}
