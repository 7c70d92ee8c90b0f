//! Shares a review's findings out among the pull requests, and posts them.

use orc_forge::{Pull, Remark};
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::pull_feedback::{self, Finding};
use sha2::{Digest, Sha256};

use super::change::RepoChange;
use crate::pulls::Forges;
use crate::workspace::Workspace;

/// The review for one pull request.
pub struct Draft<'a> {
    repo: &'a RepoName,
    pull: &'a Pull,
    body: String,
    remarks: Vec<Remark>,
}

/// Returns a review for each pull request, such that every finding is in exactly one.
pub fn drafts<'a>(repos: &'a [RepoChange], summary: &str, findings: &[Finding]) -> Vec<Draft<'a>> {
    let with_pulls: Vec<_> = repos
        .iter()
        .filter(|change| !change.pulls.is_empty())
        .collect();
    let has_pulls = |repo: &RepoName| with_pulls.iter().any(|change| change.repo.name == *repo);
    let mut drafts = Vec::new();
    for (index, change) in with_pulls.iter().enumerate() {
        // The first repo also takes the findings in repos that have no pull request.
        let belongs_here = |finding: &&Finding| {
            finding.repo == change.repo.name || (index == 0 && !has_pulls(&finding.repo))
        };
        let own_findings = findings.iter().filter(belongs_here).collect();
        drafts.extend(stack_drafts(change, summary, own_findings));
    }
    drafts
}

/// Returns the reviews for one repo's stack, from the top down.
///
/// A finding goes on the highest pull request whose diff shows its line, since the top has the line
/// numbers of the tree that was reviewed. Any other goes in the text of the bottom review.
fn stack_drafts<'a>(
    change: &'a RepoChange,
    summary: &str,
    mut findings: Vec<&Finding>,
) -> Vec<Draft<'a>> {
    let repo = &change.repo.name;
    let mut drafts = Vec::new();
    for entry in change.pulls.iter().rev() {
        let mut remarks = Vec::new();
        for finding in std::mem::take(&mut findings) {
            match remark_on_diff(finding, repo, &entry.diff) {
                Some(remark) => remarks.push(remark),
                None => findings.push(finding),
            }
        }
        drafts.push(Draft {
            repo,
            pull: &entry.pull,
            body: format!("{summary}\n"),
            remarks,
        });
    }
    if let Some(bottom) = drafts.last_mut() {
        for finding in findings {
            bottom.body += &format!("\n- {}: {}", finding.place(), finding.body);
        }
    }
    drafts
}

/// Returns the finding as a remark, if it is on a line that this diff of `repo` shows.
fn remark_on_diff(finding: &Finding, repo: &RepoName, diff: &str) -> Option<Remark> {
    let path = finding.path.as_ref()?;
    let line = finding.line?;
    if finding.repo != *repo || !pull_feedback::shows(diff, path, line) {
        return None;
    }
    Some(Remark {
        path: path.clone(),
        line,
        body: finding.body.clone(),
    })
}

impl Draft<'_> {
    /// Posts the review, unless it is the one that was last posted for the same head.
    pub fn post_once(&self, ws: &Workspace, forges: &Forges) -> Result<()> {
        let key = format!("reviewed {}", self.pull.url);
        let fingerprint = self.fingerprint();
        if ws.store.read(|db| db.meta(&key))?.as_ref() == Some(&fingerprint) {
            return Ok(());
        }
        let body = format!("Review by an agent. {}", self.body);
        forges
            .of(self.repo)?
            .forge
            .review(self.pull, body.trim_end(), &self.remarks)?;
        ws.store.write(|db| db.set_meta(&key, &fingerprint))
    }

    /// Returns a text that identifies this review of this head. It is stored, so renaming `Remark`
    /// or a field would repost the last review once.
    fn fingerprint(&self) -> String {
        let hash = Sha256::digest(format!("{}{:?}", self.body, self.remarks));
        format!("{} {}", self.pull.head, hex::encode(hash))
    }
}
