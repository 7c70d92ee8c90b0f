//! Parses the output of `git config --list`, and looks keys up in it.

use crate::parse::nul_fields;

/// Keys and values, in the order in which git read them.
#[derive(Debug, Default)]
pub struct GitConfig {
    entries: Vec<(String, String)>,
    /// The places of those entries that come from the user's global files.
    global: Vec<usize>,
}

impl GitConfig {
    /// Parses the output of `git config --list --show-scope -z`.
    pub fn parse(listing: &[u8]) -> Self {
        let fields: Vec<_> = nul_fields(listing).map(String::from_utf8_lossy).collect();
        let mut entries = Vec::new();
        let mut global = Vec::new();
        for pair in fields.chunks_exact(2) {
            let scope = &pair[0];
            // A key without a value means "true".
            let (key, value) = pair[1].split_once('\n').unwrap_or((&pair[1], "true"));
            // orc sets this on every command, and it would hide the user's value.
            let is_set_by_orc = scope == "command" && key == "core.hookspath";
            if scope == "global" {
                global.push(entries.len());
            }
            if !is_set_by_orc {
                entries.push((key.to_owned(), value.to_owned()));
            }
        }
        Self { entries, global }
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.entries
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Returns the entries of the user's global files, and of the files that those include.
    pub fn global_entries(&self) -> impl Iterator<Item = &(String, String)> {
        self.global.iter().map(|index| &self.entries[*index])
    }

    /// Returns the last value of `key`, whose section and name are in lower case as git prints
    /// them.
    pub fn get(&self, key: &str) -> Option<&str> {
        let (_, value) = self.entries().rfind(|(name, _)| *name == key)?;
        Some(value)
    }

    pub fn get_all(&self, key: &str) -> Vec<&str> {
        self.entries()
            .filter(|(name, _)| *name == key)
            .map(|(_, value)| value)
            .collect()
    }

    /// Returns whether `key` is set, and to something that git does not read as false.
    pub fn is_on(&self, key: &str) -> bool {
        let value = self.get(key).unwrap_or_default().to_lowercase();
        !["false", "no", "off", "0", ""].contains(&value.as_str())
    }

    /// Returns whether `key` is set, and to something that git reads as false.
    pub fn is_off(&self, key: &str) -> bool {
        self.get(key).is_some() && !self.is_on(key)
    }

    /// Returns each name for which `<section>.<name>.<key>` is set, such as the remotes.
    pub fn subsections(&self, section: &str, key: &str) -> Vec<&str> {
        let prefix = format!("{section}.");
        let suffix = format!(".{key}");
        let mut names: Vec<_> = self
            .entries()
            .filter_map(|(key, _)| key.strip_prefix(&prefix)?.strip_suffix(&suffix))
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

#[cfg(test)]
mod tests {
    use super::GitConfig;

    #[test]
    fn the_hooks_path_that_orc_sets_is_left_out() {
        let config = GitConfig::parse(
            b"local\0core.hookspath\n.husky\0command\0core.hookspath\n/dev/null\0",
        );
        assert_eq!(config.get("core.hookspath"), Some(".husky"));
    }

    #[test]
    fn the_last_value_counts_and_a_bare_key_is_on() {
        let config = GitConfig::parse(b"global\0a.b\nOff\0local\0a.b\0local\0a.c\n\0");
        assert_eq!(config.get_all("a.b"), ["Off", "true"]);
        assert!(config.is_on("a.b"));
        assert!(!config.is_on("a.c"));
        assert!(!config.is_on("a.unset"));
    }

    #[test]
    fn a_subsection_may_hold_dots() {
        let config = GitConfig::parse(b"local\0remote.my.fork.url\nx\0");
        assert_eq!(config.subsections("remote", "url"), ["my.fork"]);
    }
}
