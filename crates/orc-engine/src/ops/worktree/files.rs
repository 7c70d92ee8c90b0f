//! Reads and writes files in a client's worktree, and nowhere else.

use std::path::{Component, Path, PathBuf};

use orc_model::error::{Code, Error, Result};
use orc_model::file_names::fold;
use orc_model::limits;
use orc_model::names::WorktreeId;
use orc_sys::files;
use schemars::JsonSchema;
use serde::Serialize;

use super::client::Client;
use super::method::Method;
use super::pages::TextPage;

const MAX_NAMES_LISTED: usize = 500;

#[derive(Debug, Serialize, JsonSchema)]
pub struct FileContent {
    pub path: PathBuf,
    pub content: String,
    /// The size of the whole file, if a page of it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_bytes: Option<u64>,
    /// The `cursor` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Written {
    pub path: PathBuf,
    pub bytes: usize,
}

impl Client {
    /// Reads a text file.
    ///
    /// A long file comes in pages only on request, since a client that took a page for the whole
    /// would write it back.
    pub fn read_file(&self, id: &WorktreeId, path: &Path, page: &TextPage) -> Result<FileContent> {
        self.admit(Method::ReadFile)?;
        let (worktree, _slot) = self.lock_worktree(id)?;
        let relative = path_in_tree(&worktree.path, path)?;
        let absolute = worktree.path.join(&relative);
        let name = format!("`{}`", path.display());
        let Ok(metadata) = absolute.symlink_metadata() else {
            return Err(
                Error::usage(Code::NotFound, format!("there is no file {name}"))
                    .hint("check the path, which counts from the top of the worktree"),
            );
        };
        if metadata.is_dir() {
            let message = format!("{name} is a folder, with: {}", list_folder(&absolute));
            return Err(Error::usage(Code::NotAFile, message).hint("name a file in it"));
        }
        if metadata.len() > limits::MCP_FILE_PAGE.max as u64 && !page.is_asked_for() {
            return Err(
                Error::usage(Code::TooLarge, limits::MCP_FILE_PAGE.exceeded_by(&name)).hint(
                    "pass an empty `cursor` to read it in pages, or search it with `run_command`",
                ),
            );
        }
        let (bytes, next_cursor) = page.of_file(&absolute)?;
        let Ok(content) = String::from_utf8(bytes) else {
            return Err(
                Error::usage(Code::NotText, format!("{name} is not UTF-8 text"))
                    .hint("look at it with `run_command`"),
            );
        };
        let is_paged = page.is_asked_for() || next_cursor.is_some();
        Ok(FileContent {
            path: relative,
            content,
            total_bytes: is_paged.then_some(metadata.len()),
            next_cursor,
        })
    }

    /// Writes a file in the worktree, and creates its folder if need be. A path that leaves the
    /// worktree, or goes through a symlink or a `.git`, is refused.
    pub fn write_file(&self, id: &WorktreeId, path: &Path, content: &str) -> Result<Written> {
        let (worktree, _slot) = self.lock_for_change(Method::WriteFile, id)?;
        let path = path_in_tree(&worktree.path, path)?;
        files::write(&worktree.path.join(&path), content)?;
        Ok(Written {
            path,
            bytes: content.len(),
        })
    }
}

/// Returns the names in `folder` on one line, without `.git`, and no more than `MAX_NAMES_LISTED`
/// of them.
fn list_folder(folder: &Path) -> String {
    let mut names: Vec<String> = files::children(folder)
        .iter()
        .filter_map(|child| child.file_name())
        .filter(|name| *name != ".git")
        .map(|name| name.to_string_lossy().into_owned())
        .collect();
    if names.len() > MAX_NAMES_LISTED {
        let more = names.len() - MAX_NAMES_LISTED;
        names.truncate(MAX_NAMES_LISTED);
        names.push(format!("and {more} more, which `run_command` can list"));
    }
    names.join(", ")
}

/// Returns `path` relative to the top of `tree`, or fails if it could lead anywhere else.
///
/// The caller holds the slot, so no command can swap a folder for a link between this check and the
/// use of the path.
fn path_in_tree(tree: &Path, path: &Path) -> Result<PathBuf> {
    let refused = |why: &str| {
        Error::usage(Code::PathRefused, format!("`{}` {why}", path.display()))
            .hint("use a plain path from the top of the worktree")
    };
    let mut relative = PathBuf::new();
    // The prefix is compared by components, so `…/work-10` does not count as inside `…/work-1`.
    for component in path.strip_prefix(tree).unwrap_or(path).components() {
        match component {
            Component::CurDir => continue,
            Component::Normal(name) if fold(&name.to_string_lossy()) == ".git" => {
                return Err(refused("is in a git directory"));
            }
            Component::Normal(name) => relative.push(name),
            _ => return Err(refused("leaves the worktree")),
        }
        if let Ok(metadata) = tree.join(&relative).symlink_metadata()
            && !metadata.is_dir()
            && !metadata.is_file()
        {
            return Err(refused("is, or goes through, a symlink or a special file"));
        }
    }
    if !files::is_real_dir(tree) {
        let message = format!("{} has vanished", tree.display());
        return Err(Error::failed(Code::TreeLost, message).hint("clean it up, and make another"));
    }
    Ok(relative)
}
