//! Tells a hook that is broken from one that refuses a change, and reports the broken one.

use orc_model::error::Result;
use sha2::{Digest, Sha256};

use super::context::Context;
use super::refusal::{Refusal, name_of};

const LINES_IN_NOTICE: usize = 8;

/// Tells whether a hook that has failed on a change cannot run on the base either.
///
/// Many hooks do nothing unless they have something to look at, and some fail when they have nothing. So there are two
/// trials: one with no change at all, and one with some of the base's own content as the change. Each gives its failure.
pub(super) fn cannot_run_on_base(
    failure: &Refusal,
    with_no_change: impl FnOnce() -> Result<Option<Refusal>>,
    with_own_content: impl FnOnce() -> Result<Option<Refusal>>,
) -> Result<bool> {
    let passes_with_no_change = with_no_change()?.is_none();
    if passes_with_no_change && !failure.failed_to_start() {
        return Ok(false);
    }
    Ok(match with_own_content()? {
        None => false,
        // The base may well break the hook's rules too, which is no reason to let more of that in.
        Some(on_base) => !passes_with_no_change || on_base.failed_to_start(),
    })
}

/// Tells the user that a hook is skipped, once for each version of that hook.
pub(super) fn report_skipped(context: &Context, failure: &Refusal) -> Result<()> {
    let repo = &context.repo.name;
    let hook = name_of(&failure.hook);
    let key = format!("skipped_hook/{repo}/{hook}");
    let version = hex::encode(Sha256::digest(&failure.hook.text));
    let is_new = context.ws.store.write(|db| {
        let is_new = db.meta(&key)?.as_ref() != Some(&version);
        db.set_meta(&key, &version)?;
        Ok(is_new)
    })?;
    if is_new {
        let start_of_output: Vec<_> = failure
            .detail()
            .lines()
            .take(LINES_IN_NOTICE)
            .map(str::to_owned)
            .collect();
        context.watch.notice(&format!(
            "{hook} of `{repo}` cannot run in orc's trees, even on the base, so orc goes on without it{}\n\
             hint: install what it needs with `setup`, or allow it under [sandbox], in orc.toml",
            start_of_output.join("\n")
        ));
    }
    Ok(())
}
