//! Lists why no person would commit a patch set: its files, work that was left unfinished, and the hooks' refusals.

use std::collections::BTreeSet;

use orc_git::{Merge, Repo};
use orc_model::error::Result;
use orc_model::names::{Oid, PatchSetId, TaskId};
use orc_model::records::PatchSet;
use orc_model::suggest;
use orc_model::text::{headline, visible};
use orc_model::unfinished::{Pending, PendingKind, Unfinished};
use orc_store::{Db, UnfinishedWork};

use super::{ignored_files, lint};
use crate::screening::hooks::Refusal;
use crate::workspace::Workspace;

/// More would only crowd a prompt or a terminal.
const MAX_LISTED: usize = 30;
const STASHED: &str = "some work was left in a stash";

pub struct Problem {
    /// What is wrong, in words that stay the same for as long as a worker keeps it.
    pub what: String,
    /// What follows those words in a list.
    detail: String,
    /// Whether a person has to decide if the worker keeps it. Otherwise the worker is only told, once.
    pub needs_person: bool,
}

impl Problem {
    pub fn of_hook(refusal: &Refusal) -> Self {
        Self {
            what: refusal.headline(),
            detail: refusal.detail(),
            needs_person: true,
        }
    }

    pub fn for_the_worker(what: String) -> Self {
        Self {
            what,
            detail: String::new(),
            needs_person: false,
        }
    }

    #[must_use]
    pub fn with_advice(self, advice: &str) -> Self {
        Self {
            detail: format!("{}\n{advice}", self.detail),
            ..self
        }
    }

    pub fn describe(&self) -> String {
        format!("{}{}", self.what, self.detail)
    }
}

/// Those of the problems that [`list`] shows.
pub fn listed(problems: &[Problem]) -> &[Problem] {
    &problems[..problems.len().min(MAX_LISTED)]
}

/// The problems as an indented list.
pub fn list(problems: &[Problem]) -> String {
    let line = |problem: &Problem| format!("  {}", problem.describe().replace('\n', "\n    "));
    let mut lines: Vec<_> = listed(problems).iter().map(line).collect();
    if problems.len() > MAX_LISTED {
        lines.push(format!("  and {} more", problems.len() - MAX_LISTED));
    }
    lines.join("\n")
}

/// Why a patch set that has `problems` waits.
pub fn waits_for_problems(id: &PatchSetId, problems: &[Problem]) -> String {
    format!("{id} waits for a decision, as {}", report(problems))
}

/// The problems as the end of a sentence, with a list below it if that does not say all.
///
/// Most views show only the first line, and a person who overrides a problem has to have seen it.
pub fn report(problems: &[Problem]) -> String {
    const IN_SENTENCE: usize = 3;
    let described: Vec<_> = problems
        .iter()
        .take(IN_SENTENCE)
        .map(Problem::describe)
        .collect();
    let sentence = described
        .iter()
        .map(|text| headline(text))
        .collect::<Vec<_>>()
        .join("; ");
    match problems {
        [only] => only.describe(),
        _ if problems.len() > IN_SENTENCE => {
            format!(
                "{sentence}; and {} more\n{}",
                problems.len() - IN_SENTENCE,
                list(problems)
            )
        }
        _ if described.iter().any(|text| text.contains('\n')) => {
            format!("{sentence}\n{}", list(problems))
        }
        _ => sentence,
    }
}

/// The problems that can be found without running anything.
pub fn problems(ws: &Workspace, repo: &Repo, patch_set: &PatchSet) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    if let Some(task) = &patch_set.task
        && let Some(unfinished) = ws.store.read(|db| db.findings(task))?.unfinished
    {
        problems.extend(of_unfinished(repo, patch_set, &unfinished)?);
    }
    problems.extend(ignored_files::missing_from(ws, repo, patch_set)?);
    problems.extend(problems_in_files(
        ws,
        repo,
        &patch_set.base,
        &patch_set.head,
    )?);
    Ok(problems)
}

pub fn problems_in_files(
    ws: &Workspace,
    repo: &Repo,
    base: &Oid,
    head: &Oid,
) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for finding in lint::findings(ws, repo, base, head)? {
        let detail = finding
            .line
            .map(|line| format!(" (line {line})"))
            .unwrap_or_default();
        problems.push(Problem {
            what: finding.describe(),
            detail,
            needs_person: true,
        });
    }
    Ok(problems)
}

/// Records what the task's latest tree was left in the middle of. `saved` has that tree's commits in its history.
///
/// What an earlier tree was left with is remembered, since the next worker starts from the files alone.
pub fn record_unfinished(
    db: &Db,
    task: &TaskId,
    latest: Option<&Unfinished>,
    saved: Option<&Oid>,
) -> Result<()> {
    db.update_findings(task, |findings| {
        findings.unfinished = match (findings.unfinished.take(), latest) {
            (None, None) => None,
            (Some(earlier), None) => Some(UnfinishedWork {
                is_current: false,
                ..earlier
            }),
            (earlier, Some(latest)) => {
                let mut work = UnfinishedWork {
                    state: latest.clone(),
                    saved: saved.cloned(),
                    is_current: true,
                };
                if let Some(earlier) = earlier {
                    if earlier.state.is_interrupted() && !latest.is_interrupted() {
                        work.state = Unfinished {
                            pending: latest.pending.clone(),
                            ..earlier.state.clone()
                        };
                        work.is_current = false;
                    }
                    work.state.pending.extend(
                        earlier
                            .state
                            .pending
                            .into_iter()
                            .filter(|it| !latest.pending.contains(it)),
                    );
                }
                Some(work)
            }
        };
    })
}

/// Tells the next worker, in a note, of the stashes of an attempt that did not get to its end.
pub fn announce_stashes(db: &Db, task: &TaskId, unfinished: &Unfinished) -> Result<()> {
    let stashes = unfinished
        .pending
        .iter()
        .filter(|pending| pending.kind == PendingKind::Stash);
    let stashes: Vec<_> = stashes.map(Pending::describe).collect();
    if stashes.is_empty() {
        return Ok(());
    }
    db.note(task, "orc", &format!("{STASHED}: {}", stashes.join("; ")))?;
    db.update_findings(task, |findings| findings.reported.push(STASHED.into()))
}

fn of_unfinished(
    repo: &Repo,
    patch_set: &PatchSet,
    work: &UnfinishedWork,
) -> Result<Option<Problem>> {
    let state = &work.state;
    let is_untouched = state.needs_edits() && state.tree == repo.git.tree_of(&patch_set.head)?;
    let is_under_way = state.is_interrupted() && (work.is_current || is_untouched);

    let (mut missing, mut ways_back) = (BTreeSet::new(), Vec::new());
    for pending in &state.pending {
        // Saved work can be dropped, and a commit that holds an included file is never saved.
        if repo.git.resolve(pending.commit.as_str())?.is_none() {
            continue;
        }
        let paths = missing_paths(repo, patch_set, pending)?;
        if !paths.is_empty() || is_under_way {
            ways_back.push(format!("\n{}", pending.describe()));
        }
        missing.extend(paths);
    }
    if missing.is_empty() && !is_under_way {
        return Ok(None);
    }

    let mut detail = String::new();
    if state.is_interrupted() {
        detail += &format!(": {}", state.describe());
    }
    if !missing.is_empty() {
        detail += &format!(
            "\nthe patch set lacks its changes to {}",
            suggest::quoted(missing.iter().take(10))
        );
    }
    detail += &ways_back.concat();
    // People commit with a stash lying about, so a worker that has been asked may leave one. It stays saved.
    let needs_person = state.is_interrupted() || patch_set.files.is_empty();
    let what = if state.is_interrupted() {
        "the work is unfinished"
    } else {
        STASHED
    };
    Ok(Some(Problem {
        what: what.into(),
        detail,
        needs_person,
    }))
}

/// The paths that would change if the pending work were applied to the patch set.
fn missing_paths(repo: &Repo, patch_set: &PatchSet, pending: &Pending) -> Result<Vec<String>> {
    let (commit, head) = (&pending.commit, &patch_set.head);
    let start = match pending.kind {
        PendingKind::Branch => repo.merge_base(commit, &patch_set.base)?,
        PendingKind::Pick | PendingKind::Stash => repo.git.resolve(&format!("{commit}^"))?,
        PendingKind::Mailbox => None,
    };
    let Some(start) = start else {
        return Ok(Vec::new());
    };

    let is_left_alone = |path: &String| !patch_set.files.contains(path);
    let name = |path: std::path::PathBuf| path.to_string_lossy().into_owned();
    let mut paths: Vec<String> = match repo.apply_change(&start, commit, head)? {
        Merge::Clean(tree) => repo
            .git
            .changes(head, &tree)?
            .into_iter()
            .map(|change| name(change.path))
            .collect(),
        // A conflict in a file that the worker has changed is how a resolution looks.
        Merge::Conflict(conflicts) => {
            let mut paths: Vec<_> = repo
                .git
                .changes(&start, commit)?
                .into_iter()
                .map(|it| name(it.path))
                .collect();
            let differing: Vec<_> = repo
                .git
                .changes(commit, head)?
                .into_iter()
                .map(|it| name(it.path))
                .collect();
            paths.retain(|path| {
                is_left_alone(path) && differing.contains(path) && !conflicts.contains(path)
            });
            paths
        }
    };
    // A stash keeps its untracked files in a third parent.
    if pending.kind == PendingKind::Stash
        && let Some(untracked) = repo.git.resolve(&format!("{commit}^3"))?
    {
        paths.extend(
            repo.git
                .entries(&untracked)?
                .into_iter()
                .map(|entry| name(entry.path))
                .filter(is_left_alone),
        );
    }
    Ok(paths.iter().map(|path| visible(path)).collect())
}
