//! Gives a remote its remote-tracking branches where the repo's configuration does not.
//!
//! `git clone --bare` sets no fetch refspec, so a fetch brings nothing. `git clone --mirror` sets one that overwrites
//! the local branches, and with them any work that has landed there. The configuration itself is left as it is.

use orc_model::error::Result;

use crate::command::GitCommand;

impl GitCommand<'_> {
    /// Has a fetch or a push update `refs/remotes/<remote>/`, and no local branch.
    pub(super) fn with_remote_tracking(self) -> Result<Self> {
        let verb = self.verb();
        if !["fetch", "push"].contains(&verb.as_str()) || self.git().is_confined() {
            return Ok(self);
        }
        let (config, arguments) = (self.git().repo_config()?, self.arguments());
        let remotes = config.subsections("remote", "url");
        let Some(remote) = arguments
            .iter()
            .find(|word| remotes.contains(&word.as_str()))
        else {
            return Ok(self);
        };
        let key = format!("remote.{remote}.fetch");
        let refspecs: Vec<&str> = config
            .entries()
            .filter(|(name, _)| *name == key)
            .map(|(_, value)| value)
            .collect();
        let writes_branches = refspecs
            .iter()
            .any(|it| it.contains(":refs/heads/") || it.ends_with(":refs/*"));
        if !refspecs.is_empty() && !writes_branches {
            return Ok(self);
        }
        let usual = format!("+refs/heads/*:refs/remotes/{remote}/*");
        if verb == "push" {
            // A push updates the ref that the first matching refspec names, and a negative one makes that none.
            let refspec = if writes_branches {
                "^refs/heads/*"
            } else {
                &usual
            };
            return Ok(self.setting(&format!("{key}={refspec}")));
        }
        let names_no_ref = arguments.last() == Some(remote);
        let fetch = self.first_arg(format!("--refmap={usual}"));
        Ok(if names_no_ref {
            fetch.arg(usual)
        } else {
            fetch
        })
    }
}
