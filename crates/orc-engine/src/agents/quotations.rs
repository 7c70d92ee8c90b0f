//! Finds the result markers in what an agent was given, so that a copy of one is not taken for the agent's own word.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::marker::{SENTINEL, Sighting};
use orc_model::names::{Oid, TaskId};

use crate::workspace::Workspace;

/// What an agent could read, besides its task.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub prompt: &'a str,
    /// The commits that its trees were made from.
    pub trees: &'a [(&'a Repo, Oid)],
}

impl Given<'_> {
    pub(super) fn markers(self, ws: &Workspace, task: &TaskId) -> Result<Vec<Sighting>> {
        let mut texts = texts_of_task(ws, task)?;
        texts.push(self.prompt.to_owned());
        for (repo, commit) in self.trees {
            texts.extend(repo.texts_containing(commit, SENTINEL)?);
        }
        Ok(texts
            .iter()
            .flat_map(|text| Sighting::all_in(text))
            .collect())
    }
}

/// The prompt shows these without their markers, but `bd` and the worker's variables have them as they were written.
fn texts_of_task(ws: &Workspace, id: &TaskId) -> Result<Vec<String>> {
    ws.store.read(|db| {
        let task = db.task(id)?;
        let mut texts = vec![task.title, task.description, task.acceptance.join("\n")];
        texts.extend(task.notes.into_iter().map(|note| note.text));
        texts.extend(db.decisions(id)?.into_iter().map(|decision| decision.why));
        if let Some(flow) = &task.flow {
            texts.extend(db.flow(flow)?.contract);
            texts.extend(db.plan_text(flow)?);
        }
        Ok(texts)
    })
}
