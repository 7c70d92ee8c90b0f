//! Writes the files of a commit into a tree, and notices a filter that has failed.

use orc_model::error::{Code, Error, Result};

use crate::config::GitConfig;
use crate::{Git, Repo};

impl Repo {
    /// Makes the tracked files of `tree` those of `commit`, and writes only the ones that differ.
    ///
    /// If a filter fails, it fetches the commit's Git LFS files and tries once more.
    pub fn check_out_tree(&self, tree: &Git, commit: &str) -> Result<()> {
        match self.reset_files(tree, commit) {
            Err(error) if error.code == Code::Filter && self.fetch_lfs(commit)? => {
                self.reset_files(tree, commit)
            }
            result => result,
        }
    }

    /// Resets the index and the tracked files of `tree` to `commit`. It fails with the code
    /// `filter` if a filter has failed, even where git itself succeeds.
    fn reset_files(&self, tree: &Git, commit: &str) -> Result<()> {
        let output = tree
            .command(["read-tree", "--reset", "-u", commit])
            .expecting(&[0, 128])?;
        let has_failed = output.code != Some(0);
        let stderr = String::from_utf8_lossy(&output.stderr);
        let config = self.config()?;
        // If a filter that is not marked as required fails, git writes the files unfiltered and
        // succeeds.
        if (has_failed || stderr.contains("error:"))
            && let Some(filter) = filter_named_in(&stderr, config)
        {
            let message = format!(
                "the filter `{filter}` that files of `{}` need has failed: {}",
                self.name,
                stderr.trim()
            );
            let hint = "install the filter's program or fix what it reports, then try again";
            return Err(Error::failed(Code::Filter, message).hint(hint));
        }
        if has_failed {
            return Err(tree.failure("read-tree", &output.stderr));
        }
        Ok(())
    }
}

/// Returns a filter whose command for checking files out is quoted in git's `stderr`.
fn filter_named_in<'a>(stderr: &str, config: &'a GitConfig) -> Option<&'a str> {
    let is_quoted = |filter: &str, key: &str| {
        let command = config
            .get(&format!("filter.{filter}.{key}"))
            .unwrap_or_default();
        !command.is_empty() && stderr.contains(command.trim_end_matches(" %f"))
    };
    let mut filters = config.subsections("filter", "smudge");
    filters.extend(config.subsections("filter", "process"));
    filters
        .into_iter()
        .find(|filter| is_quoted(filter, "smudge") || is_quoted(filter, "process"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_filter_is_known_by_its_command() {
        let config =
            GitConfig::parse(b"local\0filter.a.smudge\n\0local\0filter.b.smudge\nunlock %f\0");
        assert_eq!(
            filter_named_in("error: external filter 'unlock' failed", &config),
            Some("b")
        );
        assert_eq!(filter_named_in("error: something else", &config), None);
    }
}
