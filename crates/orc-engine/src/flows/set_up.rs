//! Runs each repo's `setup` in a flow's new worktrees, so that a person can run the project there,
//! and says when that install has become outdated.

use std::path::Path;

use orc_ecosystem::is_dependency_file;
use orc_exec::worktree_setup;
use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, FlowId, Oid};
use orc_model::records::{Flow, Part};
use orc_sys::progress::{Stage, Watch};
use orc_sys::{files, parallel};

use crate::workspace::Workspace;
use crate::{denials, proof};

/// Sets up the worktrees of `parts`, which have just been made. A failure is only a notice, because
/// workers and checks have trees of their own. Only a cancellation is an error.
pub(crate) fn set_up_worktrees(
    ws: &Workspace,
    flow: &Flow,
    parts: &[Part],
    watch: Watch,
) -> Result<()> {
    let mut wanted = Vec::new();
    for part in parts {
        let repo = ws.repo(&part.repo)?;
        if repo.settings.setup.is_some() {
            wanted.push((repo, part));
        }
    }
    if wanted.is_empty() {
        return Ok(());
    }
    let results = parallel::map(&wanted, |(repo, part)| {
        set_up_worktree(ws, &flow.id, repo, &part.base, &part.worktree, watch)
    });
    watch.cancel.check().map_err(|error| {
        error.hint(format!(
            "flow `{0}` exists, but `setup` has not finished in its worktrees; run `orc resume {0}` to go on without that",
            flow.branch
        ))
    })?;
    for ((_, part), result) in wanted.iter().zip(results) {
        if let Err(error) = result {
            watch.notice(&format!(
                "the worktree {} is not set up, but the flow goes on: {}",
                ws.root().join(&part.worktree).display(),
                error.in_full()
            ));
        }
    }
    Ok(())
}

/// Runs `setup` in the worktree at `path`, which is relative to the root. Its home is kept under the
/// id `owner`.
pub(crate) fn set_up_worktree(
    ws: &Workspace,
    owner: &FlowId,
    repo: &Repo,
    base: &Branch,
    path: &Path,
    watch: Watch,
) -> Result<()> {
    // The proof finds the hosts that `setup` needs.
    proof::prepare(ws, repo, base, watch)?;
    let Some(checkout) = repo.checkout_at(&ws.root().join(path))? else {
        return Ok(());
    };
    let watch = watch.about(repo.name.as_str());
    watch.stage(Stage::WorktreeSetup);
    let outcome = worktree_setup::run(ws.machine()?, owner, repo, &checkout, watch);
    watch.over();
    let Some(failed) = outcome? else {
        return Ok(());
    };
    if let Some(error) = denials::check_error(&ws.store, &failed, "")? {
        return Err(error);
    }
    Err(
        Error::failed(Code::Setup, failed.describe("")).hint(format!(
            "fix the cause, then run `{}` there; all its output is in {}",
            failed.command,
            ws.store.dir().join(&failed.log).display()
        )),
    )
}

/// Returns the parts of the live flows whose repo has a `setup`, each with the tip of its branch.
pub(crate) fn tips_of_set_up_worktrees(ws: &Workspace) -> Result<Vec<(Part, Oid)>> {
    let mut tips = Vec::new();
    for flow in ws.store.read(|db| db.flows())? {
        for part in flow.remaining_parts() {
            if flow.is_live()
                && let Ok(repo) = ws.repo(&part.repo)
                && repo.settings.setup.is_some()
                && let Ok(Some(tip)) = repo.tip(&part.branch)
            {
                tips.push((part.clone(), tip));
            }
        }
    }
    Ok(tips)
}

/// Names each worktree whose dependencies have changed since it was at its entry in `old_tips`.
///
/// orc does not run `setup` there again. It undoes what `setup` does to tracked files, and cannot
/// tell that from the edits of a person who works there by now.
pub(crate) fn report_changed_dependencies(
    ws: &Workspace,
    old_tips: &[(Part, Oid)],
    watch: Watch,
) -> Result<()> {
    for (part, old_tip) in old_tips {
        let repo = ws.repo(&part.repo)?;
        let (Some(setup), Some(tip)) = (&repo.settings.setup, repo.tip(&part.branch)?) else {
            continue;
        };
        let changes = repo.git.changes(old_tip, &tip)?;
        let mut paths = changes.iter().map(|change| &change.path);
        if let Some(path) = paths.find(|path| is_dependency_file(&files::file_name(path))) {
            watch.notice(&format!(
                "`{}` has changed in the worktree {}; before you use the project there, run `{setup}`",
                path.display(),
                ws.root().join(&part.worktree).display()
            ));
        }
    }
    Ok(())
}
