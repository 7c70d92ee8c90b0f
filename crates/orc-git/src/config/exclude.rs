//! Adds a pattern to a repo's `info/exclude`.

use orc_model::error::Result;
use orc_sys::files;

use crate::Repo;

impl Repo {
    /// Keeps `pattern` out of `git status` without touching a tracked file.
    pub fn exclude(&self, pattern: &str) -> Result<()> {
        let file = self.git_dir().join("info/exclude");
        let is_listed = |content: &[u8]| {
            String::from_utf8_lossy(content)
                .lines()
                .any(|line| line == pattern)
        };
        if files::read(&file)?.is_some_and(|content| is_listed(&content)) {
            return Ok(());
        }
        let _admin = self.admin_lock()?;
        // Another orc may have added the pattern while this one waited for the lock.
        let mut content = files::read(&file)?.unwrap_or_default();
        if is_listed(&content) {
            return Ok(());
        }
        if !content.is_empty() && !content.ends_with(b"\n") {
            content.push(b'\n');
        }
        content.extend(format!("{pattern}\n").as_bytes());
        files::replace(&file, content)
    }
}
