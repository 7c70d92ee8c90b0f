//! The text within a line: keys, values, lists and the markup around them.

const MARKS: [char; 3] = ['*', '_', '`'];

/// A key in its one spelling: `**Depends on**` gives `depends_on`.
pub(super) fn key(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c == '-' || MARKS.contains(&c));
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
        .to_lowercase()
}

/// Splits `key: value`, wherever the markup around the key closes.
pub(super) fn key_value(text: &str) -> Option<(String, String)> {
    let (name, value) = text.split_once(':')?;
    let opening = &name[..name.len() - name.trim_start_matches(MARKS).len()];
    let closed = name.len() - name.trim_end_matches(MARKS).len();
    let closing: String = opening.chars().rev().skip(closed).collect();
    Some((key(name), value.replacen(&closing, "", 1).trim().to_owned()))
}

/// Cuts off a trailing `# comment`. `#1` and `C#` open none.
pub(super) fn uncomment(text: &str) -> &str {
    let opens = |&(at, c): &(usize, char)| {
        c == '#'
            && (at == 0 || text[..at].ends_with(char::is_whitespace))
            && !text[at + 1..].starts_with(|c: char| c.is_ascii_digit())
    };
    unnested(text)
        .find(opens)
        .map_or(text, |(at, _)| text[..at].trim_end())
}

/// Cuts off a remark such as `(new)` or `— the form`.
pub(super) fn unremark(text: &str) -> &str {
    let dashes = [" — ", " – ", " - ", ": "].into_iter().filter_map(|dash| {
        // `1 - 3` is a range, and must not pass for `1`.
        text.find(dash)
            .filter(|at| !text[at + dash.len()..].starts_with(|c: char| c.is_ascii_digit()))
    });
    text[..dashes.chain(text.find(" (")).min().unwrap_or(text.len())].trim()
}

pub(super) fn unbold(text: &str) -> &str {
    // `**/tests/**` is a glob.
    within(text, "**")
        .filter(|inner| !inner.starts_with('/') && !inner.ends_with('/'))
        .unwrap_or(text)
}

pub(super) fn unquote(text: &str) -> &str {
    ["\"", "'"]
        .into_iter()
        .find_map(|quote| within(text, quote))
        .unwrap_or(text)
}

/// A value without the bold, back quotes or quotes around it.
pub(super) fn plain(text: &str) -> &str {
    let text = unbold(text.trim());
    unquote(unbold(within(text, "`").unwrap_or(text))).trim()
}

pub(super) fn is_none(text: &str) -> bool {
    let text = plain(text)
        .trim_matches(['(', ')', '_'])
        .trim_end_matches('.');
    let words = ["none", "nothing", "null", "n/a", "tbd", "-", "—", "–"];
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// What is inside `[…]`, if the brackets span all of `text`.
pub(super) fn bracketed(text: &str) -> Option<&str> {
    text.strip_prefix('[')?
        .strip_suffix(']')
        .filter(|_| unnested(text).next().is_none())
}

/// The items of a list with commas between, in brackets or not.
pub(super) fn items(text: &str) -> Vec<&str> {
    let text = bracketed(text).unwrap_or(text);
    let commas = unnested(text)
        .filter(|(_, c)| matches!(c, ',' | ';'))
        .map(|(at, _)| at);
    let mut start = 0;
    let items = commas
        .chain([text.len()])
        .map(|end| text[std::mem::replace(&mut start, end + 1)..end].trim());
    items.filter(|item| !item.is_empty()).collect()
}

fn within<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    text.strip_prefix(mark)?
        .strip_suffix(mark)
        .filter(|inner| !inner.contains(mark))
}

/// The characters outside all brackets and quotes.
fn unnested(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut depth, mut quote) = (0_usize, None);
    text.char_indices().filter(move |&(_, c)| {
        match (quote, c) {
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, '`' | '"') => quote = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
            (None, _) => return depth == 0,
        }
        false
    })
}
