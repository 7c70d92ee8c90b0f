//! Tries out what a run will ask of git, and leaves no trace in the repo.

use std::collections::BTreeMap;

use orc_model::error::Result;
use orc_sys::files::IoContext;
use orc_sys::process::{Cancel, Input};

use crate::Repo;
use crate::command::{Git, fields};

impl Git {
    pub fn version(&self) -> Result<String> {
        self.command(["version"]).text()
    }
}

impl Repo {
    /// Whether `remote` answers in time, and without asking for input.
    pub fn reach(&self, remote: &str, cancel: &Cancel) -> Result<()> {
        self.git
            .command(["ls-remote", "--end-of-options", remote, "HEAD"])
            .within(self.patience, Some(cancel))
            .run()
    }

    /// The name and address that commits would carry.
    pub fn identity(&self) -> Result<Option<String>> {
        let output = self
            .git
            .command(["var", "GIT_COMMITTER_IDENT"])
            .expecting(&[0, 128])?;
        let said = String::from_utf8_lossy(&output.stdout);
        Ok(said.rfind('>').map(|end| said[..=end].to_owned()))
    }

    /// Signs an empty commit, whose object goes to a scratch folder.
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
        sign.within(self.patience, Some(cancel)).run()
    }

    /// The filters that tracked files ask for, each with the commands that are configured for it.
    pub fn filters_in_use(&self) -> Result<BTreeMap<String, Vec<&str>>> {
        let mut filters = BTreeMap::new();
        let Some(checkout) = self.checkout_at(&self.root)? else {
            return Ok(filters);
        };
        let files = checkout.git.command(["ls-files", "-z"]).bytes()?;
        let answer = checkout
            .git
            .command(["check-attr", "-z", "--stdin", "filter"])
            .input(Input::Bytes(files))
            .bytes()?;
        let config = self.config()?;
        // Each answer is a path, the attribute's name and its value.
        let values = answer
            .split(|byte| *byte == 0)
            .skip(2)
            .step_by(3)
            .flat_map(fields)
            .map(String::from_utf8_lossy);
        for name in
            values.filter(|value| !["unspecified", "unset", "set"].contains(&value.as_ref()))
        {
            filters.entry(name.into_owned()).or_insert_with_key(|name| {
                let command = |key| config.get(&format!("filter.{name}.{key}"));
                ["process", "smudge", "clean"]
                    .into_iter()
                    .filter_map(command)
                    .collect()
            });
        }
        Ok(filters)
    }
}
