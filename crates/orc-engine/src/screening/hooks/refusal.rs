//! Describes the failure of a hook.

use orc_git::Hook;
use orc_model::error::{Error, Result};
use orc_model::sandbox::{Denial, JobDenials};
use orc_store::Store;

use crate::denials;

/// A hook that has failed.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub(super) hook: Hook,
    /// This is `None` if the hook ran out of time.
    pub(super) exit_code: Option<i32>,
    /// The end of its output, without secrets.
    pub(super) output: String,
    /// What the sandbox has refused it.
    pub(super) denials: Vec<Denial>,
}

impl Refusal {
    /// Returns the sentence that says which hook has refused.
    pub fn headline(&self) -> String {
        format!("{} refuses it", name_of(&self.hook))
    }

    /// Returns how the hook ended and what it printed, as text to follow a sentence.
    pub fn detail(&self) -> String {
        let end = match self.exit_code {
            Some(code) => format!("exit code {code}"),
            None => "no result in time".to_owned(),
        };
        format!(" ({end})\n{}", self.output).trim_end().to_owned()
    }

    /// Fails with `denied` if the sandbox has made the hook fail. Such a hook has not judged the
    /// change, and is not broken either. Call it after any trials on the base, since one that passes
    /// shows which denials are harmless.
    pub(super) fn fail_if_denied(&self, store: &Store) -> Result<()> {
        let mut suspects = self.denials.clone();
        suspects.retain(|denial| denial.may_explain(&self.output));
        let suspects = JobDenials::new(name_of(&self.hook), false, suspects);
        let Some(denied) = denials::confirm(store, suspects)? else {
            return Ok(());
        };
        let failure = format!("{} failed{}", name_of(&self.hook), self.detail());
        Err(Error::denied(&failure, denied))
    }

    /// Returns whether the hook gave no verdict: it ran out of time, or seems to lack a program,
    /// a file, a permission or the network.
    pub(super) fn failed_to_start(&self) -> bool {
        self.exit_code.is_none() || orc_model::hooks::failed_to_start(self.exit_code, &self.output)
    }
}

/// Names a hook for a message.
pub(super) fn name_of(hook: &Hook) -> String {
    match &hook.name {
        Some(name) => format!("the `{}` hook `{name}`", hook.event),
        None => format!("the `{}` hook", hook.event),
    }
}
