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
    let on_nothing = with_no_change()?;
    if on_nothing.is_none() && !failure.failed_to_start() {
        return Ok(false);
    }
    let Some(on_own_content) = with_own_content()? else {
        return Ok(false);
    };
    if on_own_content.failed_to_start() {
        return Ok(true);
    }
    // The base may well break the hook's rules too, which is no reason to let more of that in.
    let Some(on_nothing) = on_nothing else {
        return Ok(false);
    };
    // A scanner of the whole repo reports the same old findings in both trials, and one more for a bad change. A broken
    // hook that merely echoes what is staged differs between the trials already.
    let is_steady = !has_new_line(&on_own_content.output, &on_nothing.output);
    let has_new_finding = is_steady && has_new_line(&failure.output, &on_nothing.output);
    Ok(!has_new_finding)
}

/// Tells whether `output` has a line more often than `earlier` has. Digits are ignored, since line numbers, durations
/// and the names of trees vary.
fn has_new_line(output: &str, earlier: &str) -> bool {
    let without_digits = |line: &str| line.replace(|c: char| c.is_ascii_digit(), "");
    let mut unmatched: Vec<String> = earlier.lines().map(without_digits).collect();
    for line in output.lines().map(without_digits) {
        let Some(index) = unmatched.iter().position(|known| *known == line) else {
            return true;
        };
        unmatched.swap_remove(index);
    }
    false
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
             hint: fix what it reports on the base; in orc.toml, install what it needs with `setup`, or allow that under [sandbox]",
            start_of_output.join("\n")
        ));
    }
    Ok(())
}
