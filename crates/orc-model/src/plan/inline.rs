//! Reads the text within a line: keys, values, lists, and the markup around them.

/// The characters of Markdown's emphasis and inline code.
pub(super) const MARKS: [char; 3] = ['*', '_', '`'];

/// Returns the one spelling of a key: `**Depends on**` gives `depends_on`.
pub(super) fn normalize_key(text: &str) -> String {
    let words: Vec<&str> = text
        .split(|c: char| c.is_whitespace() || matches!(c, '-' | '–') || MARKS.contains(&c))
        .filter(|word| !word.is_empty())
        .collect();
    words.join("_").to_lowercase()
}

/// Returns the words of `text` in lower case, without digits, punctuation or emoji.
pub(super) fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Splits `text` before the first character that fails `test`.
pub(super) fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()))
}

/// Splits `key: value` or `key = value`. The markup around the key may close before the colon or
/// after it.
pub(super) fn key_value(text: &str) -> Option<(String, String)> {
    let (name, value) = text.split_once([':', '：', '=', '＝'])?;
    // In `**key:** value`, the `**` that closes the key has to be removed from the value.
    let opening_marks = &name[..name.len() - name.trim_start_matches(MARKS).len()];
    let closed_before_colon = name.len() - name.trim_end_matches(MARKS).len();
    let unclosed_marks: String = opening_marks
        .chars()
        .rev()
        .skip(closed_before_colon)
        .collect();
    let value = value.replacen(&unclosed_marks, "", 1);
    Some((normalize_key(name), value.trim().to_owned()))
}

/// Cuts off a trailing `# comment`. Neither `#1` nor `C#` opens one.
pub(super) fn strip_comment(text: &str) -> &str {
    for (at, c) in unnested_chars(text) {
        let begins_word = at == 0 || text[..at].ends_with(char::is_whitespace);
        if c == '#' && begins_word && !starts_with_digit(&text[at + 1..]) {
            return text[..at].trim_end();
        }
    }
    text
}

/// Cuts off a remark such as `(new)` or `— the form`.
pub(super) fn strip_remark(text: &str) -> &str {
    let mut end = text.find(" (").unwrap_or(text.len());
    for dash in [" — ", " – ", " - ", ": "] {
        // `1 - 3` is a range, and must not pass for `1`.
        if let Some(at) = text.find(dash)
            && !starts_with_digit(&text[at + dash.len()..])
        {
            end = end.min(at);
        }
    }
    text[..end].trim()
}

pub(super) fn strip_bold(text: &str) -> &str {
    match enclosed_by(text, "**") {
        // `**/tests/**` is a glob.
        Some(inner) if !inner.starts_with('/') && !inner.ends_with('/') => inner,
        _ => text,
    }
}

pub(super) fn strip_quotes(text: &str) -> &str {
    enclosed_by(text, "\"")
        .or_else(|| enclosed_by(text, "'"))
        .unwrap_or(text)
}

/// Returns a value without the bold, back quotes or quotes around it.
pub(super) fn strip_markup(text: &str) -> &str {
    let text = strip_bold(text.trim());
    let text = enclosed_by(text, "`").unwrap_or(text);
    strip_quotes(strip_bold(text)).trim()
}

/// Returns whether `text` is one of the ways to say that a field has no value.
pub(super) fn means_none(text: &str) -> bool {
    let text = strip_markup(text)
        .trim_matches(['(', ')', '_'])
        .trim_end_matches('.');
    let words = ["none", "nothing", "null", "n/a", "tbd", "-", "—", "–"];
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Returns whether `text` says "none" and then goes on, as in `None, it can start at once`.
pub(super) fn begins_with_none(text: &str) -> bool {
    let first_word = text.split([' ', ',', ';']).next().unwrap_or_default();
    first_word.contains(char::is_alphabetic) && means_none(first_word)
}

pub(super) fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// Returns what is inside `[…]`, if one pair of brackets spans all of `text`.
pub(super) fn bracketed(text: &str) -> Option<&str> {
    let inner = text.strip_prefix('[')?.strip_suffix(']')?;
    unnested_chars(text).is_empty().then_some(inner)
}

/// Returns the items of a list with commas or semicolons between them, in brackets or not.
pub(super) fn list_items(text: &str) -> Vec<&str> {
    let text = bracketed(text).unwrap_or(text);
    let mut items = Vec::new();
    let mut start = 0;
    for (at, c) in unnested_chars(text) {
        if matches!(c, ',' | ';') {
            items.push(text[start..at].trim());
            start = at + 1;
        }
    }
    items.push(text[start..].trim());
    items.retain(|item| !item.is_empty());
    items
}

/// Returns the text between a `mark` at each end, if there is no other `mark` in it.
fn enclosed_by<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    let inner = text.strip_prefix(mark)?.strip_suffix(mark)?;
    (!inner.contains(mark)).then_some(inner)
}

/// Returns the characters outside all brackets and quotes, with their offsets.
fn unnested_chars(text: &str) -> Vec<(usize, char)> {
    let mut chars = Vec::new();
    let mut depth = 0_usize;
    let mut open_quote = None;
    for (at, c) in text.char_indices() {
        if let Some(quote) = open_quote {
            if c == quote {
                open_quote = None;
            }
            continue;
        }
        match c {
            '`' | '"' => open_quote = Some(c),
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ if depth == 0 => chars.push((at, c)),
            _ => {}
        }
    }
    chars
}
