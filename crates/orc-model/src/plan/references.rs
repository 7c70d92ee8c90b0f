//! Reads the ways in which a text refers to slices: `[1, 2]`, `Task 1 being green`, `T004–T007`.

use unicode_normalization::UnicodeNormalization;

use super::inline;
use super::label::Label;

/// A reference that follows one of these words is probably no dependency.
const NEGATIONS: [&str; 9] = [
    "not",
    "no",
    "except",
    "or",
    "parallel",
    "independent",
    "independently",
    "blocks",
    "unblocks",
];

/// After a comma, these words explain the reference before them.
const CLAUSE_WORDS: [&str; 7] = ["which", "whose", "because", "since", "as", "so", "for"];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Reference {
    Slice(Label),
    /// The slices from the first to the second, as the plan lists them.
    Range(Label, Label),
    Phase(Label),
}

/// Splits `text` into words in lower case, without markup. A dash, a comma and other punctuation
/// each become a word of their own.
pub(super) fn tokenize(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in text.nfkc().flat_map(char::to_lowercase) {
        match c {
            '*' | '`' | '"' | '[' | ']' | '_' => spaced.push(' '),
            ',' | ';' | '、' | '&' | '+' | '/' => spaced.push_str(" , "),
            '-' | '–' => spaced.push_str(" - "),
            '(' | ')' | ':' | '—' | '→' | '|' => spaced.extend([' ', c, ' ']),
            '#' => spaced.push_str(" #"),
            _ => spaced.push(c),
        }
    }
    let mut tokens = Vec::new();
    for word in spaced.split_whitespace() {
        let bare = word.trim_end_matches("'s").trim_matches(['.', '\'']);
        if !bare.is_empty() {
            tokens.push(bare.to_owned());
        }
        if word.ends_with('.') {
            tokens.push(".".into());
        }
    }
    tokens
}

/// Reads the list of references at the start of `tokens`, and returns it with the tokens after it.
///
/// Unless `accepts_bare` is set, the first needs a noun, as in `Task 1` or `T001`.
pub(super) fn split_list(tokens: &[String], accepts_bare: bool) -> (Vec<Reference>, &[String]) {
    let mut references = Vec::new();
    let mut unread = tokens;
    let mut noun = accepts_bare.then_some(Noun::Slice);
    let mut next = tokens;
    while let Some((label, after)) = split_label(next, &mut noun) {
        unread = after;
        if noun == Some(Noun::Phase) {
            references.push(Reference::Phase(label));
        } else if let [dash, end @ ..] = after
            && matches!(dash.as_str(), "-" | "to" | "through")
            && let Some((last, after_range)) = split_label(end, &mut noun)
        {
            references.push(Reference::Range(label, last));
            unread = after_range;
        } else {
            references.push(Reference::Slice(label));
        }
        next = skip_remark(unread);
        while let [word, rest @ ..] = next
            && matches!(word.as_str(), "," | "and")
        {
            next = rest;
        }
    }
    (references, unread)
}

/// Returns the references in one value of `depends_on`, which may go on in prose. Returns `None`
/// if it has none, or if it is unclear whether a number in it is one.
pub(super) fn in_value(value: &str) -> Option<Vec<Reference>> {
    if is_spaced_range(value) {
        return None;
    }
    let mut references = Vec::new();
    let mut is_negated = false;
    let mut is_remark_open = false;
    let items = inline::list_items(inline::strip_markup(value));
    for item in &items {
        let found_before = references.len();
        let tokens = tokenize(item);
        let (leading, mut rest) = split_list(&tokens, true);
        references.extend(leading);
        // What follows a dash or a colon is the title of the slice, or a reason.
        let mut is_remark = false;
        let mut is_after_and = false;
        while let [word, after_word @ ..] = skip_remark(rest) {
            let (named, after_list) = split_list(skip_remark(rest), false);
            if named.is_empty() || (is_remark && !is_after_and) {
                is_after_and = matches!(word.as_str(), "and" | ",");
                is_negated |= NEGATIONS.contains(&word.as_str());
                is_remark |= matches!(word.as_str(), "-" | "—" | ":");
                if Label::parse(word).is_some() && !is_remark {
                    return None;
                }
                rest = after_word;
            } else if is_negated {
                return None;
            } else {
                references.extend(named);
                rest = after_list;
            }
        }
        // `1, the parser` lists something that orc cannot find. `Task 1, which has the types` does not.
        let is_clause = tokens
            .first()
            .is_some_and(|word| CLAUSE_WORDS.contains(&word.as_str()));
        if references.len() == found_before && !is_clause && !is_remark_open {
            return None;
        }
        is_remark_open |= is_remark;
    }
    (!references.is_empty() || items.is_empty()).then_some(references)
}

/// Returns the first references in a phrase such as `the types from Task 1`, with the tokens after
/// them. The search ends at punctuation and at a negation.
pub(super) fn find_in_phrase(tokens: &[String]) -> (Vec<Reference>, &[String]) {
    for (at, word) in tokens.iter().enumerate() {
        if !word.contains(char::is_alphanumeric) || NEGATIONS.contains(&word.as_str()) {
            break;
        }
        let (references, rest) = split_list(&tokens[at..], false);
        if !references.is_empty() {
            return (references, rest);
        }
    }
    (Vec::new(), tokens)
}

/// Tells whether the tokens after a reference place it outside the plan, as those in `step 4 of the
/// login` do.
pub(super) fn is_elsewhere(after: &[String]) -> bool {
    match after {
        [of, _, plan, ..] if of == "of" && plan == "plan" => false,
        [of, ..] => of == "of",
        [] => false,
    }
}

/// Tells whether `text` refers to a slice or a phase by a noun and a number.
pub(super) fn has_named(text: &str) -> bool {
    let tokens = tokenize(text);
    (0..tokens.len()).any(|start| {
        split_label(&tokens[start..], &mut None).is_some_and(|(_, after)| !is_elsewhere(after))
    })
}

/// `1 - 3` may be a range, or slice 1 with a title that begins with 3.
fn is_spaced_range(value: &str) -> bool {
    value
        .split_once(" - ")
        .is_some_and(|(_, after)| inline::starts_with_digit(after))
}

#[derive(Clone, Copy, PartialEq)]
enum Noun {
    Slice,
    Phase,
}

/// Reads one label with its noun, which it stores in `noun`. A label without one is accepted only
/// if `noun` is known already.
fn split_label<'t>(tokens: &'t [String], noun: &mut Option<Noun>) -> Option<(Label, &'t [String])> {
    let (first, mut rest) = tokens.split_first()?;
    let (word, mut number) = inline::split_while(first, char::is_alphabetic);
    let named = match word {
        "slice" | "slices" | "task" | "tasks" | "step" | "steps" | "unit" | "units" | "t" | "u" => {
            Noun::Slice
        }
        "phase" | "phases" => Noun::Phase,
        "" => (*noun)?,
        _ => return None,
    };
    if number.is_empty() {
        let after_hyphen = match rest {
            [hyphen, after @ ..] if hyphen == "-" => after,
            _ => rest,
        };
        let (second, after_second) = after_hyphen.split_first()?;
        number = second.strip_prefix('t').unwrap_or(second);
        rest = after_second;
    }
    let label = Label::parse(number.trim_start_matches('#'))?;
    *noun = Some(named);
    Some((label, rest))
}

/// Skips a remark in parentheses, if `tokens` begin with one.
pub(super) fn skip_remark(tokens: &[String]) -> &[String] {
    if tokens.first().is_none_or(|token| token != "(") {
        return tokens;
    }
    match tokens.iter().position(|token| token == ")") {
        Some(end) => &tokens[end + 1..],
        None => &[],
    }
}
