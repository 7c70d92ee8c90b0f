//! Gives a remote its remote-tracking branches where the repo's configuration does not.
//!
//! `git clone --bare` sets no fetch refspec, so a fetch brings nothing. `git clone --mirror` sets
//! one that overwrites the local branches, and with them any work that has landed there. The
//! configuration itself is left as it is.

use orc_model::error::Result;

use super::command::GitCommand;

impl GitCommand<'_> {
    /// Has a fetch or a push update `refs/remotes/<remote>/`, and no local branch.
    pub(super) fn with_remote_tracking(self) -> Result<Self> {
        let subcommand = self.subcommand();
        if !matches!(subcommand.as_str(), "fetch" | "push") || self.git.is_confined() {
            return Ok(self);
        }
        let config = self.git.repo_config()?;
        let remotes = config.subsections("remote", "url");
        let arguments = self.arguments();
        let Some(remote) = arguments
            .iter()
            .find(|word| remotes.contains(&word.as_str()))
        else {
            return Ok(self);
        };
        let key = format!("remote.{remote}.fetch");
        let refspecs = config.get_all(&key);
        let writes_branches = refspecs
            .iter()
            .any(|refspec| refspec.contains(":refs/heads/") || refspec.ends_with(":refs/*"));
        if !refspecs.is_empty() && !writes_branches {
            return Ok(self);
        }

        let usual_refspec = format!("+refs/heads/*:refs/remotes/{remote}/*");
        if subcommand == "push" {
            // A push updates the ref that the first matching refspec names. After a negative
            // refspec it updates none.
            let refspec = if writes_branches {
                "^refs/heads/*"
            } else {
                &usual_refspec
            };
            return Ok(self.setting(&format!("{key}={refspec}")));
        }
        let fetch = self.first_arg(format!("--refmap={usual_refspec}"));
        let names_no_ref = arguments.last() == Some(remote);
        if names_no_ref {
            return Ok(fetch.arg(usual_refspec));
        }
        Ok(fetch)
    }
}
