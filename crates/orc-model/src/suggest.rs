//! Suggests the name that someone probably meant.

/// Returns the candidate closest to `typed`, if any is close enough for `typed` to be a typo of it.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let allowed_edits = (typed.chars().count() / 2).clamp(1, 3);
    let edits = |candidate: &&str| strsim::damerau_levenshtein(&typed, &candidate.to_lowercase());
    let closest = candidates.into_iter().min_by_key(edits)?;
    if edits(&closest) > allowed_edits {
        return None;
    }
    Some(closest)
}

/// Returns a hint for an unknown name: the nearest candidate, or else all of them.
pub fn hint<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let candidates: Vec<&str> = candidates.into_iter().collect();
    match nearest(typed, candidates.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("choose from {}", quoted(candidates)),
    }
}

/// Returns the names in back quotes, with commas between them.
pub fn quoted(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let quoted: Vec<String> = names.into_iter().map(|name| format!("`{name}`")).collect();
    quoted.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_gets_the_nearest_name_and_any_other_word_gets_the_list() {
        assert_eq!(hint("aip", ["api", "ui"]), "did you mean `api`?");
        assert_eq!(hint("API", ["api", "ui"]), "did you mean `api`?");
        assert_eq!(hint("billing", ["api", "ui"]), "choose from `api`, `ui`");
    }
}
