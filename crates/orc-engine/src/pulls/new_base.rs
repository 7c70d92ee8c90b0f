//! Makes the branch to which a person has retargeted a pull request the base of the flow in that
//! repo.

use orc_git::withdrawn::list_commits;
use orc_model::error::{Code, Error, Result};
use orc_model::names::Branch;
use orc_model::readiness::PullState;
use orc_model::records::{Flow, Part};

use super::folded::has_landed;
use super::forges::Forges;
use super::records::pulls_in;

/// How many commits a message names.
const MAX_NAMED: usize = 10;

impl Forges<'_> {
    /// Does nothing where the lowest pull request of `part` still goes to its base. The records
    /// must be fresh.
    pub fn follow_new_base(&self, flow: &Flow, part: &Part) -> Result<()> {
        let pulls = pulls_in(self.ws, flow, &part.repo)?;
        let lowest = pulls.iter().find(|pull| !has_landed(pull, &pulls));
        let base = match lowest {
            Some(pull) => Some(pull.base.clone()),
            None if pulls.is_empty() => self.base_of_unrecorded(part)?,
            None => None,
        };
        let Some(base) = base else { return Ok(()) };
        if base == part.base || pulls.iter().any(|pull| pull.branch == base) {
            return Ok(());
        }
        if let Some(merged) = pulls.iter().find(|pull| has_landed(pull, &pulls)) {
            let message = format!(
                "{} has merged into `{}`, and a stack has only one base",
                merged.label(),
                part.base
            );
            return Err(Error::needs_person(Code::Retargeted, message).hint(format!(
                "change the base of the next layer back from `{base}` on the forge"
            )));
        }
        if lowest.is_none_or(|pull| pull.state == PullState::Open) {
            self.refuse_commits_of_old_base(flow, part, &base)?;
        }
        self.ws
            .store
            .write(|db| db.retarget_part(&flow.id, &part.repo, &base))
    }

    fn base_of_unrecorded(&self, part: &Part) -> Result<Option<Branch>> {
        let found = self.of(&part.repo)?.find_open(&part.branch)?;
        Ok(found.map(|pull| pull.base))
    }

    /// A branch that was cut from the old base would take that base's newer commits along to the
    /// new one.
    fn refuse_commits_of_old_base(&self, flow: &Flow, part: &Part, base: &Branch) -> Result<()> {
        let repo = self.ws.repo(&part.repo)?;
        repo.refetch(self.cancel)?;
        let Some((new_name, new_tip)) = repo.upstream(base)? else {
            return Err(Error::failed(
                Code::Sync,
                format!(
                    "repo `{}` does not fetch `{base}` from its remote",
                    repo.name
                ),
            )
            .hint(format!(
                "add it with `git remote set-branches --add REMOTE {base}`, then try again"
            )));
        };
        let Some((old_name, old_tip)) = repo.upstream(&part.base)? else {
            return Ok(());
        };
        let Some(source) = repo.tip(&part.branch)? else {
            return Ok(());
        };
        let fork = Vec::from_iter(repo.merge_base(&old_tip, &source)?);
        let carried = repo.commits_of(&fork, &[new_tip])?;
        if carried.is_empty() {
            return Ok(());
        }
        let list = list_commits(&carried, MAX_NAMED);
        let worktree = self.ws.root().join(&part.worktree);
        let message = format!(
            "in `{}`, `{}` would take commits of `{}` to `{base}`:{list}",
            repo.name, part.branch, part.base
        );
        Err(Error::needs_person(Code::Retargeted, message).hint(format!(
            "run `git rebase --onto {new_name} {old_name}` in {}, then `orc ship {} --follow-base`",
            worktree.display(),
            flow.branch
        )))
    }
}
