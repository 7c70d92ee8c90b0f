//! The phases in which an agent only reads and writes a document: the RFC, the plan and the diagnosis.

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::questions::Question;
use orc_model::records::Phase;
use orc_model::roles::Role;
use orc_model::suggest;
use orc_model::text::{count, headline};
use orc_store::FlowRequest;
use orc_sys::files;
use orc_sys::progress::Watch;

use super::{Draft, FlowDriver};
use crate::ops::{plan, run};
use crate::task::{Answer, Consultation};

/// A planner that has not found the form by then will not find it.
const DRAFTS: usize = 5;

impl FlowDriver<'_> {
    /// `enter` puts the answer into the course, which is stored with the end of the agent's run.
    fn ask(
        &mut self,
        (role, question): (Role, Question),
        options: &run::Options,
        watch: Watch,
        enter: impl FnOnce(&mut FlowRequest, Answer) -> Result<(), String>,
    ) -> Result<()> {
        let (ws, course) = (self.ws, &self.course);
        let consultation = Consultation {
            role,
            agent: options.agent.as_deref(),
            title: &format!("{}: {}", question.title, headline(&course.goal)),
            flow: None,
            trees: &crate::flows::survey(ws, &course.branch, &course.repos, watch)?.bases(),
            prompt: &|instructions, repos| question.render(instructions, repos),
            variables: &[],
            evidence: None,
        };
        let read = |answer: Answer| {
            let mut next = course.clone();
            if answer.document.trim().is_empty() {
                return Err(format!("the {role} has written nothing to `$ORC_OUTPUT`"));
            }
            enter(&mut next, answer).map(|()| next)
        };
        consultation.run(ws, watch, read, |db, task, next| {
            db.put_flow_request(&FlowRequest {
                consulted: [&next.consulted[..], std::slice::from_ref(task)].concat(),
                ..next.clone()
            })
        })?;
        self.course = ws
            .store
            .read(|db| db.flow_request(&self.course.id))?
            .unwrap_or_else(|| self.course.clone());
        Ok(())
    }

    pub(super) fn rfc(&mut self, options: &run::Options, watch: Watch) -> Result<Draft> {
        if self.course.rfc.is_none() {
            self.ask(
                (Role::Planner, Question::rfc(&self.course.goal)),
                options,
                watch,
                |course, answer| {
                    course.rfc = Some(answer.document);
                    Ok(())
                },
            )?;
        }
        let (path, text) =
            self.copy_of("rfc.md", self.course.rfc.as_deref().unwrap_or_default())?;
        Ok(Draft {
            phase: Phase::Rfc,
            path,
            text,
            problems: Vec::new(),
        })
    }

    /// Hands the planner its problems until it has none. Those of a person's edit go to the person.
    pub(super) fn plan(&mut self, options: &run::Options, watch: Watch) -> Result<Draft> {
        let mut drafts = 0;
        loop {
            let mut earlier = None;
            if let Some(stored) = &self.course.plan {
                let (path, text) = self.copy_of("plan.md", stored)?;
                let problems = plan::parse(self.ws, &text, &self.course.repos)
                    .err()
                    .unwrap_or_default();
                if problems.is_empty() || text != *stored {
                    return Ok(Draft {
                        phase: Phase::Plan,
                        path,
                        text,
                        problems,
                    });
                } else if drafts == DRAFTS {
                    let message =
                        format!("after {DRAFTS} drafts, {}", plan::refusal(&path, &problems));
                    let hint = format!(
                        "mend the file, or leave it to the planner; then `orc resume {}`",
                        self.course.branch
                    );
                    return Err(Error::needs_person(Code::Plan, message).hint(hint));
                }
                watch.notice(&format!(
                    "the draft has {}; handing it back",
                    count(problems.len(), "problem")
                ));
                // Or it would pass for a person's edit of the next draft.
                files::remove(&path)?;
                earlier = Some((text, problems));
            }
            let earlier = earlier
                .as_ref()
                .map(|(text, problems)| (text.as_str(), problems.as_slice()));
            let question = Question::plan(&self.course.goal, self.course.rfc.as_deref(), earlier);
            self.ask(
                (Role::Planner, question),
                options,
                watch,
                |course, answer| {
                    course.plan = Some(answer.document);
                    Ok(())
                },
            )?;
            drafts += 1;
        }
    }

    pub fn revise(&self, draft: &Draft, text: &str) -> Result<()> {
        files::replace(&draft.path, text)
    }

    pub fn accept(&mut self, draft: &Draft) -> Result<()> {
        if draft.phase == Phase::Rfc {
            self.course.rfc = Some(draft.text.clone());
            return self.checkpoint(Phase::Plan);
        }
        let plan = plan::parse(self.ws, &draft.text, &self.course.repos);
        let used = plan
            .map_err(|problems| plan::refusal(&draft.path, &problems))?
            .repos();
        self.course.repos.retain(|repo| used.contains(repo));
        self.course.plan = Some(draft.text.clone());
        self.checkpoint(Phase::Start)
    }

    /// Ends `orc plan`. It overwrites no file, but takes the next name that is free.
    pub(super) fn hand_over(&self) -> Result<PathBuf> {
        let text = self.course.plan.as_deref().unwrap_or_default();
        let wanted = self
            .course
            .plan_file
            .clone()
            .unwrap_or_else(|| self.ws.host().cwd.join("plan.md"));
        let stem = wanted.file_stem().unwrap_or_default().to_string_lossy();
        let others = (2..).map(|number| wanted.with_file_name(format!("{stem}-{number}.md")));
        let is_free = |path: &PathBuf| {
            !path.exists() || std::fs::read(path).is_ok_and(|old| old == text.as_bytes())
        };
        let path = [wanted.clone()]
            .into_iter()
            .chain(others)
            .find(is_free)
            .unwrap_or_default();
        files::replace(&path, text).map_err(|error| {
            error.hint("the plan is kept: run the command again with another --output")
        })?;
        self.ws
            .store
            .write(|db| db.drop_flow_request(&self.course.id))?;
        files::remove(&self.folder()).map(|()| path)
    }

    /// Narrows the course to the repo that is at fault.
    pub(super) fn diagnose(&mut self, options: &run::Options, watch: Watch) -> Result<()> {
        if self.course.diagnosis.is_none() {
            self.ask(
                (Role::Investigator, Question::diagnosis(&self.course.goal)),
                options,
                watch,
                |course, answer| {
                    if let Some(repo) = blamed(&answer.artifact, &course.repos) {
                        course.repos = vec![repo];
                    }
                    course.diagnosis = Some(answer.document);
                    Ok(())
                },
            )?;
        }
        let (path, text) = self.copy_of(
            "diagnosis.md",
            self.course.diagnosis.as_deref().unwrap_or_default(),
        )?;
        if self.course.repos.len() > 1 {
            let message = format!(
                "the investigator has not said which of {} is at fault\nThe diagnosis is in {}",
                suggest::quoted(&self.course.repos),
                path.display()
            );
            return Err(Error::needs_person(Code::Blame, message)
                .hint("run `orc debug` with the same symptom and --repo NAME"));
        } else if self
            .ws
            .repo(&self.course.repos[0])?
            .settings
            .checks
            .is_empty()
        {
            let error = no_checks(&self.course.repos);
            return Err(Error {
                message: format!("{error}\nThe diagnosis is in {}", path.display()),
                ..error
            });
        }
        self.course.diagnosis = Some(text);
        self.checkpoint(Phase::Start)
    }
}

/// The repo that `artifact` names, if it names just one.
fn blamed(artifact: &str, repos: &[RepoName]) -> Option<RepoName> {
    let words: Vec<_> = artifact
        .split(|c: char| c.is_whitespace() || "`'\"*/:;,()".contains(c))
        .collect();
    let is_named = |repo: &&RepoName| {
        words
            .iter()
            .any(|word| word.trim_end_matches('.') == repo.as_str())
    };
    let mut named = repos.iter().filter(is_named);
    let exact = repos
        .iter()
        .find(|repo| repo.as_str() == artifact.trim_matches(['`', '/']));
    exact
        .or(named.next().filter(|_| named.next().is_none()))
        .cloned()
}

pub(super) fn no_checks(repos: &[RepoName]) -> Error {
    Error::usage(
        Code::Config,
        format!(
            "there are no checks in {} that could run a regression test",
            suggest::quoted(repos)
        ),
    )
    .hint("set `checks` in orc.toml, then run the command again")
}
