//! Tests of what is proposed for small repos.

mod compiled;
mod layout;
mod node;
mod python;

use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

/// Returns the projects of a repo, on a machine that lacks the programs in `missing`.
fn projects_without(missing: &str, files: Files) -> Vec<Project> {
    let mut files = files.to_vec();
    files.push((
        ".gitignore",
        "/target/\nnode_modules\n.venv/\nbuild\n.gradle\n",
    ));
    let proposal = propose(&RepoFiles {
        paths: &files.iter().map(|(path, _)| (*path).to_owned()).collect(),
        read: &|wanted| {
            let (_, text) = files.iter().find(|(path, _)| *path == wanted)?;
            Some(text.as_bytes().to_vec())
        },
        is_installed: &|program| !commands::is_one_of(program, missing),
    });
    proposal.projects
}

fn projects(files: Files) -> Vec<Project> {
    projects_without("", files)
}

#[track_caller]
fn first(files: Files) -> Candidate {
    projects(files).remove(0).candidates.remove(0)
}

#[track_caller]
fn proposes(files: Files, checks: &[&str], setup: Option<&str>) {
    let projects = projects(files);
    let chosen = || projects.iter().map(|project| &project.candidates[0]);
    assert_eq!(Vec::from_iter(chosen().flat_map(|one| &one.tests)), checks);
    assert_eq!(joint_setup(chosen()).as_deref(), setup);
}

/// Returns a GitHub workflow with one step for each command.
fn workflow(commands: &[&str]) -> String {
    let steps = commands.iter().map(|run| format!("      - run: {run}\n"));
    format!(
        "on: push\njobs:\n  test:\n    steps:\n{}",
        String::from_iter(steps)
    )
}

const CI: &str = ".github/workflows/ci.yml";
