//! Guesses the base branch of a repo whose settings name none.

use orc_model::error::Result;
use orc_model::names::Branch;
use orc_sys::process::Cancel;

use super::names::USUAL_BASES;
use crate::Repo;

impl Repo {
    /// Returns the remote's default branch, or else the most likely local branch.
    pub fn guess_base(&self, cancel: &Cancel) -> Result<Option<Branch>> {
        if let Some(branch) = self.remote_default_branch(cancel)? {
            return Ok(Some(branch));
        }
        let refs = self.git.refs(&["refs/heads"])?;
        let branches: Vec<_> = refs
            .iter()
            .filter_map(|(name, _)| name.strip_prefix("refs/heads/"))
            .collect();
        let current = self.git.symbolic_ref("HEAD", "refs/heads/")?;
        let configured = self.config()?.get("init.defaultbranch");
        let base = likely_base(&branches, current.as_ref().map(Branch::as_str), configured);
        Ok(base.map(Branch::new))
    }

    /// Returns the remote's default branch, if it has been fetched. The remote is asked only if
    /// `refs/remotes/<remote>/HEAD` does not say.
    fn remote_default_branch(&self, cancel: &Cancel) -> Result<Option<Branch>> {
        let Some(remote) = self.remote()? else {
            return Ok(None);
        };
        let prefix = format!("refs/remotes/{remote}/");
        if let Some(branch) = self.git.symbolic_ref(&format!("{prefix}HEAD"), &prefix)?
            && self.git.resolve(&format!("{prefix}{branch}"))?.is_some()
        {
            return Ok(Some(branch));
        }
        let listing = self
            .git
            .command(["ls-remote", "--symref", "--end-of-options", remote, "HEAD"])
            .timeout(self.timeout)
            .cancel_on(cancel)
            .text()?;
        if let Some(branch) = listing.lines().find_map(parse_head_symref)
            && self.git.resolve(&format!("{prefix}{branch}"))?.is_some()
        {
            return Ok(Some(Branch::new(branch)));
        }
        Ok(None)
    }
}

/// Returns the branch in the line by which `git ls-remote --symref` says where `HEAD` points.
fn parse_head_symref(line: &str) -> Option<&str> {
    line.strip_prefix("ref: refs/heads/")?
        .strip_suffix("\tHEAD")
}

/// Picks a branch with a usual name, and prefers the current one. Failing that, it picks the
/// current branch. `branches` come newest first, so a stale `main` is passed over.
fn likely_base<'a>(
    branches: &[&'a str],
    current: Option<&'a str>,
    init_default: Option<&str>,
) -> Option<&'a str> {
    let is_usual = |branch: &str| USUAL_BASES.contains(&branch) || init_default == Some(branch);
    let current = current.filter(|current| branches.contains(current));
    if current.is_some_and(is_usual) {
        return current;
    }
    let newest_usual = branches.iter().copied().find(|branch| is_usual(branch));
    newest_usual.or(current)
}

#[cfg(test)]
mod tests {
    use super::likely_base;

    #[test]
    fn a_usual_name_wins_and_the_current_branch_breaks_ties() {
        let branches = ["fix", "develop", "main"];
        assert_eq!(likely_base(&branches, Some("main"), None), Some("main"));
        assert_eq!(likely_base(&branches, Some("fix"), None), Some("develop"));
        assert_eq!(likely_base(&branches, None, Some("fix")), Some("fix"));
        assert_eq!(likely_base(&["fix"], Some("fix"), None), Some("fix"));
        assert_eq!(likely_base(&[], Some("main"), None), None);
    }
}
