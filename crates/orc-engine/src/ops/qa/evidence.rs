//! The folders `qa/`: a repo's own for its checks, and the workspace's for the rest and the verdict.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::records::Flow;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::Report;
use crate::views;
use crate::workspace::Workspace;

pub struct Evidence<'a> {
    ws: &'a Workspace,
    flow: &'a Flow,
}

impl<'a> Evidence<'a> {
    /// Clears away that of the last run, which is about other commits.
    pub fn begin(ws: &'a Workspace, flow: &'a Flow) -> Result<Self> {
        let evidence = Self { ws, flow };
        let levels = flow.parts.iter().map(|part| Some(&part.repo)).chain([None]);
        let last: Vec<_> = levels
            .flat_map(|repo| views::qa_evidence(&evidence.folder(repo)))
            .collect();
        last.iter()
            .try_for_each(|file| files::remove(file))
            .map(|()| evidence)
    }

    pub fn folder(&self, repo: Option<&RepoName>) -> PathBuf {
        let root = repo
            .and_then(|name| self.ws.repo(name).ok())
            .map_or(self.ws.root(), |repo| &repo.root);
        views::pages_dir(root, self.flow).join("qa")
    }

    /// Copies a file from the store's folder, if it is still there.
    pub fn keep(
        &self,
        repo: Option<&RepoName>,
        name: impl AsRef<Path>,
        file: &Path,
    ) -> Result<Option<PathBuf>> {
        let (from, to) = (self.ws.store.dir().join(file), self.folder(repo).join(name));
        files::is_real_file(&from)
            .then(|| files::copy(&from, &to).map(|()| to))
            .transpose()
    }

    pub fn conclude(&self, report: &Report) -> Result<()> {
        let path = report.evidence.join("verdict.json");
        let mut json = serde_json::to_value(report).at("write", &path)?;
        json.as_object_mut()
            .map(|fields| fields.shift_remove("tasks"));
        files::replace(&report.evidence.join("report.md"), page(report))?;
        files::replace(&path, format!("{json:#}\n"))
    }
}

fn page(
    Report {
        flow,
        verdict,
        commits,
        steps,
        at,
        ..
    }: &Report,
) -> String {
    let mut text = format!("# QA of {flow}: {verdict}\n\n{at}\n\n## Commits\n\n");
    text.extend(
        commits
            .iter()
            .map(|(repo, commit)| format!("- {repo}: {commit}\n")),
    );
    text.push_str("\n## Steps\n\n");
    for step in steps {
        let place = step
            .repo
            .as_ref()
            .map(|repo| format!(" in {repo}"))
            .unwrap_or_default();
        let _ = writeln!(
            text,
            "- [{}] {}{place}: {}",
            if step.passed { 'x' } else { ' ' },
            step.kind,
            step.name
        );
        text.extend(step.detail.lines().map(|line| format!("  > {line}\n")));
    }
    text
}
