//! Finds the examples in Rust's doc comments, which `cargo test` runs as tests.

use super::item::{Item, Role};
use super::tokens::{Kind, Language, Token, tokenize};

/// A code block that has begun and not yet ended.
struct OpenBlock<'a> {
    fence: &'a str,
    options: &'a str,
    start: usize,
    is_of_module: bool,
    code: String,
}

/// Returns the doctests in the comments among `tokens`, named after the item that they describe.
pub fn read<'a>(tokens: &[&Token], documented: &Item<'a>) -> Vec<Item<'a>> {
    let mut found = Vec::new();
    let mut open: Option<OpenBlock> = None;
    for comment in tokens.iter().filter(|token| token.kind == Kind::Doc) {
        for line in comment.text[3..].lines() {
            let line = match comment.text.starts_with("/*") {
                true => line.trim_start().trim_start_matches("* ").trim(),
                false => line.trim(),
            };
            if let Some(block) = open.take_if(|block| line.starts_with(block.fence)) {
                found.extend(doctest(&block, comment.end, documented));
            } else if let Some(block) = &mut open {
                // A line that begins with `#` is hidden from the reader, but it runs.
                let is_hidden = line == "#" || line.starts_with("# ");
                block.code.push_str(&line[usize::from(is_hidden)..]);
                block.code.push('\n');
            } else if line.starts_with("```") || line.starts_with("~~~") {
                let options = line.trim_start_matches(['`', '~']);
                open = Some(OpenBlock {
                    fence: &line[..line.len() - options.len()],
                    options,
                    start: comment.start,
                    is_of_module: comment.text[2..].starts_with('!'),
                    code: String::new(),
                });
            }
        }
    }
    found
}

/// Returns the test for a block, or `None` if the block is ignored or in another language.
fn doctest<'a>(block: &OpenBlock, end: usize, documented: &Item<'a>) -> Option<Item<'a>> {
    let mut attributes = Vec::new();
    for option in block.options.split([',', ' ']) {
        match option {
            "should_panic" | "no_run" | "compile_fail" => {
                attributes.push(tokenize(option, Language::Rust)?);
            }
            "" | "rust" | "test_harness" | "standalone_crate" => {}
            _ if option.starts_with("edition") || option.starts_with("E0") => {}
            _ => return None,
        }
    }
    let mut test = documented.clone();
    if block.is_of_module {
        test.name = test.scope.pop().unwrap_or_default();
    }
    test.role = Role::Doctest;
    test.attributes = attributes;
    test.tokens = tokenize(&format!("{{{}}}", block.code), Language::Rust)?;
    test.span = block.start..end;
    test.is_marked_for_tests = true;
    Some(test)
}
