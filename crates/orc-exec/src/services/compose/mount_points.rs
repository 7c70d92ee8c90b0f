//! Creates the mount points that lie inside a bind mount of a tree.
//!
//! Docker would create them itself, but it cannot in a mount that is read-only.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_sys::files;
use serde_json::Value;

struct Mount {
    /// The path in the container.
    target: PathBuf,
    /// The path on this machine, if it is a bind mount.
    source: Option<PathBuf>,
    is_file: bool,
}

/// Creates the missing mount points of `service`. Nothing is created outside `trees`.
pub(super) fn create(service: &Value, trees: &[PathBuf]) -> Result<()> {
    let mounts = mounts_of(service);
    for inner in &mounts {
        let enclosing = mounts
            .iter()
            .filter(|outer| outer.target != inner.target && inner.target.starts_with(&outer.target))
            .max_by_key(|outer| outer.target.as_os_str().len());
        if let Some(outer) = enclosing
            && let Some(source) = &outer.source
            && let Ok(below) = inner.target.strip_prefix(&outer.target)
        {
            let source = source.canonicalize().unwrap_or_else(|_| source.clone());
            create_in_trees(&source.join(below), inner.is_file, trees)?;
        }
    }
    Ok(())
}

/// Returns all that is mounted in the containers of `service`.
fn mounts_of(service: &Value) -> Vec<Mount> {
    let entries = |key: &str| service[key].as_array().cloned().unwrap_or_default();
    let mut mounts = Vec::new();
    for volume in entries("volumes") {
        let source = match volume["source"].as_str() {
            Some(source) if volume["type"] == "bind" => Some(PathBuf::from(source)),
            _ => None,
        };
        mounts.push(Mount {
            target: container_path(volume["target"].as_str().unwrap_or_default()),
            is_file: source
                .as_ref()
                .is_some_and(|it| it.exists() && !it.is_dir()),
            source,
        });
    }
    for tmpfs in entries("tmpfs") {
        let with_options = tmpfs.as_str().unwrap_or_default();
        mounts.push(Mount {
            target: container_path(with_options.split(':').next().unwrap_or_default()),
            source: None,
            is_file: false,
        });
    }
    for file in [entries("secrets"), entries("configs")].concat() {
        mounts.push(Mount {
            target: container_path(file["target"].as_str().unwrap_or_default()),
            source: None,
            is_file: true,
        });
    }
    mounts.retain(|mount| mount.target.is_absolute());
    mounts
}

/// Reads a path in Compose's normal form, in which a dollar sign is doubled.
fn container_path(written: &str) -> PathBuf {
    files::without_dots(Path::new(&written.replace("$$", "$")))
}

/// Creates an empty file or folder at `path`, unless something is there, or the way to it leaves
/// the trees or leads through a symlink.
fn create_in_trees(path: &Path, is_file: bool, trees: &[PathBuf]) -> Result<()> {
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok());
    let Some(existing) = existing else {
        return Ok(());
    };
    let is_in_trees = files::without_dots(path) == path
        && trees.iter().any(|it| files::is_plain_folder(it, existing));
    if existing == path || !is_in_trees {
        return Ok(());
    }
    if is_file {
        files::write(path, "")
    } else {
        files::create_dir(path)
    }
}
