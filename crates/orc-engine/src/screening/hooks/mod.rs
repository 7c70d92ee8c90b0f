//! Runs the repo's own git hooks, in the sandbox, on what orc commits and pushes.
//!
//! A hook runs in a pooled tree, and is always the target's version. One that fails is tried on the base too. If it
//! cannot run there either, it is reported once and holds nothing.

mod commit_msg;
mod install;
mod pre_commit;
mod pre_commit_home;
mod pre_push;
mod tree;

use orc_git::{Hook, Repo};
use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_sys::progress::Watch;
use sha2::{Digest, Sha256};

pub use self::commit_msg::{NewCommit, commit_msg};
pub use self::pre_commit::pre_commit;
pub use self::pre_push::{Push, pre_push};
use crate::targets::Target;
use crate::workspace::Workspace;

const LINES_IN_NOTICE: usize = 8;

/// Where a commit or a push is going.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub ws: &'a Workspace,
    pub repo: &'a Repo,
    /// The branch that is to move, and the name of the repo's base.
    pub branch: &'a Branch,
    pub base_name: &'a Branch,
    /// The commit whose hooks run, and on which a hook that fails is tried again.
    pub target: &'a Oid,
    pub needs: &'a [(&'a Repo, Oid)],
    pub watch: Watch<'a>,
}

impl<'a> Context<'a> {
    /// For a commit on `tip`, which is where `target` is taken to be.
    pub fn new(
        ws: &'a Workspace,
        target: &'a Target<'a>,
        tip: &'a Oid,
        needs: &'a [(&'a Repo, Oid)],
        watch: Watch<'a>,
    ) -> Self {
        Self {
            ws,
            repo: target.repo,
            branch: &target.branch,
            base_name: &target.base,
            target: tip,
            needs,
            watch,
        }
    }
}

/// A hook that has failed.
#[derive(Clone, Debug)]
pub struct Refusal {
    hook: Hook,
    /// `None` if it ran out of time.
    exit_code: Option<i32>,
    /// The end of its output, without secrets.
    output: String,
}

impl Refusal {
    pub fn headline(&self) -> String {
        format!("{} refuses it", name_of(&self.hook))
    }

    /// How it ended and what it said, to follow a sentence.
    pub fn detail(&self) -> String {
        let end = self.exit_code.map_or("no result in time".into(), |code| {
            format!("exit code {code}")
        });
        format!(" ({end})\n{}", self.output).trim_end().to_owned()
    }

    fn failed_to_start(&self) -> bool {
        self.exit_code.is_none() || orc_model::hooks::failed_to_start(self.exit_code, &self.output)
    }
}

fn name_of(hook: &Hook) -> String {
    match &hook.name {
        Some(name) => format!("the `{}` hook `{name}`", hook.event),
        None => format!("the `{}` hook", hook.event),
    }
}

/// Whether a hook that has failed on a change cannot run on the base either.
///
/// Many hooks do nothing unless they have something to look at, and some fail when they have nothing. So there are two
/// trials: one with no change at all, and one with some of the base's own content as the change. Each gives its failure.
fn cannot_run_on_base(
    failure: &Refusal,
    with_no_change: impl FnOnce() -> Result<Option<Refusal>>,
    with_own_content: impl FnOnce() -> Result<Option<Refusal>>,
) -> Result<bool> {
    let passes_idle = with_no_change()?.is_none();
    if passes_idle && !failure.failed_to_start() {
        return Ok(false);
    }
    Ok(match with_own_content()? {
        None => false,
        // The base may well break the hook's rules too, which is no reason to let more of that in.
        Some(on_base) => !passes_idle || on_base.failed_to_start(),
    })
}

/// Tells the user that a hook is passed over, once for each version of that hook.
fn report_skipped(context: &Context, failure: &Refusal) -> Result<()> {
    let (repo, hook) = (&context.repo.name, name_of(&failure.hook));
    let (key, version) = (
        format!("skipped_hook/{repo}/{hook}"),
        hex::encode(Sha256::digest(&failure.hook.text)),
    );
    let is_news = context.ws.store.write(|db| {
        let is_news = db.meta(&key)?.as_ref() != Some(&version);
        db.set_meta(&key, &version)?;
        Ok(is_news)
    })?;
    if is_news {
        let start_of_output: Vec<_> = failure
            .detail()
            .lines()
            .take(LINES_IN_NOTICE)
            .map(str::to_owned)
            .collect();
        context.watch.notice(&format!(
            "{hook} of `{repo}` cannot run in orc's trees, even on the base, so orc goes on without it{}\n\
             hint: install what it needs with `setup`, or allow it under [sandbox], in orc.toml",
            start_of_output.join("\n")
        ));
    }
    Ok(())
}
