//! Builds a rough syntax tree from tokens, with one shape for all languages.
//!
//! The tree leaves out what cannot change a test's verdict: layout, declared types, the modules
//! before a name, and the messages of failures. Whatever is not understood stays as it was written.

use std::collections::BTreeSet;

use super::tokens::{self, Language, Token};
use super::vocabulary::{self as words, is_in};

/// A chain such as `a.b().c()` is cut after this many links, so that the tree stays shallow.
const MAX_CHAIN: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Number,
    Text,
    Symbol,
    /// Nodes side by side, such as `a + b` or `if a { b }`.
    Sequence,
    /// A call of a function or macro, or a struct literal. The children are the arguments.
    Call,
    /// A method or a field. The first child is its owner, and the rest are arguments.
    Member,
    /// A reference to the one child.
    Borrow,
    List,
    /// A list of cases that a test loops over.
    Table,
    /// The fields of a struct, each an `Entry`.
    Record,
    /// A field's name, with its value as the child. A field that is being declared has none.
    Entry,
    Block,
    /// The children are a `List` of targets and the value. The text is `let` for a declaration.
    Assignment,
    /// An `if` that fails the test. The child is its condition.
    FailIf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub kind: Kind,
    pub text: String,
    pub children: Vec<Node>,
}

impl Node {
    pub fn new(kind: Kind, text: &str, children: Vec<Node>) -> Self {
        Self {
            kind,
            text: text.to_owned(),
            children,
        }
    }

    fn leaf(kind: Kind, text: &str) -> Self {
        Self::new(kind, text, Vec::new())
    }

    /// Tells whether this is the given name or symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Name | Kind::Symbol) && self.text == text
    }

    pub fn is_call(&self) -> bool {
        matches!(self.kind, Kind::Call | Kind::Member)
    }

    pub fn owner(&self) -> Option<&Node> {
        self.children.first().filter(|_| self.kind == Kind::Member)
    }

    /// Returns the node and all below it.
    pub fn walk(&self) -> Vec<&Node> {
        let mut all = vec![self];
        let mut next = 0;
        while let Some(&node) = all.get(next) {
            all.extend(&node.children);
            next += 1;
        }
        all
    }

    /// Returns the names that stand alone in the node, which are mostly variables.
    pub fn names(&self) -> BTreeSet<&str> {
        let names = self
            .walk()
            .into_iter()
            .filter(|node| node.kind == Kind::Name);
        names.map(|node| node.text.as_str()).collect()
    }

    /// Tells whether the node uses one of the listed words as a name of any kind.
    pub fn mentions(&self, list: &str) -> bool {
        self.walk()
            .iter()
            .any(|node| node.kind != Kind::Text && is_in(list, &node.text))
    }
}

/// Builds the trees of one file.
pub struct Parser {
    pub language: Language,
    /// The names of the packages that a Go file imports, other than the standard ones.
    pub packages: BTreeSet<String>,
    /// The names that the file loops over.
    pub iterated: BTreeSet<String>,
}

impl Parser {
    /// Returns a function as a call with its parameters and then its body, and any other item as
    /// a statement.
    pub fn item(&self, name: &str, tokens: &[Token]) -> Node {
        let named = tokens.iter().position(|token| token.is(name));
        let (head, rest) = tokens.split_at(named.map_or(0, |at| at + 1));
        let is_function = head
            .iter()
            .any(|token| token.is_any(&["fn", "func", "def", "fun"]))
            || (self.language == Language::Java && rest.first().is_some_and(|next| next.is("(")));
        if let Some(body) = rest.last().filter(|last| last.is("{")) {
            if is_function && let Some(list) = rest.iter().find(|token| token.is("(")) {
                let head = Node::new(Kind::Call, name, self.parameters(list));
                return sequence(vec![head, self.block(&body.children)]);
            }
            if head.iter().chain(rest).any(|token| token.is("struct")) && !has_assignment(tokens) {
                return sequence(vec![
                    Node::leaf(Kind::Name, name),
                    self.declared_fields(body),
                ]);
            }
        }
        match tokens {
            [body] if body.is("{") => self.block(&body.children),
            _ => self.block(tokens),
        }
    }

    fn parameters(&self, list: &Token) -> Vec<Node> {
        let parameter = |tokens: &[Token]| match self.language {
            Language::Go if !tokens.is_empty() => self.expression(&tokens[..1]),
            _ if has_assignment(tokens) || tokens.iter().any(|token| token.is("#")) => {
                self.expression(tokens)
            }
            _ => self.expression(self.without_type(tokens)),
        };
        split_commas(&list.children)
            .into_iter()
            .map(parameter)
            .collect()
    }

    fn declared_fields(&self, body: &Token) -> Node {
        let parts = body.children.split(|token| token.is_any(&[",", ";"]));
        let names = parts.filter_map(|part| match self.language {
            Language::Go => part.first(),
            _ => part
                .windows(2)
                .find(|pair| pair[1].is(":"))
                .map(|pair| &pair[0]),
        });
        let entries = names.map(|name| Node::leaf(Kind::Entry, &name.text));
        Node::new(Kind::Record, "", entries.collect())
    }

    /// Returns the variables in a declaration such as `let mut x: u32` or `final int x`.
    fn without_type<'a>(&self, tokens: &'a [Token]) -> &'a [Token] {
        let is_keyword = |token: &&Token| {
            is_in(words::MODIFIERS, &token.text) || token.is_any(&["let", "var", "val", "const"])
        };
        let rest = &tokens[tokens.iter().take_while(is_keyword).count()..];
        match (self.language, rest) {
            (Language::Java, [.., before, _]) if !before.is(".") && is_word(rest.last()) => {
                &rest[rest.len() - 1..]
            }
            (Language::Go, [_, next, ..]) if rest.len() < tokens.len() && !next.is(",") => {
                &rest[..1]
            }
            _ => rest.split(|token| token.is(":")).next().unwrap_or(rest),
        }
    }

    fn block(&self, tokens: &[Token]) -> Node {
        let mut nodes = Vec::new();
        let mut statements = tokens::statements(tokens).into_iter();
        while let Some(statement) = statements.next() {
            let mut rest = statement.to_vec();
            while rest.first().is_some_and(|first| first.is("if")) {
                let head = rest.split(|token| token.is("{")).next().unwrap_or_default();
                if self.language == Language::Go && has_assignment(head) {
                    // `if x := f(); x > 0 {` is read as two statements.
                    nodes.push(self.statement(&rest[1..]));
                    rest = [&rest[..1], statements.next().unwrap_or_default()].concat();
                } else if let Some(body) = self.failing_branch(&rest) {
                    // Each alternative fails the test alone, and so does each later branch.
                    for condition in rest[1..body].split(|token| token.is("||")) {
                        nodes.push(Node::new(
                            Kind::FailIf,
                            "",
                            vec![self.expression(condition)],
                        ));
                    }
                    rest = rest.get(body + 2..).unwrap_or_default().to_vec();
                } else {
                    break;
                }
            }
            if !rest.is_empty() && !is_plain_import(&rest) {
                nodes.push(self.statement(&rest));
            }
        }
        let is_unit = |node: &Node| node.kind == Kind::List && node.children.is_empty();
        nodes.pop_if(|last| last.text == "Ok" && last.children.iter().all(is_unit));
        Node::new(Kind::Block, "", nodes)
    }

    /// Returns the position of the first block of an `if`, provided that it fails the test at once.
    fn failing_branch(&self, tokens: &[Token]) -> Option<usize> {
        let end = tokens
            .iter()
            .position(|token| token.is("else"))
            .unwrap_or(tokens.len());
        let body = tokens[..end].last().filter(|body| body.is("{"))?;
        let first = *tokens::statements(&body.children).first()?;
        let is_call = first.len() <= 4 && first.last()?.is("(");
        (is_call && self.expression(first) == Node::leaf(Kind::Call, "fail")).then_some(end - 1)
    }

    fn statement(&self, tokens: &[Token]) -> Node {
        let is_declaration = tokens[0].is_any(&["let", "var", "val", "const", "static", "pub"]);
        let equals = tokens.iter().position(|token| token.is_any(&["=", ":="]));
        let (left, right) = match equals {
            _ if is_in(words::CONTROL, &tokens[0].text) => return self.expression(tokens),
            Some(at) => (&tokens[..at], &tokens[at + 1..]),
            None if tokens[0].is_any(&["let", "var"]) => (tokens, &[][..]),
            None => return self.expression(tokens),
        };
        let variables = self.without_type(left);
        let declares =
            is_declaration || variables.len() < left.len() || tokens[left.len()].is(":=");
        let targets = match variables {
            [tuple] if tuple.is("(") => self.list(&tuple.children),
            _ => self.list(variables),
        };
        let mut value = self.expression(right);
        if let [name] = variables
            && self.iterated.contains(&name.text)
            && !words::is_expected_value(&name.text)
        {
            mark_table(&mut value);
        }
        let children = vec![Node::new(Kind::List, "", targets), value];
        Node::new(
            Kind::Assignment,
            if declares { "let" } else { "" },
            children,
        )
    }

    fn list(&self, tokens: &[Token]) -> Vec<Node> {
        split_commas(tokens)
            .into_iter()
            .map(|part| self.expression(part))
            .collect()
    }

    pub fn expression(&self, tokens: &[Token]) -> Node {
        let mut nodes: Vec<Node> = Vec::new();
        let mut rest = tokens;
        while let Some((token, tail)) = rest.split_first() {
            let before = &tokens[..tokens.len() - rest.len()];
            rest = tail;
            let node = match token.kind {
                tokens::Kind::Doc => continue,
                tokens::Kind::Word if token.is("mut") => continue,
                tokens::Kind::Word if token.is("new") && is_word(rest.first()) => continue,
                tokens::Kind::Word if self.is_module(token, rest) => {
                    rest = &rest[1..];
                    continue;
                }
                tokens::Kind::Word => self.named(token, None, tokens, &mut rest),
                tokens::Kind::Number => Node::leaf(Kind::Number, &plain_number(&token.text)),
                tokens::Kind::Text => Node::leaf(Kind::Text, &token.text),
                tokens::Kind::Group if is_block(before, token, rest) => self.block(&token.children),
                tokens::Kind::Group => self.literal(token),
                // A comma after a block or at the end is a matter of formatting.
                _ if token.is(",")
                    && (rest.is_empty() || before.last().is_some_and(|last| last.is("{"))) =>
                {
                    continue;
                }
                _ if token.is("&") && rest.first().is_some_and(|next| next.is("mut")) => {
                    Node::leaf(Kind::Symbol, "&mut")
                }
                tokens::Kind::Symbol => Node::leaf(Kind::Symbol, &token.text),
            };
            let mut node = self.with_members(node, tokens, &mut rest);
            if nodes
                .last()
                .is_some_and(|last| last.is("in") || last.is("of"))
                && tokens[0].is("for")
            {
                mark_table(&mut node);
            }
            let is_prefix = |nodes: &[Node]| match nodes {
                [.., before, _] => before.kind == Kind::Symbol || before.is("in"),
                _ => true,
            };
            if node.kind != Kind::Symbol
                && is_prefix(&nodes)
                && let Some(sign) =
                    nodes.pop_if(|last| last.is("&") || last.is("&mut") || last.is("*"))
            {
                // Any reference in Go can be written through.
                let can_write = sign.is("&mut") || self.language == Language::Go;
                node = Node::new(Kind::Borrow, if can_write { "mut" } else { "" }, vec![node]);
                if node.children[0].kind == Kind::List
                    && nodes.last().is_some_and(|last| last.is("in"))
                {
                    mark_table(&mut node);
                }
            }
            nodes.push(node);
        }
        sequence(nodes)
    }

    /// Tells whether a word only says where the name after it comes from.
    fn is_module(&self, word: &Token, rest: &[Token]) -> bool {
        let [separator, next, ..] = rest else {
            return false;
        };
        let is_rust_module = separator.is("::")
            && word.text.starts_with(char::is_lowercase)
            && !is_in(words::NUMBER_TYPES, &word.text);
        is_word(Some(next))
            && (is_rust_module || (separator.is(".") && self.packages.contains(&word.text)))
    }

    /// Reads the fields and methods that follow a value.
    fn with_members(&self, mut node: Node, all: &[Token], rest: &mut &[Token]) -> Node {
        for _ in 0..MAX_CHAIN {
            match *rest {
                _ if node.kind == Kind::Symbol => break,
                [mark, tail @ ..] if mark.is("?") && self.language == Language::Rust => {
                    *rest = tail;
                    node = Node::new(Kind::Member, "?", vec![node]);
                }
                [one, two, tail @ ..]
                    if one.is("!") && two.is("!") && self.language == Language::Kotlin =>
                {
                    *rest = tail;
                    node = Node::new(Kind::Member, "?", vec![node]);
                }
                [dot, name, tail @ ..] if dot.is_any(&[".", "::"]) && is_word(Some(name)) => {
                    *rest = tail;
                    node = self.named(name, Some(node), all, rest);
                }
                _ => break,
            }
        }
        node
    }

    /// Reads a name with the arguments or fields that follow it. `rest` is the end of `all`.
    fn named(&self, word: &Token, owner: Option<Node>, all: &[Token], rest: &mut &[Token]) -> Node {
        let mut name = word.text.clone();
        if let [colons, open, tail @ ..] = *rest
            && colons.is("::")
            && open.is("<")
        {
            *rest = after_type_arguments(tail);
        }
        let is_keyword =
            owner.is_none() && (is_in(words::CONTROL, &name) || is_in(words::KEYWORDS, &name));
        let before = &all[..all.len() - rest.len()];
        let (arguments, tail) = match *rest {
            [bang, group, tail @ ..]
                if bang.is("!")
                    && group.kind == tokens::Kind::Group
                    && (!is_keyword || name == "assert") =>
            {
                name.push('!');
                let arguments = if group.is("{") {
                    vec![self.block(&group.children)]
                } else {
                    self.list(&group.children)
                };
                (Some(arguments), tail)
            }
            [fields, rows, tail @ ..] if name == "struct" && rows.is("{") && fields.is("{") => {
                *rest = tail;
                return self.anonymous_structs(fields, rows, all);
            }
            [list, tail @ ..] if list.is("(") && name == "func" => {
                (Some(self.parameters(list)), tail)
            }
            _ if is_keyword => (None, *rest),
            [list, tail @ ..] if list.is("(") => (Some(self.list(&list.children)), tail),
            [fields, tail @ ..] if fields.is("{") && !is_block(before, fields, tail) => {
                (Some(vec![self.literal(fields)]), tail)
            }
            _ => (None, *rest),
        };
        *rest = tail;
        match (owner, arguments) {
            (None, None) => Node::leaf(Kind::Name, &name),
            (None, Some(items)) if name == "vec!" => Node::new(Kind::List, "[", items),
            (None, Some(arguments)) => without_message(Node::new(Kind::Call, &name, arguments)),
            (Some(owner), arguments) => {
                let children = [owner].into_iter().chain(arguments.unwrap_or_default());
                without_message(Node::new(Kind::Member, &name, children.collect()))
            }
        }
    }

    /// Reads Go's `struct { fields }{ rows }`, and names the values of rows that rely on order.
    fn anonymous_structs(&self, fields: &Token, rows: &Token, all: &[Token]) -> Node {
        let fields = self.declared_fields(fields);
        let mut rows = self.literal(rows);
        for row in &mut rows.children {
            let row = match row.kind {
                Kind::Sequence => row.children.last_mut(),
                _ => Some(row),
            };
            if let Some(row) = row
                .filter(|row| row.kind == Kind::List && row.children.len() == fields.children.len())
            {
                let pairs = fields.children.iter().zip(row.children.drain(..));
                let entries =
                    pairs.map(|(field, value)| Node::new(Kind::Entry, &field.text, vec![value]));
                *row = Node::new(Kind::Record, "", entries.collect());
            }
        }
        if all[0].is("for") {
            mark_table(&mut rows);
        }
        sequence(vec![fields, rows])
    }

    fn literal(&self, group: &Token) -> Node {
        let parts = split_commas(&group.children);
        let is_field = |part: &&[Token]| matches!(part, [name, colon, ..] if is_word(Some(name)) && colon.is(":"));
        if !group.is("{") || !parts.iter().any(is_field) {
            return Node::new(Kind::List, &group.text, self.list(&group.children));
        }
        let entry = |part: &&[Token]| {
            let value = if is_field(part) { &part[2..] } else { part };
            let name = part.first().map_or("", |first| &first.text);
            Node::new(Kind::Entry, name, vec![self.expression(value)])
        };
        Node::new(Kind::Record, "", parts.iter().map(entry).collect())
    }
}

fn sequence(mut nodes: Vec<Node>) -> Node {
    match nodes.len() {
        1 => nodes.remove(0),
        _ => Node::new(Kind::Sequence, "", nodes),
    }
}

fn is_word(token: Option<&Token>) -> bool {
    token.is_some_and(|token| token.kind == tokens::Kind::Word)
}

fn has_assignment(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| token.is_any(&["=", ":="]))
}

/// Tells whether a statement imports something under its own name, and no assertion.
fn is_plain_import(tokens: &[Token]) -> bool {
    let is_special = |token: &&Token| token.is("as") || words::is_assertion(&token.text);
    tokens[0].is_any(&["use", "extern", "import"])
        && !tokens::flatten(tokens).iter().any(is_special)
}

/// Tells whether braces hold statements, and not the values of a struct, map or array.
fn is_block(before: &[Token], group: &Token, after: &[Token]) -> bool {
    let is_control =
        |token: &Token| token.kind == tokens::Kind::Word && is_in(words::CONTROL, &token.text);
    let ends_head = after
        .first()
        .is_none_or(|next| next.is_any(&["else", "elif", "(", ","]));
    group.is("{")
        && (group
            .children
            .iter()
            .any(|token| token.is_any(&[";", "=", ":="]))
            || before
                .last()
                .is_some_and(|last| last.is_any(&["(", "|", "||", "=>", "->", "++", "--"]))
            || (ends_head && before.iter().any(is_control)))
}

/// Splits a list at its commas, other than those between the type arguments of `Map<K, V>`.
fn split_commas(tokens: &[Token]) -> Vec<&[Token]> {
    let mut parts = Vec::new();
    let (mut start, mut at) = (0, 0);
    while at < tokens.len() {
        if tokens[at].is(",") {
            parts.push(&tokens[start..at]);
            start = at + 1;
        }
        let follows_type = at > 0
            && tokens[at - 1].end == tokens[at].start
            && (tokens[at - 1].is("::") || tokens[at - 1].text.starts_with(char::is_uppercase));
        at = match tokens[at].is("<") && follows_type {
            true => tokens.len() - after_type_arguments(&tokens[at + 1..]).len(),
            false => at + 1,
        };
    }
    if start < tokens.len() {
        parts.push(&tokens[start..]);
    }
    parts
}

/// Returns what follows the `>` that closes a `<` just before `tokens`, or all of them if none does.
fn after_type_arguments(tokens: &[Token]) -> &[Token] {
    let mut depth = 1;
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(token.is("<")) - i32::from(token.is(">"));
        if depth == 0 {
            return &tokens[at + 1..];
        }
    }
    tokens
}

/// Writes `1_000u64`, `1000L` and `1000.0` all as `1000`.
fn plain_number(text: &str) -> String {
    let digits = text.replace('_', "").to_lowercase();
    let mut suffixes = words::NUMBER_TYPES.split(' ').chain(["l"]);
    let is_hex = digits.starts_with("0x");
    let bare = suffixes.find_map(|suffix| {
        digits
            .strip_suffix(suffix)
            .filter(|_| !(is_hex && suffix.starts_with('f')))
    });
    let bare = bare.unwrap_or(&digits);
    bare.strip_suffix(".0").unwrap_or(bare).to_owned()
}

/// Marks the list that a value ends with as a table, if each of its elements has several parts.
fn mark_table(value: &mut Node) {
    let has_parts = |row: &Node| !row.children.is_empty();
    match value.kind {
        Kind::List if value.children.iter().all(has_parts) => value.kind = Kind::Table,
        Kind::Sequence | Kind::Borrow | Kind::Call | Kind::Member => {
            let is_wrapper = !value.is_call() || value.children.len() == 1;
            if let Some(last) = value.children.last_mut().filter(|_| is_wrapper) {
                mark_table(last);
            }
        }
        _ => {}
    }
}

/// Drops the message of an assertion, and turns each way to fail a test into a call of `fail`.
fn without_message(mut call: Node) -> Node {
    let is_on_test = call
        .owner()
        .is_some_and(|owner| is_in("t tb b", &owner.text));
    let fails = match call.kind {
        Kind::Call => is_in("panic panic! unreachable! fail", &call.text),
        _ => is_on_test && is_in("Error Errorf Fatal Fatalf Fail FailNow", &call.text),
    };
    let kept = match call.text.as_str() {
        _ if fails => 0,
        "assert!" => 1,
        "expect" | "expect_err"
            if call.kind == Kind::Member
                && call
                    .children
                    .last()
                    .is_some_and(|last| last.kind == Kind::Text) =>
        {
            1
        }
        "Log" | "Logf" if is_on_test => 1,
        "assert_eq!" | "assert_ne!" => 2,
        _ => return call,
    };
    if call
        .children
        .iter()
        .skip(kept)
        .any(|part| part.mentions(words::ESCAPES))
    {
        return call;
    }
    call.children.truncate(kept);
    if fails {
        Node::leaf(Kind::Call, "fail")
    } else {
        call
    }
}
