//! Has a read-only agent try a flow's acceptance lines. Its word counts line by line; it states no verdict.

use orc_exec::checks::Trees;
use orc_model::error::Result;
use orc_model::questions;
use orc_model::questions::{Question, Tried};
use orc_model::records::{Flow, Scope};
use orc_model::roles::Role;
use orc_model::text::plain;
use orc_sys::files;

use super::{Kind, Round, Step};
use crate::task::{Answer, Consultation};

/// In `meta`: an answer that has been paid for and is in no report yet.
pub(super) fn key(flow: &Flow) -> String {
    format!("walk {}", flow.id)
}

/// In `meta`: a line failed when it was last tried, so that no run may pass without trying it again.
pub(super) fn owed_key(flow: &Flow) -> String {
    format!("walk owed {}", flow.id)
}

impl Round<'_> {
    pub(super) fn walk(
        &mut self,
        trees: &Trees,
        variables: &[(String, String)],
        agent: Option<&str>,
    ) -> Result<()> {
        let (ws, flow) = (self.ws, self.flow);
        let mut tasks = ws.store.read(|db| {
            db.tasks(
                &Scope {
                    flow: Some(flow.id.clone()),
                    ..Scope::default()
                },
                true,
            )
        })?;
        tasks.retain(|task| task.state.has_landed());
        let owned = tasks.iter().flat_map(|task| {
            task.acceptance
                .iter()
                .map(|line| (line.clone(), task.repo.clone()))
        });
        let (lines, repos): (Vec<_>, Vec<_>) = owned.unzip();
        if lines.is_empty() {
            self.watch.notice(
                "no task that has landed has acceptance lines, so there is nothing to walk",
            );
            return Ok(());
        }
        let left = ws
            .store
            .dir()
            .join("logs")
            .join(format!("{}-walk", flow.id));
        let kept = ws.store.read(|db| db.meta(&key(flow)))?.unwrap_or_default();
        let findings = match serde_json::from_str::<(String, Vec<String>, Vec<Tried>)>(&kept) {
            Ok((heads, asked, findings)) if heads == self.heads && asked == lines => findings,
            _ => {
                files::remove(&left)?;
                let question = Question::walk(&lines, variables, flow.contract.as_deref());
                let consultation = Consultation {
                    role: Role::Qa,
                    agent,
                    title: &format!("QA of {}", flow.branch),
                    flow: Some(flow),
                    trees,
                    prompt: &|instructions, repos| question.render(instructions, repos),
                    variables,
                    evidence: Some(&left),
                };
                let read = |answer: Answer| {
                    serde_json::from_str::<Vec<Tried>>(&answer.notes)
                        .map_err(|_| "the QA agent gave no list of findings".into())
                };
                consultation.run(ws, self.watch, read, |db, _, findings| {
                    db.set_meta(
                        &key(flow),
                        &serde_json::json!([self.heads, lines, findings]).to_string(),
                    )
                })?
            }
        };
        for file in files::children(&left) {
            self.evidence.keep(
                None,
                std::path::Path::new("walk").join(file.file_name().unwrap_or_default()),
                &file,
            )?;
        }
        for ((tried, name), repo) in questions::results(&findings, lines.len())
            .into_iter()
            .zip(lines)
            .zip(repos)
        {
            let (passed, detail) = (tried.passed, plain(&tried.evidence));
            self.steps.push(Step {
                kind: Kind::Acceptance,
                repo,
                name,
                passed,
                detail,
                log: None,
            });
        }
        Ok(())
    }
}
