//! Finds the result markers in what an agent was given, so that a copy of one is not taken for the
//! agent's own word.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::marker::{SENTINEL, Sighting};
use orc_model::names::{Oid, TaskId};
use orc_store::{Db, Store};

/// Returns the markers in the agent's task, in its prompt, and in the commits that its trees were
/// made from.
pub(super) fn quoted_markers(
    store: &Store,
    task: &TaskId,
    prompt: &str,
    trees: &[(&Repo, Oid)],
) -> Result<Vec<Sighting>> {
    let mut texts = store.read(|db| texts_of_task(db, task))?;
    texts.push(prompt.to_owned());
    for (repo, commit) in trees {
        texts.extend(repo.texts_containing(commit, SENTINEL)?);
    }
    Ok(texts
        .iter()
        .flat_map(|text| Sighting::all_in(text))
        .collect())
}

/// Returns all the text of a task and of its flow's plan. The prompt shows these without their
/// markers, but `bd` and the worker's variables have them as they were written.
fn texts_of_task(db: &Db, id: &TaskId) -> Result<Vec<String>> {
    let task = db.task(id)?;
    let mut texts = vec![task.title, task.description, task.acceptance.join("\n")];
    texts.extend(task.notes.into_iter().map(|note| note.text));
    texts.extend(db.decisions(id)?.into_iter().map(|decision| decision.why));
    if let Some(flow) = &task.flow {
        texts.push(db.flow(flow)?.contract.unwrap_or_default());
        texts.push(db.plan_text(flow)?.unwrap_or_default());
    }
    Ok(texts)
}
