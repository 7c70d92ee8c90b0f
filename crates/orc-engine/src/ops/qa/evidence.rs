//! Writes the `qa/` folders. Each repo's holds the logs of its own checks, and the workspace's
//! holds the rest.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::records::Flow;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::report::Report;
use crate::views;
use crate::workspace::Workspace;

/// The evidence folders of one flow.
pub(super) struct Evidence<'a> {
    ws: &'a Workspace,
    flow: &'a Flow,
}

impl<'a> Evidence<'a> {
    /// Removes the evidence of the last run, which is about other commits.
    pub fn clear(ws: &'a Workspace, flow: &'a Flow) -> Result<Self> {
        let evidence = Self { ws, flow };
        let repos = flow.parts.iter().map(|part| Some(&part.repo));
        for repo in repos.chain([None]) {
            for file in views::qa_evidence(&evidence.folder(repo)) {
                files::remove(&file)?;
            }
        }
        Ok(evidence)
    }

    /// Returns the folder of `repo`, or with `None` that of the workspace.
    pub fn folder(&self, repo: Option<&RepoName>) -> PathBuf {
        let root = match repo.map(|name| self.ws.repo(name)) {
            Some(Ok(repo)) => repo.root.as_path(),
            _ => self.ws.root(),
        };
        views::pages_dir(root, self.flow).join("qa")
    }

    /// Copies `file` from the store's folder, and returns the copy's path. Returns `None` if the
    /// file is gone.
    pub fn keep(
        &self,
        repo: Option<&RepoName>,
        name: impl AsRef<Path>,
        file: &Path,
    ) -> Result<Option<PathBuf>> {
        let original = self.ws.store.dir().join(file);
        if !files::is_real_file(&original) {
            return Ok(None);
        }
        let copy = self.folder(repo).join(name);
        files::copy(&original, &copy)?;
        Ok(Some(copy))
    }
}

/// Writes `report.md` for people and `verdict.json` for programs.
pub(super) fn write_verdict(report: &Report) -> Result<()> {
    let json_path = report.evidence.join("verdict.json");
    let mut json = serde_json::to_value(report).at("write", &json_path)?;
    if let Some(fields) = json.as_object_mut() {
        fields.shift_remove("tasks");
    }
    files::replace(&report.evidence.join("report.md"), markdown(report))?;
    files::replace(&json_path, format!("{json:#}\n"))
}

/// Returns the text of `report.md`: the verdict, the commits, and a checklist of the steps.
fn markdown(report: &Report) -> String {
    let mut text = format!(
        "# QA of {}: {}\n\n{}\n\n## Commits\n\n",
        report.flow, report.verdict, report.at
    );
    for (repo, commit) in &report.commits {
        text.push_str(&format!("- {repo}: {commit}\n"));
    }
    text.push_str("\n## Steps\n\n");
    for step in &report.steps {
        let mark = if step.passed { 'x' } else { ' ' };
        let place = match &step.repo {
            Some(repo) => format!(" in {repo}"),
            None => String::new(),
        };
        text.push_str(&format!("- [{mark}] {}{place}: {}\n", step.kind, step.name));
        for line in step.detail.lines() {
            text.push_str(&format!("  > {line}\n"));
        }
    }
    text
}
