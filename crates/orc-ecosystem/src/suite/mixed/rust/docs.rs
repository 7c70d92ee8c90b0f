//! The examples in Rust's documentation, which `cargo test` runs.

use std::ops::Range;

use super::items::{self, INNER_KEY};
use crate::suite::mixed::mix::Replacements;
use crate::suite::paths;
use crate::suite::tree::Tree;
use crate::test_text::tokens::{Kind, Token, flatten, line_start};

/// The documentation of one item, field or variant.
struct Docs {
    owner: String,
    /// The doc comments and `doc` attributes.
    ranges: Vec<Range<usize>>,
    /// Where documentation would begin if there is none.
    start: usize,
    examples: Vec<String>,
}

/// Gives the code's items the suite's examples. Returns whether each of those has found its place.
pub fn restore(
    suite: (&str, &[Token]),
    code: (&str, &[Token]),
    replacements: &mut Replacements,
) -> bool {
    let ((suite, old), (code, new)) = (suite, code);
    let mut old = of_module(old, "", 0);
    let mut unpaired = Vec::new();
    for docs in of_module(new, "", 0) {
        // Of several items with one name, the one with the same examples is the counterpart.
        let same = old
            .iter()
            .position(|old| old.owner == docs.owner && old.examples == docs.examples);
        match same {
            Some(index) => _ = old.remove(index),
            None => unpaired.push(docs),
        }
    }
    for docs in unpaired {
        let renamed = || {
            old.iter()
                .position(|old| !old.examples.is_empty() && old.examples == docs.examples)
        };
        let counterpart = old
            .iter()
            .position(|old| old.owner == docs.owner)
            .or_else(renamed)
            .map(|index| old.remove(index));
        let (ranges, examples) = counterpart
            .map(|old| (old.ranges, old.examples))
            .unwrap_or_default();
        if examples != docs.examples {
            replace(
                &docs,
                ranges
                    .into_iter()
                    .map(|range| suite[range].trim_end())
                    .collect(),
                code,
                replacements,
            );
        }
    }
    old.iter().all(|old| old.examples.is_empty())
}

fn replace(docs: &Docs, mut comments: Vec<&str>, code: &str, replacements: &mut Replacements) {
    // An item keeps some documentation, because a crate may deny `missing_docs`.
    if comments.is_empty() {
        comments.push(if docs.owner.ends_with(INNER_KEY) {
            "//! The examples are left out."
        } else {
            "/// The examples are left out."
        });
    }
    let start = docs.ranges.first().map_or(docs.start, |first| first.start);
    let before = &code[line_start(code, start)..start];
    let line_break = format!("\n{}", &before[..before.len() - before.trim_start().len()]);
    let first = docs.ranges.first().cloned().unwrap_or(start..start);
    let ends_line = !first.is_empty() && code[first.end..].starts_with(['\r', '\n']);
    replacements.replace(
        first,
        comments.join(&line_break) + if ends_line { "" } else { &line_break },
    );
    for range in docs.ranges.iter().skip(1) {
        replacements.remove(code, range.clone());
    }
}

pub fn has_examples(tokens: &[Token]) -> bool {
    of_module(tokens, "", 0)
        .iter()
        .any(|docs| !docs.examples.is_empty())
}

/// Returns the documentation of the items in a file or a block that begins at `start`.
fn of_module(tokens: &[Token], scope: &str, start: usize) -> Vec<Docs> {
    let mut found = Vec::new();
    for item in items::parse(tokens)
        .iter()
        .filter(|item| !item.is_for_tests())
    {
        let owner = format!("{scope}/{}", item.key);
        found.push(read(
            &owner,
            item.prefix(),
            item.tokens.first().map_or(start, |first| first.start),
        ));
        match item.body() {
            Some(body) => found.extend(of_module(&body.children, &owner, body.start + 1)),
            None => {
                for group in flatten(item.definition) {
                    found.extend(of_fields(&group.children, &owner));
                }
            }
        }
    }
    found
}

/// Returns the doc comments among fields, variants or a macro's input, each named after what follows it.
fn of_fields(tokens: &[Token], scope: &str) -> Vec<Docs> {
    let mut found = Vec::new();
    let mut at = 0;
    for run in tokens.chunk_by(|one, next| (one.kind == Kind::Doc) == (next.kind == Kind::Doc)) {
        at += run.len();
        if run[0].kind == Kind::Doc {
            let is_name = |token: &&Token| {
                token.kind == Kind::Word
                    && !token.is_any(&["pub", "fn", "const", "struct", "enum", "async", "unsafe"])
            };
            let name = tokens[at..]
                .iter()
                .find(is_name)
                .map_or("", |name| &name.text);
            found.push(read(&format!("{scope}/{name}"), run, run[0].start));
        }
    }
    found
}

fn read(owner: &str, prefix: &[Token], start: usize) -> Docs {
    let mut docs = Docs {
        owner: owner.to_owned(),
        ranges: Vec::new(),
        start,
        examples: Vec::new(),
    };
    let mut markdown = String::new();
    let mut attribute_start = start;
    for token in prefix {
        let inside = flatten(&token.children);
        let is_doc = |pair: &[&Token]| {
            pair[0].is("doc")
                && (pair[1].is("=") || pair[1].children.iter().any(|option| option.is("test")))
        };
        if token.is("#") {
            attribute_start = token.start;
        } else if token.kind == Kind::Doc {
            docs.ranges.push(token.start..token.end);
            for line in token.text[3..].trim_end_matches("*/").split('\n') {
                let line = if token.text.starts_with("/*") {
                    line.trim_start().trim_start_matches('*')
                } else {
                    line
                };
                markdown += &format!("{}\n", line.strip_prefix(' ').unwrap_or(line));
            }
        } else if token.is("[") && inside.windows(2).any(is_doc) {
            docs.ranges.push(attribute_start..token.end);
            if inside
                .iter()
                .any(|token| token.is_any(&["include_str", "test"]))
            {
                docs.examples
                    .push(inside.iter().map(|token| token.text.as_str()).collect());
            } else {
                markdown.extend(
                    inside
                        .iter()
                        .filter(|token| token.kind == Kind::Text)
                        .map(|text| text.text.replace("\\n", "\n") + "\n"),
                );
            }
        }
    }
    docs.examples.extend(examples(&markdown));
    docs
}

/// Returns the lines of the code blocks that rustdoc would run, with their options.
pub fn examples(markdown: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut fence: Option<(&str, bool)> = None;
    let mut may_be_indented_code = true;
    for line in markdown.lines() {
        let content = line.trim_start_matches([' ', '\t', '>']).trim_end();
        let options = content.trim_start_matches(['`', '~']);
        let marker = &content[..content.len() - options.len()];
        let is_indented_code =
            may_be_indented_code && (line.starts_with("    ") || line.starts_with('\t'));
        match fence {
            Some((opening, _)) if marker.starts_with(opening) && options.is_empty() => fence = None,
            Some((_, is_run)) => found.extend(is_run.then(|| content.to_owned())),
            None if marker.len() >= 3 => {
                fence = Some((marker, is_run(options)));
                found
                    .extend(is_run(options).then(|| format!("```{}", options.replace("rust", ""))));
            }
            None => found.extend(
                (is_indented_code && content.contains([';', '('])).then(|| content.to_owned()),
            ),
        }
        may_be_indented_code = content.is_empty() || is_indented_code;
    }
    found
}

fn is_run(options: &str) -> bool {
    let options: Vec<&str> = options
        .split([',', ' '])
        .filter(|option| !option.is_empty())
        .collect();
    let is_for_rust = |option: &&str| {
        [
            "rust",
            "should_panic",
            "no_run",
            "compile_fail",
            "test_harness",
            "standalone_crate",
            "edition",
            "ignore-",
        ]
        .iter()
        .any(|known| option.starts_with(known))
    };
    !options.contains(&"ignore") && (options.is_empty() || options.iter().any(is_for_rust))
}

/// Tells whether a crate near the Markdown file at `path` takes it as documentation.
pub fn is_included(tree: Tree, path: &str) -> bool {
    let is_candidate = |file: &&str| {
        file.ends_with("src/lib.rs")
            || (file.ends_with(".rs") && paths::folder(file) == paths::folder(path))
    };
    let files: Vec<&str> = tree.below("").filter(is_candidate).collect();
    let texts: Vec<_> = files
        .iter()
        .map(|file| tree.text(file).unwrap_or_default())
        .collect();
    let name = format!("{}\"", paths::file_name(path));
    texts
        .iter()
        .flat_map(|text| text.lines())
        .any(|line| line.contains("doc") && line.contains(&name))
}
