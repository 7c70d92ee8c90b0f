//! Tells what a job's rules allow, so that orc can explain why the job has failed.

use std::path::{Path, PathBuf};

use super::{Rules, defaults};

impl Rules {
    pub fn may_read(&self, path: &Path) -> bool {
        let path = resolved(path);
        self.grants(&self.readable, &path)
            || self.grants(&self.writable, &path)
            || !self.hides(&path)
    }

    pub fn may_write(&self, path: &Path) -> bool {
        self.grants(&self.writable, &resolved(path))
    }

    /// Tells whether the job may connect to the unix socket at `path`.
    pub fn may_connect(&self, path: &Path) -> bool {
        let path = resolved(path);
        covers(&self.sockets, &path) || covers(&self.writable, &path)
    }

    /// Tells whether one of `granted` covers the canonical `path`, with nothing hidden in between.
    fn grants(&self, granted: &[PathBuf], path: &Path) -> bool {
        let grant = innermost(granted, path);
        grant.is_some() && grant >= innermost(&self.hidden, path)
    }

    fn hides(&self, path: &Path) -> bool {
        #[cfg(target_os = "macos")]
        for folder in super::seatbelt::SHARED_FOLDERS {
            if path.starts_with(resolved(Path::new(folder))) {
                return !covers(&self.devices, path);
            }
        }
        let is_shared = cfg!(target_os = "linux") && covers(&defaults::shared_folders(), path);
        is_shared || covers(&self.hidden, path)
    }
}

/// Tells whether the canonical `path` is one of `rules`, or lies below one.
fn covers(rules: &[PathBuf], path: &Path) -> bool {
    innermost(rules, path).is_some()
}

/// Returns the deepest of `rules` that covers the canonical `path`.
fn innermost(rules: &[PathBuf], path: &Path) -> Option<PathBuf> {
    let canonical = rules.iter().map(|rule| resolved(rule));
    canonical.filter(|rule| path.starts_with(rule)).max()
}

/// Returns the canonical form of `path`, whose last parts need not exist.
fn resolved(path: &Path) -> PathBuf {
    for ancestor in path.ancestors() {
        if let Ok(canonical) = ancestor.canonicalize()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return canonical.join(rest);
        }
    }
    path.into()
}
