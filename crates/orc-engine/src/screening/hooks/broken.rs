//! Tells a hook that is broken from one that refuses a change, and reports the broken one.

use orc_model::error::Result;
use sha2::{Digest, Sha256};

use super::context::Context;
use super::refusal::{Refusal, name_of};

/// How many lines of a broken hook's failure the user is shown.
const LINES_IN_NOTICE: usize = 8;

/// Returns whether a hook that has failed on a change cannot run on the base either.
///
/// Many hooks do nothing unless they have something to look at, and some fail when they have
/// nothing. So there are two trials: one with no change at all, and one with some of the base's own
/// content as the change. Each returns the hook's failure, or `None` if the hook passes.
pub(super) fn cannot_run_on_base(
    failure: &Refusal,
    try_with_no_change: impl FnOnce() -> Result<Option<Refusal>>,
    try_with_base_content: impl FnOnce() -> Result<Option<Refusal>>,
) -> Result<bool> {
    let on_no_change = try_with_no_change()?;
    if on_no_change.is_none() && !failure.failed_to_start() {
        return Ok(false);
    }
    let Some(on_base_content) = try_with_base_content()? else {
        return Ok(false);
    };
    if on_base_content.failed_to_start() {
        return Ok(true);
    }
    // The base may well break the hook's rules too, which is no reason to let more of that in.
    let Some(on_no_change) = on_no_change else {
        return Ok(false);
    };
    // A scanner of the whole repo reports the same old findings in both trials, and one more for a
    // bad change. A broken hook that merely echoes what is staged differs between the trials.
    let trials_agree = !has_extra_line(&on_base_content.output, &on_no_change.output);
    let has_new_finding = trials_agree && has_extra_line(&failure.output, &on_no_change.output);
    Ok(!has_new_finding)
}

/// Returns whether `output` has a line more often than `earlier` has. Digits are ignored, because
/// line numbers, durations and the names of trees vary.
fn has_extra_line(output: &str, earlier: &str) -> bool {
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
    if !is_new {
        return Ok(());
    }
    let detail = failure.detail();
    let first_lines: Vec<_> = detail.lines().take(LINES_IN_NOTICE).collect();
    context.watch.notice(&format!(
        "{hook} of `{repo}` cannot run in orc's trees, even on the base, so orc goes on without \
         it{}\n\
         hint: fix what it reports on the base; in orc.toml, install what it needs with `setup`, \
         or allow that under [sandbox]",
        first_lines.join("\n")
    ));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::has_extra_line;

    #[test]
    fn a_line_is_extra_if_it_is_new_or_repeated_but_not_if_only_its_digits_differ() {
        assert!(!has_extra_line("a.py:12: unused", "a.py:9: unused\ndone"));
        assert!(has_extra_line("b.py:9: unused", "a.py:9: unused"));
        assert!(has_extra_line(
            "a.py:9: unused\na.py:12: unused",
            "a.py:9: unused"
        ));
    }
}
