//! Reads the commands of a repo's CI workflows, as hints of what the project really runs.

use yaml_rust2::{Yaml, YamlLoader};

use super::RepoFiles;
use super::commands::simple_commands;

const WORKFLOW_FOLDERS: &[&str] = &[
    ".github/workflows/",
    ".gitea/workflows/",
    ".forgejo/workflows/",
    ".gitlab/",
];

/// A job or a step with one of these words in its name does not test.
const RELEASE_WORDS: &[&str] = &["deploy", "publish", "release"];

pub(super) struct CiCommand {
    /// Where it runs, from the top of the repo.
    pub folder: String,
    /// A word that depends on an expression or a variable holds a `$`.
    pub words: Vec<String>,
}

/// Returns the commands of all workflows. A malformed file gives no hints.
pub(super) fn read(repo: &RepoFiles) -> Vec<CiCommand> {
    let mut commands = Vec::new();
    for path in repo.paths.iter().filter(|path| is_workflow(path)) {
        for document in YamlLoader::load_from_str(&repo.text(path)).unwrap_or_default() {
            collect(&document, "", &mut commands);
        }
    }
    commands
}

fn is_workflow(path: &str) -> bool {
    let is_in_folder = WORKFLOW_FOLDERS.iter().any(|start| path.starts_with(start));
    let is_yaml = path.ends_with(".yml") || path.ends_with(".yaml");
    path == ".gitlab-ci.yml" || (is_in_folder && is_yaml && !is_for_release(path))
}

fn is_for_release(name: &str) -> bool {
    let name = name.to_lowercase();
    RELEASE_WORDS.iter().any(|word| name.contains(word)) && !name.contains("test")
}

/// Adds the commands in `node` and below it, which run in `folder` unless they name another.
fn collect(node: &Yaml, folder: &str, commands: &mut Vec<CiCommand>) {
    for item in node.as_vec().into_iter().flatten() {
        collect(item, folder, commands);
    }
    let Some(entries) = node.as_hash() else {
        return;
    };
    let folder = node["working-directory"]
        .as_str()
        .or(node["defaults"]["run"]["working-directory"].as_str())
        .unwrap_or(folder);
    for (key, value) in entries {
        let key = key.as_str().unwrap_or_default();
        let label = value["stage"].as_str().unwrap_or(key);
        if matches!(key, "run" | "script" | "before_script") && value.as_hash().is_none() {
            if !node["name"].as_str().is_some_and(is_for_release) {
                add_script(&script_text(value), folder, commands);
            }
        } else if key != "with" && !is_for_release(label) {
            collect(value, folder, commands);
        }
    }
}

fn script_text(node: &Yaml) -> String {
    match node.as_vec() {
        Some(lines) => Vec::from_iter(lines.iter().map(script_text)).join("\n"),
        None => node.as_str().unwrap_or_default().to_owned(),
    }
}

fn add_script(script: &str, folder: &str, commands: &mut Vec<CiCommand>) {
    let mut folder = folder.to_owned();
    for words in simple_commands(&without_expressions(script)) {
        if let [program, target] = &words[..]
            && program == "cd"
        {
            folder = format!("{folder}/{target}");
        } else {
            let folder = folder.clone();
            commands.push(CiCommand { folder, words });
        }
    }
}

/// Replaces each `${{ }}` with a variable that has no known value.
fn without_expressions(script: &str) -> String {
    let mut pieces = script.split("${{");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        text.push_str("$_");
        text.push_str(piece.split_once("}}").map_or("", |(_, rest)| rest));
    }
    text
}
