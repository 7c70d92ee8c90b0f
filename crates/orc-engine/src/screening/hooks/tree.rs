//! Sets a pooled tree up for hooks, and runs them in it.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use orc_exec::checks::EXCERPT;
use orc_exec::denials::DenialFinder;
use orc_exec::tree::{Access, Purpose, Slot, TreeSpec};
use orc_git::{Git, Hook};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::patch_lint::redact;
use orc_model::sandbox::JobDenials;
use orc_model::text::plain;
use orc_sys::files;
use orc_sys::process::{End, Job};
use orc_sys::proxy::ConnectionLog;

use super::context::Context;
use super::hook_edits::with_hooks_of_target;
use super::install;
use super::program::hook_program;
use super::refusal::{Refusal, name_of};

/// How many bytes of a hook's output are kept. That is more than the excerpt, because the output is
/// redacted before it is cut, so that the cut cannot hide the start of a key.
const KEPT_OUTPUT: usize = 8 * EXCERPT;

/// A pooled tree in which hooks can run.
pub(super) struct HookTree<'a> {
    context: Context<'a>,
    pub slot: Slot,
    /// The commit that was checked out.
    pub commit: Oid,
    /// The tree's own git, which a hook shares. It is confined like the hook.
    pub git: Git,
}

impl<'a> HookTree<'a> {
    /// Checks `commit` out, with the target's version of every hook. The tree's `origin/<base>` is
    /// at `remote_base`.
    pub fn checked_out(context: &Context<'a>, commit: &Oid, remote_base: &Oid) -> Result<Self> {
        let Context {
            ws,
            repo,
            base_name,
            needs,
            watch,
            ..
        } = *context;
        let commit = with_hooks_of_target(context, commit)?;
        // Hooks often forbid commits on the base branch, so the tree is never on that branch.
        let branch = &if context.branch == base_name {
            Branch::new("orc/candidate")
        } else {
            context.branch.clone()
        };
        crate::proof::prepare(ws, repo, base_name, watch)?;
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

    /// Returns a tree with the change from `parent` to `commit` staged, as it is just before
    /// `git commit`.
    pub fn staged(context: &Context<'a>, parent: &Oid, commit: &Oid) -> Result<Self> {
        let tree = Self::checked_out(context, commit, context.target)?;
        tree.git.soft_reset(parent)?;
        Ok(tree)
    }

    pub fn folder(&self) -> &Path {
        self.git.folder()
    }

    /// Writes a file in the tree's git directory, and returns its path.
    ///
    /// It follows no symlink, because a hook may have left one that leads out of the tree.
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

    /// Runs a hook as git would, and returns its refusal if it fails.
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
        let program = hook_program(&self.context, self.folder(), &self.slot, hook, arguments)?;
        let connections = ConnectionLog::default();
        let mut finder = DenialFinder::new(ws.machine()?, &self.slot, &program);
        let job = Job {
            connections: Some(&connections),
            cancel: Some(watch.cancel),
            busy: Some(self.slot.busy()),
            stdin,
            ..Job::new(program, ws.config.run.timeout.0)
        };

        watch.output(&name_of(hook));
        // A scanner prints the secret that it has found, so the output goes to no log.
        let mut output = Vec::new();
        let end = job.run(ws.host(), |_, bytes| {
            finder.push(bytes);
            output.extend(bytes);
            let excess = output.len().saturating_sub(KEPT_OUTPUT);
            output.drain(..excess);
            ControlFlow::Continue(())
        })?;
        let denials = finder.finish(&connections.all());
        let refused = JobDenials::new(name_of(hook), end == End::Exited(0), denials);
        ws.machine()?.record_denials(watch.subject(), &refused)?;
        let exit_code = match end {
            End::Exited(0) => return Ok(None),
            End::Cancelled => return Err(Error::interrupted()),
            End::Exited(code) => Some(code),
            _ => None,
        };
        if files::is_full(self.slot.path()) {
            let message = format!("{} ran out of space", name_of(hook));
            return Err(Error::disk_full(message));
        }
        Ok(Some(Refusal {
            hook: hook.clone(),
            exit_code,
            output: redacted_excerpt(&output),
            denials: refused.denials,
        }))
    }
}

/// Returns the end of a hook's output as plain text, without secrets.
fn redacted_excerpt(output: &[u8]) -> String {
    let text = redact(&plain(&String::from_utf8_lossy(output)));
    let start = text.ceil_char_boundary(text.len().saturating_sub(EXCERPT));
    text[start..].trim().to_owned()
}
