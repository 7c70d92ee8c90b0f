//! Makes the branch to which a person has retargeted a pull request the base of the flow in that
//! repo.

use orc_git::withdrawn::list_commits;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, RepoName};
use orc_model::readiness::PullState;
use orc_model::records::{Flow, Part};

use super::folded::has_landed;
use super::forges::Forges;
use super::records::pulls_in;

/// How many commits a message names.
const MAX_NAMED: usize = 10;

impl Forges<'_> {
    /// Gives `part` the base that its lowest unlanded pull request has on the forge, if that is
    /// another one. The caller must have refreshed the records.
    pub fn follow_new_base(&self, flow: &Flow, part: &Part) -> Result<()> {
        let pulls = pulls_in(&self.ws.store, flow, &part.repo)?;
        let lowest = pulls.iter().find(|pull| !has_landed(pull, &pulls));
        let base = match lowest {
            Some(pull) => pull.base.clone(),
            // A person may have opened a pull request of which orc has no record.
            None if pulls.is_empty() => match self.of(&part.repo)?.find_open(&part.branch)? {
                Some(pull) => pull.base,
                None => return Ok(()),
            },
            None => return Ok(()),
        };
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

    /// Fails if the part's branch has commits of its old base that `new_base` lacks. Its pull
    /// request would take those along to the new base.
    fn refuse_commits_of_old_base(
        &self,
        flow: &Flow,
        part: &Part,
        new_base: &Branch,
    ) -> Result<()> {
        let repo = self.ws.repo(&part.repo)?;
        repo.refetch(self.cancel)?;
        let Some((new_name, new_tip)) = repo.upstream(new_base)? else {
            return Err(not_fetched(&repo.name, new_base));
        };
        let Some((old_name, old_tip)) = repo.upstream(&part.base)? else {
            return Ok(());
        };
        let Some(source) = repo.tip(&part.branch)? else {
            return Ok(());
        };
        let fork_point = repo.merge_base(&old_tip, &source)?;
        let of_old_base = repo.commits_of(fork_point.as_slice(), &[new_tip])?;
        if of_old_base.is_empty() {
            return Ok(());
        }
        let list = list_commits(&of_old_base, MAX_NAMED);
        let message = format!(
            "in repo `{}`, branch `{}` would take commits of `{}` to `{new_base}`:{list}",
            repo.name, part.branch, part.base
        );
        let hint = format!(
            "run `git rebase --onto {new_name} {old_name}` in {}, then `orc ship {} --follow-base`",
            self.ws.root().join(&part.worktree).display(),
            flow.branch
        );
        Err(Error::needs_person(Code::Retargeted, message).hint(hint))
    }
}

fn not_fetched(repo: &RepoName, branch: &Branch) -> Error {
    let message = format!("repo `{repo}` does not fetch `{branch}` from its remote");
    let hint =
        format!("add it with `git remote set-branches --add REMOTE {branch}`, then try again");
    Error::failed(Code::Sync, message).hint(hint)
}
