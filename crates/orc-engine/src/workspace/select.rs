//! Which repos and which flow a command is about. No command goes beyond its own repo unasked.

use orc_model::config::Landing;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::records::{Flow, FlowStatus, Phase};
use orc_model::suggest;

use super::Workspace;

/// What the flags, or a prompt, have said.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum RepoChoice {
    #[default]
    Unsaid,
    All,
    This,
    Named(Vec<RepoName>),
}

impl Workspace {
    /// The chosen repos. Where a person has to choose, the error's code is `choose_repos`.
    pub fn choose(&self, choice: &RepoChoice) -> Result<Vec<RepoName>> {
        let names = self.place.repo_names();
        match (choice, &self.place.here) {
            (RepoChoice::All, _) => Ok(names),
            (RepoChoice::Named(named), _) if !named.is_empty() => {
                let mut chosen = Vec::new();
                for name in named {
                    // A shell completes a folder's name with a slash.
                    let name = &self
                        .repo(&RepoName::new(name.as_str().trim_end_matches('/')))?
                        .name;
                    chosen.extend((!chosen.contains(name)).then(|| name.clone()));
                }
                Ok(chosen)
            }
            (RepoChoice::This | RepoChoice::Unsaid, Some((here, _))) => Ok(vec![here.clone()]),
            (RepoChoice::This, None) => Err(Error::usage(
                Code::NoRepoHere,
                format!("{} is in no repo", self.host.cwd.display()),
            )
            .hint("cd into one, or name it with --repo")),
            _ => Err(Error::needs_person(
                Code::ChooseRepos,
                format!("say which repos: {}", suggest::quoted(names)),
            )
            .hint("pass --all-repos, --repos a,b or --repo a")),
        }
    }

    /// The repos that were chosen when `flow` started, narrowed by `choice`.
    pub fn choose_within(&self, flow: &Flow, choice: &RepoChoice) -> Result<Vec<RepoName>> {
        let own = flow.parts.iter().map(|part| part.repo.clone());
        if matches!(choice, RepoChoice::Unsaid | RepoChoice::All) {
            return Ok(own.collect());
        }
        let chosen = self.choose(choice)?;
        match chosen.iter().find(|name| flow.part(name).is_none()) {
            Some(stranger) => Err(Error::usage(
                Code::RepoNotInFlow,
                format!("`{stranger}` is not part of `{}`", flow.branch),
            )
            .hint(format!("its repos are {}", suggest::quoted(own)))),
            None => Ok(chosen),
        }
    }

    /// The flow whose worktree the command runs in.
    pub(crate) fn flow_here(&self) -> Result<Option<Flow>> {
        let is_here = |flow: &Flow| {
            flow.standing()
                .any(|part| self.host.cwd.starts_with(self.root().join(&part.worktree)))
        };
        Ok(self.store.read(|db| db.flows())?.into_iter().find(is_here))
    }

    /// The flow with this branch or id; or with neither, the one that is meant beyond doubt.
    pub fn flow(&self, name: Option<&str>) -> Result<Flow> {
        let flows = self.store.read(|db| db.flows())?;
        let Some(name) = name else {
            let (live, over): (Vec<_>, Vec<_>) = flows.into_iter().partition(Flow::is_live);
            let has_landed = |flow: &&Flow| {
                flow.status == FlowStatus::Completed && flow.standing().next().is_some()
            };
            let landed = over
                .iter()
                .rfind(|flow| has_landed(flow) && self.reaches(flow));
            return self.flow_here()?.map_or_else(|| self.only(live), Ok).map_err(|error| match landed {
                Some(Flow { branch, .. }) if error.code == Code::NoFlow => error.hint(format!(
                    "`{branch}` has landed; `orc cleanup` removes it, and `orc start BRANCH` starts another"
                )),
                _ => error,
            });
        };
        let is_named = |flow: &&Flow| {
            flow.branch.as_str() == name || flow.id.as_str().eq_ignore_ascii_case(name)
        };
        let has_branch = |flow: &&Flow| flow.parts.iter().any(|part| part.branch.as_str() == name);
        flows
            .iter()
            .rfind(is_named)
            .or(flows.iter().rfind(has_branch))
            .cloned()
            .ok_or_else(|| {
                let near = suggest::nearest(name, flows.iter().map(|flow| flow.branch.as_str()));
                Error::usage(Code::UnknownFlow, format!("there is no flow `{name}`")).hint(
                    near.map_or("`orc status` lists the flows".into(), |near| {
                        format!("did you mean `{near}`?")
                    }),
                )
            })
    }

    /// The one flow among `flows` that a command run here can mean.
    pub(crate) fn only(&self, mut flows: Vec<Flow>) -> Result<Flow> {
        flows.retain(|flow| self.reaches(flow));
        match flows.len() {
            0 => Err(Error::usage(Code::NoFlow, "no flow is in progress here")
                .hint("`orc start BRANCH` starts one")),
            1 => Ok(flows.remove(0)),
            _ => Err(
                Error::usage(Code::ChooseFlow, "more than one flow could be meant").hint(format!(
                    "name one of {}",
                    suggest::quoted(flows.iter().map(|flow| &flow.branch))
                )),
            ),
        }
    }

    /// The command that takes a flow on once its tasks are done.
    pub fn way_to_land(&self, flow: &Flow) -> &'static str {
        let by_pull = flow.standing().any(|part| {
            self.repo(&part.repo)
                .is_ok_and(|repo| repo.settings.landing == Landing::Pr)
        });
        if flow.phase == Phase::Qa {
            "resume"
        } else if by_pull && flow.phase != Phase::Address {
            "ship"
        } else {
            "land"
        }
    }

    /// From inside a repo, only that repo's flows are in view.
    pub(crate) fn reaches(&self, flow: &Flow) -> bool {
        self.place
            .here
            .as_ref()
            .is_none_or(|(here, _)| flow.part(here).is_some())
    }
}
