//! Decides which repos and which flow a command is about.
//!
//! A command that is run inside a repo does not go beyond that repo unless it is asked to.

use orc_model::config::Landing;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::records::{Flow, FlowStatus, Part, Phase};
use orc_model::suggest;

use super::Workspace;

/// The repos that the flags, or the answer to a prompt, have chosen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum RepoChoice {
    /// The user has not said.
    #[default]
    Unspecified,
    All,
    /// The repo that the command was run in.
    This,
    Named(Vec<RepoName>),
}

impl Workspace {
    /// Returns the chosen repos. It fails with `choose_repos` where a person has to choose.
    pub fn choose(&self, choice: &RepoChoice) -> Result<Vec<RepoName>> {
        match (choice, &self.place.here) {
            (RepoChoice::All, _) => Ok(self.place.repo_names()),
            (RepoChoice::Named(named), _) if !named.is_empty() => self.resolve_names(named),
            (RepoChoice::This | RepoChoice::Unspecified, Some((here, _))) => Ok(vec![here.clone()]),
            (RepoChoice::This, None) => {
                let message = format!("{} is not inside a repo", self.host.cwd.display());
                Err(Error::usage(Code::NoRepoHere, message)
                    .hint("change into a repo, or pass `--repo NAME`"))
            }
            (RepoChoice::Named(_), _) | (RepoChoice::Unspecified, None) => {
                let names = suggest::quoted(self.place.repo_names());
                let message = format!("no repo was chosen; this workspace has {names}");
                Err(Error::needs_person(Code::ChooseRepos, message)
                    .hint("pass --all-repos, --repos a,b or --repo a"))
            }
        }
    }

    /// Checks that the repos exist, and returns each of them once.
    fn resolve_names(&self, named: &[RepoName]) -> Result<Vec<RepoName>> {
        let mut chosen = Vec::new();
        for name in named {
            // A shell completes a folder's name with a slash.
            let name = RepoName::new(name.as_str().trim_end_matches('/'));
            let repo = self.repo(&name)?;
            if !chosen.contains(&repo.name) {
                chosen.push(repo.name.clone());
            }
        }
        Ok(chosen)
    }

    /// Returns the repos of `flow`, narrowed by `choice`.
    pub fn choose_within(&self, flow: &Flow, choice: &RepoChoice) -> Result<Vec<RepoName>> {
        let in_flow: Vec<RepoName> = flow.parts.iter().map(|part| part.repo.clone()).collect();
        if matches!(choice, RepoChoice::Unspecified | RepoChoice::All) {
            return Ok(in_flow);
        }
        let chosen = self.choose(choice)?;
        if let Some(name) = chosen.iter().find(|name| !in_flow.contains(name)) {
            let message = format!("repo `{name}` is not part of flow `{}`", flow.branch);
            return Err(Error::usage(Code::RepoNotInFlow, message)
                .hint(format!("its repos are {}", suggest::quoted(in_flow))));
        }
        Ok(chosen)
    }

    /// Returns the flow in whose worktree the command was run.
    pub(crate) fn flow_here(&self) -> Result<Option<Flow>> {
        let flows = self.store.read(|db| db.flows())?;
        Ok(flows.into_iter().find(|flow| self.is_in_worktree_of(flow)))
    }

    fn is_in_worktree_of(&self, flow: &Flow) -> bool {
        flow.remaining_parts()
            .any(|part| self.host.cwd.starts_with(self.root().join(&part.worktree)))
    }

    /// Returns the flow with the branch or id `name`, or without a name the only one that can be
    /// meant.
    pub fn flow(&self, name: Option<&str>) -> Result<Flow> {
        let flows = self.store.read(|db| db.flows())?;
        match name {
            Some(name) => flow_named(&flows, name).cloned(),
            None => self.implied_flow(flows),
        }
    }

    /// Returns the flow in whose worktree the command runs, or else the only one in progress. If
    /// there is none, the hint names a flow that has landed and waits for its cleanup.
    fn implied_flow(&self, flows: Vec<Flow>) -> Result<Flow> {
        if let Some(flow) = flows.iter().find(|flow| self.is_in_worktree_of(flow)) {
            return Ok(flow.clone());
        }
        let (live, ended): (Vec<_>, Vec<_>) = flows.into_iter().partition(Flow::is_live);
        let awaiting_cleanup = ended.iter().rfind(|flow| {
            flow.status == FlowStatus::Completed && flow.has_uncleaned_parts() && self.reaches(flow)
        });
        match (self.only(live), awaiting_cleanup) {
            (Err(error), Some(landed)) if error.code == Code::NoFlow => Err(error.hint(format!(
                "`{}` has landed; `orc cleanup` removes it, and `orc start BRANCH` starts another",
                landed.branch
            ))),
            (result, _) => result,
        }
    }

    /// Returns the one flow among `flows` that a command run here can mean.
    pub(crate) fn only(&self, mut flows: Vec<Flow>) -> Result<Flow> {
        flows.retain(|flow| self.reaches(flow));
        if flows.len() > 1 {
            let branches = suggest::quoted(flows.iter().map(|flow| &flow.branch));
            let error = Error::usage(Code::ChooseFlow, "more than one flow could be meant");
            return Err(error.hint(format!("name one of {branches}")));
        }
        flows.pop().ok_or_else(|| {
            Error::usage(Code::NoFlow, "no flow is in progress here")
                .hint("`orc start BRANCH` starts one")
        })
    }

    /// Returns the subcommand that takes a flow further once its tasks are done.
    pub fn next_landing_command(&self, flow: &Flow) -> &'static str {
        let by_pull_request = flow
            .remaining_parts()
            .any(|part| self.lands_by_pull_request(part));
        if flow.phase == Phase::Qa {
            "resume"
        } else if by_pull_request && flow.phase != Phase::Address {
            "ship"
        } else {
            "land"
        }
    }

    fn lands_by_pull_request(&self, part: &Part) -> bool {
        let repo = self.repo(&part.repo);
        repo.is_ok_and(|repo| repo.settings.landing == Landing::Pr)
    }

    /// Returns whether a command run here can mean `flow`. Inside a repo, only its flows count.
    pub(crate) fn reaches(&self, flow: &Flow) -> bool {
        match &self.place.here {
            Some((repo, _)) => flow.part(repo).is_some(),
            None => true,
        }
    }
}

/// Returns the latest flow with the branch or id `name`, or else with that branch in some repo.
fn flow_named<'a>(flows: &'a [Flow], name: &str) -> Result<&'a Flow> {
    let has_name =
        |flow: &&Flow| flow.branch.as_str() == name || flow.id.as_str().eq_ignore_ascii_case(name);
    if let Some(flow) = flows.iter().rfind(has_name) {
        return Ok(flow);
    }
    let has_branch = |flow: &&Flow| flow.parts.iter().any(|part| part.branch.as_str() == name);
    if let Some(flow) = flows.iter().rfind(has_branch) {
        return Ok(flow);
    }
    let hint = match suggest::nearest(name, flows.iter().map(|flow| flow.branch.as_str())) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => "`orc status` lists the flows".into(),
    };
    Err(Error::usage(Code::UnknownFlow, format!("there is no flow `{name}`")).hint(hint))
}
