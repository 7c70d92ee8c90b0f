//! Runs the stages of QA: each repo's checks, the services, the checks across repos, and the
//! acceptance criteria.

use orc_exec::checks::{CheckSet, Subject, Trees};
use orc_exec::services::{self, ServiceAccess};
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::records::{CheckResult, Flow};
use orc_model::test_results::TestSelection;
use orc_sys::progress::{Stage, Watch};

use super::acceptance::AcceptanceTest;
use super::evidence::Evidence;
use super::history;
use super::report::{Kind, Request, Step};
use crate::verify::Reuse;
use crate::workspace::Workspace;
use crate::{blame, denials};
use crate::{targets, verify};

/// One run of QA, with the steps that it has taken so far.
pub(super) struct QaRun<'a> {
    ws: &'a Workspace,
    flow: &'a Flow,
    trees: &'a Trees<'a>,
    evidence: &'a Evidence<'a>,
    watch: Watch<'a>,
    steps: Vec<Step>,
}

impl<'a> QaRun<'a> {
    pub fn new(
        ws: &'a Workspace,
        flow: &'a Flow,
        trees: &'a Trees<'a>,
        evidence: &'a Evidence<'a>,
        watch: Watch<'a>,
    ) -> Self {
        Self {
            ws,
            flow,
            trees,
            evidence,
            watch,
            steps: Vec::new(),
        }
    }

    /// Runs the stages until one fails, and returns their steps. `heads` identifies the flow's
    /// commits.
    pub fn run(mut self, chosen: &[RepoName], request: &Request, heads: &str) -> Result<Vec<Step>> {
        let ws = self.ws;
        crate::proof::prepare_flow(ws, self.flow, self.watch)?;
        self.watch.stage(Stage::Checks);
        self.run_repo_checks(chosen)?;

        let tests_acceptance = history::must_retest_acceptance(ws, self.flow)?
            || request.walk
            || request.agent.is_some()
            || ws.config.qa.walk;
        let has_more_stages =
            tests_acceptance || !ws.config.gate.checks.is_empty() || !ws.config.services.is_empty();
        if !self.has_passed_so_far() || !has_more_stages {
            return Ok(self.steps);
        }
        // The services run until this value is dropped.
        let services =
            match services::for_checks(ws.machine()?, Some(self.flow), self.trees, self.watch)? {
                services::Startup::Ready(running) => running,
                services::Startup::Failed(failure) => {
                    self.add_step(Kind::Service, failure.repo.as_ref(), &failure.result)?;
                    return Ok(self.steps);
                }
            };
        let access = services.access();
        if !access.variables.is_empty() {
            self.steps.push(services_started(&access.variables));
        }
        self.run_checks_across_repos(access)?;
        if tests_acceptance && self.has_passed_so_far() {
            let test = AcceptanceTest {
                ws,
                flow: self.flow,
                heads,
                trees: self.trees,
                services: access,
                agent: request.agent.as_deref(),
            };
            self.steps.extend(test.run(self.evidence, self.watch)?);
        }
        Ok(self.steps)
    }

    /// Runs the own checks of each `chosen` repo on the flow's branch, and adds a step for each. An
    /// earlier pass of the same tree is reused.
    fn run_repo_checks(&mut self, chosen: &[RepoName]) -> Result<()> {
        for (repo, commit) in self.trees {
            let Some(part) = self.flow.part(&repo.name) else {
                continue;
            };
            if part.cleaned || !chosen.contains(&repo.name) {
                continue;
            }
            let needs = targets::needs(self.ws, repo, Some(self.flow), self.watch.cancel)?;
            let subject = Subject::change(repo, &part.base, &part.start, commit, &needs);
            let run = verify::verify(self.ws, &subject, Reuse::Passes, self.watch)?;
            let place = format!(" in `{}`", repo.name);
            if let Some(error) = blame::denied_error(self.ws, &subject, &run, &place, self.watch)? {
                return Err(error);
            }
            for result in &run.results {
                self.add_step(Kind::Check, Some(&repo.name), result)?;
            }
        }
        Ok(())
    }

    /// Runs `gate.checks` on all repos side by side, with access to the `services`, and adds a
    /// step for each.
    fn run_checks_across_repos(&mut self, services: &ServiceAccess) -> Result<()> {
        let subject = Subject {
            checks: CheckSet::Across,
            tests: TestSelection::AsConfigured,
            trees: self.trees.clone(),
            before: self.trees.clone(),
            is_handed_over: false,
        };
        let run = verify::verify_against(self.ws, &subject, services, self.watch)?;
        for result in &run.results {
            self.add_step(Kind::Across, None, result)?;
        }
        Ok(())
    }

    fn has_passed_so_far(&self) -> bool {
        self.steps.iter().all(|step| step.passed)
    }

    /// Adds the step for a command that has run, and copies its log into the evidence.
    ///
    /// A failure that the sandbox has caused is an error, since it is no verdict on the flow and no
    /// fixer could help.
    fn add_step(
        &mut self,
        kind: Kind,
        repo: Option<&RepoName>,
        result: &CheckResult,
    ) -> Result<()> {
        if let Some(error) = denials::check_error(&self.ws.store, result, "")? {
            return Err(error);
        }
        let log_name = format!("{}-{kind}.log", self.steps.len() + 1);
        let log_repo = if kind == Kind::Check { repo } else { None };
        let log = self.evidence.keep(log_repo, &log_name, &result.log)?;
        let detail = if result.passed {
            String::new()
        } else {
            result.describe("")
        };
        self.steps.push(Step {
            kind,
            repo: repo.cloned(),
            name: result.command.clone(),
            passed: result.passed,
            detail,
            log,
        });
        Ok(())
    }
}

/// Returns the step that says that the services came up, with their ports.
fn services_started(variables: &[(String, String)]) -> Step {
    let assignments: Vec<String> = variables
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    Step {
        kind: Kind::Service,
        repo: None,
        name: "the services come up".into(),
        passed: true,
        detail: assignments.join(" "),
        log: None,
    }
}
