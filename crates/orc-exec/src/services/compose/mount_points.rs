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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_mount_gets_its_mount_point_in_the_nearest_bind_mount() {
        let scratch = tempfile::tempdir().unwrap();
        let tree = scratch.path().canonicalize().unwrap();
        files::write(&tree.join("dev.env"), "kept").unwrap();
        let service = json!({
            "volumes": [
                {"type": "bind", "source": tree, "target": "/app/"},
                {"type": "volume", "target": "/app/node_modules"},
                {"type": "volume", "target": "/app/node_modules/.cache"},
                {"type": "bind", "source": tree.join("dev.env"), "target": "/app/conf/.env"},
                {"type": "bind", "source": tree.join("new"), "target": "/new"},
                {"type": "tmpfs", "target": "/new/tmp"},
                {"type": "volume", "target": "/application"},
            ],
            "tmpfs": ["/app/run:size=1m"],
            "secrets": [{"target": "/app/key"}, {"target": "/app/dev.env"}, {"source": "other"}],
        });
        create(&service, std::slice::from_ref(&tree)).unwrap();
        for folder in ["node_modules", "new/tmp", "run"] {
            assert!(tree.join(folder).is_dir(), "{folder}");
        }
        assert!(tree.join("conf/.env").is_file() && tree.join("key").is_file());
        assert!(!tree.join("node_modules/.cache").exists());
        assert_eq!(files::children(&tree).len(), 6);
        assert_eq!(std::fs::read(tree.join("dev.env")).unwrap(), b"kept");
    }

    #[test]
    fn nothing_is_created_outside_the_trees() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (tree, outside) = (root.join("tree"), root.join("outside"));
        files::create_dir(&tree).unwrap();
        files::create_dir(&outside).unwrap();
        std::os::unix::fs::symlink(&outside, tree.join("link")).unwrap();
        let service = json!({"volumes": [
            {"type": "bind", "source": tree, "target": "/app"},
            {"type": "volume", "target": "/app/link/a"},
            {"type": "volume", "target": "/app/../outside/b"},
            {"type": "bind", "source": outside, "target": "/allowed"},
            {"type": "volume", "target": "/allowed/c"},
        ]});
        create(&service, &[tree]).unwrap();
        assert!(files::children(&outside).is_empty());
    }
}
