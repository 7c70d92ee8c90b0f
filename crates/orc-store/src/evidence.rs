//! The evidence of patch sets and flows, and the tests that have been flaky.

use orc_model::error::Result;
use orc_model::evidence::Evidence;
use orc_model::names::{FlowId, Oid, PatchSetId, RepoName};
use orc_model::records::FlakyTest;
use rusqlite::params;

use crate::row::{Columns, to_json};
use crate::{Db, now};

impl Db<'_> {
    pub fn attach_evidence(&self, id: &PatchSetId, evidence: &Evidence) -> Result<()> {
        let sql = "UPDATE patch_sets SET evidence = ? WHERE id = ?";
        self.execute(sql, [&to_json(evidence), id.as_str()])
    }

    /// Returns the patch sets with which the flow's tasks have landed on its branches.
    pub fn landed_patch_sets_of_tasks(&self, flow: &FlowId) -> Result<Vec<PatchSetId>> {
        let sql = "SELECT patch_set FROM tasks
                   WHERE flow = ? AND resolution = 'landed' AND patch_set IS NOT NULL";
        self.names(sql, [flow.as_str()])
    }

    /// Returns the evidence from the last time that the flow was checked against the base of
    /// `repo`.
    pub fn flow_evidence(&self, flow: &FlowId, repo: &RepoName) -> Result<Option<Evidence>> {
        let sql = "SELECT evidence FROM flow_evidence WHERE flow = ? AND repo = ?";
        let found = self.one(sql, [flow.as_str(), repo.as_str()], |row| {
            row.json::<Option<Evidence>>("evidence")
        })?;
        Ok(found.flatten())
    }

    /// Stores what the latest checks of the flow against the base of `repo` have shown, for
    /// [`flow_evidence`](Self::flow_evidence). What a person has accepted is kept.
    pub fn set_flow_evidence(
        &self,
        flow: &FlowId,
        repo: &RepoName,
        evidence: &Evidence,
    ) -> Result<()> {
        let sql = "INSERT INTO flow_evidence (flow, repo, evidence) VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET evidence = ?3";
        self.execute(sql, [flow.as_str(), repo.as_str(), &to_json(evidence)])
    }

    /// Records that a person accepts all that the flow's branch in `repo` does to tests, up to
    /// `commit`.
    pub fn accept_test_changes(&self, flow: &FlowId, repo: &RepoName, commit: &Oid) -> Result<()> {
        let sql = "INSERT INTO flow_evidence (flow, repo, accepted_up_to) VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET accepted_up_to = ?3";
        self.execute(sql, [flow.as_str(), repo.as_str(), commit.as_str()])
    }

    /// Returns the commit up to which a person has accepted what the flow's branch in `repo` does
    /// to tests, if they have.
    pub fn test_changes_accepted_up_to(
        &self,
        flow: &FlowId,
        repo: &RepoName,
    ) -> Result<Option<Oid>> {
        let sql = "SELECT accepted_up_to FROM flow_evidence
                   WHERE flow = ? AND repo = ? AND accepted_up_to IS NOT NULL";
        Ok(self.names(sql, [flow.as_str(), repo.as_str()])?.pop())
    }

    /// Counts one more time that `test` has failed and then passed.
    ///
    /// `orc status` shows these counts.
    pub fn count_flaky_test(&self, repo: Option<&RepoName>, test: &str) -> Result<()> {
        let sql = "INSERT INTO flaky_tests VALUES (?1, ?2, 1, ?3)
                   ON CONFLICT DO UPDATE SET count = count + 1, last_at = ?3";
        self.execute(sql, params![repo.map_or("", RepoName::as_str), test, now()])
    }

    /// Returns the tests that have been flaky in the last 30 days, the most frequent first.
    pub fn flaky_tests(&self) -> Result<Vec<FlakyTest>> {
        let sql = "SELECT nullif(repo, '') AS repo, test, count, last_at FROM flaky_tests
                   WHERE last_at > date('now', '-30 days') ORDER BY count DESC, repo, test";
        self.all(sql, [], |row| {
            Ok(FlakyTest {
                repo: row.optional_text("repo")?,
                test: row.get("test")?,
                count: row.get("count")?,
                last_at: row.get("last_at")?,
            })
        })
    }
}
