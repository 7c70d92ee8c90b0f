//! The settings of Vitest in `vite.config.*`, whose other settings build the code.

use std::ops::Range;

use super::mix::{Mix, Replacements};
use crate::suite::tree::Sides;
use crate::test_text::tokens::{Kind, Language, Token, tokenize};

pub fn mix(sides: Sides, path: &str) -> Mix {
    let (suite, code) = sides.texts(path);
    let (Some(old), Some(new)) = (test_properties(&suite), test_properties(&code)) else {
        return Mix::Suite;
    };
    if old.len() != new.len() {
        return Mix::Suite;
    }
    let mut replacements = Replacements::default();
    for (old, new) in old.into_iter().zip(new) {
        replacements.replace(new, &suite[old]);
    }
    Mix::from_text(replacements.apply(&code), &code)
}

/// Returns the places of the properties `test` and `root`. Returns `None` if the text cannot be
/// parsed, or if such a property gets its value from elsewhere.
fn test_properties(text: &str) -> Option<Vec<Range<usize>>> {
    let mut found = Vec::new();
    collect(&tokenize(text, Language::JavaScript)?, &mut found)?;
    Some(found)
}

fn collect(tokens: &[Token], found: &mut Vec<Range<usize>>) -> Option<()> {
    for property in tokens.split(|token| token.is(",") || token.is(";")) {
        match property {
            [name, colon, value]
                if matches!(name.text.as_str(), "test" | "root")
                    && colon.is(":")
                    && !is_name(value) =>
            {
                found.push(name.start..value.end)
            }
            [name, ..] if name.text == "test" => return None,
            _ => {
                for token in property {
                    collect(&token.children, found)?;
                }
            }
        }
    }
    Some(())
}

fn is_name(token: &Token) -> bool {
    token.kind == Kind::Word
}
