//! The reports and logs that orc keeps beside a flow's pages.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::records::Flow;
use orc_sys::files;

use super::pages_dir;
use crate::workspace::Workspace;

/// The evidence in a flow's folder, apart from that in `qa/`.
const EVIDENCE: &[&str] = &[
    "env",
    "docker",
    "docker-env-state.json",
    "rfc.md",
    "diagnosis.md",
];

/// Returns what orc has written in a folder `qa/`. People and the plugin keep files there too.
pub fn qa_evidence(folder: &Path) -> Vec<PathBuf> {
    let mut paths = files::children(folder);
    paths.retain(|path| {
        let name = path.file_name().and_then(OsStr::to_str);
        name.is_some_and(is_qa_evidence)
    });
    paths
}

fn is_qa_evidence(name: &str) -> bool {
    match name.split_once('-') {
        Some((step, rest)) => step.parse::<u32>().is_ok() && rest.ends_with(".log"),
        None => matches!(name, "verdict.json" | "report.md" | "walk"),
    }
}

/// Moves the evidence of a flow that has been cleaned up to the store's folder, so that a later
/// flow can have its folders.
pub(super) fn archive(ws: &Workspace, flow: &Flow) -> Result<()> {
    let archive_dir = ws.store.dir().join("logs").join(flow.id.as_str());
    if !ws.place.lone {
        for part in &flow.parts {
            if let Ok(repo) = ws.repo(&part.repo) {
                let destination = archive_dir.join("repos").join(repo.name.as_str());
                move_evidence(&repo.root, flow, &destination)?;
            }
        }
    }
    move_evidence(ws.root(), flow, &archive_dir)
}

/// Moves the reports and logs that orc has written in the flow's folder under `root` to
/// `destination`. Other people's files stay.
fn move_evidence(root: &Path, flow: &Flow, destination: &Path) -> Result<()> {
    let folder = pages_dir(root, flow);
    for name in EVIDENCE {
        files::relocate(&folder.join(name), &destination.join(name))?;
    }
    let qa = folder.join("qa");
    for file in qa_evidence(&qa) {
        let name = file.file_name().unwrap_or_default();
        files::relocate(&file, &destination.join("qa").join(name))?;
    }
    // This fails, as it should, if others have files there.
    let _ = std::fs::remove_dir(&qa);
    files::remove_empty_parents(&qa, root);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_orcs_own_files_are_evidence() {
        for name in ["verdict.json", "walk", "01-check-api.log"] {
            assert!(is_qa_evidence(name), "{name}");
        }
        for name in ["notes.md", "my-run.log", "01-screenshot.png"] {
            assert!(!is_qa_evidence(name), "{name}");
        }
    }
}
