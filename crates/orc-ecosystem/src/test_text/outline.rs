//! Finds the tests, helpers and imports of a source file.

use super::doctests;
use super::item::{Item, Role, SourceFile};
use super::tokens::{Kind, Language, Token, flatten, statements, tokenize};

const DECLARING_WORDS: [&str; 19] = [
    "class",
    "const",
    "def",
    "enum",
    "fn",
    "fun",
    "func",
    "function",
    "impl",
    "interface",
    "let",
    "macro_rules",
    "mod",
    "static",
    "struct",
    "trait",
    "type",
    "val",
    "var",
];

/// Returns the items of a file, or `None` if it is not source that can be read.
pub fn read(file: &SourceFile) -> Option<Vec<Item<'_>>> {
    let language = Language::of(&file.path)?;
    let top = Item {
        file,
        language,
        role: Role::Statement,
        scope: Vec::new(),
        name: String::new(),
        receiver: None,
        attributes: Vec::new(),
        tokens: Vec::new(),
        span: 0..0,
        is_marked_for_tests: false,
    };
    let mut items = Vec::new();
    collect(&tokenize(&file.text, language)?, &top, &mut items);
    Some(items)
}

/// Adds the items among `tokens`, which inherit the scope and the attributes of `outer`.
fn collect<'a>(tokens: &[Token], outer: &Item<'a>, items: &mut Vec<Item<'a>>) {
    let mut outer = outer.clone();
    for statement in statements(tokens) {
        let (attributes, rest) = split_attributes(statement);
        let mut item = outer.clone();
        item.span = statement[0].start..statement[statement.len() - 1].end;
        for attribute in attributes {
            item.is_marked_for_tests |= is_test_attribute(attribute) || is_cfg_test(attribute);
            if !is_cfg_test(attribute) {
                item.attributes.push(attribute.to_vec());
            }
        }
        let (keyword, name) = declaration(rest, item.language);
        item.name = name;
        if keyword == "impl" {
            item.receiver = Some(item.name.clone());
        } else if let ("func", [_, receiver, ..]) = (keyword, rest) {
            let words = receiver
                .children
                .iter()
                .rfind(|token| token.kind == Kind::Word);
            item.receiver = words.map(|word| word.text.clone());
        }
        item.role = role(&item, keyword, rest);
        let body = members(keyword, rest);
        let docs = match body {
            Some(_) => statement.iter().collect(),
            None => flatten(statement),
        };
        items.extend(doctests::read(&docs, &item));

        if rest.is_empty() {
            // An attribute such as `#![cfg(test)]` applies to all that follows it.
            outer.attributes = item.attributes;
            outer.is_marked_for_tests = item.is_marked_for_tests;
        } else if let Some(body) = body {
            if matches!(keyword, "class" | "describe") {
                let options = container_options(keyword, rest);
                item.attributes
                    .extend((!options.is_empty()).then_some(options));
            }
            item.scope.push(std::mem::take(&mut item.name));
            collect(&body.children, &item, items);
        } else if keyword == "go group" {
            for line in statements(&rest[1].children) {
                collect(&[&rest[..1], line].concat(), &item, items);
            }
        } else {
            item.tokens = rest.to_vec();
            items.push(item);
        }
    }
}

/// Separates the attributes, annotations or decorators of a statement from the rest of it.
fn split_attributes(mut rest: &[Token]) -> (Vec<&[Token]>, &[Token]) {
    let mut attributes = Vec::new();
    loop {
        match rest {
            [first, tail @ ..] if first.kind == Kind::Doc || first.is(";") => rest = tail,
            [hash, group, tail @ ..] | [hash, _, group, tail @ ..]
                if hash.is("#") && group.is("[") =>
            {
                attributes.push(&group.children[..]);
                rest = tail;
            }
            [at, tail @ ..] if at.is("@") && !tail.is_empty() => {
                let is_part = |pair: &&[Token]| pair[0].is(".") || pair[1].is_any(&[".", "("]);
                let length = 1 + tail.windows(2).take_while(|pair| is_part(pair)).count();
                attributes.push(&tail[..length]);
                rest = &tail[length..];
            }
            _ => return (attributes, rest),
        }
    }
}

fn is_cfg_test(attribute: &[Token]) -> bool {
    let [cfg, condition] = attribute else {
        return false;
    };
    cfg.is("cfg") && matches!(&condition.children[..], [only] if only.is("test"))
}

fn is_test_attribute(attribute: &[Token]) -> bool {
    let names = [
        "test",
        "rstest",
        "test_case",
        "quickcheck",
        "wasm_bindgen_test",
        "Test",
        "ParameterizedTest",
        "RepeatedTest",
        "TestFactory",
    ];
    attribute.iter().any(|token| token.is_any(&names))
}

/// Returns the kind of a declaration, which is mostly its keyword, and the name that it declares.
fn declaration(tokens: &[Token], language: Language) -> (&str, String) {
    let first_word = |tokens: &[Token]| {
        let is_name = |token: &&Token| token.kind == Kind::Word && !token.is("mut");
        tokens
            .iter()
            .find(is_name)
            .map_or(String::new(), |word| word.text.clone())
    };
    if let Some(found) = titled_call(tokens) {
        return found;
    }
    let head_length = tokens
        .iter()
        .position(|token| token.is_any(&["=", "{", ":"]));
    let head = &tokens[..head_length.unwrap_or(tokens.len())];
    let is_import = |token: &Token| match language {
        Language::Rust => token.is_any(&["use", "crate"]),
        Language::JavaScript => token.is("import"),
        _ => token.is_any(&["import", "package"]),
    };
    let is_required = language == Language::JavaScript
        && matches!(tokens, [.., equals, call, _] if equals.is("=") && call.is("require"));
    if head.iter().any(is_import) || is_required {
        return ("import", String::new());
    }
    let declares = |pair: &[Token]| {
        let is_modifier = pair[1].is_any(&["fn", "class", "unsafe", "async"])
            || (language == Language::Java && !pair[0].is_any(&["class", "enum", "interface"]));
        pair[0].is_any(&DECLARING_WORDS) && !is_modifier
    };
    let Some(at) = head.windows(2).position(declares) else {
        // Java's members and Python's variables have no keyword.
        let end = head
            .iter()
            .position(|token| token.is("("))
            .unwrap_or(head.len());
        let is_assigned = end == head.len() && head_length.is_some();
        return match (language, &head[..end]) {
            (Language::Java, [.., name]) => ("member", name.text.clone()),
            (Language::Python, [name]) if is_assigned => ("member", name.text.clone()),
            _ => ("", first_word(tokens)),
        };
    };
    match (head[at].text.as_str(), &head[at + 1..]) {
        ("var" | "const" | "type", [group]) if group.is("(") && at == 0 => {
            ("go group", String::new())
        }
        ("impl", rest) => ("impl", implemented_type(rest)),
        (keyword, rest) => (keyword, first_word(rest)),
    }
}

/// Returns the name of the type in what follows `impl`.
fn implemented_type(tokens: &[Token]) -> String {
    let mut name = "";
    let mut depth = 0;
    for token in tokens.iter().take_while(|token| !token.is("where")) {
        depth += i32::from(token.is("<")) - i32::from(token.is(">"));
        if depth == 0 && token.kind == Kind::Word {
            name = &token.text;
        }
    }
    name.to_owned()
}

/// Recognises calls such as `it("title", …)` and `describe.each(rows)("title", …)`.
fn titled_call(tokens: &[Token]) -> Option<(&'static str, String)> {
    let first = tokens.iter().find(|token| !token.is("await"))?;
    let keyword = match first.text.as_str() {
        "describe" | "xdescribe" | "suite" | "context" => "describe",
        "it" | "xit" | "test" | "xtest" | "specify" => "it",
        _ => return None,
    };
    let arguments = tokens.last().filter(|last| last.is("("))?;
    Some((keyword, arguments.children.first()?.text.clone()))
}

fn role(item: &Item, keyword: &str, tokens: &[Token]) -> Role {
    let is_named = |prefixes: &[&str]| prefixes.iter().any(|prefix| item.name.starts_with(prefix));
    let has_attribute = item.attributes.iter().any(|found| is_test_attribute(found));
    match keyword {
        "import" => Role::Import,
        "" => Role::Statement,
        "mod" if !tokens.iter().any(|token| token.is("{")) => Role::Import,
        "it" => Role::Test,
        "def" if is_named(&["test"]) => Role::Test,
        "func" if is_named(&["Test", "Example", "Fuzz"]) && item.name != "TestMain" => Role::Test,
        _ if has_attribute => Role::Test,
        _ => Role::Definition,
    }
}

/// Returns the block of a module, class or the like, which holds further items.
fn members<'a>(keyword: &str, tokens: &'a [Token]) -> Option<&'a Token> {
    let last = match keyword {
        "mod" | "impl" | "class" => tokens.last(),
        "describe" => tokens.last()?.children.iter().rfind(|token| !token.is(",")),
        _ => None,
    };
    last.filter(|block| block.is("{"))
}

/// Returns what a class or `describe` block says besides its name, such as its bases or `.skip`.
fn container_options(keyword: &str, tokens: &[Token]) -> Vec<Token> {
    let (last, head) = (&tokens[tokens.len() - 1], &tokens[..tokens.len() - 1]);
    if keyword == "class" {
        let from_keyword = head.iter().skip_while(|token| !token.is("class"));
        return from_keyword.skip(2).cloned().collect();
    }
    let mut options: Vec<&Token> = last.children.iter().filter(|token| token.is("{")).collect();
    options.pop();
    let head = head
        .iter()
        .filter(|token| !token.is_any(&["describe", "suite", "context"]));
    head.chain(options).cloned().collect()
}
