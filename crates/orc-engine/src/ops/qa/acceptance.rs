//! Has a read-only agent test a flow's acceptance criteria. It reports on each one, and orc derives
//! the verdict.

use std::path::Path;

use orc_exec::checks::Trees;
use orc_exec::services::ServiceAccess;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::questions;
use orc_model::questions::{CriterionResult, Question};
use orc_model::records::{Flow, Scope};
use orc_model::roles::Role;
use orc_model::text::plain;
use orc_sys::files;
use orc_sys::progress::Watch;

use super::evidence::Evidence;
use super::history;
use super::report::{Kind, Step};
use crate::agents::{Answer, Consultation};
use crate::workspace::Workspace;

pub(super) struct AcceptanceTest<'a> {
    pub ws: &'a Workspace,
    pub flow: &'a Flow,
    /// The fingerprint of the flow's commits when QA began.
    pub heads: &'a str,
    pub trees: &'a Trees<'a>,
    pub services: &'a ServiceAccess,
    pub agent: Option<&'a str>,
}

struct Criterion {
    text: String,
    repo: Option<RepoName>,
}

impl AcceptanceTest<'_> {
    /// Returns one step for each acceptance criterion of the tasks that have landed.
    pub fn run(&self, evidence: &Evidence, watch: Watch) -> Result<Vec<Step>> {
        let criteria = self.criteria()?;
        if criteria.is_empty() {
            watch.notice(
                "no landed task has acceptance criteria, so the QA agent has nothing to test",
            );
            return Ok(Vec::new());
        }
        let texts: Vec<String> = criteria
            .iter()
            .map(|criterion| criterion.text.clone())
            .collect();
        let agent_files = self
            .ws
            .store
            .dir()
            .join("logs")
            .join(format!("{}-walk", self.flow.id));
        let findings = match history::unreported_findings(self.ws, self.flow, self.heads, &texts)? {
            Some(findings) => findings,
            None => self.ask_agent(&texts, &agent_files, watch)?,
        };
        for file in files::children(&agent_files) {
            let name = Path::new("walk").join(file.file_name().unwrap_or_default());
            evidence.keep(None, name, &file)?;
        }
        let results = questions::results(&findings, criteria.len());
        let steps = criteria
            .into_iter()
            .zip(results)
            .map(|(criterion, result)| Step {
                kind: Kind::Acceptance,
                repo: criterion.repo,
                name: criterion.text,
                passed: result.passed,
                detail: plain(&result.evidence),
                log: None,
            });
        Ok(steps.collect())
    }

    /// Returns the acceptance criteria of the flow's tasks that have landed, each with its task's
    /// repo.
    fn criteria(&self) -> Result<Vec<Criterion>> {
        let scope = Scope {
            flow: Some(self.flow.id.clone()),
            ..Scope::default()
        };
        let mut criteria = Vec::new();
        for task in self.ws.store.read(|db| db.all_tasks(&scope))? {
            if !task.state.has_landed() {
                continue;
            }
            for text in task.acceptance {
                criteria.push(Criterion {
                    text,
                    repo: task.repo.clone(),
                });
            }
        }
        Ok(criteria)
    }

    /// Runs the agent. The files that it offers as evidence are put into `agent_files`.
    fn ask_agent(
        &self,
        criteria: &[String],
        agent_files: &Path,
        watch: Watch,
    ) -> Result<Vec<CriterionResult>> {
        files::remove(agent_files)?;
        let variables = &self.services.variables;
        let question = Question::walk(criteria, variables, self.flow.contract.as_deref());
        let consultation = Consultation {
            role: Role::Qa,
            agent: self.agent,
            title: &format!("QA of {}", self.flow.branch),
            flow: Some(self.flow),
            trees: self.trees,
            prompt: &|instructions, repos| question.render(instructions, repos),
            services: Some(self.services),
            evidence: Some(agent_files),
        };
        consultation.run(self.ws, watch, parse_findings, |db, _, findings| {
            history::record_findings(db, self.flow, self.heads, criteria, findings)
        })
    }
}

/// Reads the agent's findings. They are not used if a criterion has failed of something that the
/// sandbox refused, since that says nothing about the flow.
fn parse_findings(answer: Answer) -> Result<Vec<CriterionResult>, String> {
    let findings: Vec<CriterionResult> =
        serde_json::from_str(&answer.notes).map_err(|_| "the QA agent gave no list of findings")?;
    for finding in findings.iter().filter(|finding| !finding.passed) {
        let evidence = plain(&finding.evidence);
        if answer.denials.iter().any(|it| it.is_named_in(&evidence)) {
            return Err(format!(
                "the QA agent could not test a criterion: {evidence}"
            ));
        }
    }
    Ok(findings)
}
