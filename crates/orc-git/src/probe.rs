//! Tries out what a run will ask of git, and leaves no trace in the repo.

use std::collections::BTreeMap;

use orc_model::error::Result;
use orc_sys::files::IoContext;
use orc_sys::process::Cancel;

use crate::parse::attribute_values;
use crate::{Git, Repo};

impl Git {
    pub fn version(&self) -> Result<String> {
        self.command(["version"]).text()
    }
}

impl Repo {
    /// Fails unless `remote` answers in time, and without asking for input.
    pub fn probe_remote(&self, remote: &str, cancel: &Cancel) -> Result<()> {
        self.git
            .command(["ls-remote", "--end-of-options", remote, "HEAD"])
            .timeout(self.timeout)
            .cancel_on(cancel)
            .run()
    }

    /// Returns the name and the address that commits would carry.
    pub fn identity(&self) -> Result<Option<String>> {
        let output = self
            .git
            .command(["var", "GIT_COMMITTER_IDENT"])
            .expecting(&[0, 128])?;
        let identity = String::from_utf8_lossy(&output.stdout);
        Ok(identity.rfind('>').map(|end| identity[..=end].to_owned()))
    }

    /// Signs an empty commit, whose object goes to a temporary folder.
    pub fn try_signing(&self, cancel: &Cancel) -> Result<()> {
        let objects = tempfile::tempdir().at("create", "a temporary folder")?;
        let command = |args: &[&str]| {
            self.git
                .command(args)
                .env("GIT_OBJECT_DIRECTORY", objects.path())
        };
        let tree = command(&["mktree"]).oid()?;
        let mut sign = command(&["commit-tree", "-S", "-m", "Signing test", tree.as_str()]);
        if self.identity()?.is_none() {
            sign = sign
                .setting("user.name=orc")
                .setting("user.email=orc@localhost");
        }
        sign.timeout(self.timeout).cancel_on(cancel).run()
    }

    /// Returns the filters that tracked files ask for, each with its configured commands.
    pub fn filters_in_use(&self) -> Result<BTreeMap<String, Vec<&str>>> {
        let mut filters = BTreeMap::new();
        let Some(checkout) = self.checkout_at(&self.root)? else {
            return Ok(filters);
        };
        let files = checkout.git.command(["ls-files", "-z"]).bytes()?;
        let answers = checkout
            .git
            .command(["check-attr", "-z", "--stdin", "filter"])
            .stdin(files)
            .bytes()?;
        let config = self.config()?;
        for name in attribute_values(&answers).map(String::from_utf8_lossy) {
            let names_no_filter = ["", "unspecified", "unset", "set"].contains(&name.as_ref());
            if names_no_filter || filters.contains_key(name.as_ref()) {
                continue;
            }
            let commands = ["process", "smudge", "clean"]
                .into_iter()
                .filter_map(|key| config.get(&format!("filter.{name}.{key}")))
                .collect();
            filters.insert(name.into_owned(), commands);
        }
        Ok(filters)
    }
}
