//! The phases in which an agent only reads code and writes a document: the RFC, the plan and the
//! diagnosis.

use std::iter::once;
use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::plan::Problem;
use orc_model::questions::Question;
use orc_model::records::Phase;
use orc_model::roles::Role;
use orc_model::suggest;
use orc_model::text::{count, headline};
use orc_store::FlowRequest;
use orc_sys::files;
use orc_sys::progress::Watch;

use super::driver::{DraftFile, FlowDriver};
use crate::agents::{Answer, Consultation};
use crate::flows;
use crate::ops::{plan, run};

/// A planner that has not written a valid plan in this many tries is unlikely to.
const MAX_DRAFTS: usize = 5;

/// An RFC or a plan that waits for a person to accept it.
#[derive(Debug)]
pub struct Draft {
    /// [`Phase::Rfc`] or [`Phase::Plan`].
    pub phase: Phase,
    pub path: PathBuf,
    pub text: String,
    /// The problems that a person's edits have caused.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Copy)]
enum Document {
    Rfc,
    Plan,
    Diagnosis,
}

impl Document {
    fn author(self) -> Role {
        match self {
            Self::Rfc | Self::Plan => Role::Planner,
            Self::Diagnosis => Role::Investigator,
        }
    }

    /// Returns `request` with the agent's answer in it, or the reason why the answer cannot be
    /// used.
    fn add_to(self, request: &FlowRequest, answer: Answer) -> Result<FlowRequest, String> {
        if answer.document.trim().is_empty() {
            return Err(format!(
                "the {} has written nothing to `$ORC_OUTPUT`",
                self.author()
            ));
        }
        let mut request = request.clone();
        match self {
            Self::Rfc => request.rfc = Some(answer.document),
            Self::Plan => request.plan = Some(answer.document),
            Self::Diagnosis => {
                if let Some(repo) = blamed_repo(&answer.artifact, &request.repos) {
                    request.repos = vec![repo];
                }
                request.diagnosis = Some(answer.document);
            }
        }
        Ok(request)
    }
}

impl FlowDriver<'_> {
    /// Has an agent write `document`. It is stored in the transaction that records the end of the
    /// agent's run.
    fn ask_agent(
        &mut self,
        document: Document,
        question: Question,
        options: &run::Options,
        watch: Watch,
    ) -> Result<()> {
        let request = &self.request;
        let survey = flows::survey(self.ws, &request.branch, &request.repos, watch)?;
        survey.require_proofs(self.ws, watch)?;
        let consultation = Consultation {
            role: document.author(),
            agent: options.agent.as_deref(),
            title: &format!("{}: {}", question.title, headline(&request.goal)),
            flow: None,
            trees: &survey.bases(),
            prompt: &|instructions, repos| question.render(instructions, repos),
            services: None,
            evidence: None,
        };
        let read_answer = |answer: Answer| document.add_to(request, answer);
        consultation.run(self.ws, watch, read_answer, |db, task, answered| {
            let mut answered = answered.clone();
            answered.consulted.push(task.clone());
            db.put_flow_request(&answered)
        })?;
        self.reload()
    }

    /// Returns the RFC, after asking the planner for one if there is none yet.
    pub(super) fn draft_rfc(&mut self, options: &run::Options, watch: Watch) -> Result<Draft> {
        if self.request.rfc.is_none() {
            let question = Question::rfc(&self.request.goal);
            self.ask_agent(Document::Rfc, question, options, watch)?;
        }
        let stored = self.request.rfc.as_deref().unwrap_or_default();
        let DraftFile { path, text } = self.draft_file("rfc.md", stored)?;
        Ok(Draft {
            phase: Phase::Rfc,
            path,
            text,
            problems: Vec::new(),
        })
    }

    /// Asks the planner for a plan until it has no problems. If a person has edited the draft, this
    /// returns their version even if it has problems, so that the caller can show those to them.
    pub(super) fn draft_plan(&mut self, options: &run::Options, watch: Watch) -> Result<Draft> {
        let mut drafts_written = 0;
        loop {
            let mut rejected = None;
            if let Some(stored) = &self.request.plan {
                let draft = self.read_plan(stored)?;
                let was_edited = draft.text != *stored;
                if draft.problems.is_empty() || was_edited {
                    return Ok(draft);
                }
                if drafts_written == MAX_DRAFTS {
                    return Err(self.too_many_drafts(&draft));
                }
                let problems = count(draft.problems.len(), "problem");
                watch.notice(&format!(
                    "the draft has {problems}; asking the planner to fix it"
                ));
                // If the file stayed, it would look like a person's edit of the next draft.
                files::remove(&draft.path)?;
                rejected = Some(draft);
            }
            let earlier = rejected
                .as_ref()
                .map(|draft| (draft.text.as_str(), draft.problems.as_slice()));
            let question = Question::plan(&self.request.goal, self.request.rfc.as_deref(), earlier);
            // This stores the answer in `self.request.plan`.
            self.ask_agent(Document::Plan, question, options, watch)?;
            drafts_written += 1;
        }
    }

    /// Returns the draft of the plan as it is on disk, with its problems. A missing file is first
    /// written from `stored`.
    fn read_plan(&self, stored: &str) -> Result<Draft> {
        let DraftFile { path, text } = self.draft_file("plan.md", stored)?;
        let problems = plan::parse(self.ws, &text, &self.request.repos)
            .err()
            .unwrap_or_default();
        Ok(Draft {
            phase: Phase::Plan,
            path,
            text,
            problems,
        })
    }

    fn too_many_drafts(&self, last: &Draft) -> Error {
        let problems = plan::refusal(&last.path, &last.problems);
        let name = &self.request.branch;
        Error::needs_person(Code::Plan, format!("after {MAX_DRAFTS} drafts, {problems}")).hint(
            format!("fix the file or leave it to the planner, then run `orc resume {name}`"),
        )
    }

    /// Replaces the draft's file with a person's version.
    pub fn revise(&self, draft: &Draft, text: &str) -> Result<()> {
        files::replace(&draft.path, text)
    }

    /// Accepts the draft and moves on. Accepting a plan drops the repos that it does not use.
    pub fn accept(&mut self, draft: &Draft) -> Result<()> {
        if draft.phase == Phase::Rfc {
            self.request.rfc = Some(draft.text.clone());
            return self.checkpoint(Phase::Plan);
        }
        let plan = plan::parse(self.ws, &draft.text, &self.request.repos)
            .map_err(|problems| plan::refusal(&draft.path, &problems))?;
        let used = plan.repos();
        self.request.repos.retain(|repo| used.contains(repo));
        self.request.plan = Some(draft.text.clone());
        self.checkpoint(Phase::Start)
    }

    /// Ends `orc plan` by writing the plan to a file. If another file has the name, this takes the
    /// next free one.
    pub(super) fn export_plan(&self) -> Result<PathBuf> {
        let text = self.request.plan.as_deref().unwrap_or_default();
        let wanted = match &self.request.plan_file {
            Some(path) => path.clone(),
            None => self.ws.host().cwd.join("plan.md"),
        };
        let stem = wanted.file_stem().unwrap_or_default().to_string_lossy();
        let numbered = (2..).map(|number| wanted.with_file_name(format!("{stem}-{number}.md")));
        let is_free = |path: &PathBuf| {
            !path.exists() || std::fs::read(path).is_ok_and(|old| old == text.as_bytes())
        };
        let path = once(wanted.clone())
            .chain(numbered)
            .find(is_free)
            .unwrap_or_default();
        files::replace(&path, text).map_err(|error| {
            error.hint("the plan is kept: run the command again with another --output")
        })?;
        self.drop_request()?;
        files::remove(&self.drafts_folder())?;
        Ok(path)
    }

    /// Has the investigator diagnose the symptom, and narrows the flow to the repo that is at
    /// fault.
    pub(super) fn diagnose(&mut self, options: &run::Options, watch: Watch) -> Result<()> {
        if self.request.diagnosis.is_none() {
            let question = Question::diagnosis(&self.request.goal);
            self.ask_agent(Document::Diagnosis, question, options, watch)?;
        }
        let stored = self.request.diagnosis.as_deref().unwrap_or_default();
        let file = self.draft_file("diagnosis.md", stored)?;
        let location = format!("The diagnosis is in {}", file.path.display());
        let repos = &self.request.repos;
        if repos.len() > 1 {
            let names = suggest::quoted(repos);
            let message =
                format!("the investigator has not said which of {names} is at fault\n{location}");
            return Err(Error::needs_person(Code::Blame, message)
                .hint("run `orc debug` with the same symptom and --repo NAME"));
        }
        if self.ws.repo(&repos[0])?.settings.checks.is_empty() {
            let error = no_checks(repos);
            return Err(Error {
                message: format!("{error}\n{location}"),
                ..error
            });
        }
        self.request.diagnosis = Some(file.text);
        self.checkpoint(Phase::Start)
    }
}

/// Returns the repo that the investigator's `artifact` names, if it names exactly one.
fn blamed_repo(artifact: &str, repos: &[RepoName]) -> Option<RepoName> {
    let whole = artifact.trim_matches(['`', '/']);
    if let Some(repo) = repos.iter().find(|repo| repo.as_str() == whole) {
        return Some(repo.clone());
    }
    let words: Vec<&str> = artifact
        .split(|c: char| c.is_whitespace() || "`'\"*/:;,()".contains(c))
        .map(|word| word.trim_end_matches('.'))
        .collect();
    let named: Vec<&RepoName> = repos
        .iter()
        .filter(|repo| words.contains(&repo.as_str()))
        .collect();
    match named[..] {
        [only] => Some(only.clone()),
        _ => None,
    }
}

pub(super) fn no_checks(repos: &[RepoName]) -> Error {
    let names = suggest::quoted(repos);
    let message = format!("there are no checks in {names} that could run a regression test");
    Error::usage(Code::Config, message).hint("set `checks` in orc.toml, then run the command again")
}

#[cfg(test)]
mod tests {
    use super::{RepoName, blamed_repo};

    #[test]
    fn a_repo_is_blamed_only_if_no_other_is_named() {
        let repos = [RepoName::new("api"), RepoName::new("ui")];
        assert_eq!(blamed_repo("`api/`", &repos), Some(RepoName::new("api")));
        assert_eq!(
            blamed_repo("It is in ui.", &repos),
            Some(RepoName::new("ui"))
        );
        assert_eq!(blamed_repo("api or ui", &repos), None);
        assert_eq!(blamed_repo("the build", &repos), None);
    }
}
